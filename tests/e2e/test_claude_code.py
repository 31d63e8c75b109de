"""The real Claude Code, with a scripted model, on the repository's mcp.json."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.samples import CHECKOUT, ERROR, LESSON, TASK, analysis

CLIENT = CHECKOUT / ".cache" / "claude" / "claude"


@pytest.mark.slow
@pytest.mark.skipif(not CLIENT.exists(), reason="`make test-slow` installs Claude Code")
def test_claude_code_calls_the_five_main_tools_and_gets_a_stored_lesson_back(tmp_path):
    calls = {
        "terminal_exec": {"command": "echo 'Error: no such table'; exit 1"},
        "reflexion_generate": {"task": TASK, "error": ERROR, "analysis": analysis()},
        "reflexion_query": {"query": ERROR.replace("prices.py", "cart.py")},
        "reflexion_stats": {},
        "reflexion_patterns": {},
    }
    steps = [{"tool": f"mcp__reflexion__{tool}", "input": given} for tool, given in calls.items()]
    (tmp_path / "script.json").write_text(json.dumps({"prompt": "Use the memory.", "steps": steps}))
    options = {
        "--claude": CLIENT,
        "--out": tmp_path / "out",
        "--script": tmp_path / "script.json",
        "--mcp-config": CHECKOUT / "mcp.json",
        "--path": Path(sys.executable).parent,
        "--env": "REFLEXION_EMBEDDINGS=off",
    }
    harness = CHECKOUT / "tests" / "claude_code" / "run.py"
    subprocess.run([sys.executable, harness, *(f"{k}={v}" for k, v in options.items())], check=True)

    last = json.loads((tmp_path / "out" / "requests.jsonl").read_text().splitlines()[-1])
    blocks = [
        b for m in last["body"]["messages"] if isinstance(m["content"], list) for b in m["content"]
    ]
    answers = [block["content"] for block in blocks if block["type"] == "tool_result"]
    results = dict(zip(calls, map(json.loads, answers), strict=True))
    assert results["reflexion_query"]["applicableLessons"] == [LESSON]
    assert (
        results["reflexion_stats"]["totalFailures"],
        results["reflexion_patterns"]["analyzed"],
    ) == (2, 1)
