"""The payloads and logs that the real clients made, through hooks and through the log readers."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from reflexion import hook
from reflexion.clients import client_named, codex, logging_clients
from reflexion.clients.logs import CUT, DAMAGED
from reflexion.clients.payloads import Fields
from reflexion.service.sessions.events import AboutToAct, BadLog, CommandEnded, PersonSpoke
from tests.support.cli import cli, cli_json
from tests.support.hooks import context_in

HERE = Path(__file__).parent
CLIENTS = ("codex", "gemini", "opencode")
AFTER = {"codex": "PostToolUse", "gemini": "AfterTool", "opencode": "tool.execute.after"}
PLACES = {
    "codex": ".codex/sessions/2026/12/26",
    "gemini": ".gemini/tmp/project/chats",
    "opencode": ".local/share/opencode",
}
every_client = pytest.mark.parametrize("client", CLIENTS)


@pytest.fixture
def captured(home, project):
    """The text of a captured file, as if it had been made in this test's folders."""
    return lambda file: (
        file.read_text()
        .replace("/home/user/project", str(project))
        .replace("/home/user", str(home))
    )


@pytest.fixture
def log(captured, home, project):
    """Puts a client's log in its usual place."""

    def place(client):
        [source], folder = (HERE / "logs" / client).iterdir(), home / PLACES[client]
        folder.mkdir(parents=True, exist_ok=True)
        if client == "opencode":
            with closing(sqlite3.connect(folder / "opencode.db")) as database:
                database.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {captured(source)} END")
            return folder / "opencode.db"
        if client == "gemini":
            (folder.parent / ".project_root").write_text(str(project))
        (folder / source.name).write_text(captured(source))
        return folder / source.name

    return place


@pytest.fixture
def payload(captured, project, log):
    file = log("codex")
    # The run that passed must not seem to have begun before the edit.
    file.write_text(file.read_text().replace('"nanos":189713369', '"nanos":0'))

    def load(client, name):
        found = json.loads(captured(HERE / "payloads" / client / f"{AFTER[client]}.{name}.json"))
        if client != "opencode":
            return found
        call, state = found["input"], found["output"] | {"input": found["input"]["args"]}
        about = {"session_id": call["sessionID"], "cwd": str(project), "tool": call["tool"]}
        return about | {"hook_event_name": found["hook"], "state": state}

    return load


def send(client, payload, **changes):
    printed = cli("hook", "--client", client, input=json.dumps(payload | changes)).stdout
    assert hook.last_error() is None
    return context_in(printed, (payload | changes)["hook_event_name"])


def test_codex_says_which_commands_it_ran_outside_its_sandbox(payload, log, project):
    file = log("codex")
    escalated = "{sandbox_permissions: 'require_escalated', cmd"
    file.write_text(file.read_text().replace("{cmd", escalated, 1))
    ran = [e.event for each in codex.logs(file) for e in each.read() if hasattr(e.event, "line")]
    for name in ("shell-failed", "shell-passed"):
        ran += codex.events(Fields(payload("codex", name)), project)
    assert [each.is_unsandboxed for each in ran] == [True, False, True, False]


def read(client):
    """Each conversation's events, and why any were not read."""
    reader, conversations, faults = client_named(client), [], []
    for each in (each for file in reader.log_files() for each in reader.logs(file)):
        conversations.append([])
        try:
            conversations[-1].extend(each.read())
        except BadLog as fault:
            faults.append(str(fault))
    return conversations, faults


def codes(events):
    return [each.event.exit_code for each in events if isinstance(each.event, CommandEnded)]


@every_client
def test_a_fix_found_in_one_client_is_told_in_each(client, payload, project, store):
    assert send(client, payload(client, "shell-failed")) == ""
    (project / "prices.py").write_text("mended")
    send(client, payload(client, "edit"))
    send(client, payload(client, "shell-passed"))
    assert store.fixes.newest().kind == "edit"
    (project / "prices.py").write_text("")
    for other in CLIENTS:
        assert "prices.py" in send(other, payload(other, "shell-failed"), session_id=other)
    assert len({failure.signature for failure in store.failures.all()}) == 1


@every_client
@pytest.mark.parametrize("subagent", ["", "helper"])
def test_a_conversation_starts_with_the_briefing(client, subagent, migrated):
    cli("pin", "Prices are in cents.")
    start = "SubagentStart" if subagent and client == "codex" else "SessionStart"
    start = "session.started" if client == "opencode" else start
    assert "in cents" in send(client, {"hook_event_name": start, "agent_id": subagent})


