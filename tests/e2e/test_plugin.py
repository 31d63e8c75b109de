"""The plugin in the real Claude Code: it learns with no tool call, and never stops the agent."""

import json
import os
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from reflexion import hook
from tests.support.claude_code import HARNESS, NEEDS_CLAUDE_CODE, bash, editing, run_claude
from tests.support.cli import cli
from tests.support.samples import CHECKOUT, LESSON, analysis

pytestmark = NEEDS_CLAUDE_CODE

FAIL_EDIT_PASS = json.loads((HARNESS / "scripts" / "fail-edit-pass.json").read_text())
CHECK = "python3 check.py"
FIX = '+    return sum(item["price"] for item in items)'
BLOCK = "<reflexion-lessons>"
GENERATE = "mcp__plugin_reflexion_reflexion__reflexion_generate"
PATIENT = {"REFLEXION_HOOK_TIMEOUT_S": "4.5"}  # Other tests are competing for the cores.


def doing(*steps, **more):
    return FAIL_EDIT_PASS | {"steps": list(steps), **more}


@pytest.fixture
def from_checkout(tmp_path, home):
    return partial(
        run_claude, tmp_path, f"--plugin-dir={CHECKOUT / 'plugin'}", HOME=home, **PATIENT
    )


@pytest.fixture
def installed(tmp_path, home):
    """Neither `claude` at the install nor `reflexion` afterwards is on PATH."""
    cli("install", "claude-code")
    return partial(run_claude, tmp_path, path=(), HOME=home, **PATIENT)


@pytest.fixture
def from_marketplace(tmp_path, home):
    converse = partial(run_claude, tmp_path, HOME=home, **PATIENT)
    converse("plugin", "marketplace", "add", CHECKOUT)
    converse("plugin", "install", "reflexion@reflexion")
    return converse


@pytest.mark.parametrize("how", ["from_checkout", "installed", "from_marketplace"])
def test_a_fix_from_one_conversation_reaches_the_model_in_the_next(request, how, store):
    converse = request.getfixturevalue(how)
    first = converse(script=FAIL_EDIT_PASS)
    assert BLOCK not in first.added_context
    assert "failureId" not in first.added_context

    second = converse(script=doing(bash(CHECK)))
    assert FIX in second.added_context
    assert BLOCK not in json.dumps(second.requests[0])

    unrelated = converse(script=doing(bash("python3 -c 'import yaml_missing'")))
    assert BLOCK not in json.dumps(unrelated.requests)
    assert (store.failures.count(), store.model_calls.count(), hook.last_error()) == (3, 0, None)


def test_the_reflection_needs_no_permission_and_once_verified_opens_a_conversation(
    installed, store
):
    installed(script=FAIL_EDIT_PASS)
    given = {"failureId": store.failures.newest().id, "analysis": analysis()}
    reflected = installed(script=doing({"tool": GENERATE, "input": given}, allow=[]))
    assert json.loads(reflected.tool_results[0])["status"] == "stored"

    helped = installed(script=FAIL_EDIT_PASS)
    assert LESSON in helped.added_context
    assert "failureId" not in helped.added_context
    assert store.reflections.newest().state == "verified"
    assert LESSON in json.dumps(installed(script=doing()).requests[0])


def generating(**given):
    return {"tool": GENERATE, "input": given}


def test_a_cause_comes_back_the_agent_is_asked_and_a_third_conversation_is_told(installed, store):
    installed(script=doing(bash(CHECK)))
    remark = "The items have a price and no cost, so prices.py reads the wrong key."
    # Claude Code writes its log a moment late, so a remark just before the pass may be missed.
    read, edit = editing("prices.py", "cost", "price")
    steps = [bash(CHECK), read | {"text": remark}, edit, bash("sleep 1"), bash(CHECK)]
    answer = generating(failureId="{{failureId}}", analysis=analysis())
    second = installed(script=doing(*steps, answer, allow=["Bash", "Read", "Edit"]))
    assert "Reflexion: if that cause" in second.added_context
    assert json.loads(second.tool_results[-1])["status"] == "stored"
    assert remark in [step.text for step in store.episodes.newest().steps]
    assert LESSON in json.dumps(installed(script=doing()).requests[0])


