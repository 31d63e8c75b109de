"""The server as a client sees it."""

import asyncio
import json
import os

import pytest
from mcp import Client, StdioServerParameters

from reflexion.mcp.server import MAX_REPLY
from tests.support.cli import cli_process
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.server import REFLEXION, ToolError

CALLS = {
    "reflexion_generate": {"task": TASK, "error": ERROR, "analysis": analysis()},
    "reflexion_query": {"query": ERROR},
    "reflexion_remember": {"rule": "Use tabs.", "said": "Use tabs."},
    "reflexion_stats": {},
    "reflexion_patterns": {},
    "terminal_exec": {"command": "echo stray; echo noise >&2; exit 1"},
    "reflexion_start": {"task": TASK, "successCriteria": "It adds up.", "check": "echo stray"},
    "reflexion_review": {"gate": "design", "plan": "Add the prices."},
}


def test_stdout_holds_nothing_but_json_rpc_even_with_debug_logging(start_server):
    # The hub's library prints to stdout when its address is no URL.
    noisy = {"REFLEXION_EMBEDDINGS": "made/up", "HF_ENDPOINT": "http://127.0.0.1:no-number"}
    server = start_server(command=[*REFLEXION, "serve"], REFLEXION_LOG="debug", **noisy)
    results = {tool: server.call(tool, **arguments) for tool, arguments in CALLS.items()}
    later = {
        "reflexion_evaluate": {"taskId": results["reflexion_start"]["taskId"], "attempt": "Ran."},
        "reflexion_feedback": {
            "id": results["reflexion_generate"]["reflection"]["id"],
            "verdict": "helpful",
        },
    }
    for tool, arguments in later.items():
        server.call(tool, **arguments)
    assert server.tools().keys() == CALLS.keys() | later.keys()
    with pytest.raises(ToolError):
        server.call("reflexion_query")
    server.stop()
    assert {json.loads(line)["jsonrpc"] for line in server.lines} == {"2.0"}
    assert "DEBUG" in server.stderr()


def test_the_sdks_client_accepts_each_result_against_its_output_schema():
    async def use():
        command, *args = [*REFLEXION, "serve"]
        server = StdioServerParameters(command=command, args=args, env=dict(os.environ))
        async with Client(server) as client:
            return [await client.call_tool(tool, arguments) for tool, arguments in CALLS.items()]

    results = asyncio.run(use())
    assert not any(result.is_error for result in results)
    assert results[1].structured_content["applicableLessons"] == [LESSON]


def test_every_tool_has_plain_schemas_and_annotations(server):
    tools = server.tools()
    assert CALLS.keys() <= tools.keys()
    for tool in tools.values():
        assert tool["inputSchema"]["type"] == tool["outputSchema"]["type"] == "object"
        assert not {"anyOf", "oneOf", "allOf"} & tool["inputSchema"].keys()
        assert "$ref" not in json.dumps(tool)
        assert "readOnlyHint" in tool["annotations"]
    assert "reflexion_query" in server.greeting["instructions"]


def test_what_a_model_reads_of_the_tools_is_under_7600_bytes(server):
    read = [
        {part: tool[part] for part in ("name", "description", "inputSchema")}
        for tool in server.tools().values()
    ]
    assert len(json.dumps(read, separators=(",", ":"))) < 7600


def test_stringified_values_are_read_and_a_text_that_holds_json_stays_text(server, store):
    error = '{"error": "quota exceeded"}'
    told = {"previous_attempts": '["db", "ci"]', "cycle": "5", "analysis": json.dumps(analysis())}
    server.call("reflexion_generate", task="[1]", error=error, taskId=42, code=None, **told)
    [failure] = store.failures.all()
    assert (failure.task, failure.error, failure.task_id) == ("[1]", error, "42")
    assert (failure.previous_attempts, failure.cycle) == (["db", "ci"], 5)
    recalled = server.call("reflexion_query", query=error, topK="1", highConfidenceOnly="true")
    assert recalled["applicableLessons"] == [LESSON]


def test_bad_calls_are_named_and_the_server_stays_up(server):
    for arguments, message in [
        ({"query": "x", "limt": 1}, "Unknown argument `limt`"),
        ({"query": "x", "topK": "many"}, "`topK`"),
        ({"query": "x", "topK": 51}, "`topK`.*50"),
        ({"query": "x", "rootCause": "gremlins"}, "`rootCause`.*type_mismatch"),
        ({"query": "x" * (2**21 + 1)}, "2 MB"),
    ]:
        with pytest.raises(ToolError, match=message):
            server.call("reflexion_query", **arguments)
    with pytest.raises(ToolError, match="The tools are reflexion_generate"):
        server.call("reflexion_nothing")
    assert server.call("reflexion_stats")["totalReflections"] == 0


