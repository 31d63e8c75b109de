"""When the server starts, and when it and its commands end."""

import json
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from reflexion.mcp.server import MAX_REPLY, SLOW_CALLS_AT_ONCE
from reflexion.search.embeddings import download, locate
from tests.support.cli import cli_forked
from tests.support.hooks import real_payload
from tests.support.samples import ERROR, LESSON, TASK, analysis, reply
from tests.support.server import REFLEXION
from tests.support.waiting import eventually, is_gone, pid_in

SLEEPER = "sleep 300 & echo $! > pid; wait"


def test_a_stalled_model_hub_blocks_nothing(start_server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        server = start_server(
            REFLEXION_EMBEDDINGS="",
            HF_HOME=str(tmp_path),
            HF_ENDPOINT=f"http://127.0.0.1:{stalled.getsockname()[1]}",
            HF_HUB_ETAG_TIMEOUT="600",
        )
        assert "reflexion_query" in server.tools()
        server.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
        recalled = server.call("reflexion_query", query=LESSON)
        assert (recalled["applicableLessons"], recalled["semantic"]) == ([LESSON], False)
        assert recalled["notes"]
        server.stop()
        assert server.process.returncode == 0


def test_a_server_starts_without_its_heavy_libraries():
    script = "import sys, reflexion.cli.serve, reflexion.mcp.stdio; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"anthropic", "numpy", "onnxruntime", "jinja2", "rich", "sqlite_utils"} & set(loaded)


@pytest.mark.sqlite
def test_a_store_that_needs_no_migration_opens_without_sqlite_utils(store):
    script = "import sys, reflexion_store as s; s.open_store(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, store.db.location], text=True)
    assert not {"numpy", "sqlite_utils"} & set(loaded.split())


def test_hooks_and_writes_load_neither_numpy_nor_the_model(start_server, project):
    if not locate(model := "Xenova/all-MiniLM-L6-v2"):
        download(model)
    settings = {"REFLEXION_PLUGIN": "1", "REFLEXION_HOOK_TIMEOUT_S": "30"}
    settings |= {"REFLEXION_EMBEDDINGS": model, "PYTHONPROFILEIMPORTTIME": "1"}
    server = start_server(command=[*REFLEXION, "serve"], **settings)

    def hook(name):
        return json.dumps(server.call("reflexion_hook", **real_payload(name, project)))

    hook("PostToolUse.edit"), hook("PostToolUse.bash-ok")
    server.call(
        "reflexion_generate", task=TASK, error=ERROR, analysis=analysis(), project=str(project)
    )
    assert LESSON in hook("PostToolUseFailure.bash")
    assert "numpy." not in server.stderr()
    assert server.call("reflexion_query", query=TASK, project=str(project))["semantic"]
    assert "numpy." in server.stderr()


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_the_server_leaves_with_its_commands_even_while_a_model_thinks(
    claude, server_process, project, store, ending
):
    claude.will_say(reply())
    claude.may_answer.clear()
    server_process.begin("reflexion_generate", task=TASK, error=ERROR)
    server_process.begin("terminal_exec", command=SLEEPER, timeoutMs=300_000)
    sleeper = pid_in(project / "pid")
    claude.asked.wait(30)
    if ending == "SIGTERM":
        server_process.process.send_signal(signal.SIGTERM)
    else:
        server_process.stdin.close()
    eventually(lambda: is_gone(server_process.process.pid) and is_gone(sleeper))
    assert store.failures.count(task=TASK) == 1


def test_the_server_leaves_when_its_parent_dies_though_its_input_stays_open(start_server, project):
    parent = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    server = start_server(command=[sys.executable, "-c", parent, *REFLEXION, "serve"])
    [real] = psutil.Process(server.process.pid).children()
    server.begin("terminal_exec", command=SLEEPER, timeoutMs=300_000)
    sleeper = pid_in(project / "pid")
    server.process.kill()
    eventually(lambda: is_gone(real.pid) and is_gone(sleeper))


@pytest.mark.slow
def test_twenty_starts_and_stops_leave_no_process(start_server):
    from_other_tests = set(psutil.Process().children(recursive=True))
    for _ in range(20):
        server = start_server(command=[*REFLEXION, "serve"])
        server.call("terminal_exec", command="true")
        server.stop()
        assert server.process.returncode == 0
    assert set(psutil.Process().children(recursive=True)) <= from_other_tests


def test_the_stdio_server_opens_no_port(server_process):
    server_process.call("reflexion_query", query=ERROR)
    connections = psutil.Process(server_process.process.pid).net_connections()
    assert [each for each in connections if each.status == psutil.CONN_LISTEN] == []


def test_a_command_cannot_take_the_servers_input(server_process):
    for command in ("cat", "read -p 'Sure? ' answer", "bash -i", "cat /dev/tty"):
        first, second = (
            server_process.begin("terminal_exec", command=command),
            server_process.begin("reflexion_stats"),
        )
        result = server_process.result(first)
        assert not result["timedOut"]
        assert "jsonrpc" not in result["stdout"] + result["stderr"]
        assert "totalReflections" in server_process.result(second)


def test_output_streams_other_tools_answer_and_cancelling_ends_only_the_command(server, project):
    running = server.begin(
        "terminal_exec", command=f"echo first line; {SLEEPER}", timeoutMs=300_000
    )
    sleeper = pid_in(project / "pid")
    eventually(lambda: server.call("reflexion_stats") and server.notifications)
    assert server.notifications[0]["params"]["message"] == "first line\n"

    server.notify("notifications/cancelled", {"requestId": running})
    eventually(lambda: is_gone(sleeper))
    assert server.call("reflexion_stats")["totalFailures"] == 0


@pytest.mark.slow
def test_more_commands_than_threads_leave_the_server_answering(server_process, project):
    for _ in range(50):
        server_process.begin("terminal_exec", command="touch $$; exec sleep 300", timeoutMs=300_000)
    eventually(lambda: len(list(project.iterdir())) >= SLOW_CALLS_AT_ONCE, 60)
    assert server_process.call("reflexion_stats")["totalFailures"] == 0
    server_process.stop()
    eventually(lambda: all(is_gone(int(file.name)) for file in project.iterdir()))


def test_a_time_out_ends_the_tree_and_a_background_child_does_not_hold_the_reply(server, project):
    result = server.call("terminal_exec", command=f"echo begun; {SLEEPER}", timeoutMs=1000)
    assert (result["timedOut"], result["stdout"]) == (True, "begun\n")
    eventually(lambda: is_gone(pid_in(project / "pid")))

    result = server.call("terminal_exec", command="sleep 20 & echo $!", timeoutMs=15_000)
    assert (result["timedOut"], result["exitCode"]) == (False, 0)
    if not is_gone(left := int(result["stdout"])):
        psutil.Process(left).kill()


def test_a_flood_keeps_its_start_its_error_and_its_exit_code(server):
    flood = "yes compiling | head -c 10000000; head -c 10000000 /dev/zero | tr '\\0' x"
    result = server.call(
        "terminal_exec", command=f"echo begun; {flood}; echo; echo 'error: linker failed'; exit 2"
    )
    assert (result["truncated"], result["exitCode"]) == (True, 2)
    assert result["stdout"].startswith("begun\n")
    assert "error: linker failed" in result["stdout"]
    assert len(json.dumps(result)) < MAX_REPLY


def test_embedding_leaves_no_telemetry_in_the_home_folder(home, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    report = cli_forked("doctor", "--json", REFLEXION_EMBEDDINGS="")
    health = {each["part"]: each["health"] for each in json.loads(report.stdout)["findings"]}
    assert health["embeddings"] == "ok"
    assert not list(home.rglob("*onnxruntime*"))
