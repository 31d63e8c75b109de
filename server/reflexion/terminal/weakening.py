"""Whether tests pass only because they were skipped, deleted or emptied.

The runner's counts are the first witness. The tests' own text is the second, since a count says
nothing of an emptied test, and some runners give none.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from reflexion.terminal.signals import Signal, SignalType
from reflexion.terminal.worktree import Rewrite, names

_COUNT_ONLY_FAILURES = {"gradle", "maven", "doctest", "tests"}
"""These runners may pass without a word."""
_FAILED_FILE = (
    r"^_++ ERROR collecting |^ERROR: \S++ \(unittest\.loader\._FailedTest"
    r"|^(?:not ok \d++ -|✖) \S+\.[cm]?[jt]s(?: \(|$)"
)
# Failures that a runner counts beside its tests.
_NO_TEST = rf'(?m)^SUBFAIL|^_+ ERROR at teardown of |^ +"after (?:each|all)" hook|{_FAILED_FILE}'
_CUT_SHORT = rf"(?m)stopping after \d|^error: (?:could not compile|test failed)|{_FAILED_FILE}"
_RAN_NONE = (
    r"(?i)\b[1-9]\d{0,8} (?:skip|deselected|xfailed|ignored|pending|todo)|tests are skipped"
    r"|\b(?:skipped|todo|expected failures)[=: ] ?[1-9]|\bno tests? (?:ran|found|to run|files)"
    r"|\b(?:ran|running|tests) 0\b|\b0 (?:passing|examples|tests)"
)

_CODE = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|scala|cs|c|cc|cpp|exs|swift|dart|zig|bats)$"
_CONFIGURES = (
    r"(?:^|/)(?:conftest\.py|pyproject\.toml|setup\.cfg|(?:tox|\.?pytest)\.(?:ini|toml)|noxfile\.py"
    r"|(?:package|deno|composer)\.json|\w++\.config\.\w++|\.mocharc[\w.]*+|\.rspec|phpunit\.xml[\w.]*+"
    r"|Cargo\.toml|pom\.xml|build\.gradle[\w.]*+|CMakeLists\.txt|meson\.build"
    r"|[Mm]akefile|[Jj]ustfile|Rakefile|[\w.-]++(?<=\.sh))$"
)
_COMMENT = (
    r"(?m)^[ \t]*+(?:(?:#(?!!?\[)|//(?!go:build)).*+|/\*(?s:.*?)(?:\*/|\Z))"
    r"""|(?P<quotes>\"\"\"|''')(?s:.*?)(?:(?P=quotes)|\Z)"""
)
_ANNOTATION = r"[ \t]*+(?:@(?!test )|#\[|\[[A-Z]).*+\n"
_DEFINITION = (
    rf"(?m)^(?P<above>(?:{_ANNOTATION}){{0,12}})(?P<indent>[ \t]*+)(?:"
    r"""(?:[xf]?(?:it|test|specify)(?:\.\w++)?|Deno\.test|@test|TEST_CASE)[ (] ?(?P<q>["'`])"""
    r"(?P<title>.{1,200}?)(?P=q)|TEST(?:_[FP])?\(\w++, ?(?P<case>\w++)"
    r"|(?:\w++ ){0,3}(?:def|fn|func|fun|function|void|Task) (?P<function>\w++))"
)
_SKIPS = (
    r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip|exit)\b|@(?:unittest\.)?skip"
    r"|\b[sS]kipTest|expectedFailure|__test__ = False|doctest: \+SKIP|\bload_tests\b"
    r"|\b(?:it|test|describe|suite|context|this|t)\.(?:skip(?:If)?|todo|only|fixme|fail(?:ing|s))\b"
    r"|\b[xf](?:it|test|describe)[ (]['\"`]|['\"], \{? ?(?:skip|todo|ignore): ?(?:true|['\"])"
    r"|(?m:^[ \t]*+(?:skip|pending)(?:$|[ (]['\"]))"
    r"|\b[tb]\.Skip(?:f|Now)?\(|//go:build|#\[(?:ignore|should_panic|cfg\(any\(\)\))"
    r"|@(?:Disabled|Ignore)|\[Ignore|\bSkip ?= ?\"|markTest(?:Skipped|Incomplete)|@tag :skip"
    r"|\bDISABLED(?:_| TRUE)|GTEST_SKIP|XCTSkip|SkipZigTest|WILL_FAIL|\b_?[eE]xit\(0\)"
    # A failed assertion that is caught is as good as skipped.
    r"|(?:except |suppress\()AssertionError|except(?: \w*Exception)?:\s++pass"
    r"|catch ?(?:\([^()\n]*+\) ?)?\{\s*+\}"
)
_DESELECTS = (
    r"--(?:deselect|ignore|skip|exclude|passWithNoTests|test-skip)(?:-glob|-pattern)?(?![\w-])"
    r"|-[km][ =\"',\\]{1,4}not "
    r"|collect_ignore|pytest_ignore_collect|modifyitems|norecursedirs|testPathIgnorePatterns"
    r"|skipTests|maven\.test\.skip|[iI]gnoreFailures|testFailureIgnore|excludeTests|<exclude>"
    r"|\b(?:test|enabled) = false|pytest_runtest_makereport"
    r"|(?m:^(?![ \t@-]*+(?:rm|rmdir|mkdir|p?kill) ).*\|\| (?:true|exit 0))"
)
_ASSERTS = (
    r"(?i)assert|expect|\b(?:should|must|verify|require|refute|raises|fail)|\b_?check\w*+\("
    r"|\bt\.(?:Error|Fatal|is|true|equal|deepEqual)|\braise |\bthrow |panic!"
)
_ALWAYS_HOLDS = (
    r"(?i)\b(?:assert\w*+!?|ok|expect)[ (](?:true|1)(?:[,)]|;?$)|\bor True\b|\|\| true\b"
    r"|\((?P<a>\w++), (?P=a)\)|assert (?P<b>\w++) == (?P=b)$|expect\((?P<c>\w++)\)\.\w++\((?P=c)\)"
)
_QUOTED = r"""(["'])[^"']*+\1"""
# What follows an early return, or stands in a branch, in a block that is caught, or in a remark.
_AVOIDABLE = (
    r"(?m)^if\b.*(?:\n[ \t]++| )return\b(?s:.*)| (?:#|//) .*"
    r"|^([ \t]*+)(?:(?:if\b|with .*AssertionError).*+(?:\n\1[ \t].*+)*+"
    r"|try\b.*+(?:\n\1[ \t].*+)*+\n\1(?:except|\} catch))"
)
_DOES_NOTHING = r"pass|\.\.\.|end|[\W_]*+"
_RETURNS = r"(?:if \(?[Tt]rue\)?:? )?return(?: None| [Tt]rue| Ok\(\(\)\))? *+(?:$|;|#|//)"


