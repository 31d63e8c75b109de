import json

import jsonschema

from reflexion.mcp.prompts import fill
from reflexion.mcp.tools import TOOLS
from tests.support.samples import LESSON, TASK, analysis


def test_names_descriptions_and_input_schemas_stay_under_10_kb():
    told = {"name", "description", "input_schema"}
    listed = [tool.definition.model_dump(by_alias=True, include=told) for tool in TOOLS]
    assert len(json.dumps(listed).encode()) < 10_000


def test_a_task_goes_on_in_a_new_server(start_server):
    first = start_server()
    check = "test -f fixed || { echo 'OSError: not fixed'; exit 1; }"
    started = first.call("reflexion_start", task=TASK, successCriteria="It passes.", check=check)
    task = {"taskId": started["taskId"], "attempt": "Tried."}
    lost = first.call("reflexion_evaluate", **task, success="true", analysis=json.dumps(analysis()))
    assert lost["verdict"] == "retry"
    assert LESSON in lost["buffer"][0]
    jsonschema.validate(lost, first.tools()["reflexion_evaluate"]["outputSchema"])
    first.stop()

    second = start_server()
    second.call("terminal_exec", command="touch fixed")
    won = second.call("reflexion_evaluate", **task)
    assert (won["verdict"], won["attemptNumber"], len(won["verified"])) == ("success", 2, 1)
    assert second.call("reflexion_stats")["successRate"] == 1


def test_the_problem_solver_is_a_prompt():
    assert "reflexion_evaluate" in fill("iterate", {})
    filled = fill("iterate", {"task": TASK, "successCriteria": "It adds up."})
    assert f"<task>\n{TASK}\n</task>\n\n<success_criteria>\nIt adds up." in filled
