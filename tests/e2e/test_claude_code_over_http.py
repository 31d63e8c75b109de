"""The real Claude Code, with a scripted model, on `reflexion serve --http`."""

import json
import shlex

import pytest

from tests.support.claude_code import CLIENT, NEEDS_CLAUDE_CODE, run_claude
from tests.support.http import new_token
from tests.support.samples import ERROR, LESSON, TASK, analysis

pytestmark = NEEDS_CLAUDE_CODE

# The client runs in a network namespace of its own, so the server has to start in there too.
WRAPPER = """\
#!/bin/sh
reflexion serve --http </dev/null 2>{log} &
until grep -qs listening {log}; do kill -0 $! || exit 1; sleep 0.1; done
{client} mcp add --transport http reflexion http://127.0.0.1:8765/mcp \\
    --header "Authorization: Bearer $TEAM_TOKEN" </dev/null >&2
exec {client} "$@"
"""


@pytest.mark.sqlite
def test_claude_code_stores_and_recalls_over_http_with_a_token(tmp_path, store):
    wrapper, log = tmp_path / "claude", tmp_path / "server.log"
    wrapper.write_text(WRAPPER.format(log=shlex.quote(str(log)), client=shlex.quote(str(CLIENT))))
    wrapper.chmod(0o755)
    calls = {
        "reflexion_generate": {"task": TASK, "error": ERROR, "analysis": analysis()},
        "reflexion_query": {"query": ERROR.replace("prices.py", "cart.py")},
    }
    steps = [{"tool": f"mcp__reflexion__{tool}", "input": given} for tool, given in calls.items()]
    conversation = run_claude(
        tmp_path,
        script={"prompt": "Use the team's memory.", "steps": steps},
        program=wrapper,
        TEAM_TOKEN=new_token("ana", "--project", "shop"),
    )

    stored, recalled = map(json.loads, conversation.tool_results)
    assert (stored["status"], recalled["applicableLessons"]) == ("stored", [LESSON])
    assert [each.project for each in store.reflections.all()] == ["shop"]
    lines = map(json.loads, log.read_text().splitlines())
    served = [(line["tool"], line["tokenName"]) for line in lines if "tool" in line]
    assert served == [(tool, "ana") for tool in calls]
