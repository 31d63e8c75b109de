"""The session in the manual happens as it is shown."""

import json
import re
import shlex
import subprocess

from tests.support.claude_code import bash, needs_claude_code, run_claude
from tests.support.cli import cli
from tests.support.pages import blocks
from tests.support.server import REFLEXION

PAGE = "docs/session.md"
PROMPT = re.compile(r"(?m)^(agent)?\$ (.*)\n")
MADE_UP_ID = "i_6df9575f"


def without_ids(text):
    return re.sub(r"\bi_[0-9a-f]{8}|-[0-9a-f]{6}\.md", "ID", text)


def shell(line):
    line = f'reflexion() {{ {shlex.join(REFLEXION)} "$@"; }}\n{line}'
    return subprocess.check_output(["bash", "-c", line], text=True)


def test_each_command_prints_what_the_page_shows(project, store):
    notices = []

    def hook(event, **fields):
        payload = {"hook_event_name": event, "session_id": f"day {day}", **fields}
        if not (printed := cli("hook", input=json.dumps(payload)).stdout):
            return ""
        notices.append(json.loads(printed)["systemMessage"])
        return json.loads(printed)["hookSpecificOutput"]["additionalContext"] + "\n"

    for day, shown in enumerate(blocks(PAGE, "console")):  # noqa: B007 (`hook` reads it)
        happened = hook("SessionStart") if "agent$" in shown else ""
        for prompt in PROMPT.finditer(shown):
            is_agent, line = prompt.groups()
            printed = shell(line.replace(MADE_UP_ID, next((e.id for e in store.fixes.all()), "")))
            happened += prompt[0] + printed
            if is_agent:
                ran = {"tool_input": {"command": line}, "tool_response": {"stdout": printed}}
                happened += hook("PostToolUse", tool_name="Bash", **ran)
        assert without_ids(happened) == without_ids(shown)
    assert blocks(PAGE, "text") == [f"{notices[0]}\n"]


@needs_claude_code
def test_the_real_claude_code_is_told_what_the_page_shows(tmp_path, home):
    cli("install", "claude-code")
    setup, *days = blocks(PAGE, "console")[:4]
    files = {"src/shop/__init__.py": "TOTAL = 42\n", "report.py": "import shop\n"}
    assert all(name in setup for name in files)
    for shown in days:
        script = {"prompt": "Run the report.", "files": files}
        script["steps"] = [bash(prompt[2]) for prompt in PROMPT.finditer(shown)]
        heard = run_claude(tmp_path, script=script, HOME=home, REFLEXION_HOOK_TIMEOUT_S="4.5")
        quotes = re.findall(r"(?m)^> .*", shown)
        assert all(quote in json.dumps(heard.requests) for quote in quotes)
        assert ("<reflexion-lessons>" in json.dumps(heard.requests)) == bool(quotes)
