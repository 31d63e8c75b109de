"""A broken memory, or a broken call, costs the agent nothing but the advice."""

import json
import os
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from reflexion import hook
from reflexion.clients.payloads import Fields
from reflexion.service.base.workspace import Workspace
from tests.support.cli import cli, cli_json, cli_process
from tests.support.hooks import PAYLOADS, context_in, real_payload, send
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.server import PATIENCE_S, REFLEXION

FAILED = "PostToolUseFailure.bash"


@contextmanager
def locked():
    with closing(sqlite3.connect(os.environ["REFLEXION_DB"])) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


def findings(**options):
    return {each["part"]: each for each in cli_json("doctor", **options)["findings"]}


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("REFLEXION_DB", "corrupt.db", "not a database"),
        ("REFLEXION_DB", "corrupt.db/below/a/file.db", "Cannot create the store"),
        ("REFLEXION_DB", "mysql://me:hunter2pass@localhost/db", "names no store"),
        ("REFLEXION_DB", "~nobody-of-this-name/file.db", "home directory"),
        ("REFLEXION_EFFORT", "enormous", "Bad setting `effort`"),
    ],
)
def test_every_real_payload_passes_in_silence(project, monkeypatch, variable, value, cause):
    (project / "corrupt.db").write_text("Not a database. " * 100)
    monkeypatch.setenv(variable, value)
    for file in PAYLOADS.glob("*.json"):
        assert send(real_payload(file.stem, project)) == ""
    assert cause in hook.last_error()[1]
    assert "hunter2pass" not in hook.log_file().read_text()


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "empty"),
        (b"\xff\x00{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not a JSON object"),
        (b"{}", "hook_event_name"),
        (b'{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": 7}', "command"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_payload_or_argument_is_logged_and_nothing_more(payload, cause):
    assert cli("hook", "--unknown", "-x", "extra", input=payload).output == ""
    assert cause in hook.last_error()[1]


@pytest.mark.sqlite
def test_under_a_lock_the_lesson_is_given_and_doctor_shows_why_it_waited(
    session, lesson, monkeypatch
):
    monkeypatch.setattr(hook, "LOCK_TIMEOUT_S", 0.05)
    assert findings()["hook errors"]["detail"] == "none"
    with locked():
        assert LESSON in session.fail()
    session.fail()
    found = findings()
    assert found["hook errors"]["health"] == "warning"
    assert "database is locked" in found["hook errors"]["detail"]
    assert "`python3 check.py`" in found["last capture"]["detail"]


def test_a_database_that_never_answers_costs_only_the_advice(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ended = cli_process(
            "hook",
            input=json.dumps(real_payload(FAILED, project)).encode(),
            REFLEXION_DB=f"postgresql://me:hunter2pass@127.0.0.1:{silent.getsockname()[1]}/db",
            REFLEXION_HOOK_TIMEOUT_S="",
        )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"", b"")
    assert "hunter2pass" not in hook.last_error()[1]


def test_no_hook_asks_a_model_though_there_is_a_key(claude, session, store):
    session.start()
    session.fix()
    assert (store.fixes.count(), claude.requests) == (1, [])


def test_a_hook_that_is_stuck_ends_by_its_own_deadline(monkeypatch):
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "0.1")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*REFLEXION, "hook"], **pipes) as stuck:  # Its stdin never ends.
        assert (stuck.wait(PATIENCE_S), stuck.stdout.read(), stuck.stderr.read()) == (0, b"", b"")
    assert "no answer within 0.1 s" in hook.last_error()[1]


def test_advice_that_comes_too_late_does_not_count_as_told(project, lesson, store):
    payload = real_payload(FAILED, project)
    with closing(Workspace()) as workspace:
        hook.respond("claude-code", Fields(payload), workspace, workspace, lambda output: False)
    assert store.events.count(kind="shown") == 0
    assert LESSON in send(payload)


def test_the_log_is_bounded_and_private():
    for _ in range(500):
        hook.log("a long cause " * 1000)
    files = list(hook.log_file().parent.iterdir())
    assert sum(file.stat().st_size for file in files) < 2.1 * hook.MAX_LOG_BYTES
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_a_hook_finds_the_store_under_a_tilde_and_makes_its_folder(session, home, monkeypatch):
    monkeypatch.setenv("REFLEXION_DB", "~/new folder/memory.db")
    session.fail()
    assert (home / "new folder" / "memory.db").exists()
    assert "check.py" in findings()["last capture"]["detail"]


def test_the_command_answers_in_any_locale_without_the_heavy_imports(project, memory):
    lesson = "Đường → 失败 🙂"
    memory.generate(TASK, ERROR, analysis=analysis(lesson))
    ended = cli_process(
        "hook",
        input=json.dumps(real_payload(FAILED, project)).encode(),
        PYTHONPROFILEIMPORTTIME="1",
        REFLEXION_EMBEDDINGS="Xenova/all-MiniLM-L6-v2",
        PYTHONIOENCODING="cp1252",
    )
    assert lesson in context_in(ended.stdout, "PostToolUseFailure")
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.decode().splitlines()}
    assert "reflexion.service.sessions.conversation" in imported
    heavy = {"mcp", "anthropic", "onnxruntime", "huggingface_hub", "rich", "scipy", "jinja2"}
    assert not imported & heavy
