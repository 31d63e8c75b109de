"""Many processes on one store."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from reflexion import InvalidInput
from reflexion_store import migrations, open_store
from reflexion_store.records import ModelCall
from tests.support.cli import cli_json
from tests.support.dashboard import Site
from tests.support.hooks import Session
from tests.support.samples import ERROR, LESSON, TASK, analysis, reply
from tests.support.server import REFLEXION, ToolError
from tests.support.waiting import eventually

WRITERS, WRITES = 8, 50
LESSONS_TAG = "reflexion-lessons"


@pytest.mark.parametrize("killed", [0, 2])
@pytest.mark.slow
def test_eight_servers_on_a_new_store_lose_no_acknowledged_write(start_server, request, killed):
    together = threading.Barrier(WRITERS)

    def write(writer):
        server, acknowledged = start_server(), []
        together.wait()
        for number in range(WRITES):
            name = f"w{writer}n{number}"
            told = {"task": name, "error": f"Error: {name} broke", "analysis": analysis(name)}
            call = server.begin("reflexion_generate", **told)
            if writer < killed and number == 10 + 20 * writer:
                threading.Timer(0.003, server.process.kill).start()
                server.process.wait()
                break
            acknowledged.append(server.result(call)["reflection"]["id"])
        assert "locked" not in server.stderr()
        return acknowledged

    with ThreadPoolExecutor(WRITERS) as pool:
        acknowledged = [each for ids in pool.map(write, range(WRITERS)) for each in ids]
    store = request.getfixturevalue("store")
    assert len(acknowledged) == (340 if killed else 400)
    assert len(store.reflections.among(acknowledged)) == len(acknowledged)
    assert store.reflections.count() == store.links.count() <= len(acknowledged) + killed
    assert store.db.problems() == []


def test_a_slow_model_holds_no_lock_and_its_failure_is_already_committed(
    claude, server_process, memory
):
    claude.will_say(reply())
    claude.may_answer.clear()
    waiting = server_process.begin("reflexion_generate", task=TASK, error=ERROR)
    assert claude.asked.wait(30)
    assert memory.stats().pending_failures == 1
    assert memory.generate("Other", what_worked="It went well.").status == "stored"
    claude.may_answer.set()
    assert server_process.result(waiting)["status"] == "stored"
    assert memory.query(ERROR).applicable_lessons == [LESSON]


@pytest.mark.sqlite
def test_every_door_finds_one_store_from_anywhere(start_server, home, project, monkeypatch):
    monkeypatch.setenv("REFLEXION_DB", "~/new folder/memory.db")
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "30")
    server = start_server(cwd=Path(home.anchor))
    server.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
    Session(project).fail("OSError: the disk is full")
    store = cli_json("doctor")["findings"][0]["detail"]
    assert store.startswith(f"{home}/new folder/memory.db, 1 reflection")

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*REFLEXION, "dashboard", "--no-open"], cwd=home, **pipes) as dashboard:
        try:
            counts = Site(dashboard.stdout.readline()).read("success", scope="all")
            assert f"{home}/new folder/memory.db" in dashboard.stderr.readline()
        finally:
            dashboard.kill()
    assert (counts["totalReflections"], counts["totalFailures"]) == (1, 2)
    assert list(project.iterdir()) == []


@pytest.mark.sqlite
@pytest.mark.slow
def test_servers_that_start_together_upgrade_an_old_store_once(start_server, request, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(migrations, "STEPS", dict(list(migrations.STEPS.items())[:1]))
        with closing(open_store(os.environ["REFLEXION_DB"])) as old:
            old.model_calls.add(ModelCall(project="p", subject_id="f_1", model="m"))
            with old.transaction():  # Each server finds the store old, and then waits its turn.
                with ThreadPoolExecutor() as pool:
                    servers = list(pool.map(lambda _: start_server(), range(3)))
                calls = [
                    each.begin("reflexion_generate", task=TASK, error=ERROR) for each in servers
                ]
                eventually(lambda: all(map(has_opened_the_store, servers)))
    for server, call in zip(servers, calls, strict=True):
        assert server.result(call)["failureId"]
    store = request.getfixturevalue("store")
    assert (store.model_calls.count(), store.db.problems()) == (1, [])


def has_opened_the_store(server):
    files = psutil.Process(server.process.pid).open_files()
    return any(file.path.endswith("-shm") for file in files)


def test_a_store_that_cannot_be_opened_is_an_error_and_the_server_recovers(start_server, project):
    (project / "blocker").touch()
    server = start_server(REFLEXION_DB=str(project / "blocker" / "r.db"))
    with pytest.raises(ToolError, match="Cannot create the store"):
        server.call("reflexion_generate", task=TASK, error=ERROR)
    (project / "blocker").unlink()
    assert server.call("reflexion_generate", task=TASK, error=ERROR)["failureId"]


def test_a_failure_that_repeats_50_times_is_one_lesson_and_one_model_call(claude, server):
    claude.will_say(reply())
    for n in range(50):
        error = f"2026-03-01T10:{n:02}:07Z [pid {4000 + n}] OSError: cannot lock /tmp/tmp{n}x9k/db"
        server.call("reflexion_generate", task=TASK, error=error)
    recalled = server.call("reflexion_query", query=error)
    assert [match["occurrences"] for match in recalled["matches"]] == [50]
    assert len(claude.requests) == 1


def test_our_own_output_never_becomes_a_lesson(memory, store):
    memory.generate(TASK, ERROR, analysis=analysis())
    recalled = memory.query(ERROR)
    for echo in f"<{LESSONS_TAG}>\n{LESSON}\n</{LESSONS_TAG}>", recalled.model_dump_json(indent=2):
        with pytest.raises(InvalidInput, match="own output"):
            memory.generate(TASK, echo)
        result = memory.generate(TASK, f"{echo}\nError: a new one")
        assert store.failures.get(result.failure_id).error == "Error: a new one"
    assert memory.generate("Again", what_worked=recalled.applicable_lessons[0]).status == "merged"
