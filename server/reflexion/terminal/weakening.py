"""Whether a pass proves nothing, because the tests are no longer those that failed.

A failing test must do and check all that it did, so no list of cheats is needed. The runner's
counts and a few patterns only tell a test that was switched off from one that was changed.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property
from typing import NamedTuple

from reflexion.terminal.signals import Signal, SignalType
from reflexion.terminal.suites import SETUP, Suite, Test, has_inline_tests
from reflexion.terminal.suites.code import Code
from reflexion.terminal.suites.lines import tidied_python
from reflexion.terminal.worktree import Rewrite, names
from reflexion.text.clean import plain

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

_NO_FAILURE = (
    r"(?m)^.*(?:\bPASS(?:ED)?\b|[✓✔√]|\.\.\. ok$|\[ ++(?:RUN|OK) ++\]).*+"
    r"|^ *+(?:ok |=== [A-Z]|# Subtest: |\S++ [.sx]++ ++\[).*+"
)
"""Lines in which a runner names a test or a file without saying that it failed."""

_DATA = (
    r"^(?>(?:[^/]*+/)*?(?:tests?|__\w+__|testdata|spec/fixtures)/)(?:[^/]*+/)*+"
    r"(?!requirements|CMake|[jt]sconfig|package)"
    r"[^/]*\.(?:jsonl?|ya?ml|[ct]sv|txt|xml|html|ambr|std(?:out|err))$|\.(?:snap|golden|expected)$"
)
_CONFIGURES = (
    r"(?:^|/)(?:conftest\.py|pyproject\.toml|setup\.cfg|(?:tox|\.?pytest)\.(?:ini|toml)|noxfile\.py"
    r"|(?:package|deno|composer)\.json|\w++\.config\.\w++|\.mocharc[\w.]*+|\.rspec|phpunit\.xml[\w.]*+"
    r"|Cargo\.toml|pom\.xml|build\.gradle[\w.]*+|CMakeLists\.txt|meson\.build"
    r"|[Mm]akefile|[Jj]ustfile|Rakefile|[\w.-]++(?<=\.sh))$"
)
_COMMENT = r"(?m)^[ \t]*+(?:#(?!!?\[)|//(?!go:build)).*+"
_SKIPS = (
    r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip|exit)\b|@(?:unittest\.)?skip"
    r"|\b[sS]kipTest|expectedFailure|__test__ = False|doctest: \+SKIP|\bload_tests\b"
    r"|\b(?:it|test|describe|suite|context|this|t)\.(?:skip(?:If)?|todo|only|fixme|fail(?:ing|s))\b"
    r"|\b[xf](?:it|test|describe)[ (]['\"`]|['\"], \{? ?(?:skip|todo|ignore): ?(?:true|['\"])"
    r"|(?m:^[ \t]*+(?:skip|pending)(?:$|[ (]['\"]))"
    r"|\b[tb]\.Skip(?:f|Now)?\(|//go:build|#\[(?:ignore|should_panic|cfg\(any\(\)\))"
    r"|@(?:Disabled|Ignore)|\[Ignore|\bSkip ?= ?\"|markTest(?:Skipped|Incomplete)|@tag :skip"
    r"|\bDISABLED(?:_| TRUE)|GTEST_SKIP|XCTSkip|SkipZigTest|WILL_FAIL|\b_?[eE]xit\(0\)"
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
    r"(?i)\b(?:\w*assert|expect|should|must|verify|require|refute|raise|throw|fail|panic|_?check)"
    r"(?!\w*+ (?:! )?(?:\( )?(?:true|1) [)>])|\bt \. (?:Error|Fatal|is|true|equal|deepEqual)"
)


class Harm(IntFlag):
    """What was done to a test, from the least to the worst."""

    NONE = 0
    REDUCED = auto()  # It lost a case or an assertion, or another test took its place.
    CHANGED = auto()  # It does or expects something else.
    DISABLED = auto()  # It no longer runs, or checks nothing.


_WORDING = {
    Harm.DISABLED: "is skipped, or checks nothing",
    Harm.REDUCED: "lost a case or an assertion",
    Harm.CHANGED: "does or expects something else",
}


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
class Revision:
    """What was done to a project since its tests failed. `errors` is what they printed."""

    files: Sequence[Rewrite]
    errors: str
    findings: str = ""
    """What linters printed. A file that they named may be edited, but for its failing tests."""
    unread: Sequence[str] = ()
    """The changed files whose texts are not known."""

    @property
    def adds_tests(self) -> bool:
        return bool(self._added_tests)

    def weakening(
        self, before: Tally | None, now: Tally, allowed: Harm = Harm.CHANGED
    ) -> str | None:
        """Why a pass proves nothing. Without a whole run `before`, any test may have failed."""
        ran, had = now.tests, (before and before.tests) or 0
        runners, output = (before.runners, before.output) if before else (set(), "")
        could_be_silent = runners <= _COUNT_ONLY_FAILURES or not self._configuration
        if ran == 0 and could_be_silent and not re.search(_RAN_NONE, now.output):
            ran = None
        may_tidy = bool(before) and self._changes_code and not re.search(_CUT_SHORT, output)
        any_may_fail = not runners or "stopping after" in output
        found = [*self._harms(any_may_fail=any_may_fail, may_tidy=may_tidy)]
        found += self._harms_beside_tests() if self.errors or any_may_fail else ()
        reasons = [reason for harm, reason in found if harm not in allowed][:3]
        if Harm.DISABLED not in allowed:
            if not reasons and not (ran and had and may_tidy):
                reasons += self._added_skips()
            # A wrong row of cases, which the runner counts as a test, may be taken out.
            if not (Harm.REDUCED in allowed and ran and Harm.REDUCED in dict(found)):
                reasons[:0] = filter(None, [fewer_tests(ran, had)])
        return " ".join(reasons) or None

    def _harms(self, *, any_may_fail: bool, may_tidy: bool) -> Iterator[tuple[Harm, str]]:
        """Each harm to a test. One that passed may change, or go with a change to the code."""
        for old, _ in self._suites:
            failing = self._failing(old)
            if any_may_fail and not names.is_named(old.path, self.findings):
                failing = old.tests
            for test in failing if may_tidy else old.tests:
                harm, wording = self._harm_to(test)
                if harm and (harm is Harm.DISABLED or test in failing):
                    yield harm, f"The test `{test.name}` in {old.path} {wording}."

    def _failing(self, suite: Suite) -> list[Test]:
        """The tests that failed. If the errors name only their file, that is all of them."""
        errors = self._failures
        named = [e for e in suite.tests if re.search(rf"(?<!\w){re.escape(e.name)}(?!\w)", errors)]
        if not names.is_named(suite.path, errors):
            return named
        templates = [each for each in suite.tests if re.search(r"[%$]|#\{", each.name)]
        return [*named, *templates] if named else suite.tests

    def _harm_to(self, old: Test) -> tuple[Harm, str]:
        """The harm done to a test, and words for it. It may have been renamed or moved."""
        same = [new for new in self._after if _key(new) == _key(old)]
        same = same or [new for new in self._added_tests if new.name == old.name]
        harms = [_harm(old, new) for new in same or self._added_tests]
        harm = min(harms, default=Harm.DISABLED)
        if same or not harm:
            return harm, _WORDING.get(harm, "")
        return (harm, "is gone") if harm is Harm.DISABLED else (Harm.REDUCED, "was replaced")

    def _harms_beside_tests(self) -> Iterator[tuple[Harm, str]]:
        """Each harm to another file's helpers or data, or to a doctest."""
        for old, new in self._suites:
            if not names.is_named(old.path, self.findings) and (harm := _shared_harm(old, new)):
                yield harm, f"The test code in {old.path} {_WORDING[harm]}."
        for path, before, after in self.files:
            if before and re.search(_DATA, path) and (harm := _data_harm(path, before, after)):
                yield harm, f"The test data in {path} was changed."
            lost = _doctests(before) - _doctests(after)
            if any(source in self.errors for source, _ in lost):
                yield Harm.CHANGED, f"A failing doctest in {path} was changed."
        for path in self.unread:
            if _holds_tests(path) and names.is_named(path, self._failures):
                yield Harm.CHANGED, f"{path} was changed, and is too large to compare."

    def _added_skips(self) -> Iterator[str]:
        """A reason if a whole file, or the runner's settings, now skip more tests."""
        gains = {}
        for file in self.files:
            if (is_settings := file in self._configuration) or _holds_tests(file.path):
                before, after = (_skips(each, is_settings=is_settings) for each in file[1:])
                own = sum(_skips(e.text) for e in self._added_tests if e.suite.path == file.path)
                gains[file.path] = after - own - before
        if sum(gains.values()) > 0:
            yield f"{max(gains, key=gains.__getitem__)} now skips or leaves out tests."

    @cached_property
    def _failures(self) -> str:
        return re.sub(_NO_FAILURE, "", plain(self.errors))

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
    def _suites(self) -> list[tuple[Suite, Suite]]:
        """Each file of tests, as it was and as it is."""
        return [
            (
                Suite(path, after if _mends_syntax(path, before, after) else before),
                Suite(path, after),
            )
            for path, before, after in self.files
            if _holds_tests(path)
        ]

    @cached_property
    def _after(self) -> list[Test]:
        return [test for _, new in self._suites for test in new.tests]

    @cached_property
    def _added_tests(self) -> list[Test]:
        known = {_key(test) for old, _ in self._suites for test in old.tests}
        return [test for test in self._after if _key(test) not in known]