def test_an_error_stays_short_however_long_the_bad_argument(server):
    long = "x" * 100_000
    for tool, arguments in [
        (long, {}),
        ("reflexion_query", {long: 1}),
        ("reflexion_feedback", {"id": long, "verdict": long}),
        ("terminal_exec", {"command": "true", "cwd": long}),
        ("terminal_exec", {"command": "true", "shell": long}),
    ]:
        with pytest.raises(ToolError) as refused:
            server.call(tool, **arguments)
        assert len(str(refused.value)) <= 2000
        assert "bug" not in str(refused.value)


def test_real_text_is_never_index_syntax(server):
    errors = {
        "KeyError: 'user-id'": "KeyError: 'user-id'",
        "src/app.py": "IndentationError in src/app.py",
        "连接超时": "数据库连接超时，请稍后重试",
        "max_pool": "请增加max_pool的大小",
        "can't": "OSError: can't fork",
        "retry OR": "Fatal: the retry budget is spent",
        ERROR: ERROR,
    }
    for number, error in enumerate(errors.values()):
        server.call(
            "reflexion_generate", task="t", error=error, analysis=analysis(f"Lesson {number}.")
        )
    for number, query in enumerate(errors):
        assert server.call("reflexion_query", query=query)["applicableLessons"] == [
            f"Lesson {number}."
        ]
    for query in ('"', "OR", "NEAR(", "a:b*", "\0"):
        assert server.call("reflexion_query", query=query)["matches"] == []


def test_any_text_survives_a_c_locale_and_bad_bytes_are_replaced(start_server, store):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    lesson = "Đường → 失败 🙂"
    server = start_server(command=[*REFLEXION, "serve"], **locale)
    server.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis(lesson))
    assert server.call("reflexion_query", query=ERROR)["applicableLessons"] == [lesson]

    result = server.call("terminal_exec", command=r"printf 'Error: a\xff\0b'; exit 1")
    assert store.failures.get(result["failureId"]).error == "Error: a\ufffd\ufffdb"

    assert cli_process("stats", PYTHONIOENCODING="cp1252").returncode == 0
    assert json.loads(cli_process("stats", "--json", **locale).stdout)["topLessons"] == [lesson]


def test_a_long_listing_is_cut_to_the_cap_and_says_so(server, memory):
    for number in range(50):
        memory.generate(TASK, ERROR, analysis=analysis(f"Rule {number}. " + "word " * 390))
    recalled = server.call("reflexion_query", query=ERROR, topK=50)
    assert len(json.dumps(recalled, ensure_ascii=False)) <= MAX_REPLY
    assert len(recalled["applicableLessons"]) == len(recalled["matches"]) > 3
    assert "cut" in recalled["notes"][-1]


def test_a_reflection_and_the_playbook_are_resources_and_reflect_is_a_prompt(server):
    reflection = server.call("reflexion_generate", **CALLS["reflexion_generate"])["reflection"]

    def read(uri):
        return server.request("resources/read", {"uri": uri})["contents"][0]["text"]

    story = json.loads(read(f"reflexion://reflections/{reflection['id']}"))
    assert story["failures"][0]["error"] == ERROR
    assert "## Lessons" in read(server.request("resources/list")["resources"][0]["uri"])
    with pytest.raises(ToolError, match="No reflection"):
        read("reflexion://reflections/r_nothing")

    asked = {"name": "reflect", "arguments": {"task": TASK, "error": ERROR}}
    assert ERROR in server.request("prompts/get", asked)["messages"][0]["content"]["text"]
    assert "`next: true`" in str(server.request("prompts/get", {"name": "reflect"}))
    with pytest.raises(ToolError, match="needs `error` too"):
        server.request("prompts/get", {"name": "reflect", "arguments": {"task": TASK}})


def test_switching_the_terminal_off_removes_the_tool_and_offers_no_check(start_server, project):
    server = start_server(REFLEXION_TERMINAL="off")
    tools = server.tools()
    assert "terminal_exec" not in tools
    assert "check" not in tools["reflexion_start"]["inputSchema"]["properties"]
    assert not any(tool["annotations"].get("destructiveHint") for tool in tools.values())
    with pytest.raises(ToolError, match="switched off"):
        server.call("reflexion_start", task=TASK, successCriteria="Done.", check="touch marker")
    with pytest.raises(ToolError, match="no tool terminal_exec"):
        server.call("terminal_exec", command="touch marker")
    assert not (project / "marker").exists()
