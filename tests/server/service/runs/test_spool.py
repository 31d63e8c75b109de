"""Help comes first. What cannot be written waits, and is stored once, with its own time."""

import os
import sqlite3
from contextlib import closing, contextmanager

import pytest

from reflexion import Reflexion, hook
from reflexion_store.records import now
from tests.support.cli import cli
from tests.support.repositories import repository
from tests.support.samples import ERROR, LESSON

pytestmark = pytest.mark.sqlite


@contextmanager
def locked():
    with closing(sqlite3.connect(os.environ["REFLEXION_DB"])) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(hook, "LOCK_TIMEOUT_S", 0.01)


def spooled(home):
    return list(home.rglob("spool/*/*"))


def test_under_a_lock_every_lesson_is_given_and_every_failure_is_then_stored_once(
    session, lesson, store, home
):
    with locked():
        told = [session.another(str(number)).fail() for number in range(20)]
        unlocked_at = now()
    assert all(LESSON in each for each in told)
    session.succeed("make docs")
    session.succeed("make docs")
    captured = store.failures.all(captured=True)
    assert (len(captured), spooled(home)) == (20, [])
    assert all(each.created_at < unlocked_at for each in captured)


def test_a_fix_that_was_found_under_a_lock_is_learned(session, lesson):
    with locked():
        session.fail("KeyError: 'CHANNEL'", "make")
        session.succeed("CHANNEL=beta make")
    assert "CHANNEL=beta" in cli("list").stdout


def test_the_briefing_needs_no_lock(session, memory):
    memory.pin("Never push to main.")
    with locked():
        assert "Never push" in session.start()


def test_what_waits_is_redacted_and_private(session, lesson, home):
    secret = "hunter2-" + "Zx81kQp0w"
    with locked():
        session.fail(f"{ERROR}\nlogin as {secret} failed", f"API_KEY={secret} ./check")
    [file] = spooled(home)
    assert secret not in file.read_text()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_capture_that_its_process_stored_before_it_died_is_not_stored_again(
    session, lesson, store, home
):
    with locked():
        session.fail("OSError: the disk is gone", "./a")
    [file] = spooled(home)
    content = file.read_bytes()
    session.start()
    store.checks.delete(check.id for check in store.checks.all())
    file.with_suffix(".999999999").write_bytes(content)
    file.with_name("cut-off.json").write_bytes(content[:50])
    session.start()
    assert (store.failures.count(captured=True), spooled(home)) == (1, [])


def test_a_capture_waits_for_its_own_store(session, lesson, store, new_location, monkeypatch):
    with locked():
        session.fail()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("REFLEXION_DB", new_location())
        assert "Nothing to list" in cli("list", "--pending").stdout
    assert "KeyError" in cli("list", "--pending").stdout


def test_the_terminal_gives_its_lessons_under_a_lock(lesson, project, store):
    (project / "trace").write_text(ERROR)
    with Reflexion(lock_timeout_s=0.01) as memory:
        with locked():
            assert memory.terminal_exec("cat trace; exit 1").lessons == [LESSON]
        memory.terminal_exec("true")
    assert store.failures.count(captured=True) == 1


def test_a_git_that_does_not_answer_holds_up_no_lesson(start_server, lesson, project, tmp_path):
    repository(project)
    gate = tmp_path / "gate"
    (tmp_path / "git").write_text(f"#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.05; done\n")
    (tmp_path / "git").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    server = start_server(REFLEXION_PLUGIN="1", REFLEXION_HOOK_TIMEOUT_S="3", PATH=path)
    server.call("reflexion_query", query="It opens the store.")
    failed = {
        "tool_name": "Bash",
        "tool_input": {"command": "./a"},
        "error": f"Exit code 1\n{ERROR}",
    }
    said = server.request(
        "tools/call",
        {
            "name": "reflexion_hook",
            "arguments": {"hook_event_name": "PostToolUseFailure", **failed},
        },
    )
    gate.touch()
    assert LESSON in str(said)
    assert hook.last_error() is None
