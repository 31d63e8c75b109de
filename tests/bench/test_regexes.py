import re
import subprocess
import sys

import pytest

from bench.regexes.collecting import every_regex
from bench.regexes.hostile import Line, hostile_lines
from tests.support.samples import CHECKOUT

WITH_ONE_PATTERN = """
import re, sys
from bench.regexes import __main__ as bench
bench.every_regex = lambda: [bench.Regex("made_up", re.compile({!r}), "search")]
sys.exit(bench.main())
"""


@pytest.mark.slow
def test_patterns_are_found_wherever_they_are_written():
    found = {(regex.pattern.pattern, regex.method) for regex in every_regex()}
    compiled, inline, in_a_table = r"[\s,:]*+", r"\s*+```\w*+(?=\n)", r"\+0x[0-9a-f]+"
    assert {(compiled, "search"), (inline, "match"), (in_a_table, "search")} <= found


def test_hostile_lines_repeat_a_beginning_and_a_loop():
    assert {Line("", "key="), Line("key=", "1")} <= set(hostile_lines(re.compile(r"key=\d+;")))


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "exit_code"), [(r"\d+;", 1), (r"\b\d++;", 0)])
def test_only_a_quadratic_pattern_fails_the_benchmark(pattern, exit_code):
    command = [sys.executable, "-c", WITH_ONE_PATTERN.format(pattern)]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert "Worst of 1 patterns" in done.stdout
    assert done.returncode == exit_code