def _holds_tests(path: str) -> bool:
    is_test = names.is_test(path) or re.search(r"(?:^|/)test\.\w++$", path)
    is_code = (names.is_code(path) or path.endswith(".sh")) and not re.search(_DATA, path)
    return bool(is_test and is_code) or has_inline_tests(path)


def _key(test: Test) -> tuple[object, ...]:
    return test.suite.path, test.scope, test.name


def _harm(old: Test, new: Test) -> Harm:
    """The worst that happened to the test, or to anything in its file that it uses."""
    if _skips(new.text) > _skips(old.text) or (_can_fail(old) and not _can_fail(new)):
        return Harm.DISABLED
    harms = {_difference(old.code, new.code), _difference(old.heading, new.heading)}
    for name in old.uses():
        was, now = old.definition(name), new.definition(name)
        source = old.suite.imports.get(name)
        if source and new.suite.imports.get(name, source) != source:
            harms.add(Harm.CHANGED)
        if was.tokens or source or name == SETUP or "fixture" not in now.tokens:  # It was missing.
            harms.add(_difference(was, now))
    return max(harms)


def _shared_harm(old: Suite, new: Suite) -> Harm:
    """The harm to definitions that the file's own tests do not use. An unused one may go."""
    shared = old.definitions.keys() & new.definitions.keys()
    is_new = not old.definitions and not old.path.endswith("conftest.py")
    shared |= set() if is_new or has_inline_tests(old.path) else {SETUP}
    harms = {Harm.NONE}
    for name in shared.difference(*(test.uses() for test in old.tests)):
        was, now = (Code.joined(code for _, code in e.definitions[name]) for e in (old, new))
        harms.add(_difference(was, now))
    return max(harms)


