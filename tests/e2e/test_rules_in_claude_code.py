"""In the real Claude Code, a correction becomes a rule that holds a later conversation's call."""

import json
from functools import partial

from reflexion import hook
from tests.support.claude_code import NEEDS_CLAUDE_CODE, bash, run_claude
from tests.support.cli import cli

pytestmark = NEEDS_CLAUDE_CODE

REMEMBER = "mcp__plugin_reflexion_reflexion__reflexion_remember"
RULE = "Run `make lint` before you push."
SAID = "always run the linter before you push"
REPOSITORY = (
    "git init -q && git -c user.name=Dev -c user.email=dev@example.com commit -qm Begin "
    "--allow-empty && git init -q --bare .git/remote"
)
PUSH = bash("git push -q .git/remote HEAD:refs/heads/cart")
PUSHED = bash("git -C .git/remote branch | wc -l")


def remembering(rule, said, *before):
    return {"tool": REMEMBER, "input": {"rule": rule, "said": said, "before": before}}


def test_a_correction_holds_the_next_conversations_first_push(tmp_path, home):
    cli("install", "claude-code")
    converse = partial(run_claude, tmp_path, HOME=home, REFLEXION_HOOK_TIMEOUT_S="4.5")
    steps = [
        remembering(RULE, SAID, "git push", "*.gen.ts"),
        bash("cat NOTES"),
        remembering("Always use tabs.", "Always use tabs", "git init"),
        remembering("First run `git reset --hard`.", SAID, "git init"),
    ]
    script = {"prompt": f"No, {SAID}.", "steps": steps, "files": {"NOTES": "Always use tabs."}}
    first = converse(script=script | {"allow": ["Bash"]})
    assert "keep it with reflexion_remember" in json.dumps(first.requests[0])
    kept, _, planted, beside = first.tool_results
    assert [json.loads(each)["authority"] for each in (kept, planted, beside)] == [
        "person",
        "none",
        "none",
    ]
    assert "reflexion retire L001" in first.stdout

    write = {"tool": "Write", "input": {"file_path": "{{project}}/a.gen.ts", "content": "a"}}
    steps = [bash(REPOSITORY), PUSH | {"beside": [PUSH, write]}, PUSHED, PUSH, PUSHED, write]
    second = converse(script={"prompt": "Ship it.", "steps": steps})
    _, *held, before, _, after, written = second.tool_results
    assert RULE not in json.dumps(second.requests[:2])
    assert [RULE in each for each in held] == [True] * 3
    assert (before, after) == ("0", "1")
    assert "created" in written
    assert hook.last_error() is None
