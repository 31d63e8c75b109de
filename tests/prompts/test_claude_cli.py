import json
import os

import pytest

from reflexion import Reflexion
from reflexion_prompts.models import ModelError
from reflexion_prompts.models.claude_cli import ClaudeCli
from tests.support.samples import ERROR, LESSON, TASK, reply
from tests.support.waiting import eventually, is_gone, pid_in


@pytest.fixture
def install(home, monkeypatch):
    """Puts a shell script on PATH as `claude`."""

    def write(script):
        program = home / "claude"
        program.write_text(f'#!/bin/sh\necho "$@" > ~/arguments\ncat > ~/prompt\n{script}\n')
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
        return ClaudeCli(str(program), "sonnet")

    return write


def printing(**fields):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 5}
    return f"cat <<'END'\n{json.dumps({'is_error': False, 'usage': usage} | fields)}\nEND"


def test_it_ends_with_the_server_that_asked(install, home, start_server):
    install("echo $$ > ~/pid; sleep 300")
    server = start_server(REFLEXION_BACKEND="claude-cli")
    server.begin("reflexion_generate", task=TASK, error=ERROR)
    pid = pid_in(home / "pid")
    server.stop()
    eventually(lambda: is_gone(pid))


def test_it_is_used_only_when_chosen_and_gets_the_prompt_on_stdin(install, home, memory):
    install(printing(result=reply()))
    assert memory.generate(TASK, ERROR).status == "needs_analysis"
    with Reflexion(backend="claude-cli") as chosen:
        assert chosen.generate(TASK, ERROR).reflection.lesson == LESSON
    assert ERROR in (home / "prompt").read_text()
    assert (home / "arguments").read_text().startswith("-p --safe-mode --strict-mcp-config --tools")
    assert (memory.stats().tokens.input, memory.stats().tokens.output) == (7, 5)


def test_a_repair_request_holds_the_whole_conversation(install, home):
    install(printing(result="Yes.")).ask(["Why?", "No idea.", "Again."], timeout_s=30)
    assert (home / "prompt").read_text() == (
        "Why?\n\nYou replied:\n\n<your_reply>\nNo idea.\n</your_reply>\n\nAgain."
    )


def test_an_error_that_calls_itself_a_success_is_a_problem(install):
    backend = install(printing(is_error=True, subtype="success", result="Not logged in."))
    assert "Not logged in." in backend.ask(["Why?"], timeout_s=30).problem


@pytest.mark.parametrize(
    ("script", "timeout_s", "said"),
    [("echo unknown option >&2; exit 1", 30, "unknown option"), ("exec sleep 60", 0.1, "in time")],
)
def test_no_reply_is_an_error_that_says_why(install, script, timeout_s, said):
    with pytest.raises(ModelError, match=said):
        install(script).ask(["Why?"], timeout_s=timeout_s)


def test_a_missing_program_leaves_the_failure_to_the_caller(monkeypatch, home):
    monkeypatch.setenv("PATH", str(home))
    with Reflexion(backend="claude-cli") as memory:
        assert "not on PATH" in memory.generate(TASK, ERROR).notes[0]


def test_it_gets_the_login_but_no_key_and_attaches_no_file(install, home, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_ATTACHMENTS", "0")
    install(f"env > ~/env\n{printing(result='Yes.')}").ask(["Why?"], timeout_s=30)
    assert {line for line in (home / "env").read_text().split() if "=made-up" in line} == {
        "CLAUDE_CODE_OAUTH_TOKEN=made-up"
    }
    assert "CLAUDE_CODE_DISABLE_ATTACHMENTS=1\n" in (home / "env").read_text()


RESULT = {"type": "result", "is_error": False, "result": "Yes."}
EVENTS = [{"type": "system"}, RESULT, {"type": "notice", "is_error": True}]


@pytest.mark.parametrize(
    "printed",
    [
        json.dumps(EVENTS),
        json.dumps(EVENTS, indent=2),
        "\n".join(map(json.dumps, EVENTS)),
        f"Now using node v22\n{json.dumps(RESULT)}",
    ],
    ids=["verbose", "indented", "lines", "banner"],
)
def test_the_result_is_found_among_whatever_else_is_printed(install, printed):
    answer = install(f"cat <<'END'\n{printed}\nEND").ask(["Why?"], timeout_s=30)
    assert (answer.text, answer.problem) == ("Yes.", None)


def test_the_deadline_also_ends_the_program_behind_a_wrapper(install, home):
    with pytest.raises(ModelError, match="in time"):
        install("sleep 300 & echo $! > ~/pid; wait").ask(["Why?"], timeout_s=0.5)
    eventually(lambda: is_gone(pid_in(home / "pid")))
