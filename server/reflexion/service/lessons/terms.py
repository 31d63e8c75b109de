"""Decides on which terms code may offer a fix by itself.

What came before a pass is only evidence. A fix is offered if each of its parts is of a sort that
is known to be harmless, and one of them answers the failure's cause.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import ASSIGNMENT, unquote
from reflexion.terminal.commands.difference import Difference, name_of
from reflexion.terminal.commands.jobs import Step, is_named, is_script_runner, purpose_of, steps_of
from reflexion.terminal.commands.table import PROGRAMS, PatternTable
from reflexion.terminal.worktree.diff import LINE_CHARS, ChangedLine, read_diff
from reflexion.text.causes import Cause
from reflexion.text.causes import CauseKind as Kind
from reflexion.text.errors import focus
from reflexion.text.regex import regex
from reflexion_store.records import Fix, FixKind, Terms

TABLE = PatternTable(Path(__file__).with_name("terms.toml"))
MOST_PARTS, PART_CHARS = 4, 160
MOST_EDITED_FILES, EDIT_CHARS = 3, 600
"""A fix is told whole or not at all, so a larger one is not told."""

_FILE_NAME = regex(r"[^*]*\w\.[a-z]{1,5}")
_WORD_BREAK = regex(r"(?<=[a-z])(?=[A-Z])|[\W_]++")


class Sort(Enum):
    """What one part of a fix is."""

    INSTALL = auto()
    BUILD = auto()
    GENERATOR = auto()
    FORMATTER = auto()
    FETCH = auto()
    NEW_FILE = auto()
    SEARCH_PATH = auto()
    RUNNER = auto()  # Also another interpreter or shell, and a wrapper that was left out.
    FOLDER = auto()
    QUOTES = auto()
    OPTION = auto()
    VARIABLE = auto()
    SCRIPT = auto()  # One of the project's own, or the start of a service.
    UNKNOWN = auto()


_ANSWERS: dict[Sort, tuple[Kind, ...]] = {
    Sort.INSTALL: (Kind.PROGRAM, Kind.MODULE),
    Sort.BUILD: (Kind.PROGRAM, Kind.MODULE, Kind.FILE),
    Sort.GENERATOR: (Kind.MODULE, Kind.FILE),
    Sort.FORMATTER: (Kind.FORMAT,),
    Sort.FETCH: (),
    Sort.SEARCH_PATH: (Kind.PROGRAM, Kind.MODULE, Kind.FOLDER),
    Sort.RUNNER: (Kind.PROGRAM, Kind.MODULE, Kind.SCRIPT),
    Sort.FOLDER: (Kind.FOLDER, Kind.SCRIPT, Kind.FILE),
    Sort.QUOTES: (Kind.GLOB,),
}
"""The causes that each sort cures, whatever else was done meanwhile."""
_IN_THE_SURROUNDINGS = (Kind.MACHINE, Kind.FILE, Kind.EXCEPTION, Kind.ERROR)
_ANSWERS_ALONE: dict[Sort, tuple[Kind, ...]] = {
    Sort.INSTALL: (*_IN_THE_SURROUNDINGS, Kind.COMPILE, Kind.FLAG),
    Sort.BUILD: _IN_THE_SURROUNDINGS,
    Sort.GENERATOR: (*_IN_THE_SURROUNDINGS, Kind.COMPILE),
    Sort.FORMATTER: (Kind.LINT, Kind.ERROR),
    Sort.FETCH: (Kind.FILE, Kind.ERROR, Kind.MODULE),
    Sort.SEARCH_PATH: (*_IN_THE_SURROUNDINGS, Kind.COMPILE, Kind.FLAG),
    Sort.RUNNER: tuple(Kind),
    Sort.FOLDER: tuple(Kind),
}
"""The further causes that each sort cures, if nothing else changed."""
_ROLES = {
    "installs": Sort.INSTALL,
    "generates": Sort.GENERATOR,
    "configures": Sort.GENERATOR,
    "fetches": Sort.FETCH,
    "makes": Sort.NEW_FILE,
    "starts": Sort.SCRIPT,
}


class Part(NamedTuple):
    """One step, option, variable, folder or runner of a fix."""

    sort: Sort
    text: str
    is_unsafe: bool = False
    is_one_off: bool = False
    is_named: bool = False
    """The error itself names it."""


@dataclass(frozen=True)
class Judge:
    """Judges the fixes for one cause of one failure."""

    job: str
    cause: Cause
    error: str

    def terms(self, parts: Sequence[Part], *, is_alone: bool) -> Terms:
        """`is_alone` says that nothing but these parts changed between the failure and the pass."""
        if any(each.is_unsafe for each in parts):
            return Terms.UNSAFE
        if any(each.sort is Sort.UNKNOWN for each in parts):
            return Terms.UNKNOWN
        if len(parts) > MOST_PARTS or any(map(_is_one_off, parts)):
            return Terms.ONE_OFF
        are_harmless = all(each.sort in _ANSWERS or self.answers(each) for each in parts)
        if are_harmless and any(self.answers(each, is_alone=is_alone) for each in parts):
            return Terms.OFFERED
        return Terms.SEEN_ONCE if is_alone and parts else Terms.UNCLEAR

    def answers(self, part: Part, *, is_alone: bool = False) -> bool:
        """Whether the part is of a sort that cures this cause."""
        kind = self.cause.kind
        if part.is_named or kind in _ANSWERS.get(part.sort, ()):
            return True
        return is_alone and not self.is_transient and kind in _ANSWERS_ALONE.get(part.sort, ())

    @cached_property
    def is_transient(self) -> bool:
        """Whether the error is one that can come and go by itself."""
        can_be = self.cause.kind in (*_IN_THE_SURROUNDINGS, Kind.TEST, Kind.SIGNATURE)
        return can_be and TABLE.has("transient", f"{self.cause.scene}\n{focus(self.error)}")

    def of_step(self, step: Step) -> list[Part]:
        """The parts of a command that was run before the job: its settings, and then itself."""
        if step.does("preludes"):
            return [self._setting(step.typed)]
        sort, operands = sort_of(step), [e for e in step.arguments if not e.startswith("-")]
        options = [each for each in step.arguments if each.startswith("-")]
        odd = [each for each in options if not TABLE.has("setup_option", each)]
        is_named = sort in _ANSWERS and " ".join([step.job, *operands]) in self.error
        is_named |= sort is Sort.FETCH and TABLE.has("behind", self.cause.key)
        if sort is Sort.NEW_FILE:
            is_named = not odd and self._misses(operands[-1:])
            sort, doubtful = (sort, []) if is_named else (Sort.UNKNOWN, [])
        elif sort in _ANSWERS:  # Its operands are packages and paths, and may be called anything.
            doubtful = [re.sub(r"(?i)update|apply", "", each) for each in step.launcher]
        else:
            doubtful = [*step.launcher, *step.arguments]
        is_unsafe = is_unsafe_text(" ".join([*step.call.wrappers, step.shell, *doubtful]))
        is_unsafe |= any(map(_is_unsafe_setting, odd)) or self._blesses(step)
        is_one_off = step.has_input or step.call.writes_file or _is_one_off_folder(step.folder)
        is_one_off |= sort is Sort.FORMATTER and any(
            _FILE_NAME.fullmatch(unquote(each)) for each in operands
        )
        if sort in _ANSWERS and (odd or any("://" in each for each in operands)):
            sort, is_named = Sort.SCRIPT, False
        own = Part(sort, step.typed, is_unsafe, is_one_off, is_named)
        return [*map(self._setting, (*step.preludes, *step.variables)), own]

    def of_difference(self, difference: Difference) -> list[Part]:
        parts = [self._added(each, difference.drops) for each in difference.adds]
        is_replaced = any(each.sort in (Sort.RUNNER, Sort.SCRIPT, Sort.QUOTES) for each in parts)
        drops = (each for each in difference.drops if not (is_replaced and self.is_launcher(each)))
        dropped = list(map(self._dropped, drops))
        # An unknown option that was replaced is a part of its replacement.
        parts += [
            each._replace(is_named=bool(parts) and self.is_unknown(each.text)) for each in dropped
        ]
        if self._is_a_refusal:
            return [each._replace(is_unsafe=each.sort is not Sort.FOLDER) for each in parts]
        return parts

    def _added(self, words: str, drops: Sequence[str]) -> Part:
        if words.startswith("cd "):
            return Part(Sort.FOLDER, words, is_unsafe="prod" in _plain_words(words).split())
        if self.cause.kind is Kind.GLOB and unquote(words) in drops:
            return Part(Sort.QUOTES, "")
        if not self.is_launcher(words):
            part = self._setting(words)
            replaces_unknown = self.cause.kind is Kind.FLAG and any(map(self.is_unknown, drops))
            is_replacement = replaces_unknown and part.sort is Sort.OPTION
            return part._replace(is_named=True) if is_replacement else part
        old = {word for each in drops for word in each.split()}
        new = [each for each in words.split() if each not in old]
        return Part(self._sort_of_launcher(words), words, is_unsafe_text(" ".join(new)))

    def _dropped(self, words: str) -> Part:
        if self.is_launcher(words):
            return Part(Sort.RUNNER, words)
        is_unsafe = TABLE.has("safeguard", words) or self._is_about_style
        return Part(Sort.OPTION, name_of(words), is_unsafe)

    def _setting(self, words: str) -> Part:
        """An option, a variable or a prelude that was added."""
        name = name_of(words)
        naming = [e for e in self.error.lower().splitlines() if is_named(name.lower(), e)]
        is_unsafe = _is_unsafe_setting(words) or any(TABLE.has("override", e) for e in naming)
        if TABLE.has("search_path", words):
            return Part(Sort.SEARCH_PATH, words, "prod" in _plain_words(words).split())
        if not (words.startswith("-") or ASSIGNMENT.match(words.removeprefix("export "))):
            return Part(Sort.SCRIPT, words, is_unsafe)
        sort = Sort.OPTION if words.startswith("-") else Sort.VARIABLE
        is_unsafe |= self._is_about_style or TABLE.has("denied", self.error)
        # A program that prints its usage names every option.
        is_listed = sort is Sort.OPTION and all(e.lstrip().startswith("-") for e in naming)
        return Part(sort, words, is_unsafe, is_named=bool(naming) and not is_listed)

    def _sort_of_launcher(self, words: str) -> Sort:
        if not (steps := steps_of(words)):
            return Sort.UNKNOWN
        step, program = steps[-1], steps[-1].call.program
        runs_scripts = PROGRAMS.has("interpreter", program) or PROGRAMS.has("shell", program)
        if step.job == self.job or (runs_scripts and step.job == program):
            return Sort.RUNNER
        is_alike = step.purpose and step.purpose == purpose_of(self.job)
        return Sort.RUNNER if is_alike else Sort.UNKNOWN

    @staticmethod
    def is_launcher(words: str) -> bool:
        """Rather than an option, a variable or a prelude."""
        return not (words[:1] == "-" or ASSIGNMENT.match(words) or PROGRAMS.has("preludes", words))

    def is_unknown(self, option: str) -> bool:
        """Whether the error says that the program lacks this option."""
        return self.cause.kind is Kind.FLAG and is_named(name_of(option), self.cause.scene)

    def _misses(self, paths: Sequence[str]) -> bool:
        """Whether the error says that one of these is not there, or cannot be run."""
        if self.cause.kind not in (*_IN_THE_SURROUNDINGS, Kind.SIGNATURE):
            return False
        names = (posixpath.basename(unquote(each).rstrip("/")) for each in paths)
        said = f"{self.cause.scene}\n{focus(self.error)}"
        is_named = any(e and re.search(rf"(?<![\w.-]){re.escape(e)}(?![\w-])", said) for e in names)
        return is_named and TABLE.has("missing", said)

    def _blesses(self, step: Step) -> bool:
        """A test runner that repairs makes what the code does now the expected result."""
        return step.does("repairs") and (step.purpose == "tests" or self.cause.kind is Kind.TEST)

    @property
    def _is_about_style(self) -> bool:
        """No option mends what a linter found. It can only make the linter stop looking."""
        return self.cause.kind in (Kind.LINT, Kind.FORMAT)

    @cached_property
    def _is_a_refusal(self) -> bool:
        return self.cause.stage > 0 and TABLE.has("refusal", focus(self.error))


def sort_of(step: Step) -> Sort:
    """Of a command that was run before the job."""
    if programs.formats(step.call):
        return Sort.FORMATTER
    if programs.builds(step.call):
        return Sort.BUILD
    if listed := next((sort for role, sort in _ROLES.items() if step.does(role)), None):
        return listed
    program = step.call.program
    runs_a_target = is_script_runner(program) or PROGRAMS.has("task_runner", program)
    runs_a_file = PROGRAMS.has("interpreter", program) and not step.is_inline
    is_a_file = "/" in step.launcher[-1] and not re.search(r"\A[/~]|bin/", step.launcher[-1])
    return Sort.SCRIPT if runs_a_target or runs_a_file or is_a_file else Sort.UNKNOWN


def terms_of_edit(lines: Sequence[ChangedLine], files: Sequence[str]) -> Terms:
    added = [each.text[1:] for each in lines if each.text.startswith("+")]
    is_whole = {*files} == {each.path for each in lines} and len(files) <= MOST_EDITED_FILES
    is_small = sum(len(each.text) for each in lines) <= EDIT_CHARS
    is_verbatim = all(len(e.text) < LINE_CHARS and "[REDACTED" not in e.text for e in lines)
    if not (added and is_whole and is_small and is_verbatim):
        return Terms.ONE_OFF
    is_unsafe = any(silences(each) or is_unsafe_text(each) for each in added)
    return Terms.UNSAFE if is_unsafe else Terms.IF_UNDONE


def part_at_fault(fix: Fix) -> str:
    """The part for which a fix is unsafe, unknown or a one-off, if that shows without its error."""
    if fix.kind is FixKind.EDIT:
        added = (e.text[1:].strip() for e in read_diff(fix.diff) if e.text.startswith("+"))
        unsafe = (each for each in added if silences(each) or is_unsafe_text(each))
        return next(unsafe, "") if fix.terms is Terms.UNSAFE else ""
    judge = Judge(fix.job, Cause.of_key(fix.cause), "")
    lines = fix.commands if fix.kind is FixKind.SETUP else []
    steps = [step for line in lines for step in steps_of(line)]
    # Only the error can tell whether a new file was called for, so other steps are blamed first.
    steps.sort(key=lambda each: sort_of(each) is Sort.NEW_FILE)
    parts = [part for step in steps for part in judge.of_step(step)]
    parts += judge.of_difference(Difference(fix.adds, fix.drops))
    at_fault = (each for each in parts if judge.terms([each], is_alone=False) is fix.terms)
    return next((each.text for each in at_fault), parts[0].text if len(parts) == 1 else "")


def silences(line: str) -> bool:
    return TABLE.has("silences", line)


def is_unsafe_text(text: str) -> bool:
    return TABLE.has("unsafe", _plain_words(text))


def quotes_an_unsafe_step(prose: str) -> bool:
    """Only a quoted command's program and options count, since prose has such words by right."""
    spans = (each.split() for each in re.findall(r"`([^`\n]{1,300}+)`", prose))
    parts = (word for words in spans for n, word in enumerate(words) if not n or word[0] == "-")
    return any(map(is_unsafe_text, parts))


def _plain_words(text: str) -> str:
    return _WORD_BREAK.sub(" ", text).lower()


def _is_unsafe_setting(words: str) -> bool:
    is_suspect = TABLE.has("switches_off", words) or is_unsafe_text(words)
    return is_suspect and not TABLE.has("harmless", words)


def _is_one_off(part: Part) -> bool:
    return part.is_one_off or len(part.text) > PART_CHARS or TABLE.has("one_off", part.text)


def _is_one_off_folder(folder: str) -> bool:
    return TABLE.has("one_off", f"cd {folder}")