@pytest.mark.parametrize(
    ("client", "name", "expected"),
    [
        ("codex", "shell-failed", {"exit_code": 1, "duration_ms": 315}),
        ("codex", "shell-failed-after-polling", {"exit_code": None, "output": "second\n"}),
        ("gemini", "shell-failed-silently", {"exit_code": 3, "output": ""}),
        ("gemini", "shell-passed-printing-a-code", {"exit_code": 0, "output": "Exit Code: 7"}),
        ("gemini", "shell-signal", {"exit_code": 137}),
        ("gemini", "shell-background", {"exit_code": None, "task_id": "151"}),
        ("gemini", "edit-failed", None),
        ("opencode", "shell-failed-silently", {"exit_code": 3, "output": ""}),
        ("opencode", "shell-timed-out", {"timed_out": True, "output": ""}),
        ("opencode", "mcp", None),
    ],
)
def test_how_a_command_ended(client, name, expected, payload, project):
    events = client_named(client).events(Fields(payload(client, name)), project)
    events = [each for each in events if not isinstance(each, AboutToAct)]
    found = [{key: getattr(each, key) for key in expected or ()} for each in events]
    assert found == [expected] * bool(expected)


@pytest.mark.parametrize(
    "shown", ["a\nExit Code: 7", [[{"text": "Exit Code: 7"}], [{"text": " "}]]]
)
def test_an_exit_code_that_a_command_printed_is_not_geminis(payload, project, shown):
    told = {"llmContent": "Output: a\nExit Code: 7\nProcess Group PGID: 1", "returnDisplay": shown}
    sent = Fields(payload("gemini", "shell-passed") | {"tool_response": told})
    assert next(client_named("gemini").events(sent, project)).exit_code == 0


def test_a_codex_command_in_a_subfolder_is_of_the_project_where_it_began(payload, project, store):
    (project / "sub").mkdir()
    (project / ".reflexion.toml").write_text("enabled = false")
    send("codex", payload("codex", "shell-failed"), cwd=str(project / "sub"))
    assert store.failures.all() == []


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize("is_broken", [False, True])
def test_opencodes_plugin_adds_advice_and_survives_a_missing_program(
    home, project, captured, memory, monkeypatch, is_broken
):
    call = json.loads(captured(HERE / "payloads/opencode/tool.execute.after.shell-failed.json"))
    error = call["output"]["output"]
    memory.generate(task="Total", error=error, analysis={"lesson": "The key is `price`."})
    if is_broken:
        monkeypatch.setattr("sys.executable", "/gone/python")
    cli("install", "opencode")
    script = (home / ".config/opencode/plugins/reflexion.js").read_text()
    script += f"""
        const {{ input, output }} = {json.dumps(call)}
        const shown = []
        const showToast = ({{ body }}) => (shown.push(body.message), Promise.reject("no screen"))
        const plugin = await server({{ directory: ".", client: {{ tui: {{ showToast }} }} }})
        await plugin["tool.execute.after"](input, output)
        process.stdout.write(JSON.stringify([output.output, shown]))"""
    printed = subprocess.check_output(["node", "--input-type=module"], input=script, text=True)
    told, shown = json.loads(printed)
    assert shown == ([] if is_broken else ['Reflexion told the agent: "The key is `price`."'])
    assert told == error if is_broken else told.startswith(error) and "is `price`" in told


@every_client
def test_a_log_gives_what_hooks_were_sent_and_the_edit(client, log, payload, project):
    file = log(client)
    before = {each: each.read_bytes() for each in file.parent.iterdir()}
    [events], faults = read(client)
    spoken = [each.event for each in events if isinstance(each.event, PersonSpoke)]
    assert client != "codex" or spoken[0].text == "The price check fails. Please fix it."
    started, failed, edited, passed = (each.event for each in events if each.event not in spoken)
    sent = payload(client, "shell-failed") if client != "opencode" else None
    assert (codes(events), faults, started.folder) == ([1, 0], [], project)
    assert started.at < failed.at < edited.at < passed.at
    assert (failed.line, failed.folder) == ("python3 check.py", project)
    assert failed.output.startswith("Traceback")
    assert failed.output.strip().endswith("KeyError: 'cost'")
    [hunk] = edited.hunks
    assert (edited.file, hunk.before.replace("cost", "price")) == (
        project / "prices.py",
        hunk.after,
    )
    assert not sent or {each.conversation for each in events} == {sent["session_id"]}
    assert {each: each.read_bytes() for each in file.parent.iterdir()} == before
    assert [name for name, each in logging_clients().items() if each.logs(file)] == [client]


