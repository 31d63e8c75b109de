"""What is over a limit is refused by name, by a process that may use 2 GB of memory."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.limits import CAPPED, COMMANDS, ENDLESS, MB, large_numbers, long_texts
from tests.support.samples import ERROR, TASK, analysis
from tests.support.server import PATIENCE_S, ToolError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

WITH_EMBEDDINGS = {"REFLEXION_EMBEDDINGS": "Xenova/all-MiniLM-L6-v2", "HF_HUB_OFFLINE": "1"}


def assert_refused(server, calls):
    for call in calls:
        with pytest.raises(ToolError, match=call.limit):
            server.call(call.tool, **call.arguments)


@pytest.fixture
def capped(start_server):
    return start_server(command=[*CAPPED, "serve"])


def test_each_limit_is_refused_by_name_and_the_limit_itself_is_taken(capped, store):
    texts = list(long_texts(capped.tools().values(), "x" * (2 * MB + 1)))
    assert {call.tool for call in texts} == set(capped.tools())
    assert_refused(capped, [*texts, *large_numbers(1)])
    assert [table.name for table in store.tables if table.count()] == []

    tried = [f"Attempt {number}" for number in range(100)]
    told = {"task": TASK, "error": ERROR.rjust(2 * MB), "previousAttempts": tried}
    capped.call("reflexion_generate", **told, analysis=analysis())
    assert capped.call("reflexion_query", query=ERROR, topK=50)["matches"]
    assert capped.call("terminal_exec", command="true", timeoutMs=3_600_000)["exitCode"] == 0


@pytest.mark.parametrize("id_first", [True, False])
def test_a_request_too_large_to_read_is_answered_under_its_own_id(id_first):
    arguments = {"id": "r_1", "note": "x" * 33 * MB, "verdict": {"id": 5}}
    call = {"method": "tools/call", "params": {"arguments": arguments}, "jsonrpc": "2.0"}
    requests = [
        {"id": "seven"} | call if id_first else call | {"id": "seven"},
        {"jsonrpc": "2.0", "id": 8, "method": "ping"},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*CAPPED, "serve"], **pipes) as server:
        server.stdin.writelines(json.dumps(each).encode() + b"\n" for each in requests)
        server.stdin.flush()
        refusal, pong = (json.loads(server.stdout.readline()) for _ in requests)
    assert (refusal["id"], pong["id"]) == ("seven", 8)
    assert "limit of 32 MB" in refusal["error"]["message"]


@pytest.mark.slow
def test_a_server_with_embeddings_outlives_what_is_far_over_a_limit(start_server):
    server = start_server(command=[*CAPPED, "serve"], **WITH_EMBEDDINGS)
    server.call("reflexion_generate", task=TASK, whatWorked="Read the schema first.")
    if not server.call("reflexion_query", query=TASK)["semantic"]:
        pytest.skip("the embedding model is not on this machine")
    assert_refused(server, large_numbers(10_000))
    for megabytes in (30, 100):
        with pytest.raises(ToolError, match="2 MB"):
            server.call("reflexion_generate", task=TASK, error="x" * megabytes * MB)
    server.stdin.writelines([b"x" * MB] * 2500 + [b"\n"])
    assert server.call("reflexion_query", query=TASK)["semantic"]


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_refuses_input_that_never_ends(command):
    with Path(ENDLESS).open("rb") as stdin:
        ended = subprocess.run(
            [*CAPPED, *command.split()], stdin=stdin, capture_output=True, timeout=PATIENCE_S
        )
    assert ended.returncode == 2
    assert b"over the limit of 2 MB" in ended.stderr
