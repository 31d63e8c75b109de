"""The causes of a failure: the telling parts of its error, without their places."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache

from reflexion.text.errors import focus, read_lines
from reflexion.text.lines import is_passed_test, unprefixed
from reflexion.text.regex import regex
from reflexion.text.rules import Traits, clues, traits_of
from reflexion.text.signature import is_generic, mask, signature

MOST_CAUSES = 4
FAMILY_WORDS = 5
"""A message needs this many words, besides those that vary, to stand for a family."""
NAME_CHARS, SCENE_LINES, PLACE_LINES = 120, 12, 40

_VARYING = regex(
    r"""(?<!\w)(['"`‘])[^'"`’]{0,200}['"`’]|(?<![\w.])(?=\S{0,120}?[_\d.]\w)[\w.]++|\b\d++"""
)
_OWN_FILE = regex(r"\.\.?/|[^/]++/[^/]*\.(?:[cm]?js|json|node)$")
_SHARED_LIBRARY = regex(r"\.(?:so[.\d]*+|dylib)$")
_DIAGNOSTIC = regex(r"[^\s:(]++[:(]\d")
_DUNDER = regex(r"\b((?=\w*?__)\w++)")
_CHAINED = ("During handling of the above", "The above exception was the direct cause")
_COMMON_EXCEPTION = regex(
    r"(?:Name|Type|Attribute|Index|Key|Value|Reference|Range|ZeroDivision|UnboundLocal|Import)Error"
    r"|NullPointerException|panic: runtime error"
)
# A compiler's words for a slip or a wrong type, which name nothing of the project's.
_COMMON_COMPILE_ERROR = regex(
    r"E0308 |E0061 |'\W' expected|expected ['‘]\W|illegal start of|reached end of file|TS1\d{3} '"
    r"|TS23(?:22|45) [\w ]{0,20}'[a-z]++'[\w ]++'[a-z]++'$|TS2554 "
)
# Some tools state the file on a line of its own, above the line that names the cause.
_PLACE = regex(r"(?:--> |In |\[ERROR\] )?([\w@./-]+\.[a-z]{1,5}(?::\d++|$|(?= line |:\[)))")
_FOLLOWS_ITS_PLACE = regex(r"= (?:help|note): |(\d++):\d++ |(?:\[ERROR\] ++)?symbol: |\^")


class CauseKind(StrEnum):
    """causes.toml says what each is. `SIGNATURE` stands in where no cause can be named."""

    PROGRAM = "program"
    FLAG = "flag"
    SCRIPT = "script"
    FOLDER = "folder"
    GLOB = "glob"
    SYNTAX = "syntax"
    MODULE = "module"
    COMPILE = "compile"
    VARIABLE = "variable"
    MACHINE = "machine"
    GIT = "git"
    FILE = "file"
    FORMAT = "format"
    LINT = "lint"
    EXCEPTION = "exception"
    ERROR = "error"
    TEST = "test"
    SIGNATURE = "signature"


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    name: str
    scene: str = field(default="", compare=False)
    """The lines that state it, each with the source that is quoted under it."""

    @classmethod
    def of_key(cls, key: str) -> "Cause":
        kind, _, name = key.partition(": ")
        is_known = kind in tuple(CauseKind)  # An edited backup can hold any key.
        return cls(CauseKind(kind), name) if is_known else cls(CauseKind.SIGNATURE, key)

    @property
    def key(self) -> str:
        return f"{self.kind}: {self.name}"

    @property
    def traits(self) -> Traits:
        return traits_of(self.kind)

    @property
    def family(self) -> str:
        """A key shared by causes that differ only in a name, if the rest says enough."""
        if self.traits.is_installable:
            if _SHARED_LIBRARY.search(self.name):  # It is missed at run time, unlike a header.
                return f"{self.kind}: a shared library"
            # No install brings a file of the project's own.
            return self.key if _OWN_FILE.match(self.name) else self.kind
        if not self.traits.is_free_text or _COMMON_EXCEPTION.match(self.name):
            return self.key
        blanked = _VARYING.sub("_", self.key)
        return blanked if len(re.findall(r"[A-Za-z]{2,}", blanked)) >= FAMILY_WORDS else self.key

    @property
    def stage(self) -> int:
        return self.traits.stage

    @property
    def is_in_the_code(self) -> bool:
        return self.traits.is_in_the_code

    @property
    def is_a_finding(self) -> bool:
        return self.traits.is_a_finding

    @property
    def is_vague(self) -> bool:
        """Whether unrelated mistakes share this cause, so that no edit fits them all."""
        names_nothing = _COMMON_EXCEPTION.match(self.name) and not _VARYING.search(self.name)
        is_a_slip = self.kind is CauseKind.COMPILE and _COMMON_COMPILE_ERROR.match(self.name)
        return self.traits.is_vague or bool(names_nothing or is_a_slip)

    @property
    def is_silent(self) -> bool:
        """Whether its error has no words of its own, as "Exit code 1" has none."""
        return self.kind is CauseKind.SIGNATURE and is_generic(self.name)

    @property
    def is_shared(self) -> bool:
        """Whether failures with this cause are likely to be one mistake, with one lesson."""
        return not (self.is_vague or self.is_silent)


_STRAY_ARGUMENTS = Cause(CauseKind.SYNTAX, "stray arguments")


@lru_cache(maxsize=64)
def causes_of(error: str) -> tuple[Cause, ...]:
    """The causes that an error states, in its order. There is always at least one."""
    found: dict[Cause, list[str]] = {}
    for cause in _stated(error):
        found.setdefault(cause, []).append(cause.scene)
    causes = [replace(each, scene="\n".join(said[:SCENE_LINES])) for each, said in found.items()]
    if any(mark in error for mark in _CHAINED):  # Only the last exception ended the program.
        thrown = [each for each in causes if each.kind is CauseKind.EXCEPTION]
        causes = [each for each in causes if each not in thrown[:-1]]
    if _STRAY_ARGUMENTS in causes:  # Each of them is reported as a file that is missing.
        causes = [each for each in causes if each.kind is not CauseKind.FILE]
    # A tool's last words, and the tests that failed, say less than any other cause.
    telling = [each for each in causes if not each.traits.is_a_last_resort]
    tests = [each for each in causes if each.kind is CauseKind.TEST]
    named = telling[:MOST_CAUSES] or tests[:1] or causes[:1]
    return tuple(named or [Cause(CauseKind.SIGNATURE, signature(error), focus(error))])


def _without_places(name: str) -> str:
    """Masking takes a run of underscores for a rule between sections, so such names go round it."""
    pieces = (each if "__" in each else mask(each) for each in _DUNDER.split(name))
    return " ".join(filter(None, pieces))


def _place_above(lines: list[str], number: int) -> list[str]:
    if not (start := _FOLLOWS_ITS_PLACE.match(lines[number])):
        return []
    above = map(_PLACE.match, reversed(lines[max(number - PLACE_LINES, 0) : number]))
    place = next(filter(None, above), None)
    return [":".join(filter(None, [place[1], start[1]]))] if place else []


def _stated(error: str) -> Iterator[Cause]:
    lowered = error.lower()
    likely = dict.fromkeys(rule for clue, rule in clues() if clue in lowered)
    lines = list(map(unprefixed, read_lines(error)))
    for number, line in enumerate(lines):
        lowered = line.lower()
        for rule in likely:
            if (rule.clue in lowered or "|" in rule.clue) and (said := rule.search(line)):
                if is_passed_test(line):
                    break
                parts = said.groups() or [rule.name]
                name = " ".join(filter(None, parts))
                if traits_of(rule.kind).is_in_the_code or name.startswith("/"):
                    name = _without_places(name)
                quoted = [e for e in lines[number + 1 : number + 2] if not _DIAGNOSTIC.match(e)]
                scene = "\n".join([line, *quoted, *_place_above(lines, number)])
                if name := name[:NAME_CHARS].rstrip(". "):
                    yield Cause(CauseKind(rule.kind), name, scene)
                break
