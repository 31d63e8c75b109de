import json

import jsonschema

from tests.support.samples import LESSON, TASK, analysis


def test_names_descriptions_and_input_schemas_stay_under_10_kb(server):
    told = ("name", "description", "inputSchema")
    listed = [{key: tool[key] for key in told} for tool in server.tools().values()]
    assert len(json.dumps(listed).encode()) < 10_000


def test_a_task_is_attempted_until_its_check_passes(server):
    check = "test -f fixed || { echo 'OSError: not fixed'; exit 1; }"
    started = server.call("reflexion_start", task=TASK, successCriteria="It passes.", check=check)
    task = {"taskId": started["taskId"], "attempt": "Tried."}
    lost = server.call(
        "reflexion_evaluate", **task, success="true", analysis=json.dumps(analysis())
    )
    assert lost["verdict"] == "retry"
    assert LESSON in lost["buffer"][0]
    jsonschema.validate(lost, server.tools()["reflexion_evaluate"]["outputSchema"])

    server.call("terminal_exec", command="touch fixed")
    won = server.call("reflexion_evaluate", **task)
    assert (won["verdict"], won["attemptNumber"], len(won["verified"])) == ("success", 2, 1)
    assert server.call("reflexion_stats")["successRate"] == 1


def test_the_problem_solver_is_a_prompt(server):
    def fill(arguments):
        prompt = server.request("prompts/get", {"name": "iterate", "arguments": arguments})
        return prompt["messages"][0]["content"]["text"]

    assert "reflexion_evaluate" in fill({})
    filled = fill({"task": TASK, "successCriteria": "It adds up."})
    assert f"<task>\n{TASK}\n</task>\n\n<success_criteria>\nIt adds up." in filled
