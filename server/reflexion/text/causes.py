"""The causes of a failure: the telling parts of its error, without their places."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache

from reflexion.text.errors import focus, read_lines
from reflexion.text.lines import is_passed_test, unprefixed
from reflexion.text.rules import clues
from reflexion.text.signature import mask, signature

MOST_CAUSES = 4
NAME_CHARS, SCENE_LINES, PLACE_LINES = 120, 12, 40

_VARYING = re.compile(
    r"""(?<!\w)(['"`‘])[^'"`’]{0,200}['"`’]|(?<![\w.])(?=\S{0,120}?[_\d.]\w)[\w.]++|\b\d++"""
)
_OWN_FILE = re.compile(r"\.\.?/|[^/]++/[^/]*\.(?:[cm]?js|json|node)$")
_DIAGNOSTIC = re.compile(r"[^\s:(]++[:(]\d")
_DUNDER = re.compile(r"\b((?=\w*?__)\w++)")
_CHAINED = ("During handling of the above", "The above exception was the direct cause")
_ANY_PROGRAMS = re.compile(
    r"(?:Name|Type|Attribute|Index|Key|Value|Reference|Range|ZeroDivision|UnboundLocal|Import)Error"
    r"|NullPointerException|panic: runtime error"
)
# A compiler's words for a slip or a wrong type, which name nothing of the project's.
_ANY_CODE = re.compile(
    r"E0308 |E0061 |'\W' expected|expected ['‘]\W|illegal start of|reached end of file|TS1\d{3} '"
    r"|TS23(?:22|45) [\w ]{0,20}'[a-z]++'[\w ]++'[a-z]++'$|TS2554 "
)
# Some tools state the file on a line of its own, above the line that names the cause.
_PLACE = re.compile(r"(?:--> |In |\[ERROR\] )?([\w@./-]+\.[a-z]{1,5}(?::\d++|$|(?= line |:\[)))")
_FOLLOWS_ITS_PLACE = re.compile(r"= (?:help|note): |(\d++):\d++ |(?:\[ERROR\] ++)?symbol: |\^")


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


_STAGES = dict.fromkeys(("program", "flag", "script", "folder", "glob"), 0)
_STAGES |= {"syntax": 1, "module": 2, "compile": 2, "test": 4}
_IN_THE_CODE = ("syntax", "compile", "lint", "exception", "error", "test", "signature")


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    name: str
    scene: str = field(default="", compare=False)
    """The lines that state it, each with the source that is quoted under it."""

    @property
    def key(self) -> str:
        return f"{self.kind}: {self.name}"

    @property
    def family(self) -> str:
        """Equal for causes that differ only in what they name, where the rest is telling."""
        if self.kind in (CauseKind.MODULE, CauseKind.PROGRAM):
            # No install brings a file of the project's own.
            return self.key if _OWN_FILE.match(self.name) else self.kind
        is_worded = self.kind in (CauseKind.EXCEPTION, CauseKind.ERROR)
        if not is_worded or _ANY_PROGRAMS.match(self.name):
            return self.key
        blanked = _VARYING.sub("_", self.key)
        return blanked if len(re.findall(r"[A-Za-z]{2,}", blanked)) > 4 else self.key

    @property
    def stage(self) -> int:
        """How far a job got: 0 is not even started. An earlier cause hides the later ones."""
        return _STAGES.get(self.kind, 3)

    @property
    def is_in_the_code(self) -> bool:
        """Rather than in how or where the code was run."""
        return self.kind in _IN_THE_CODE

    @property
    def is_a_crash(self) -> bool:
        """Rather than a verdict on the code, or on what it printed."""
        return self.kind in (CauseKind.EXCEPTION, CauseKind.MACHINE) and "Assert" not in self.name

    @property
    def is_a_finding(self) -> bool:
        """A linter or a compiler states it, with its place."""
        return self.kind in (CauseKind.LINT, CauseKind.COMPILE)

    @property
    def is_vague(self) -> bool:
        """Unrelated mistakes have it in common, so the edit that mended one fits no other."""
        names_nothing = _ANY_PROGRAMS.match(self.name) and not _VARYING.search(self.name)
        is_a_slip = self.kind is CauseKind.COMPILE and _ANY_CODE.match(self.name)
        return self.kind in (CauseKind.SYNTAX, CauseKind.TEST) or bool(names_nothing or is_a_slip)

    @property
    def is_worded_alike_everywhere(self) -> bool:
        """So an equal signature does not show that it is the same mistake."""
        return self.kind is CauseKind.LINT or (self.kind is CauseKind.COMPILE and self.is_vague)


_STRAY_ARGUMENTS = Cause(CauseKind.SYNTAX, "stray arguments")


@lru_cache(maxsize=64)
def causes_of(error: str) -> tuple[Cause, ...]:
    """One at least, in the order in which they are stated."""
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
    telling = [each for each in causes if each.kind not in (CauseKind.TEST, CauseKind.ERROR)]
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
        if is_passed_test(line):
            continue
        lowered = line.lower()
        for rule in likely:
            if (rule.clue in lowered or "|" in rule.clue) and (said := rule.search(line)):
                parts = said.groups() or [rule.name]
                name = " ".join(filter(None, parts))
                if rule.kind in _IN_THE_CODE or name.startswith("/"):
                    name = _without_places(name)
                quoted = [e for e in lines[number + 1 : number + 2] if not _DIAGNOSTIC.match(e)]
                scene = "\n".join([line, *quoted, *_place_above(lines, number)])
                if name := name[:NAME_CHARS].rstrip(". "):
                    yield Cause(CauseKind(rule.kind), name, scene)
                break
