"""Hooks through the server, with the arguments that the plugin's own hooks.json makes."""

import json
import re
from functools import reduce

import pytest

from reflexion import hook
from reflexion.service.base.settings import Layers, config_file
from tests.support.hooks import context_in, real_payload
from tests.support.samples import CHECKOUT, ERROR, LESSON, TASK, analysis

HOOKS = json.loads((CHECKOUT / "plugin" / "hooks" / "hooks.json").read_text())["hooks"]
PLUGIN = json.loads((CHECKOUT / "plugin" / ".mcp.json").read_text())["mcpServers"]["reflexion"]


def filled(template, payload):
    """As Claude Code does it: every value becomes text, and a missing one is empty."""
    if isinstance(template, dict):
        return {name: filled(each, payload) for name, each in template.items()}
    value = reduce(lambda at, name: (at or {}).get(name), template[2:-1].split("."), payload)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def call(server, arguments):
    result = server.request("tools/call", {"name": "reflexion_hook", "arguments": arguments})
    assert not result.get("isError")
    return context_in(result["content"][0]["text"], arguments.get("hook_event_name"))


def fire(server, payload):
    [hook] = next(
        entry["hooks"]
        for entry in HOOKS[payload["hook_event_name"]]
        if re.fullmatch(entry.get("matcher", ".*"), payload.get("tool_name", ""))
    )
    return call(server, filled(hook["input"], payload))


def test_the_plugins_server_closes_the_loop_and_calls_no_model(
    claude, start_server, project, store
):
    server = start_server(**PLUGIN["env"])
    assert "terminal_exec" not in server.tools()
    assert len(json.dumps(server.tools()["reflexion_hook"])) < 300
    failed = real_payload("PostToolUseFailure.bash", project)
    assert fire(server, failed | {"is_interrupt": True}) == fire(server, failed) == ""
    (project / "prices.py").write_text("mended")
    fire(server, real_payload("PostToolUse.edit", project))
    passed = real_payload("PostToolUse.bash-ok", project) | {"tool_input": failed["tool_input"]}
    [failure] = store.failures.all()
    assert fire(server, passed | {"duration_ms": 0}) == ""
    assert store.fixes.newest().failure_id == failure.id

    assert server.call("reflexion_generate", failureId=failure.id)["status"] == "needs_analysis"
    server.call("reflexion_generate", failureId=failure.id, analysis=analysis())
    assert LESSON in fire(server, failed | {"session_id": "later"})
    assert (claude.requests, hook.last_error()) == ([], None)

    for arguments in ({}, {"hook_event_name": 7, "cwd": []}, failed | {"tool_input": "{"}):
        assert call(server, arguments) == ""


@pytest.mark.sqlite
def test_the_tools_and_the_hooks_serve_one_agent_and_only_a_hook_gives_up_on_a_lock(
    start_server, project, store
):
    server = start_server(**PLUGIN["env"], REFLEXION_TERMINAL="on")
    fire(server, real_payload("UserPromptSubmit", project))
    check = "test -f prices.py || { echo 'Error: no prices'; exit 2; }"
    server.call("terminal_exec", command=check)
    (project / "prices.py").touch()
    fire(server, real_payload("PostToolUse.edit", project))
    server.call("terminal_exec", command=check)
    assert store.fixes.newest().files == ["prices.py"]

    with store.transaction():
        waiting = server.begin("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
        assert fire(server, real_payload("PostToolUseFailure.bash", project)) == ""
    assert server.result(waiting)["status"] == "stored"
    assert "locked" in hook.last_error()[1]


def test_the_plugins_defaults_give_way_to_the_users_file_and_variables(monkeypatch):
    monkeypatch.setenv("REFLEXION_PLUGIN", "1")
    assert (Layers().settings.terminal, Layers().settings.backend) == (False, "caller")
    config_file().parent.mkdir(parents=True)
    config_file().write_text('backend = "api"')
    monkeypatch.setenv("REFLEXION_TERMINAL", "on")
    assert (Layers().settings.terminal, Layers().settings.backend) == (True, "api")
