"""Which files a log shows to be source, for when their checkout is gone and git cannot be asked."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Call
from reflexion.terminal.commands.jobs import Step, steps_of
from reflexion.terminal.worktree import names
from reflexion.text.clean import plain
from reflexion.text.regex import regex

_PATH = r"[\w@.+/\[\]-]{1,300}+"
_LISTED_BY_GIT = regex(
    rf"(?m)^(?:\t(?:[a-z ]{{7,13}}: ++)?|[ MADRU?]{{2}} |[MAD]\t|diff --git a/| create mode \d++ "
    rf"| (?={_PATH} ++\| ))(?:{_PATH} -> )?({_PATH})(?= b/| ++\| |$)"
)
_NAMED_BY_A_TOOL = regex(rf'(?<![\w@.+/\[\]-])({_PATH})(:\d|\(\d++,|", line )?')


class Ran(NamedTuple):
    line: str
    output: str
    folder: Path


class Sources:
    """The files that git status, diff, add or commit named, or a compiler, a linter or a test."""

    def __init__(self, commands: Iterable[Ran]) -> None:
        self._commands = commands

    def holds(self, file: Path) -> bool:
        # Some tools name code from its own package, wherever they were started.
        tails = ["/".join(file.parts[n:]) for n in range(len(file.parts))]
        return not self._named.isdisjoint([str(file), *(tails if names.is_code(file.name) else [])])

    @cached_property
    def _named(self) -> set[str]:
        named = set[str]()
        for line, output, folder in self._commands:
            steps = steps_of(line)
            calls = [step.call for step in steps]
            for step in steps:
                here = folder / step.folder
                if step.job in ("git status", "git diff", "git add", "git commit"):
                    # git prints some paths from the root of the checkout, which is not known.
                    for path in _named_by_git(step.call, plain(output), is_alone=not steps[1:]):
                        named.update(os.path.normpath(e / path) for e in (here, *here.parents))
                elif _is_a_check(step):
                    # After `ls; pytest`, the output also names whatever else is in the folder.
                    is_mixed = any(map(_lists_files, calls))
                    text = "\n".join([*step.call.arguments, "" if is_mixed else plain(output)])
                    for path, position in set(_NAMED_BY_A_TOOL.findall(text)):
                        if position or names.is_code(path):
                            named.update((path, os.path.normpath(here / path)))
        return named


def _named_by_git(call: Call, output: str, *, is_alone: bool) -> Iterator[str]:
    is_forced = not {"-f", "--force", "--no-index"}.isdisjoint(call.arguments)
    if is_forced or "--ignored" in call.line or "are ignored by" in output:
        return
    yield from (each for each in call.arguments if "add" in call.arguments and " " not in each)
    yield from _LISTED_BY_GIT.findall(output)
    if is_alone and "--name-only" in call.arguments:
        yield from output.splitlines()


def _is_a_check(step: Step) -> bool:
    is_known = step.purpose or programs.checks(step.call) or programs.builds(step.call)
    is_named = programs.can_report(step.call) and re.search("test|check|lint", step.job)
    return bool(is_known or is_named)


def _lists_files(call: Call) -> bool:
    return programs.looks(call) and not call.piped and call.program not in ("", "cd", "echo", "git")
