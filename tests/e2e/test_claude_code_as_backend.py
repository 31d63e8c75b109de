"""The real Claude Code as the model behind `generate`, with a scripted API behind it."""

import json
import shlex
import sys

import pytest

from tests.support.claude_code import CLIENT, LOGIN, NEEDS_CLAUDE_CODE, bash, run_claude
from tests.support.samples import LESSON, reply

pytestmark = NEEDS_CLAUDE_CODE

ERROR = "KeyError: 'zircon'"


@pytest.fixture
def ask(tmp_path):
    """Runs `generate` from within Claude Code. Returns what it printed, and its requests."""

    def run(error, step, *, settings=None, login=LOGIN, before=""):
        (tmp_path / "config").mkdir()
        (tmp_path / "config" / "settings.json").write_text(json.dumps(settings or {}))
        variables = login | {"REFLEXION_BACKEND": "claude-cli"}
        variables["CLAUDE_CONFIG_DIR"] = str(tmp_path / "config")
        command = ["env", *(f"{name}={value}" for name, value in variables.items())]
        generate = [sys.executable, "-m", "reflexion", "generate", "--task=Total", "--error", error]
        (tmp_path / "ask.sh").write_text(
            f"{before and f'{shlex.join(command)} {before}'}\n"
            f"{shlex.join([*command, *generate])} > {tmp_path / 'said'} 2>&1"
        )
        script = {
            "prompt": "Reflect on it.",
            "steps": [bash(f"sh {tmp_path / 'ask.sh'}")],
            "subagents": [{"prompt": ERROR, "steps": [step]}],
        }
        requests = run_claude(tmp_path, script=script, path=[CLIENT.parent]).requests
        asked = [each for each in requests if ERROR in json.dumps(each["messages"][:2])]
        return " ".join((tmp_path / "said").read_text().split()), asked

    return run


def test_it_is_asked_once_with_no_tools_even_where_the_user_has_verbose_on(ask, store):
    _, [asked] = ask(ERROR, {"text": reply()}, settings={"verbose": True})
    assert (asked["model"], asked.get("tools", [])) == ("claude-sonnet-5-6", [])
    assert store.reflections.newest().lesson == LESSON


@pytest.mark.parametrize("settings", [{}, {"env": {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"}}])
def test_a_file_that_the_error_names_is_not_sent(ask, tmp_path, settings):
    (tmp_path / "notes.txt").write_text("The heron flies at dawn.")
    error = f"{ERROR} see @{tmp_path / 'notes.txt'} for more"
    unguarded = f'claude -p --safe-mode --tools "" -- {shlex.quote(error)}'
    _, asked = ask(error, {"text": reply()}, settings=settings, before=unguarded)
    assert ["heron" in json.dumps(each) for each in asked] == [True, False]


def test_a_key_in_the_environment_is_not_billed_even_with_no_login(ask):
    said, asked = ask(ERROR, {"text": reply()}, login={"ANTHROPIC_AUTH_TOKEN": "made-up"})
    assert asked == []
    assert "check its login" in said


def test_an_overloaded_api_is_reported_before_the_deadline(ask):
    overloaded = {"status": 529, "error": "overloaded_error"}
    said, asked = ask(ERROR, overloaded, settings={"env": {"CLAUDE_CODE_MAX_RETRIES": "15"}})
    assert len(asked) == 3
    assert "529" in said
    assert "Try again later." in said