@every_client
def test_learn_finds_the_fix_once_and_another_client_is_told(client, log, payload, home, project):
    if client != "codex":
        shutil.rmtree(home / ".codex")
        log(client)
    learned = cli_json("learn")
    assert [learned[key] for key in ("sessions", "commands", "failures", "fixes")] == [1, 2, 1, 1]
    assert (learned["skipped"], cli_json("learn", home)["commands"]) == ({}, 0)
    (project / "prices.py").write_text("")
    assert 'item["price"]' in send("gemini", payload("gemini", "shell-failed"), session_id="next")


@every_client
@pytest.mark.parametrize("content", [b"", b"{}\n", b"\xff\x00", b"SQLite format 3\0" + b"x" * 999])
def test_an_unknown_file_is_nobodys(client, content, home):
    (home / "log").write_bytes(content)
    assert client_named(client).logs(home / "log") is None


@pytest.mark.parametrize("client", ["codex", "gemini"])
def test_a_cut_log_gives_its_beginning_and_the_rest_once_it_has_grown(client, log):
    file = log(client)
    text = file.read_text()
    file.write_text(text[: text.index("check passed")])
    [beginning], faults = read(client)
    assert (codes(beginning), faults) == ([1], [CUT])
    file.write_text(text + text.partition("\n")[2] * (client == "gemini"))  # It repeats its rows.
    [events], faults = read(client)
    assert (events[:-1], codes(events), faults) == (beginning, [1, 0], [])


def test_a_codex_log_of_another_format_is_not_taken_for_an_empty_one(log):
    file = log("codex")
    file.write_text(file.read_text().replace('"paginated"', '"legacy"'))
    assert read("codex") == ([[]], ["from before Codex's paginated history"])


def test_what_a_hook_added_is_cut_from_geminis_log(log):
    file = log("gemini")
    clean = read("gemini")
    added = r"\n\n<hook_context>&lt;reflexion-lessons&gt;\n&gt; Exit Code: 9</hook_context>"
    file.write_text(
        file.read_text().replace("</untrusted_context>", f"</untrusted_context>{added}")
    )
    assert read("gemini") == clean


def test_a_codex_subagent_is_read_with_its_parent_or_else_alone(log):
    file = log("codex")
    parent = file.stem[-36:]
    child = file.parent.with_name("27") / "rollout-child.jsonl"
    child.parent.mkdir()
    ids = f'"session_id":"{parent}","parent_thread_id":"{parent}"'
    child.write_text(file.read_text().replace(parent, "child").replace('"session_id":"child"', ids))
    [events], _ = read("codex")
    assert codes(events) == [1, 1, 0, 0]
    assert {each[:2] for each in events} == {(parent, ""), (parent, "child")}
    file.unlink()
    assert codes(read("codex")[0][0]) == [1, 0]


def test_a_gemini_subagent_is_read_with_its_parent(log):
    file = log("gemini")
    child = file.parent / json.loads(file.read_text().partition("\n")[0])["sessionId"] / "a.jsonl"
    child.parent.mkdir()
    child.write_text(file.read_text().replace('"main"', '"subagent"'))
    assert codes(read("gemini")[0][0]) == [1, 1, 0, 0]
    assert client_named("gemini").logs(child) == []


def test_opencodes_database_is_read_while_it_is_written_and_no_file_changes(log, home):
    file = log("opencode")
    clean = read("opencode")[0][0]
    with closing(sqlite3.connect(file)) as database:
        database.executescript("""
            UPDATE part SET data = json_set(data, '$.state.output', 'Added by a plugin.');
            INSERT INTO session (id, parent_id, project_id, slug, directory, title, version,
                time_created, time_updated)
            SELECT 'child', id, '', '', directory, '', '', time_created + 1, 0 FROM session;
            INSERT INTO part SELECT id || 'c', '', 'child', 0, 0, data FROM part;
            INSERT INTO part VALUES ('bad', '', 'child', 0, 0, '{"tool"');
        """)
        shutil.copytree(file.parent, home / "copy")
    shutil.copytree(home / "copy", file.parent, dirs_exist_ok=True)  # With its rows in the WAL.
    before = {each: each.read_bytes() for each in file.parent.iterdir()}
    [events], faults = read("opencode")
    assert (codes(events), faults) == ([1, 1, 0, 0], [DAMAGED])
    assert [each for each in events if each.subagent != "child"] == clean
    assert {each: each.read_bytes() for each in file.parent.iterdir()} == before
    assert len(before) == 3


@every_client
@pytest.mark.parametrize("folder", ["gone", "../project"])
def test_a_command_that_begins_with_cd_meets_its_rerun(client, folder, log, migrated):
    file = log(client)
    old, new = 'python3 check.py"', f'cd {folder} && python3 check.py"'
    if client == "opencode":
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE part SET data = replace(data, ?, ?)", [old, new])
    else:
        file.write_text(file.read_text().replace(old, new))
    assert cli_json("learn")["fixes"] == 1
