"""A model that fails, and a caller that would spend without end."""

import json
import os
from pathlib import Path

import pytest

from reflexion import Reflexion
from tests.support.cli import cli, cli_json
from tests.support.samples import ERROR, LESSON, TASK, analysis, reply

FAULTS = {
    "cut off": lambda claude: claude.will_say(reply(), stop_reason="max_tokens"),
    "refused": lambda claude: claude.will_say(reply("I won't."), stop_reason="refusal"),
    "no <lesson>": lambda claude: claude.will_say("", "<lesson>A fragm"),
    "ANTHROPIC_API_KEY": lambda claude: claude.will_fail(401, "authentication_error"),
    "rate limit": lambda claude: claude.will_fail(429, "rate_limit_error"),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_fault_leaves_the_failure_pending_and_says_why(memory, claude, reason):
    FAULTS[reason](claude)
    result = memory.generate(TASK, ERROR)
    assert (result.status, memory.stats().total_reflections) == ("needs_analysis", 0)
    assert reason in result.notes[0]
    assert result.prompt == claude.prompts[0]


def test_a_pending_failure_survives_a_restart_and_can_be_retried(claude, start_server):
    claude.will_fail(401)
    claude.will_say(f"Sure {{here}}:\n```json\n{json.dumps(analysis())}\n```")
    first = start_server()
    failure_id = first.call("reflexion_generate", task=TASK, error=ERROR)["failureId"]
    first.process.kill()
    assert (
        start_server().call("reflexion_generate", failureId=failure_id)["reflection"]["lesson"]
        == LESSON
    )


def test_a_reply_with_no_lesson_gets_one_repair_request(memory, claude):
    claude.will_say("The key was wrong.", reply())
    assert memory.generate(TASK, ERROR).reflection.lesson == LESSON
    turns = claude.requests[1]["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user"]
    assert memory.stats().tokens.input == 200


def test_the_deadline_covers_the_whole_call(memory, claude, monkeypatch):
    monkeypatch.setattr("reflexion.service.lessons.model.DEADLINE_S", 1)
    claude.will_say(reply())
    claude.may_answer.clear()
    assert "in time" in memory.generate(TASK, ERROR).notes[0]


def test_the_daily_cap_holds_across_processes_and_capture_goes_on(claude):
    claude.will_say(reply())
    for number in range(4):
        with Reflexion(daily_calls=2) as memory:
            result = memory.generate(f"Task {number}", ERROR)
            stats = memory.stats()
    assert "daily cap of 2" in result.notes[0]
    assert (len(claude.requests), stats.tokens.calls_today, stats.pending_failures) == (2, 2, 2)


def test_one_bad_item_is_not_retried_for_ever(memory, claude):
    claude.will_say("No.", stop_reason="refusal")
    memory.generate(TASK, ERROR)
    for _ in range(6):
        [result] = cli_json("generate", "--pending", exit_code=3)
    assert len(claude.requests) == 4
    assert "Skipped" in result["notes"][0]


def test_no_other_login_is_a_fallback(memory, claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "made-up-token")
    assert memory.generate(TASK, ERROR).status == "needs_analysis"
    assert claude.requests == []


def test_no_secret_reaches_the_store_the_log_an_export_or_the_model(claude, start_server, project):
    token, password, key, pem, variable = secrets = [f"{c}7xW2mK9pL4vB8nR3tY" for c in "ABCDE"]
    commit = "9fceb02d0ae598e95dc970b74767f19372d61af8"
    (project / "key.pem").write_text(
        f"-----BEGIN PRIVATE KEY-----\n{pem * 3}\n-----END PRIVATE KEY-----\n"
    )
    command = (
        f"API_KEY=abc.{key} echo 'Authorization: Bearer {token}' postgres://ann:{password}@db/x; "
        f"cat key.pem; echo Error: $DEPLOY_TOKEN refused at {commit}, wrong password; exit 1"
    )
    claude.will_say(reply(f"Never use TOKEN={token} again."))
    server = start_server(REFLEXION_LOG="debug", DEPLOY_TOKEN=variable)
    failure_id = server.call("terminal_exec", command=command)["failureId"]
    server.call("reflexion_generate", failureId=failure_id, code=f"connect(password='{password}')")
    server.call(
        "reflexion_generate", task=command, error=f"bad: {token}", previousAttempts=[command]
    )

    folder = Path(os.environ["REFLEXION_DB"]).parent
    places = [file.read_bytes().decode("latin-1") for file in folder.glob("*")]
    places += [server.stderr(), json.dumps(claude.requests), cli("export").stdout]
    assert not [secret for secret in secrets for place in places if secret[:8] in place]
    assert f"refused at {commit}, wrong password" in claude.prompts[0]
