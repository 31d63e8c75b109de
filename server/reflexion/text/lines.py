"""The part that one line of a log plays: an error's headline, a frame, or routine.

Every failure in one project shares its tools' routine lines, and a store of a few lessons cannot
tell from their rarity that they mean nothing.
"""

import re
from functools import lru_cache

from reflexion.text.regex import regex

LINE_CHARS = 400

# Plain substrings, since `str.find` reads 2 MB many times faster than a regular expression.
CLUES = (
    *("error", "exception", "fatal", "panic", "err!", "segmentation", "\ne ", "\ne:", "fail"),
    *("cannot", "can't", "could not", "couldn't", "unable", "not found", "no such", "denied"),
    *("refused", "invalid", "undefined", "expected", "missing", "timed out", "killed", "abort"),
    *("conflict", "unknown", "unsupported", "not supported", "not exist"),
)
_HEADLINE = regex(
    r"(?:Error|Exception|Failure|Fault)(?::|$| \[\w{1,60}\]:)"
    r"|(?i:\b(?:error|fatal|panic|err!)(?:\[\w+\]| [a-z]+\d+)?(?::|\]))"
    r"|^(?:E:? |ERROR\b|FATAL\b|npm (?:ERR!|error) |\d+:\d+ +error )"
    r"|panicked at|Segmentation fault"
)
_FINDING = regex(r"● |[A-Z]{1,4}\d{3,4} (?:\[\*\] )?[A-Z`]")
"""A headline with no word of trouble in it: a failed test of Jest's, or a finding of Ruff's."""
_TROUBLE = regex(
    r"\b(?:errors?|exception|fatal|fail(?:s|ed|ure)?|cannot|can't|could not|couldn't|unable|"
    r"not found|no such|denied|refused|invalid|undefined|(?:un)?expected|missing|timed out|killed|"
    r"abort(?:ed|ing)|conflicts?|unknown|unsupported|not supported|not exist)\b(?![-_/]|\.\w)",
    re.IGNORECASE,
)
# Lines that only say that something went wrong, which every failure of their tool shares.
_EPILOGUE = regex(
    r"exit(?:ed)? (?:with )?(?:code|status)|non-zero|a complete log|for more information|"
    r"aborting due to|could not compile|"
    r"failures: \d| failed, \d| (?:failed|errors?) in \d|found \d+ errors?"
)
_VERDICT = regex(r"make(?:\[\d+\])?: \*\*\* \[|\W*(?:build )?fail\w*\W*$")
FRAME = regex(r'at [^\s(]+(?: [^\s(]+)? ?\(.*\)$|at \S+:\d+$|File ".*", line \d+|#\d+ +0x')
_JVM_LIBRARY = (
    *("java.", "javax.", "jdk.", "sun.", "android.", "junit.", "org.junit.", "org.gradle."),
    *("org.apache.tools.", "org.apache.maven."),
)
_LIBRARY_FOLDER = regex(r"node:|node_modules|site-packages|/lib/python|/rustc/")
_ASIDE = regex(r"(?i:(?:npm )?\W*warn)|(?:raise|except|throw|catch) ")

