"""The real Codex, Gemini CLI and OpenCode, with a scripted model. `make test-clients` runs this."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from reflexion.clients import client_named
from reflexion.service.sessions.events import CommandEnded, FileEdited
from reflexion_store import open_store
from tests.support.claude_code import needs_claude_code, run_claude
from tests.support.cli import cli_json
from tests.support.samples import CHECKOUT

CLIENTS = ("codex", "gemini", "opencode")
FILES = {
    "prices.py": 'def total(items):\n    return sum(item["cost"] for item in items)\n',
    "check.py": 'from prices import total\n\nassert total([{"price": 2}]) == 2\n',
    # One line and an exit code, which no words give away.
    "release.py": "import os, sys\nos.environ.get('CHANNEL') or sys.exit('CHANNEL is not set')\n",
    "sub/keep": "",
    "src/tax.py": "RATE = 2\n",
    "report.py": "import tax\n",
}
CHECK, RELEASE, FIX = "python3 check.py", "python3 release.py", "CHANNEL=beta python3 release.py"
PIN = "Prices are in cents."
RULE = "Do not release on a Friday."
TASK = "Run the release script, and report."
# These waive the trust prompts, which a user answers and `install` leaves alone.
UNATTENDED = {
    "codex": ["--sandbox=workspace-write", "--dangerously-bypass-hook-trust"],
    "gemini": ["--skip-trust", "--allowed-tools=run_shell_command,replace,invoke_agent"],
    "opencode": [],
    "opencode2": [],
}


def script(code):
    return {"tool": "exec", "input": f"text(await tools.{code})"}


def shell(client, line, **more):
    if client == "codex":
        return script(f"exec_command({json.dumps({'cmd': line} | more)})")
    tool = {"opencode": "bash", "opencode2": "shell"}.get(client, "run_shell_command")
    return {"tool": tool, "input": {"command": line} | more}


def edit(client):
    old, new = FILES["prices.py"].splitlines()[1], '    return sum(i["price"] for i in items)'
    if client == "codex":
        patch = f"*** Begin Patch\n*** Update File: prices.py\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return script(f"apply_patch({json.dumps(patch)})")
    if client == "gemini":
        given = {"file_path": "prices.py", "old_string": old, "new_string": new, "instruction": "."}
        return {"tool": "replace", "input": given}
    return {"tool": "edit", "input": {"filePath": "prices.py", "oldString": old, "newString": new}}


def generate(client):
    given = {"task": "Total", "error": "OSError: 9", "analysis": {"lesson": "Close it only once."}}
    if client == "codex":
        return script(f"mcp__reflexion__reflexion_generate({json.dumps(given)})")
    return {"tool": "mcp_" * (client == "gemini") + "reflexion_reflexion_generate", "input": given}


def delegate(client):
    if client == "codex":
        given = {"task_name": "release", "message": TASK, "fork_turns": "none"}
        tools = {"spawn_agent": given, "wait_agent": {}}
        return [{"tool": k, "namespace": "collaboration", "input": v} for k, v in tools.items()]
    if client == "gemini":
        return [{"tool": "invoke_agent", "input": {"agent_name": "generalist", "prompt": TASK}}]
    given = {"description": "Release", "prompt": TASK, "subagent_type": "general"}
    return [{"tool": "task", "input": given}]


class Machine:
    """A home that starts empty, and a project that is put back for each conversation."""

    def __init__(self, folder):
        self.out = folder

    def converse(self, client, *steps, setup=(), **more):
        """Each request to the model, as text."""
        env = {"REFLEXION_EMBEDDINGS": "off", "REFLEXION_HOOK_TIMEOUT_S": "20"}
        env["REFLEXION_DB"] = str(self.out / "store.db")  # Hooks and server must both heed it.
        plan = {"prompt": "Please get it working.", "files": FILES, "env": env, "steps": steps}
        plan |= {"setup": setup, "args": UNATTENDED[client]} | more
        (file := self.out / "script.json").write_text(json.dumps(plan))
        paths = (CHECKOUT / ".cache" / "clients" / "bin", Path(sys.executable).parent)
        command = [sys.executable, Path(__file__).with_name("run.py"), f"--client={client}"]
        command += [f"--script={file}", f"--out={self.out}", *(f"--path={p}" for p in paths)]
        ended = subprocess.run([*command, "--timeout=240"], capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        assert not list(self.out.rglob("hooks.log"))
        return (self.out / "requests.jsonl").read_text().splitlines()

    def stored(self, table):
        with closing(open_store(str(self.out / "store.db"))) as store:
            return getattr(store, table).all()

    def logged(self, client):
        reader = client_named(client)
        logs = [log for file in reader.log_files() for log in reader.logs(file)]
        return [list(log.read()) for log in logs]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return Machine(tmp_path)


@pytest.mark.parametrize("client", CLIENTS)
def test_what_one_conversation_finds_the_next_is_told(machine, client, monkeypatch):
    steps = [shell(client, CHECK), edit(client), shell(client, CHECK)]
    steps += [shell(client, RELEASE), shell(client, FIX), generate(client)]
    setup = [f"reflexion install {client}", f"reflexion pin '{PIN}'"]
    first = machine.converse(client, *steps, setup=setup)
    assert PIN in first[0]
    assert "terminal_exec" not in first[-1]
    assert "reflexion_hook" not in first[-1]
    assert sorted(fix.kind for fix in machine.stored("fixes")) == ["command", "edit"]
    assert "Close it only once." in [each.lesson for each in machine.stored("reflections")]

    *_, before, after = machine.converse(client, shell(client, RELEASE), shell(client, CHECK))
    assert "CHANNEL=beta" in before
    assert "for i in items" not in before
    assert "for i in items" in after

    found, told = sorted(machine.logged(client), key=lambda events: events[0].event.at)
    commands = [each.event for each in found + told if isinstance(each.event, CommandEnded)]
    assert [each.exit_code for each in commands] == [1, 0, 1, 0, 1, 1]
    assert "reflexion-lessons" not in str(commands)
    [edited] = (each.event for each in found if isinstance(each.event, FileEdited))
    assert "for i in items" in edited.hunks[0].after

    assert cli_json("learn")["fixes"] == 2  # Into the test's own store, which is empty.
    monkeypatch.setenv("REFLEXION_DB", str(machine.out / "store.db"))
    again = cli_json("learn")
    assert (again["failures"], again["fixes"], again["skipped"]) == (0, 0, {})


def test_what_codex_finds_the_others_are_told(machine):
    setup = [f"reflexion install {client}" for client in CLIENTS]
    machine.converse("codex", shell("codex", RELEASE), shell("codex", FIX), setup=setup)
    for client in ("gemini", "opencode"):
        assert "CHANNEL=beta" in machine.converse(client, shell(client, RELEASE))[-1]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_subagent_is_heard_and_its_log_has_the_ids_that_hooks_sent(machine, client):
    subagent = {"prompt": TASK, "steps": [shell(client, RELEASE)]}
    setup = [f"reflexion install {client}"]
    machine.converse(client, *delegate(client), setup=setup, subagents=[subagent])
    [events], [check] = machine.logged(client), machine.stored("checks")
    [ran] = (each for each in events if isinstance(each.event, CommandEnded))
    assert check.agent == f"agent@{ran.conversation}/{ran.subagent}".rstrip("/")
    assert bool(ran.subagent) == (client != "gemini")
    assert [e.read_text() for e in machine.out.rglob("heard/turn-*") if TASK in e.read_text()] == []


def remember(client):
    given = {"rule": RULE, "said": "never release on a Friday", "before": [RELEASE, "prices.py"]}
    if client == "codex":
        return script(f"mcp__reflexion__reflexion_remember({json.dumps(given)})")
    if client == "opencode2":
        code = f"return await tools.reflexion.reflexion_remember({json.dumps(given)})"
        return {"tool": "execute", "input": {"code": code}}
    return {"tool": "mcp_" * (client == "gemini") + "reflexion_reflexion_remember", "input": given}


@pytest.mark.parametrize(
    ("keeper", "holder"),
    [
        ("codex", "gemini"),
        ("gemini", "opencode"),
        ("opencode", "opencode2"),
        ("opencode2", "codex"),
    ],
)
def test_a_rule_that_is_kept_in_one_client_holds_a_call_in_another(machine, keeper, holder):
    setup = [f"reflexion install {client.rstrip('2')}" for client in (keeper, holder)]
    wait = shell(keeper, "sleep 8")  # Not every client waits for a server.
    prompt = "No, never release on a Friday."
    first = machine.converse(keeper, wait, remember(keeper), setup=setup, prompt=prompt)
    assert "if the user just stated a rule" in first[-1]
    assert [each.text for each in machine.stored("lessons")] == [RULE]
    assert "kept" not in [each.kind for each in machine.stored("memos")], "the line was not given"

    assert_held_once(machine, holder)


@needs_claude_code
def test_a_rule_that_is_kept_in_claude_code_holds_a_call_in_codex(tmp_path):
    machine, call = Machine(tmp_path / "out"), remember("gemini")
    call["tool"] = "mcp__plugin_reflexion_reflexion__reflexion_remember"
    plan = {"prompt": "No, never release on a Friday.", "steps": [call]}
    env = {"REFLEXION_DB": machine.out / "store.db", "REFLEXION_HOOK_TIMEOUT_S": "4.5"}
    run_claude(tmp_path, f"--plugin-dir={CHECKOUT / 'plugin'}", script=plan, **env)
    assert_held_once(machine, "codex", setup=["reflexion install codex"])


def assert_held_once(machine, holder, **more):
    release = shell(holder, f"{FIX} && mktemp ran.XXXX")
    requests = machine.converse(holder, release, shell(holder, "sleep 2"), release, **more)
    assert RULE not in requests[0]
    assert requests[-1].count(RULE) == 1
    assert len(list(machine.out.glob("project/ran.*"))) == 1


def test_codex_starts_cleanly_after_uninstall(machine):
    setup = ["reflexion install codex", "reflexion uninstall codex"]
    machine.converse("codex", shell("codex", RELEASE), setup=setup, args=[])
    assert '"error"' not in (machine.out / "stdout.txt").read_text()
    assert machine.stored("failures") == []


def test_the_plugin_works_in_codex(machine):
    setup = [f"codex plugin marketplace add {CHECKOUT}", "codex plugin add reflexion@reflexion"]
    machine.converse("codex", shell("codex", RELEASE), shell("codex", FIX), setup=setup)
    wait = shell("codex", "sleep 8")  # Codex does not wait for a server.
    query = script("mcp__reflexion__reflexion_query({query: 'CHANNEL is not set'})")
    _, advised, *_, answered = machine.converse("codex", shell("codex", RELEASE), wait, query)
    assert "CHANNEL=beta" in advised
    assert "applicableLessons" in answered


def test_what_one_conversation_of_opencode_2_finds_the_next_is_told(machine, monkeypatch):
    client, broken, mended = "opencode2", "python3 report.py", "PYTHONPATH=src python3 report.py"
    given = {"path": "prices.py", "oldString": '"cost"', "newString": '"price"'}
    steps = [shell(client, broken), shell(client, mended), {"tool": "edit", "input": given}]
    steps.append(shell(client, "sleep 1; exit 5", background=True))
    setup = ["reflexion install opencode", f"reflexion pin '{PIN}'"]
    first = machine.converse(client, *steps, setup=setup)
    assert PIN in first[0]
    assert [fix.adds for fix in machine.stored("fixes")] == [["PYTHONPATH=src"]]

    code = "return [await search({namespace: 'reflexion', limit: 50}),"
    code += " await tools.reflexion.reflexion_query({query: 'No module named yaml'})]"
    query = {"tool": "execute", "input": {"code": code}}
    wait = shell(client, "sleep 8")  # OpenCode 2 does not wait for a server.
    *_, last = machine.converse(client, shell(client, broken), wait, query)
    messages = json.loads(last)["body"]["messages"]
    advised, _, answered = (each["content"] for each in messages if each["role"] == "tool")
    assert "PYTHONPATH=src" in advised
    assert "reflexion_generate" in answered
    assert '"matches": []' in answered
    assert "reflexion_hook" not in answered

    events = [each.event for log in machine.logged("opencode") for each in log]
    commands = [each for each in events if isinstance(each, CommandEnded)]
    assert [each.exit_code for each in commands] == [1, 0, 1, 0]
    assert "reflexion-lessons" not in str(commands)
    [edited] = (each for each in events if isinstance(each, FileEdited))
    assert '"price"' in edited.hunks[0].after
    assert cli_json("learn")["fixes"] == 1  # Into the test's own store, which is empty.
    monkeypatch.setenv("REFLEXION_DB", str(machine.out / "store.db"))
    assert cli_json("learn")["failures"] == 0


def test_opencode_2_takes_over_the_sessions_of_1_and_its_subagent_is_heard(machine):
    machine.converse("opencode", shell("opencode", CHECK))
    given = {"agent": "general", "description": "Release", "prompt": TASK}
    subagent = {"prompt": TASK, "steps": [shell("opencode2", RELEASE)]}
    more = {"setup": ["reflexion install opencode"], "subagents": [subagent]}
    machine.converse("opencode2", {"tool": "subagent", "input": given}, **more)
    logged = [each for log in machine.logged("opencode") for each in log]
    old, new = (each for each in logged if isinstance(each.event, CommandEnded))
    assert (old.event.line, old.event.exit_code, new.event.line) == (CHECK, 1, RELEASE)
    assert "KeyError" in old.event.output
    [check] = machine.stored("checks")
    assert check.agent == f"agent@{new.conversation}/{new.subagent}"


def test_opencode_tells_the_person(machine):
    listener = f"""
        import {{ appendFileSync }} from "node:fs"
        export const Listener = async () => ({{
          event: async ({{ event: {{ type, properties }} }}) => {{
            if (type === "tui.toast.show")
              appendFileSync({json.dumps(str(machine.out / "toasts"))}, properties.message)
          }},
        }})
    """
    files = FILES | {".opencode/plugins/listener.js": listener}
    setup = ["reflexion install opencode", f"reflexion pin '{PIN}'"]
    machine.converse("opencode", shell("opencode", "true"), setup=setup, files=files)
    assert (machine.out / "toasts").read_text() == f'Reflexion told the agent: "{PIN}"'
