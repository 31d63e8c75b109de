import os

import pytest

from tests.support.cli import cli, cli_forked
from tests.support.samples import ERROR, LESSON, TASK, analysis


@pytest.fixture
def reflection(memory):
    return memory.generate(TASK, ERROR, analysis=analysis()).reflection.id


def test_away_from_a_terminal_forget_needs_yes(memory, reflection):
    refusal = cli("forget", reflection, input="y\n", exit_code=2).stderr
    assert "would delete 1 reflection, 1 failure for good. Add --yes" in refusal
    assert memory.list().total == 1


@pytest.mark.parametrize(("answer", "exit_code", "left"), [(b"y\n", 0, 0), (b"\n", 1, 1)])
def test_at_a_terminal_forget_asks(memory, reflection, answer, exit_code, left):
    keyboard, terminal = (os.fdopen(end, "r+b", buffering=0) for end in os.openpty())
    with keyboard, terminal:
        keyboard.write(answer)
        done = cli_forked("forget", reflection, stdin=terminal)
    assert LESSON in done.stderr.decode()
    assert (done.returncode, memory.list().total) == (exit_code, left)


def test_prune_says_what_it_would_remove_and_then_what_it_did(reflection):
    rehearsed = cli("prune", "--older-than", "0d", "--dry-run").stdout
    assert rehearsed == "Would remove 1 reflection, 1 failure.\n"
    pruned = cli("prune", "--older-than", "0d").stdout
    assert pruned.startswith("Removed 1 reflection, 1 failure.\nThe store was ")


@pytest.mark.parametrize("flags", [("--older-than", "6m"), ("--max-size", "big")])
def test_an_unclear_age_or_size_is_a_wrong_call(flags):
    assert "Give a number and a unit" in cli("prune", *flags, exit_code=2).stderr
