"""What test runners, linters and package managers print around an error.

Every failure in one project shares these lines, and a store of a few lessons cannot tell from
their rarity that they mean nothing.
"""

import re

_ROUTINE = (
    # npm's banner, and Node's last word.
    r"> (?>[\w@/.-]+?@\d)\S*+ [\w:.-]+$",
    r"> (?:tsc|eslint|vitest|jest|mocha|node|vite|next)\b|Node\.js v\d",
    # Python, pytest and unittest.
    r"platform \w+ -- |(?:rootdir|configfile|cachedir|plugins|testpaths): |collected \d+ item",
    r"(?:\S+\.py )?[.FEsxX]++(?: ++\[ *\d+%\])?$|Ran \d+ tests? in |FAILED \(\w+=\d",
    r"=+ .* =+$|!{3,} .* !{3,}$|Traceback(?::$| \(most)",
    r"Hint: make sure your test|ImportError while importing test module",
    # JavaScript's runners, and the tests that passed.
    r"RUN +v\d|(?:Test Files|Test Suites|Tests|Snapshots|Start at):? +(?:\d|no )",
    r"(?:Duration|Time):? +[\d.]+ ?m?s\b",
    r"⎯{3}|Ran all test suites|[ℹ#] [a-z_]+ [\d.]+$|❯ \S+ \(\d+ tests?\b",
    r"✖ failing tests:$|[✓✔√] |PASS |ok \d+ |test \S+ \.\.\. ok$",
    # A linter's totals.
    r"✖ \d+ problems? |\[\*\] \d+ fixable|\d+ errors? and \d+ warnings? potentially fixable",
)
_FRAMES = (
    r"\S+\.py:\d+:(?: in \S+| \w+(?:Error|Exception))?$",  # pytest
    r"❯ (?:\S+ )?\S+:\d+:\d+$",  # vitest
    r"(?:node:|file:///)\S+:\d+$|at (?:async|new) \S+ \(.*\)(?: \{)?$",  # Node
)
_FAILED_TESTS = (
    r"_{3,} (?:ERROR (?:collecting|at \w+ of) )?([^\s\[]++)(?:\[.*\])? _{3,}$",  # pytest
    r"(?:FAILED|ERROR) [^\s:]++::([^\s\[]++)(?:\[.{0,99}\])?(?: - .{0,20}\.\.\.)?$",
    r"ERROR (\S+\.py)$",
    r"(?:FAIL|ERROR): (test\w+) \(",  # unittest
    r"FAIL ++\S++ [>\[] (.+)",  # vitest
    r"✕ (.{1,200}?)(?: \(\d{1,9} ms\))?$",  # jest
    r"[×✖] (.{1,200}?) \(?[\d.]{1,12} ?ms\)?$",  # Without a time, it is any tool's error.
    r"not ok \d+ - (.+)",  # TAP
)
_ROUTINE_LINE = re.compile("|".join(_ROUTINE))
_FRAME = re.compile("|".join(_FRAMES))
_FAILED_TEST = re.compile("|".join(_FAILED_TESTS))
_QUOTED_SOURCE = re.compile(r"\d+\|(?: |$)")
_POSITION = re.compile(
    r"^(?:\S+\.\w{1,8}(?:\(\d+,\d+\)|(?::\d+){1,2}):? (?:- )?|\d+:\d+ +)(?:error(?: TS\d+)?:? +)?"
)
_HOME = re.compile(r"(?<![\w.-])(?:file://)?/(?:home|Users)/[\w.-]++/(?:[\w.@-]++/)*+")


def is_routine(line: str) -> bool:
    return bool(_ROUTINE_LINE.match(line))


def is_runners_frame(line: str) -> bool:
    """A stack frame as a test runner or a runtime rewrites it."""
    return bool(_FRAME.match(line))


def is_quoted_source(line: str) -> bool:
    return bool(_QUOTED_SOURCE.match(line))


def failed_test(line: str) -> str | None:
    """The test that this line names, if that is all that it says."""
    found = _FAILED_TEST.match(line)
    return found[found.lastindex or 0] if found else None


def without_position(diagnostic: str) -> str:
    return _POSITION.sub("", diagnostic)


def trimmed(line: str) -> str:
    """Without the folders of a path in someone's home, and the remark that `toBe` always adds."""
    return _HOME.sub("", line).removesuffix(" // Object.is equality")