def test_the_skill_empties_a_queue_of_three_with_no_key_and_no_permission(installed, store):
    failing = [bash(f"python3 -c 'import missing_{name}'") for name in "abc"]
    for _ in range(2):
        installed(script=doing(*failing))
    answers = [analysis("Use the venv."), {"noLesson": "A slip."}, analysis("Run `make env`.")]
    steps = [generating(next=True)]
    for answer in answers:
        steps += [generating(failureId="{{failureId}}", analysis=answer), generating(next=True)]
    run = installed(script={"prompt": "/reflexion:reflect", "steps": steps, "allow": []})
    assert "`next: true`" in json.dumps(run.requests[0])
    results = list(map(json.loads, run.tool_results))
    assert [each["status"] for each in results[1::2]] == ["stored", "declined", "stored"]
    assert [each["remaining"] for each in results[::2]] == [3, 2, 1, 0]
    assert store.model_calls.count() == 0


@pytest.mark.parametrize(
    "steps",
    [
        [bash(f"{CHECK} 2>&1 | tail -n 9")],
        [bash(CHECK, run_in_background=True), bash("sleep 2")],
        [bash(f"sleep 2; {CHECK}", timeout=500), bash("sleep 3")],
    ],
    ids=["piped", "background", "timed out"],
)
def test_a_failure_that_the_client_reports_as_a_success_gets_its_fix(from_checkout, steps):
    from_checkout(script=FAIL_EDIT_PASS)
    assert FIX in from_checkout(script=doing(*steps)).added_context


def test_a_fix_by_a_subagent_counts_though_the_shell_changed_folder(from_checkout, store):
    files = {f"shop/{name}": text for name, text in FAIL_EDIT_PASS["files"].items()}
    sent = {"tool": "Agent", "input": {"description": "Mend it", "prompt": "Use the right key."}}
    mending = {"prompt": "Use the right key.", "steps": editing("shop/prices.py", "cost", "price")}
    wait = bash("until grep -q price shop/prices.py; do sleep 0.2; done; sleep 1")
    check = bash(f"cd shop && {CHECK}")
    from_checkout(script=doing(check, sent, wait, check, files=files, subagents=[mending]))
    assert FIX in store.fixes.newest().diff


def test_a_subagents_failure_is_stored_under_its_type(from_checkout, store):
    given = {"description": "Check", "prompt": "Run it once.", "subagent_type": "general-purpose"}
    checking = {"prompt": "Run it once.", "steps": [bash(CHECK), bash("touch done")]}
    wait = bash("until test -f done; do sleep 0.2; done")
    from_checkout(script=doing({"tool": "Agent", "input": given}, wait, subagents=[checking]))
    assert store.failures.newest().role == "general-purpose"


def test_a_variable_is_told_at_the_failure_and_then_at_the_start(installed):
    files = {"release.py": 'import os\nprint(os.environ["CHANNEL"])\n'}
    finding = doing(
        bash("python3 release.py"), bash("CHANNEL=beta python3 release.py"), files=files
    )
    assert BLOCK not in json.dumps(installed(script=finding).requests)

    second = installed(script=finding)
    assert "CHANNEL=beta" not in json.dumps(second.requests[0])
    assert "Use `CHANNEL=beta`" in json.dumps(second.requests[1])

    third = installed(script=doing(files=files))
    assert "For `release.py`, use `CHANNEL=beta`." in json.dumps(third.requests[0])


@pytest.mark.sqlite
@pytest.mark.parametrize("fault", ["locked", "corrupt", "misconfigured"])
def test_the_agent_goes_on_with_a_broken_memory(from_checkout, store, fault):
    file = Path(os.environ["REFLEXION_DB"])
    store.close()
    with closing(sqlite3.connect(file)) as holder:
        if fault == "locked":
            holder.execute("BEGIN IMMEDIATE")
        elif fault == "corrupt":
            file.write_text("Not a database. " * 500)
        effort = "enormous" if fault == "misconfigured" else "low"
        conversation = from_checkout(script=FAIL_EDIT_PASS, REFLEXION_EFFORT=effort)
    assert conversation.tool_results[-1] == "check passed"
    cause = {"locked": "locked", "corrupt": "not a database", "misconfigured": "`effort`"}[fault]
    assert cause in hook.last_error()[1]


def test_the_plugin_its_marketplace_and_the_installed_copy_pass_strict_validation(installed, home):
    for folder in (CHECKOUT / "plugin", CHECKOUT, home / ".claude" / "skills" / "reflexion"):
        assert "Validation passed" in installed("plugin", "validate", "--strict", folder).stdout
