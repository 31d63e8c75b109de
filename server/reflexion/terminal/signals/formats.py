"""Signals, and the five kinds of entry in the tables of tools that state them.

A pattern matches from the start of a trimmed line, and its named groups say what it found.
It must take linear time, which `python -m bench.regexes` checks.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import cached_property

MOST_METRICS = 10
NAME_CHARS = 80

OUTCOMES = {
    "passed": "pass passed passes passing ok succeeded successful success successes",
    "failed": "fail failed fails failing failure failures error errors errored broken",
    "skipped": "skip skips skipped pending ignored todo excluded incomplete disabled invalid",
    "total": "test tests total run runs example examples spec specs doctest doctests properties",
}
OUTCOME_OF = {word: outcome for outcome, words in OUTCOMES.items() for word in words.split()}
OUTCOME_OF_MARK = {".": "passed", "F": "failed", "E": "failed"}
NUMBER_FIRST = r"(?<![\w.])(?P<n>\d++) (?:(?:tests?|checks?|specs?) (?=[pfs]))?(?P<word>[a-z]++)"
WORD_FIRST = r"\b(?P<word>[a-z]++) ?[:=] *+\"?(?P<n>\d++)(?![\w.]\w)"

NUMBER = r"\d++(?:,\d{3})*+(?:\.\d++)?"
FILE = r"(?:[A-Za-z]:)?[^\s:]+"
PLACE = rf"{FILE}\.[A-Za-z]\w*+:\d++"

# What a command is about. "latest" and "contest" are not about tests.
TESTING = (
    r"(?i:(?<!la|on|ro|at|as)test|(?:\b|_|r)specs?\b|\.t\b|^(?:make|npm t)$"
    r"|\b(?:check|verify|ci|e2e|tap|tape|ava|mocha|qunit|bats|tox|nox|prove)\b)"
)
LINTING = (
    r"(?i:lint|flake|style|type-?check|staticcheck|tidy|spell|vulture|cppcheck|pre-commit"
    r"|\b(?:vet|check|analy[sz]e|ruff)\b)"
)
BUILDING = (
    r"(?i:build|compil|bundle|^(?:\S*(?:cc|\+\+|make)|clang\S*|ninja|zig|go|ghc|gfortran"
    r"|(?:java|kotlin|rust|scala|swift|ts)c)(?: |$))"
)
MEASURING = r"(?i:bench|perf(?!orm\b)|profil|timeit|timing|speed|load-?test)"
TASK = r"^(?:make|just|task|rake|npm|pnpm|yarn|bun|docker|\S*sh)\b"
# A line such as "Found 3 errors." could come from any script, so it needs one of these behind it.
DEVELOPING = f"{TESTING}|{LINTING}|{BUILDING}|{TASK}|cov"
CHECKING = f"{TESTING}|{LINTING}|{BUILDING}|{MEASURING}"
TYPE_CHECK = r"(?i)--noEmit|type-?check|check[-:]types|\blint\b"


class SignalType(StrEnum):
    TEST_PASS = "test_pass"
    TEST_FAIL = "test_fail"
    LINT_ERROR = "lint_error"
    BUILD_SUCCESS = "build_success"
    BUILD_FAILURE = "build_failure"
    COVERAGE_DELTA = "coverage_delta"
    PERF_METRIC = "perf_metric"


@dataclass(frozen=True, slots=True)
class Signal:
    """Tests and lint have a `count`, coverage a `percent`, and a metric `name`, `value`, `unit`.

    `delta` is left for a caller that knows the last run. A count of 0 is a clean linter, or
    a test runner that passed without saying how many tests it ran.
    """

    type: SignalType
    tool: str
    count: int | None = None
    percent: float | None = None
    delta: float | None = None
    name: str | None = None
    value: float | None = None
    unit: str | None = None

    @property
    def is_problem(self) -> bool:
        if self.type in (SignalType.TEST_FAIL, SignalType.LINT_ERROR):
            return bool(self.count)
        return self.type is SignalType.BUILD_FAILURE


@dataclass(frozen=True)
class Format(ABC):
    """One way in which a tool states a result."""

    tool: str
    pattern: str
    _: KW_ONLY
    when: str = ""
    """Applies only if this is found in the command, or in a script line that a runner echoed."""
    unless: str = ""
    needs: str = ""
    """Applies only if this is found in the output too."""
    last: bool = False
    """The last match replaces the earlier ones, where otherwise they would add up."""

    def read(self, lines: str, command: str) -> list[Signal]:
        """`lines` has a newline before each line."""
        if self._literal not in lines or (self.when and not self._when.search(command)):
            return []
        if self.unless and re.search(self.unless, command, re.MULTILINE):
            return []
        if self.needs and not re.search(self.needs, lines, re.MULTILINE):
            return []
        matches = [
            {name: text for name, text in match.groupdict().items() if text is not None}
            for match in self.regex.finditer(lines)
        ]
        return self.signals(matches[-1:] if self.last else matches) if matches else []

    @abstractmethod
    def signals(self, matches: list[dict[str, str]]) -> list[Signal]: ...

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(rf"\n(?:{self.pattern})", re.MULTILINE)

    @cached_property
    def _when(self) -> re.Pattern[str]:
        return re.compile(self.when, re.MULTILINE)

    @cached_property
    def _literal(self) -> str:
        """Text that every match contains. Most patterns then need no compiling and no search."""
        outline = re.sub(r"\\.|\[(?:\\.|[^\]\\])*+\]?", "\0", self.pattern)
        while "(" in outline:
            outline = re.sub(r"\([^()]*+\)", "\0", outline)
        if "|" in outline:
            return ""
        return max(re.split(r".(?:[?*]|\{[\d,]++\})|[\0.+?^$]", outline), key=len)


@dataclass(frozen=True, kw_only=True)
class Tests(Format):
    """Groups: `passed`, `failed`, `errors`, `skipped`, `total`, or a `tally` of them in words.

    A group that is no number counts as one test. Passes or failures that are not stated are what
    `total` leaves. `marks` is a row of dots and letters, and `green` a verdict with no count.
    """

    together: bool = False
    """The matches are pieces of one result, where otherwise each is a result."""

    def signals(self, matches: list[dict[str, str]]) -> list[Signal]:
        if all("green" in groups for groups in matches):
            return [Signal(SignalType.TEST_PASS, self.tool, 0)]
        results = [_counts(groups) for groups in matches]
        passed = failed = 0
        for counts in [sum(results, Counter[str]())] if self.together else results:
            rest = max(0, counts["total"] - counts["passed"] - counts["failed"] - counts["skipped"])
            passed += counts.get("passed", rest)
            failed += counts.get("failed", rest if "passed" in counts else 0)
        signals = [Signal(SignalType.TEST_PASS, self.tool, passed)] if passed else []
        return signals + ([Signal(SignalType.TEST_FAIL, self.tool, failed)] if failed else [])


class Lint(Format):
    """Groups: `count`, less any `fixed`, or `clean` for none. A match with neither is one."""

    def signals(self, matches: list[dict[str, str]]) -> list[Signal]:
        count = sum(
            _count(groups.get("count", "1")) - _count(groups.get("fixed", "0"))
            for groups in matches
            if "clean" not in groups
        )
        return [Signal(SignalType.LINT_ERROR, self.tool, max(0, count))]


class Build(Format):
    """Groups: `ok` for a success. Any match without it is a failure."""

    def signals(self, matches: list[dict[str, str]]) -> list[Signal]:
        ok = all("ok" in groups for groups in matches)
        return [Signal(SignalType.BUILD_SUCCESS if ok else SignalType.BUILD_FAILURE, self.tool)]


@dataclass(frozen=True, kw_only=True)
class Coverage(Format):
    """Groups: `percent`. Without `last`, the matches, one for each package, give their mean."""

    last: bool = True

    def signals(self, matches: list[dict[str, str]]) -> list[Signal]:
        percent = sum(_number(groups["percent"]) for groups in matches) / len(matches)
        return [Signal(SignalType.COVERAGE_DELTA, self.tool, percent=round(percent, 2))]


@dataclass(frozen=True, kw_only=True)
class Metric(Format):
    """Groups: `value` and, if the tool prints them, `name` and `unit`."""

    unit: str = "s"

    def signals(self, matches: list[dict[str, str]]) -> list[Signal]:
        metrics = (
            Signal(
                SignalType.PERF_METRIC,
                self.tool,
                name=groups.get("name", "time").strip(" |")[:NAME_CHARS],
                value=_number(groups["value"]),
                unit=groups.get("unit", self.unit),
            )
            for groups in matches[:MOST_METRICS]
        )
        return list(dict.fromkeys(metrics))


def _counts(groups: dict[str, str]) -> Counter[str]:
    counts = _tally(groups.get("tally", ""))
    for name in groups.keys() & OUTCOME_OF.keys():
        counts[OUTCOME_OF[name]] += _count(groups[name])
    counts.update(OUTCOME_OF_MARK.get(mark, "skipped") for mark in groups.get("marks", ""))
    return counts


def _tally(text: str) -> Counter[str]:
    """Count "3 failed, 9 passed", or "Failures: 3, Tests: 12"."""
    text = re.sub(r"\bexpected fail\w*", "skipped", text.lower())
    text = text.replace("unexpected successes", "failed")
    labelled = list(re.finditer(WORD_FIRST, text))
    counted = list(re.finditer(NUMBER_FIRST, text))
    counts: Counter[str] = Counter()
    readings = [[m for m in found if m["word"] in OUTCOME_OF] for found in (counted, labelled)]
    for match in max(readings, key=len):
        counts[OUTCOME_OF[match["word"]]] += _count(match["n"])
    return counts


def _count(text: str) -> int:
    return int(text[:9]) if text.isdecimal() else 1


def _number(text: str) -> float:
    return float(text.replace(",", "")[:30])
