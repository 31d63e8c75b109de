import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion.text.causes import causes_of
from reflexion.text.errors import focus
from reflexion.text.rules import rules
from reflexion.text.shorten import shorten
from reflexion.text.signature import signature

NOISE = "".join(f"Unpacking library-{n} ...\n" for n in range(3000))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (
            'Traceback (most recent call last):\n  File "a.py", line 1, in f\n'
            "    raise KeyError(name)\nKeyError: 'cost'",
            "KeyError: 'cost'",
        ),
        (
            "warning: unknown lint\n\x1b[31merror[E0382]\x1b[0m: use of moved value\n"
            "error: could not compile `app`",
            "error[E0382]: use of moved value",
        ),
        (f"{NOISE}E: Unable to locate package x\n{NOISE}", "E: Unable to locate package x"),
        ("starting\nbash: jq: command not found\nExit code 127", "bash: jq: command not found"),
        ("The page is slow.\n\nIt takes a minute.", "The page is slow.\nIt takes a minute."),
        ("", ""),
    ],
    ids=["python", "cargo", "long log", "shell", "prose", "empty"],
)
def test_the_focus_is_what_states_the_error(log, expected):
    assert focus(log) == expected


@pytest.mark.parametrize("separator", ["\n", " "])
def test_shortening_keeps_the_head_the_error_and_the_tail(separator):
    text = f"first\n{NOISE}fatal: disk is full\n{NOISE}last".replace("\n", separator)
    short = shorten(text, 2000)
    assert short.startswith("first")
    assert "fatal: disk is full" in short
    assert short.endswith("last")


def test_shortening_keeps_a_cause_that_is_stated_with_no_word_of_trouble():
    noise = NOISE[:9000].rpartition("\n")[0]
    for rule in (each for each in rules() if each.clue):
        short = shorten(f"{noise}\n{rule.example}\n{noise}", 8000)
        assert causes_of(short) == causes_of(rule.example)


def test_shortening_accounts_for_every_character():
    text = f"{NOISE}error: one\n{NOISE}error: two\n{NOISE}"
    pieces = re.split(r"\n\[([\d,]+) characters omitted\]\n", shorten(text, 1000))
    omitted = sum(int(count.replace(",", "")) for count in pieces[1::2])
    assert omitted + sum(map(len, pieces[::2])) == len(text)


@given(
    st.lists(st.sampled_from(["\n", "error: x", "ok " * 30, "İß失", "cannot y"]), max_size=80),
    st.integers(0, 900),
)
def test_shortening_never_exceeds_the_limit_and_leaves_short_text_alone(pieces, limit):
    text = "".join(pieces)
    short = shorten(text, limit)
    assert len(short) <= limit
    assert short == text or len(text) > limit


@pytest.mark.parametrize("unit", ["a", "a/", "1.", " ", "\n", "error ", "\x1b[", "at x(", "'"])
def test_two_megabytes_of_any_one_thing_are_read(unit):
    text = unit * (2_000_000 // len(unit))
    assert len(focus(text)) < 1000
    assert len(signature(text)) < 30


def test_the_package_imports_nothing_heavy():
    code = "import sys, reflexion.search; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