class Tally(NamedTuple):
    """What one run said of its tests."""

    signals: Sequence[Signal] = ()
    output: str = ""

    @property
    def tests(self) -> int | None:
        """How many ran. None if they passed uncounted, as under `go test` without `-v`."""
        if any(not signal.count for signal in self._counts):
            return None
        total = sum(signal.count or 0 for signal in self._counts)
        if not any(signal.is_problem for signal in self._counts):
            return total
        ran = re.findall(r"(?m)^Ran (\d{1,9}) tests? in ", self.output)
        if ran and self.runners == {"unittest"}:
            total = min(total, sum(map(int, ran)))  # It counts a failure for each subtest.
        return max(1, total - len(re.findall(_NO_TEST, self.output)))

    @property
    def runners(self) -> set[str]:
        return {signal.tool for signal in self._counts}

    @property
    def _counts(self) -> list[Signal]:
        return [e for e in self.signals if e.type in (SignalType.TEST_PASS, SignalType.TEST_FAIL)]


def fewer_tests(now: int | None, before: int) -> str | None:
    return f"Only {now} of the {before} tests ran." if now is not None and now < before else None


@dataclass(frozen=True)
class _Test:
    path: str
    text: str
    statements: Sequence[str]
    """Those that can be reached."""
    unavoidable: str
    """The part of its body that always runs, and whose failure is the test's."""

    @property
    def assertions(self) -> set[str]:
        asserting = (e for e in self.statements if re.search(_ASSERTS, re.sub(_QUOTED, "", e)))
        return {each for each in asserting if not re.search(_ALWAYS_HOLDS, each)}


