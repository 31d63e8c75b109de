"""The real Claude Code, with a scripted model, on the repository's mcp.json."""

import json

from tests.support.claude_code import NEEDS_CLAUDE_CODE, run_claude
from tests.support.samples import CHECKOUT, ERROR, LESSON, TASK, analysis

pytestmark = NEEDS_CLAUDE_CODE


def test_claude_code_calls_the_five_main_tools_and_gets_a_stored_lesson_back(tmp_path):
    calls = {
        "terminal_exec": {"command": "echo 'Error: no such table'; exit 1"},
        "reflexion_generate": {"task": TASK, "error": ERROR, "analysis": analysis()},
        "reflexion_query": {"query": ERROR.replace("prices.py", "cart.py")},
        "reflexion_stats": {},
        "reflexion_patterns": {},
    }
    steps = [{"tool": f"mcp__reflexion__{tool}", "input": given} for tool, given in calls.items()]
    script = {"prompt": "Use the memory.", "steps": steps}
    conversation = run_claude(tmp_path, f"--mcp-config={CHECKOUT / 'mcp.json'}", script=script)

    results = dict(zip(calls, map(json.loads, conversation.tool_results), strict=True))
    assert results["reflexion_query"]["applicableLessons"] == [LESSON]
    assert (
        results["reflexion_stats"]["totalFailures"],
        results["reflexion_patterns"]["analyzed"],
    ) == (2, 1)
