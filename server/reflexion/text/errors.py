"""Reads a log for its error: the lines that state it, and those that surround it."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from reflexion.text.ci import HEADING, failed_part
from reflexion.text.clean import clean
from reflexion.text.lines import (
    FRAME,
    failed_test,
    is_epilogue,
    is_in_library,
    is_passed_test,
    is_quoted_source,
    is_routine,
    is_runners_frame,
    severity,
    trimmed,
    without_position,
)
from reflexion.text.regex import regex
from reflexion.text.shorten import both_ends, shorten

FOCUS_CHARS = 600
FOCUS_LINES = 5
READ_CHARS = 16_000
_CONTENT = regex(r"\w")
_WORD = regex(r"[^\W\d_]{2}")

OPENING_CHARS = 120
PLAIN_CHARS = 400

_PLACE = regex(
    r"(?<![\w./-])[\w.~-]{0,255}+/(?:[\w.@-]++/)++|:\d+(?::\d+)?\b(?=[:)]|$)"
    r"|(?<![\w.])(?:[a-z][a-z0-9]*\.){2,}(?=[A-Z])"
)
_EXCEPTION = regex(r"\b(\w+(?:Error|Exception)): ")
_ASSERTION = regex(r"\bAssertionError\b|^E +assert ")
_FRAME_SYNTAX = regex(r'^File |, line \d+|<\w+>|\.\w{1,4}(?=[" )]|$)')
_HUMP = regex(r"(?<=[a-z])(?=[A-Z])")
_PLAIN_WORD = regex(r"[^\W\d_]+|\d+")


def read_lines(text: str) -> list[str]:
    """The lines that hold something, stripped. Their number and length are bounded."""
    return list(_lines(text))


@lru_cache(maxsize=8)  # A failure is read for its signature, for its causes and for its terms.
def _lines(text: str) -> tuple[str, ...]:
    lines = map(str.strip, shorten(clean(failed_part(text)), READ_CHARS).split("\n"))
    return tuple(both_ends(e) for e in lines if _CONTENT.search(e) and not e.startswith(HEADING))


def focus(text: str) -> str:
    """The few lines that state the error. Prose, which has none, gives its opening."""
    return "\n".join(focus_lines(read_lines(text)))


def focus_lines(lines: list[str]) -> list[str]:
    severities = {line: severity(line) for line in lines}
    severities |= {line: 0 for line, level in severities.items() if level and is_passed_test(line)}
    worst = max(severities.values(), default=0)
    if worst:
        chosen = [line for line, level in severities.items() if level == worst]
    else:
        chosen = [line for line in severities if _WORD.search(line)] or lines
    kept: list[str] = []
    for line in chosen[:FOCUS_LINES]:
        if kept and sum(map(len, kept)) + len(line) > FOCUS_CHARS:
            break
        kept.append(line)
    return kept


class Reading(NamedTuple):
    message: list[str]
    """The lines that state the error."""
    story: list[str]
    """Every line that is neither a frame nor a tool's boilerplate, in order."""
    frames: list[str]
    """The application's own stack frames, innermost first."""
    code: list[str]
    """The source lines that a traceback or a test runner quotes."""
    tests: list[str]
    """The names of the tests that failed."""

    @property
    def has_headline(self) -> bool:
        """Whether the text is or quotes a program's error output, and is not prose."""
        return any(severity(line) == 2 for line in self.message)

    @property
    def details(self) -> list[str]:
        """The message without the name of its exception, which very different errors share."""
        return [_EXCEPTION.split(without_position(line))[-1] for line in self.message]

    @property
    def exceptions(self) -> list[str]:
        named = [found[1] for line in self.message if (found := _EXCEPTION.search(line))]
        return named or (["AssertionError"] if self.is_assertion else [])

    @property
    def is_assertion(self) -> bool:
        return any(_ASSERTION.search(line) for line in self.message)

    @property
    def callers(self) -> list[str]:
        """The frames as names of files and functions, without what any two frames share."""
        names = [_FRAME_SYNTAX.sub(" ", _PLACE.sub(" ", frame)) for frame in self.frames]
        return names + self.tests

    @property
    def statement(self) -> str:
        """What to embed. Only its start fits, so it runs from most telling to least."""
        opening = [s if s in self.message else s[:OPENING_CHARS] for s in self.story[:1]]
        return plain("\n".join(dict.fromkeys(opening + self.message + self.story[1:12])))


@lru_cache(maxsize=8)  # For its vector first, and then for its terms.
def read(text: str) -> Reading:
    lines = read_lines(text)
    story, frames, code, tests = [], [], [], []
    for previous, line in dict.fromkeys(pairwise(["", *lines])):
        if FRAME.match(line) or is_runners_frame(line):
            if not is_in_library(line):
                frames.append(line)
        elif test := failed_test(line):
            tests.append(test)
        elif is_quoted_source(line):
            code.append(line)
        elif previous.startswith('File "') and severity(line) < 2:
            if not is_in_library(previous):
                code.append(line)
        elif not (is_epilogue(line) or is_routine(line)):
            story.append(trimmed(line))
    story = list(dict.fromkeys(story or lines))
    if frames and (frames[0].startswith("File") or ".py:" in frames[0]):
        frames.reverse()
    return Reading(focus_lines(story), story, frames, code, list(dict.fromkeys(tests)))


def plain(text: str) -> str:
    """Words only: folders, packages and punctuation would use up the few tokens embedded."""
    spaced = _HUMP.sub(" ", _PLACE.sub(" ", text[: 2 * PLAIN_CHARS]))
    return " ".join(_PLAIN_WORD.findall(spaced))[:PLAIN_CHARS]
