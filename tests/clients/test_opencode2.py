"""OpenCode 2, in the shapes that 2.2.5 gave its plugin and its database."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from reflexion.clients import opencode
from reflexion.service.sessions.events import CommandEnded, FileEdited
from tests.support.cli import cli

ERROR = "ModuleNotFoundError: No module named 'tax'"
BEGAN_MS = 1_800_000_000_000


def texts(*parts):
    return [{"type": "text", "text": each} for each in parts]


def call(tool, given, *parts, **metadata):
    state = {"status": "completed", "input": given, "content": texts(*parts), "metadata": metadata}
    time = {"created": BEGAN_MS, "ran": BEGAN_MS + 100, "completed": BEGAN_MS + 350}
    return {"type": "tool", "name": tool, "state": state, "time": time}


def write_database(file, *content):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE session_v2 (id, parent_id, directory, time_created)")
        database.execute("CREATE TABLE session_message (id, session_id, time_updated, data)")
        database.execute("INSERT INTO session_v2 VALUES ('s', NULL, '/shop', ?)", [BEGAN_MS])
        row = (BEGAN_MS + 400, json.dumps({"content": content}))
        database.execute("INSERT INTO session_message VALUES ('m', 's', ?, ?)", row)


def test_its_database_gives_commands_that_ended_and_edits(tmp_path):
    late = "Waiting\n\nCommand exceeded timeout of 500 ms. Retry with a larger timeout."
    patch = {"file": "tax.py", "patch": "--- tax.py\n+++ tax.py\n@@ -1,1 +1,1 @@\n-a = 1\n+a = 2\n"}
    write_database(
        tmp_path / "opencode.db",
        *texts("I will run it."),
        call("shell", {"command": "./a", "workdir": "web"}, ERROR, "Exited", "Advice", exit=1),
        call("shell", {"command": "./b"}, late, "Timed out before completion", timeout=True),
        call("shell", {"command": "./c"}, "Command moved to the background", status="running"),
        call("edit", {"path": "tax.py"}, "Edited tax.py", files=[patch]),
    )
    [log] = opencode.logs(tmp_path / "opencode.db")
    _, failed, timed_out, edited = (each.event for each in log.read())
    assert isinstance(failed, CommandEnded)
    assert (failed.output, failed.exit_code, failed.duration_ms) == (ERROR, 1, 250)
    assert failed.folder.as_posix() == "/shop/web"
    assert (timed_out.output, timed_out.timed_out) == ("Waiting", True)
    assert isinstance(edited, FileEdited)
    assert (edited.file.name, edited.hunks[0].after) == ("tax.py", "a = 2")


@pytest.mark.parametrize("is_absolute", [True, False])
def test_the_database_is_found_where_its_variable_points(home, tmp_path, monkeypatch, is_absolute):
    file = (tmp_path if is_absolute else home / ".local/share/opencode") / "work.sqlite"
    write_database(file)
    monkeypatch.setenv("OPENCODE_DB", str(file) if is_absolute else file.name)
    assert opencode.log_files() == [file]
    monkeypatch.setenv("OPENCODE_DB", ":memory:")
    assert opencode.log_files() == []


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_its_plugin_adds_advice_as_a_part_of_the_result(home, memory, monkeypatch):
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "20")
    memory.generate(task="Report", error=ERROR, analysis={"lesson": "Run it from `src`."})
    cli("install", "opencode")
    result = {"content": texts(ERROR, "Exited with code 1"), "metadata": {"exit": 1}}
    ended = {"tool": "shell", "sessionID": "s", "input": {"command": "./a"}, "result": result}
    script = (home / ".config/opencode/plugins/reflexion.js").read_text()
    script += f"""
        const hooks = {{}}, call = {json.dumps(ended)}
        const hook = (name, handler) => (hooks[name] = handler)
        const part = {{ hook, transform() {{}}, get: () => Promise.reject("gone") }}
        await setup({{ location: {{ directory: "." }}, mcp: part, session: part, tool: part }})
        await hooks["execute.after"](call)
        process.stdout.write(JSON.stringify(call.result.content))"""
    printed = subprocess.check_output(["node", "--input-type=module"], input=script, text=True)
    *given, added = json.loads(printed)
    assert given == result["content"]
    assert "Run it from `src`." in added["text"]
