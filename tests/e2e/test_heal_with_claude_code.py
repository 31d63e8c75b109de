"""`reflexion heal` with real pytest as the check, and the real Claude Code as the fixer."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.samples import CHECKOUT, reply

CLAUDE = CHECKOUT / ".cache" / "claude" / "claude"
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

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CLAUDE.exists(), reason="Claude Code is not at .cache/claude/claude"),
]


def editing(old, new):
    file = {"file_path": "{{project}}/median.py"}
    return [
        {"tool": "Read", "input": file},
        {"tool": "Edit", "input": file | {"old_string": old, "new_string": new}},
        {"text": f"It now returns {new}."},
    ]


WRONG = "sorted(xs)[len(xs) // 2]"
SCRIPT = {
    "files": FILES,
    # The model makes the right edit only if the reflection on its wrong one reaches it.
    "prompt": LESSON,
    "steps": editing(WRONG, f"({WRONG} + sorted(xs)[(len(xs) - 1) // 2]) / 2"),
    "subagents": [
        {"prompt": "This is attempt 1", "steps": editing("xs[len(xs) // 2]", WRONG)},
        {"prompt": "<previous_attempts>", "steps": [{"text": reply(LESSON)}]},
        {"prompt": "Find the root cause", "steps": [{"text": reply("Sort before you index.")}]},
    ],
}


@pytest.mark.parametrize("backend", ["api", "claude-cli"])
def test_a_wrong_fix_is_reflected_on_and_the_next_one_verifies_the_lesson(tmp_path, store, backend):
    # The harness starts one program beside its scripted model. Here that is the healer.
    healer, script, out = tmp_path / "healer", tmp_path / "script.json", tmp_path / "out"
    healer.write_text(f"#!/bin/sh\nexec {HEAL}\n")
    healer.chmod(0o755)
    script.write_text(json.dumps(SCRIPT))
    settings = {"DB": os.environ["REFLEXION_DB"], "EMBEDDINGS": "off", "BACKEND": backend}
    ended = subprocess.run(
        [
            *(sys.executable, CHECKOUT / "tests" / "claude_code" / "run.py"),
            *(f"--claude={healer}", f"--script={script}", f"--out={out}"),
            *(f"--path={CLAUDE.parent}", f"--path={Path(sys.executable).parent}"),
            *(f"--env=REFLEXION_{name}={value}" for name, value in settings.items()),
        ],
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr

    healed = json.loads((out / "stdout.txt").read_text())
    assert [each["verdict"] for each in healed["history"]] == ["retry", "retry", "success"]
    requests = (out / "requests.jsonl").read_text().splitlines()
    first, second = ([r for r in requests if f"This is attempt {n}" in r] for n in (1, 2))
    assert LESSON not in first[0]
    assert LESSON in second[0]
    lesson = store.reflections.get(healed["history"][1]["reflection"]["id"])
    assert (lesson.lesson, lesson.state) == (LESSON, "verified")
    assert store.fixes.newest().files == ["median.py"]