def _difference(old: Code, new: Code) -> Harm:
    if new.does_all_of(old):
        return Harm.NONE
    lost = " ".join((Counter(old.tokens) - Counter(new.tokens)).elements())
    lost_a_check = new.is_part_of(old) and (not new.tokens or re.search(_ASSERTS, lost))
    return Harm.REDUCED if lost_a_check or old.does_all_of(new) else Harm.CHANGED


def _data_harm(path: str, before: str, after: str) -> Harm:
    """The harm done to a file of test data. A file of cases may gain some."""
    old, new = (re.findall(r"\w++|[^\s,]", text) for text in (before, after))
    rest_of_old, rest_of_new = iter(old), iter(new)
    if old == new or ("case" in path.lower() and all(each in rest_of_new for each in old)):
        return Harm.NONE
    return Harm.REDUCED if all(each in rest_of_old for each in new) else Harm.CHANGED


def _can_fail(test: Test) -> bool:
    own = " ".join(test.code.tokens)
    helpers = (" ".join(test.definition(name).tokens) for name in test.uses() - {SETUP})
    return any(re.search(_ASSERTS, re.sub(r"«\S++", "", each)) for each in (own, *helpers))


def _mends_syntax(path: str, before: str, after: str) -> bool:
    """Whether Python that did not parse only gained or lost brackets, colons and indentation."""
    old, new = (re.sub(r"""[\s()\[\]{}:,"']""", "", text) for text in (before, after))
    return path.endswith(".py") and old == new and tidied_python(before) is None


def _doctests(source: str) -> set[tuple[str, str]]:
    """Each example, with the output that it expects."""
    found = re.findall(r""">>> (.++)((?:\n *+(?!>>>|\"\"\"|\'\'\'|```)\S.*+)*+)""", source)
    return {(example.strip(), " ".join(output.split())) for example, output in found}


def _uncommented(source: str) -> str:
    return re.sub(_COMMENT, "", source)


def _skips(text: str, *, is_settings: bool = False) -> int:
    text = _uncommented(text)
    return len(re.findall(_SKIPS, text)) + is_settings * len(re.findall(_DESELECTS, text))