_ROUTINE = (
    # npm's banner, and Node's last word.
    r"> (?>[\w@/.-]+?@\d)\S*+ [\w:.-]+$",
    r"> (?:tsc|eslint|vitest|jest|mocha|node|vite|next)\b|Node\.js v\d",
    # Python, pytest and unittest.
    r"platform \w+ -- |(?:rootdir|configfile|cachedir|plugins|testpaths): |collected \d+ item",
    r"(?:\S+\.py )?[.FEsxX]++(?: ++\[ *\d+%\])?$|Ran \d+ tests? in |FAILED \(\w+=\d",
    r"=+ .* =+$|!{3,} .* !{3,}$|Traceback(?::$| \(most)",
    r"Hint: make sure your test|ImportError while importing test module",
    # JavaScript's runners.
    r"RUN +v\d|(?:Test Files|Test Suites|Tests|Snapshots|Start at):? +(?:\d|no )",
    r"(?:Duration|Time):? +[\d.]+ ?m?s\b",
    r"⎯{3}|Ran all test suites|[ℹ#] [a-z_]+ [\d.]+$|❯ \S+ \(\d+ tests?\b",
    r"✖ failing tests:$",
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
_WRAPPING_LINES = (
    # npm, Yarn and Jest.
    r"npm (?:ERR!|error)(?:$| (?:code 1$|code ELIFE|errno \d|Failed at |This is prob|Lifecycle ))",
    r"npm (?:ERR!|error) ++(?:(?:workspace|location|path|command) |\S+\d \S++ `|\S*\.log$)",
    r"yarn run v|info Visit |\$ |● ",
    # Go, Cargo and pip.
    r"--- FAIL: |=== RUN |(?:FAIL|ok)\s|# \S++$|Compiling |running \d++ test|---- |--- std",
    r"test (?:result:|\S++ \.\.\.) |thread '.*:\d++:$|note: run with |\w++(?:::\w++)++$",
    r"error: (?:test failed|failed to run custom|subprocess-exited)|note: This error originates",
    r"× .* did not run success|╰─> \[|\[end of output|Caused by:$",
    # Maven and Gradle.
    r"\[INFO\]|\[ERROR\](?:$| (?:To see the full|Re-run Maven|(?:-> )?\[Help))",
    r"FAILURE: Build|BUILD FAILED|\* (?:What went|Try)|Execution failed for task|> Task :",
    r"(?:[>*] )?(?:Run with --|Get more help)|\d++ actionable task",
    # Docker, GitHub Actions, GitLab and mise.
    r"#\d++ (?:\[|DONE|CACHED)|=> |> \[|Dockerfile:\d++$|\d++ \| ",
    r"##\[(?:end)?group\]|shell: |Cleaning up project|\[\S++ ERROR task failed",
)
_WRAPPING_LEADS = (
    r"FAILED \S++ - ",
    r"\[ERROR\] Failed to execute goal .{0,200}?on project \S++ ",
    r"(?:\w*sh: )?\S*\.sh: (?:line \d++: )?",
)
_WRAPPING = regex(
    r"^(?:\d{4}-\d\d-\d\dT\S++ )?"
    f"(?:(?:{'|'.join(_WRAPPING_LINES)}).*|{'|'.join(_WRAPPING_LEADS)})?"
)
# What a task runner, a monorepo or a container build puts before each line of a tool.
_PREFIX = regex(
    r"^(?:\[[a-z][\w:.@/-]*+\]|[@\w/-]++(?::[a-z][\w-]*+)++:"
    r"|[@\w/-]++ [a-z][\w-]*+:(?= +\S++[:(]\d|\s+error)) ++"
)
_PASSED_TEST = regex(
    r"[✓✔√] |\(pass\) |PASS(?:ED)?[ :]|--- (?:PASS|SKIP): |=== (?:RUN|PAUSE|CONT) |ok \d++ "
    r"|\[gw\d++\] (?:\[[ \d]++%\] )?(?:PASSED|SKIPPED|XFAIL) "
    r"|[^\s:]++::\S.* (?:PASSED|SKIPPED|XFAIL)\b"
    r"|\[ ++(?:OK|RUN) ++\] |.* \.\.\. (?:ok$|ignored$|skipped\b)|\S++ > .* (?:PASSED|SKIPPED)$"
)
_FAILURE_MARK = regex(
    r"(?:--- |\[ *+)?FAIL(?:ED|URE)?\b|\(fail\) |● (?!Console)|not ok |\d++\) \S"
    r"|.*(?: FAILED$|\.{4}Failed$|<<< (?:FAILURE|ERROR)!)|Fatal Python"
    r"|thread '.* panicked|panic: "
    r"|WARNING: DATA RACE|\* What went wrong|Failures?:$|Failed tests:|={3,}+ (?:FAILURES|ERRORS) ="
)
_ROUTINE_LINE = regex("|".join(_ROUTINE))
_FRAME = regex("|".join(_FRAMES))
_FAILED_TEST = regex("|".join(_FAILED_TESTS))
_QUOTED_SOURCE = regex(r"\d+\|(?: |$)")
_POSITION = regex(
    r"^(?:\S+\.\w{1,8}(?:\(\d+,\d+\)|(?::\d+){1,2}):? (?:- )?|\d+:\d+ +)(?:error(?: TS\d+)?:? +)?"
)
_HOME = regex(r"(?<![\w.-])(?:file://)?/(?:home|Users)/[\w.-]++/(?:[\w.@-]++/)*+")


@lru_cache(maxsize=1024)
def severity(line: str) -> int:
    """2 for an error's headline, 1 for another line that tells of trouble, else 0."""
    if FRAME.match(line):
        return 0
    lowered, is_finding = f"\n{line.lower()}", _FINDING.match(line)
    if not is_finding and not any(map(lowered.__contains__, CLUES)):
        return 0
    if is_epilogue(line) or _ASIDE.match(line):
        return 0
    if is_finding or _HEADLINE.search(line):
        return 2
    return 1 if _TROUBLE.search(line) else 0


def is_epilogue(line: str) -> bool:
    lowered = line.lower()
    return bool(_VERDICT.match(lowered) or _EPILOGUE.search(lowered))


def is_library_frame(line: str) -> bool:
    """A frame of a runtime, a test runner or an installed package, which many errors share."""
    return bool(FRAME.match(line)) and is_in_library(line)


def is_in_library(frame: str) -> bool:
    return frame.startswith(_JVM_LIBRARY, len("at ")) or bool(_LIBRARY_FOLDER.search(frame))


def is_routine(line: str) -> bool:
    return bool(_ROUTINE_LINE.match(line)) or is_passed_test(line)


def is_passed_test(line: str) -> bool:
    """A test's name may hold any word of trouble, as `reports_a_missing_file` does."""
    return bool(_PASSED_TEST.match(line))


def marks_failure(line: str) -> bool:
    """A test runner or a build tool says here that one of its tests or tasks failed."""
    return bool(_FAILURE_MARK.match(line) or _FAILED_TEST.match(line))


def unwrap(line: str) -> tuple[str, str]:
    """What a runner or a CI puts before any error, which may be the whole line; and the rest."""
    end = found.end() if (found := _WRAPPING.match(line)) else 0
    return line[:end], line[end:]


def unprefixed(line: str) -> str:
    return _PREFIX.sub("", line)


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
    """A line without the folders of a home path, and without the remark that `toBe` adds."""
    if "/home/" in line or "/Users/" in line:
        line = _HOME.sub("", line)
    return line.removesuffix(" // Object.is equality")
