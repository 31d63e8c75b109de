"""What a command line is about to do: the programs that it runs and the files that it writes.

Variables that the line itself sets are filled in, and each act has the folder that it happens in.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reflexion.terminal.commands.calls import (
    ASSIGNMENT,
    DEEPEST,
    MOST_PARTS,
    Call,
    Part,
    call_of,
    script_of,
    split,
    unquote,
)
from reflexion.terminal.commands.place import Place
from reflexion.terminal.commands.table import PROGRAMS
from reflexion.terminal.commands.writes import writes_of_part
from reflexion.text.regex import regex

LONGEST_VALUE, MOST_VARIABLES = 1000, 50
"""A part that names more variables is read as it stands, since filling them in could be endless."""

_VARIABLE = regex(r"""\A'[^']*+'|(?<!\\)\$(?:(\w++)|\{(\w++)\})""")
_GIT_FILES = ("rm", "mv", "restore")


class Act(NamedTuple):
    folder: Path
    call: Call | None = None
    file: Path | None = None


def acts_of(line: str, folder: Path) -> list[Act]:
    return list(islice(_acts(line, folder, {}, DEEPEST), MOST_PARTS))


def _acts(line: str, start: Path, variables: dict[str, str], depth: int) -> Iterator[Act]:
    def join(folder: str, path: str) -> str:
        """A folder that the line does not spell out is most often the one that it began in."""
        target = str(_within(Path(folder), path))
        return str(start) if "$" in target else target

    place, earlier = Place(str(start), join), Part()
    for typed in split(line) if depth >= 0 else ():
        for inner in typed.substitutions():
            yield from _acts(inner, Path(place.folder), dict(variables), depth - 1)
        part = _filled(typed, variables | {"PWD": place.folder})
        call = call_of(part)
        variables.update(_assigned(part, call))
        place.follow(part, call)
        folder = Path(place.folder)
        script = " ".join(call.arguments) if call.program == "eval" else script_of(call, part)
        if script:
            yield from _acts(script, folder, dict(variables), depth - 1)
        elif PROGRAMS.has("shell", call.program) or call.program in ("source", "."):
            yield Act(folder, call_of(Part(words=call.operands)))  # The script is what runs.
        if call.program == "git" and call.arguments[:1] == ("-C",):
            yield Act(_within(folder, *call.arguments[1:2]), call)
        else:
            yield Act(folder, call)
        for file in (_within(folder, path) for path in _written(part, call, earlier)):
            yield Act(file.parent, file=file)
        earlier = part


def _filled(part: Part, variables: dict[str, str]) -> Part:
    if sum(word.count("$") for word in part.words) > MOST_VARIABLES:
        return part

    def fill(word: str) -> str:
        return _VARIABLE.sub(lambda name: variables.get(name[1] or name[2], name[0]), word)

    def words(word: str) -> list[str]:
        is_split = "$" in word and not re.search(r"""["'=(`]""", word)
        return fill(word).split() if is_split else [fill(word)]

    filled = [each for word in part.words for each in words(word)]
    return replace(part, words=filled, redirects=[(a, fill(to)) for a, to in part.redirects])


def _assigned(part: Part, call: Call) -> Iterator[tuple[str, str]]:
    if call.program == "for" and call.arguments[1:2] == ("in",):
        yield call.arguments[0], " ".join(call.arguments[2:])[:LONGEST_VALUE]
    elif call.program in ("", "export", "local", "declare", "readonly"):
        for name, _, value in (e.partition("=") for e in part.words if ASSIGNMENT.match(e)):
            yield name, unquote(value)[:LONGEST_VALUE]


def _written(part: Part, call: Call, earlier: Part) -> Iterator[str]:
    yield from part.files_written
    yield from (each.path for each in writes_of_part(part, call, earlier))
    if call.program == "tee" or (call.program == "git" and {*call.operands[:1]} & {*_GIT_FILES}):
        yield from call.operands


def _within(folder: Path, path: str = "~") -> Path:
    path = re.sub(r"\A\$\{?HOME\b\}?", "~", path)
    return Path(os.path.realpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (it never raises)