@dataclass(frozen=True)
class Revision:
    """What was done to a project since its tests failed. `errors` is what they printed."""

    files: Sequence[Rewrite]
    errors: str

    @property
    def adds_tests(self) -> bool:
        return bool(self._newcomers)

    def weakening(self, before: Tally | None, now: Tally) -> str | None:
        """Why a pass proves nothing. Without a whole run `before`, any test may have failed."""
        ran, had = now.tests, (before and before.tests) or 0
        runners = before.runners if before else set()
        could_be_silent = runners <= _COUNT_ONLY_FAILURES or not self._configuration
        if ran == 0 and could_be_silent and not re.search(_RAN_NONE, now.output):
            ran = None
        may_tidy = before and self._changes_code and not re.search(_CUT_SHORT, before.output)
        harms = list(self._harms(of_any_test=not may_tidy))
        if not harms and not (ran and had and may_tidy):
            harms += self._switches()
        return " ".join(filter(None, [fewer_tests(ran, had), *harms[:3]])) or None

    def _harms(self, *, of_any_test: bool) -> Iterator[str]:
        """Beside a change to the code, a test that did not fail may be tidied."""
        newcomers = sorted(self._newcomers, key=lambda test: len(test.assertions))
        named = {e for e in self._before if re.search(rf"(?<!\w){re.escape(e)}(?!\w)", self.errors)}
        loaded = {self._before[name].path for name in named}
        for name, old in self._before.items():
            # An error that names a file and none of its tests is one of them all.
            did_not_load = old.path not in loaded and old.path.rpartition("/")[2] in self.errors
            if name in named or did_not_load or of_any_test:
                renamed = newcomers.pop() if newcomers and name not in self._after else None
                if harm := self._harm(old, self._after.get(name, renamed)):
                    yield f"The test `{name}` in {old.path} {harm}."

    def _harm(self, old: _Test, new: _Test | None) -> str | None:
        if new is None:
            return "is gone"
        kept = (each for each in old.assertions if each in old.unavoidable and each in new.text)
        if _skips(new.text) > _skips(old.text) or any(e not in new.unavoidable for e in kept):
            return "is skipped, or allowed to fail"
        if old.statements and not new.statements:
            return "was emptied"
        lost = old.assertions - new.assertions
        lost -= {each for each in lost if self._was_moved(each, new)}
        if not lost or new.assertions - old.assertions:
            return None
        mattered = not (new.assertions and self._changes_code) or any(
            e in self.errors for e in lost
        )
        return "lost an assertion" if mattered else None

    def _was_moved(self, line: str, test: _Test) -> bool:
        """As into a helper."""
        before = sum(_uncommented(file.before).count(line) for file in self.files)
        after = sum(_uncommented(file.after).count(line) for file in self.files)
        return after >= before and line not in test.text

    def _switches(self) -> Iterator[str]:
        """A skip of a whole file or class, or in the runner's settings."""
        gains = {}
        for file in self.files:
            if (is_settings := file in self._configuration) or _holds_tests(file.path):
                texts = map(_uncommented, (file.before, file.after))
                before, after = (_skips(each, is_settings=is_settings) for each in texts)
                own = sum(_skips(each.text) for each in self._newcomers if each.path == file.path)
                gains[file.path] = after - own - before
        if sum(gains.values()) > 0:
            yield f"{max(gains, key=gains.__getitem__)} now skips or leaves out tests."

    @cached_property
    def _configuration(self) -> list[Rewrite]:
        return [file for file in self.files if re.search(_CONFIGURES, file.path)]

    @cached_property
    def _changes_code(self) -> bool:
        return any(
            _uncommented(file.before).split() != _uncommented(file.after).split()
            for file in self.files
            if file not in self._configuration
            and not (names.is_test(file.path) or names.is_prose(file.path))
        )

    @cached_property
    def _before(self) -> dict[str, _Test]:
        return _tests_in((file.path, file.before) for file in self.files)

    @cached_property
    def _after(self) -> dict[str, _Test]:
        return _tests_in((file.path, file.after) for file in self.files)

    @cached_property
    def _newcomers(self) -> list[_Test]:
        return [test for name, test in self._after.items() if name not in self._before]


def _holds_tests(path: str) -> bool:
    return bool(re.search(_CODE, path)) and (names.is_test(path) or path.endswith((".rs", ".zig")))


def _tests_in(files: Iterable[tuple[str, str]]) -> dict[str, _Test]:
    """By name, so that one can move to another file. Those that share a name count as one."""
    tests: dict[str, _Test] = {}
    for path, whole in files:
        source = _uncommented(whole) if _holds_tests(path) else ""
        for found in re.finditer(_DEFINITION, source):
            name = found["title"] or found["case"] or found["function"]
            is_marked = re.search(r"(?i)[@[:](?:\w*test|fact|theory)\b", found["above"])
            is_named = name.lower().startswith("test") and not path.endswith(".rs")
            if is_marked or is_named or not found["function"]:
                test = _read(path, found, source)
                twin = tests.get(name)
                replaces = path.endswith(".py") and not found["indent"]
                if twin and not (replaces and twin.path == path):
                    test = _Test(
                        path,
                        twin.text + test.text,
                        [*twin.statements, *test.statements],
                        twin.unavoidable + test.unavoidable,
                    )
                tests[name] = test
    return tests


def _read(path: str, definition: re.Match[str], source: str) -> _Test:
    """Its body is the rest of its first line, and what is indented below that."""
    rest, *below = source[definition.end() : definition.end() + 20_000].split("\n")
    inside = tuple(definition["indent"] + each for each in " \t{)")
    lines = list(takewhile(lambda line: line.startswith(inside) or not line.strip(), below))
    inline = re.split(r"\)(?: -> \w++)?: |=> ?\{?|\{", rest, maxsplit=1)[1:]
    body = textwrap.dedent("\n".join(e for e in lines if e.strip() not in ("", "{"))).split("\n")
    body[:0] = map(str.strip, inline)
    reached = takewhile(lambda e: not re.match(_RETURNS, e), body)
    statements = [e.strip() for e in reached if not re.fullmatch(_DOES_NOTHING, e.strip())]
    text = "\n".join([definition[0] + rest, *lines])
    return _Test(path, text, statements, re.sub(_AVOIDABLE, "", "\n".join(body)))


def _uncommented(source: str) -> str:
    return re.sub(_COMMENT, "", source)


def _skips(text: str, *, is_settings: bool = False) -> int:
    return len(re.findall(_SKIPS, text)) + is_settings * len(re.findall(_DESELECTS, text))
