"""The real Claude Code as the model behind `generate`, with a scripted API behind it."""

import json
import shlex
import sys

from tests.support.claude_code import CLIENT, NEEDS_CLAUDE_CODE, bash, run_claude
from tests.support.samples import LESSON, reply

pytestmark = NEEDS_CLAUDE_CODE

ERROR = "KeyError: 'zircon'"


def test_it_is_asked_once_with_no_tools_even_from_within_claude_code(tmp_path, store):
    (tmp_path / "ask.sh").write_text(
        f"REFLEXION_BACKEND=claude-cli {shlex.quote(sys.executable)} -m reflexion generate "
        f"--task Total --error {shlex.quote(ERROR)}"
    )
    script = {
        "prompt": "Reflect on it.",
        "steps": [bash(f"sh {tmp_path / 'ask.sh'}")],
        "subagents": [{"prompt": ERROR, "steps": [{"text": reply()}]}],
    }
    conversation = run_claude(tmp_path, script=script, path=[CLIENT.parent])
    [asked] = [each for each in conversation.requests if ERROR in json.dumps(each["messages"][0])]
    assert (asked["model"], asked.get("tools", [])) == ("claude-sonnet-5-6", [])
    assert store.reflections.newest().lesson == LESSON
