"""`reflexion heal` with real pytest as the check, and the real Claude Code as the fixer."""

import json

import pytest

from tests.support.claude_code import CLIENT, LOGIN, NEEDS_CLAUDE_CODE, OUR_BIN, editing, run_claude
from tests.support.samples import reply

HEAL = 'reflexion heal --check "pytest -q" --fix "claude -p --permission-mode acceptEdits" --json'
LESSON = "An even count has two middle values, and neither alone is the median."
FILES = {
    "median.py": "def median(xs):\n    return xs[len(xs) // 2]\n",
    "test_median.py": """\
from median import median
def test_odd(): assert median([3, 1, 2]) == 2
def test_even(): assert median([4, 1, 3, 2]) == 2.5
""",
}

pytestmark = NEEDS_CLAUDE_CODE


def fixing(old, new):
    return [*editing("median.py", old, new), {"text": f"It now returns {new}."}]


WRONG = "sorted(xs)[len(xs) // 2]"
SCRIPT = {
    "files": FILES,
    # The model makes the right edit only if the reflection on its wrong one reaches it.
    "prompt": LESSON,
    "steps": fixing(WRONG, f"({WRONG} + sorted(xs)[(len(xs) - 1) // 2]) / 2"),
    "subagents": [
        {"prompt": "This is attempt 1", "steps": fixing("xs[len(xs) // 2]", WRONG)},
        {"prompt": "<previous_attempts>", "steps": [{"text": reply(LESSON)}]},
        {"prompt": "Find the root cause", "steps": [{"text": reply("Sort before you index.")}]},
    ],
}


@pytest.mark.parametrize("backend", ["api", "claude-cli"])
def test_a_wrong_fix_is_reflected_on_and_the_next_one_verifies_the_lesson(tmp_path, store, backend):
    # The harness starts one program beside its scripted model. Here that is the healer.
    healer = tmp_path / "healer"
    healer.write_text(f"#!/bin/sh\nexec {HEAL}\n")
    healer.chmod(0o755)
    path = (CLIENT.parent, OUR_BIN)
    ended = run_claude(
        tmp_path, script=SCRIPT, program=healer, path=path, REFLEXION_BACKEND=backend, **LOGIN
    )

    healed = json.loads(ended.stdout)
    assert [each["verdict"] for each in healed["history"]] == ["retry", "retry", "success"]
    requests = list(map(json.dumps, ended.requests))
    first, second = ([r for r in requests if f"This is attempt {n}" in r] for n in (1, 2))
    assert LESSON not in first[0]
    assert LESSON in second[0]
    lesson = store.reflections.get(healed["history"][1]["reflection"]["id"])
    assert (lesson.lesson, lesson.state) == (LESSON, "verified")
    assert store.fixes.newest().files == ["median.py"]
