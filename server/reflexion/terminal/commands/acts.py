"""What a command line is about to do: the programs that it runs and the files that it writes.

Variables that the line itself sets are filled in, and each act has the folder that it happens in.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from reflexion.terminal.commands.calls import (
    ASSIGNMENT,
    DEEPEST,
    MOST_PARTS,
    SUBSTITUTION,
    Call,
    Part,
    call_of,
    script_of,
    split,
    unquote,
)
from reflexion.terminal.commands.listed import ACTIONS, GLOB, Search, lists_files
from reflexion.terminal.commands.place import Place
from reflexion.terminal.commands.table import PROGRAMS
from reflexion.terminal.commands.writes import writes_of_part
from reflexion.terminal.worktree import git
from reflexion.text.regex import regex

LONGEST_VALUE, MOST_VARIABLES = 1000, 50
"""A part that names more variables is read as it stands, since filling them in could be endless."""
MOST_ADDS, MOST_FILES = 5, 10_000

_VARIABLE = regex(r"""\A'[^']*+'|(?<!\\)\$(?:(\w++|@)|\{(\w++)\})""")
_GIT_FILES = ("rm", "mv", "restore")


class Act(NamedTuple):
    folder: Path
    call: Call | None = None
    file: Path | None = None
    reach: Callable[[], Sequence[Path]] | None = None
    """The files that it changes or commits without naming them. Asking reads the disk, once."""


def acts_of(line: str, folder: Path) -> list[Act]:
    return list(islice(_Line().acts(line, folder, {}, DEEPEST), MOST_PARTS))


class _Line:
    """A pipeline that lists files is replaced by one word, which is then followed like a path."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[Path, list[Call]]] = {}
        self._added: list[tuple[Path, Call]] = []
        self._search = cache(Search)

    def acts(self, line: str, start: Path, variables: dict[str, str], depth: int) -> Iterator[Act]:
        def join(folder: str, path: str) -> str:
            """A folder that the line does not spell out is most often the one that it began in."""
            target = str(_within(Path(folder), path))
            return str(start) if "$" in target else target

        place, earlier, pipeline = Place(str(start), join), Part(), list[Call]()
        for typed in split(line) if depth >= 0 else ():
            for inner in typed.substitutions():
                yield from self.acts(inner, Path(place.folder), dict(variables), depth - 1)
            known = variables | {"PWD": place.folder}
            piped = self._word_for(Path(place.folder), pipeline) if typed.piped else ""
            part = _fed(_filled(self._substituted(typed, Path(place.folder), known), known), piped)
            call = call_of(part)
            pipeline = [*pipeline, call_of(typed)] if piped else [call]
            variables.update(_assigned(part, call, piped))
            place.follow(part, call)
            folder = Path(place.folder)
            script = " ".join(call.arguments) if call.program == "eval" else script_of(call, part)
            if script:
                given = (e for e in call.arguments if e in self._listings)
                numbered = {name: each for each in given for name in "01@"}
                yield from self.acts(script, folder, variables | numbered, depth - 1)
            elif PROGRAMS.has("shell", call.program) or call.program in ("source", "."):
                yield Act(folder, call_of(Part(words=call.operands)))  # The script is what runs.
            elif call.program == "find":
                for action in _actions(call, self._word_for(folder, [call])):
                    yield from self.acts(action, folder, dict(variables), depth - 1)
            yield self._running(folder, call)
            yield from (self._writing(folder, e, call) for e in _written(part, call, earlier))
            earlier = part

    def _running(self, folder: Path, call: Call) -> Act:
        if call.program != "git":
            return Act(folder, call)
        if call.arguments[:1] == ("-C",):
            folder = _within(folder, *call.arguments[1:2])
        if (command := _git_command(call)).program == "add":
            self._added.append((folder, command))
        elif command.program == "commit":
            return Act(folder, call, reach=cache(partial(_committed, folder, command, self._added)))
        return Act(folder, call)

    def _writing(self, folder: Path, path: str, call: Call) -> Act:
        def listed() -> list[Path]:
            start, pipeline = self._listings[path]
            return _placed(start, self._search(start).listed(pipeline))

        def named() -> list[Path]:
            return _placed(folder, self._search(folder).named(path, deep=is_deep))

        if path in self._listings:
            return Act(folder, reach=cache(listed))
        file, is_deep = _within(folder, path), call.program in ("rm", "mv")
        may_reach = is_deep or GLOB.search(path)
        return Act(file.parent, file=file, reach=cache(named) if may_reach else None)

    def _substituted(self, part: Part, folder: Path, variables: dict[str, str]) -> Part:
        def word_for(found: re.Match[str]) -> str:
            parts = split(found[1] or found[2] or "")
            calls = [call_of(_filled(each, variables)) for each in parts]
            return self._word_for(folder, calls) or found[0]

        if not any(part.substitutions()):
            return part
        return replace(part, words=[SUBSTITUTION.sub(word_for, each) for each in part.words])

    def _word_for(self, folder: Path, pipeline: list[Call]) -> str:
        if not (pipeline and lists_files(pipeline[0])):
            return ""
        self._listings[word := f"%listing{len(self._listings)}%"] = folder, pipeline
        return word


def _fed(part: Part, listing: str) -> Part:
    """With the files that `xargs` would put into it."""
    if not (listing and "xargs" in part.words):
        return part
    mark = re.search(r" -I ?(\S++)", " ".join(map(unquote, part.words)))
    if not mark:
        return replace(part, words=[*part.words, listing])
    return replace(part, words=[each.replace(mark[1], listing) for each in part.words])


def _actions(find: Call, listing: str) -> Iterator[str]:
    """The command lines that `find` runs on what it finds."""
    words = iter(find.arguments)
    for action in (each for each in words if each in ACTIONS):
        command = takewhile(lambda each: each not in (";", "+"), words)
        line = "rm {}" if action == "-delete" else shlex.join(command)
        yield line.replace("{}", listing)


def _git_command(call: Call) -> Call:
    """`git -C api add .` is `add .`."""
    for at, (earlier, word) in enumerate(pairwise(("", *call.arguments)), 1):
        if not word.startswith("-") and earlier not in ("-C", "-c"):
            return Call(word, call.arguments[at:])
    return Call("", ())


def _committed(folder: Path, commit: Call, added: list[tuple[Path, Call]]) -> list[Path]:
    """What is staged, and what the line will have staged by then."""
    if not (root := git.root_of(folder)):
        return []
    paths = git.staged(root)
    if any(re.fullmatch(r"-[b-z]{0,3}a[a-z]{0,3}|--all", each) for each in commit.arguments):
        paths += git.listed(root, ["--modified"], [])
    for place, add in added[:MOST_ADDS]:
        kinds = ["--modified", *["--others"] * ("-u" not in add.arguments)]
        paths += git.listed(root, kinds, [str(place / each) for each in add.operands])
    return _placed(root, paths)


def _placed(folder: Path, paths: Iterable[str]) -> list[Path]:
    return [
        Path(os.path.normpath(folder / each)) for each in islice(dict.fromkeys(paths), MOST_FILES)
    ]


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


def _assigned(part: Part, call: Call, piped: str) -> Iterator[tuple[str, str]]:
    if call.program == "read" and piped:
        yield from ((name, piped) for name in call.operands[-1:])
    elif call.program == "for" and call.arguments[1:2] == ("in",):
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
