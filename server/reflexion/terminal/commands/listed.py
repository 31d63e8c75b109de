"""The files that a glob, or a pipeline such as `find . -name '*.c' | grep -v vendor`, would list.

The agent's command has not been permitted yet, so it is read and never run. A condition that is
not understood leaves every file in, and the search gives up after a moment.
"""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from pathlib import Path

from reflexion.terminal.commands.calls import Call
from reflexion.terminal.worktree import git
from reflexion.text.regex import regex

LONGEST_S, MOST_BYTES, MOST_WORDS = 0.2, 1_000_000, 200
GLOB = regex(r"[*?\[]|\{[^{},]*+,")
ACTIONS = ("-exec", "-execdir", "-ok", "-delete")

_CHOICE = regex(r"\{([^{},]*+,[^{}]*+)\}")
_NOT_LITERAL = regex(r"\[[^\]]*+\]|\\?\{[\d,]*+\\?\}|\\?.\\?[*?]|\\.|[.^$+()]")
_GREPS = ("grep", "egrep", "fgrep", "rg")
_TAKE_A_VALUE = ("-e", "-g", "-t", "--glob", "--type", "--include", "--exclude", "--exclude-dir")

_Test = Callable[[str], bool]


def lists_files(call: Call) -> bool:
    call = _without_git(call)
    is_a_search = call.program in _GREPS and _has_flag(call, "l", "--files-with-matches", "--files")
    return is_a_search or call.program in ("find", "ls", "ls-files")


class Search:
    """One search from a folder. A path is a text, as the command would print it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._deadline = folder, time.monotonic() + LONGEST_S

    def named(self, word: str, *, deep: bool) -> Iterable[str]:
        """What a path or a glob names, and with `deep` what git tracks in those folders."""
        paths = list(self._expanded([word]))
        folders = list(filter(self._is_folder, paths))[:MOST_WORDS] if deep else []
        return [*paths, *self._in_git(folders)] if folders else paths

    def listed(self, pipeline: Sequence[Call]) -> Iterable[str]:
        first, *others = pipeline
        paths = self._source(first)
        for call in (each for each in others if each.program in _GREPS):
            paths = filter(self._grep_test(call, in_names="xargs" not in call.wrappers), paths)
        return paths

    def _source(self, given: Call) -> Iterable[str]:
        call = _without_git(given)
        if call.program == "find":
            return self._found(call.arguments[:MOST_WORDS])
        if call.program == "ls":
            return self._expanded(call.operands)
        is_a_search = call.program in _GREPS and "--files" not in call.arguments
        places = _operands(call)[is_a_search and "-e" not in call.arguments :]
        if given.program in ("git", "rg") and git.root_of(self._folder):
            with_new = given.program == "rg" or _has_flag(call, "o", "--others")
            paths = self._in_git(places or ["."], *["--others"] * with_new)
        else:
            paths = self._walk(self._expanded(places or ["."]))
        paths = (each for each in paths if _is_included(call, each))
        return filter(self._grep_test(call, in_names=False), paths) if is_a_search else paths

    def _in_git(self, places: Sequence[str], *kinds: str) -> Iterator[str]:
        """Git's files in these places, each of which may be an exclusion, as `:!vendor` is."""
        if root := git.root_of(self._folder):
            marks = [re.split(r"\A:(?:[!^]|\(exclude\))", each) for each in places]
            specs = [
                ":!" * (len(e) > 1) + os.path.relpath(self._folder / e[-1], root) for e in marks
            ]
            found = git.listed(root, ["--cached", *kinds], specs)
            yield from self._in_time(os.path.relpath(root / e, self._folder) for e in found)

    def _found(self, words: Sequence[str]) -> Iterator[str]:
        starts = list(takewhile(lambda each: each[:1] not in "-(!", words))
        most = next((int(b) for a, b in pairwise(words) if a == "-maxdepth" and b.isdecimal()), 99)
        expression = _Expression(words[len(starts) :], self._is_folder)
        for start in self._expanded(starts or ["."]):

            def enters(path: str, start: str = start) -> bool:
                depth = path.rstrip("/").count("/") - start.rstrip("/").count("/")
                return depth < most and "-prune" not in expression.done_to(path)

            yield from filter(expression.selects, self._walk([start], enters))

    def _grep_test(self, call: Call, *, in_names: bool) -> _Test:
        """A pattern could take forever, so only the longest plain run of each branch is sought."""
        patterns = [b for a, b in pairwise(call.arguments) if a == "-e"] or _operands(call)[:1]
        branches = [each for pattern in patterns for each in re.split(r"\\?\|", pattern[:1000])]
        runs = [max(_NOT_LITERAL.split(each), key=len).lower() for each in branches]
        is_inverted = _has_flag(call, "v" if in_names else "L")

        def test(path: str) -> bool:
            text = (path if in_names else self._text(path)).lower()
            return not all(runs) or any(each in text for each in runs) != is_inverted

        return test

    def _text(self, path: str) -> str:
        with suppress(OSError, ValueError):
            if (file := self._folder / path).is_file():  # A pipe would never end.
                with file.open(encoding="utf-8", errors="replace") as stream:
                    return stream.read(MOST_BYTES)
        return ""

    def _expanded(self, words: Iterable[str]) -> Iterator[str]:
        waiting = deque(map(os.path.expanduser, words))
        while waiting and time.monotonic() < self._deadline:
            names = (word := waiting.popleft()).split("/")
            at = next((n for n, name in enumerate(names) if re.search(r"[*?\[]", name)), None)
            if choice := _CHOICE.search(word):
                left, right = word[: choice.start()], word[choice.end() :]
                waiting += (left + each + right for each in choice[1].split(","))
            elif os.path.lexists(self._folder / word):
                yield word
            elif at is not None:
                head, name, tail = "/".join([*names[:at], ""]), names[at], names[at + 1 :]
                inside = [e for e in self._names_in(head) if e[0] != "." or name[0] == "."]
                if name == "**" and tail:
                    waiting.append(head + "/".join(tail))
                    tail = [name, *tail]
                found = (head + each for each in inside if fnmatchcase(each, name))
                waiting += ("/".join([e, *tail]) for e in found if not tail or self._is_folder(e))

    def _walk(self, starts: Iterable[str], enters: _Test = lambda _: True) -> Iterator[str]:
        """The shallowest first, so that one huge folder does not hide the others."""
        waiting = deque(starts)
        while waiting and time.monotonic() < self._deadline:
            yield (path := waiting.popleft())
            if self._is_folder(path) and enters(path):
                waiting += (f"{path.rstrip('/')}/{each}" for each in self._names_in(path))

    def _names_in(self, path: str) -> list[str]:
        with suppress(OSError, ValueError):
            return sorted({*os.listdir(f"{self._folder / path}")} - {".git"})  # noqa: PTH208
        return []

    def _is_folder(self, path: str) -> bool:
        full = os.path.join(self._folder, path)  # noqa: PTH118 (pathlib is too slow for a walk)
        return os.path.isdir(full) and not os.path.islink(full)  # noqa: PTH112, PTH114

    def _in_time(self, paths: Iterable[str]) -> Iterator[str]:
        return takewhile(lambda _: time.monotonic() < self._deadline, paths)


class _Expression:
    """The tests and actions of `find`, which are read again for each path."""

    def __init__(self, words: Sequence[str], is_folder: _Test) -> None:
        self._words, self._is_folder = words, is_folder
        self._actions = {*words} & {*ACTIONS} or {*words} & {"-print", "-print0"}

    def selects(self, path: str) -> bool:
        return bool(self.done_to(path) & (self._actions or {""}))

    def done_to(self, path: str) -> set[str]:
        """The actions that are reached, and an empty text if the whole is true."""
        done = set[str]()
        return done | {""} if self._holds(iter(self._words), path, done) else done

    def _holds(self, words: Iterator[str], path: str, done: set[str]) -> bool:
        earlier, holds, negates = False, True, False
        for word in takewhile(lambda each: each != ")", words):
            reached = done if holds and not earlier else set()
            if word in ("-o", "-or"):
                earlier, holds = earlier or holds, True
            elif word in ("!", "-not"):
                negates = not negates
            else:
                reached.add(word)
                is_true = (
                    self._holds(words, path, reached)
                    if word == "("
                    else self._is(word, words, path)
                )
                holds, negates = holds and is_true != negates, False
        return earlier or holds

    def _is(self, test: str, words: Iterator[str], path: str) -> bool | None:
        """None for what is not understood, which is then true whether it is negated or not."""
        if test in ("-name", "-iname", "-path", "-ipath", "-wholename"):
            text = path.rpartition("/")[2] if test in ("-name", "-iname") else path
            glob = next(words, "")
            return fnmatchcase(*((text.lower(), glob.lower()) if test[1] == "i" else (text, glob)))
        if test == "-type":
            return self._is_folder(path) == (next(words, "") == "d")
        if test in ACTIONS[:3]:
            list(takewhile(lambda each: each not in (";", "+"), words))
        return None


def _without_git(call: Call) -> Call:
    if call.program == "git" and call.arguments[:1] in (("ls-files",), ("grep",)):
        return Call(call.arguments[0], call.arguments[1:])
    return call


def _has_flag(call: Call, letter: str, *names: str) -> bool:
    return any(e in names or (re.fullmatch(r"-\w++", e) and letter in e) for e in call.arguments)


def _operands(call: Call) -> list[str]:
    pairs = pairwise(("", *call.arguments))
    return [b for a, b in pairs if a not in _TAKE_A_VALUE and not b.startswith("-")]


def _is_included(call: Call, path: str) -> bool:
    words = [half for each in call.arguments[:MOST_WORDS] for half in each.split("=", 1)]
    globs = [b for a, b in pairwise(words) if a in ("--include", "-g", "--glob")]
    globs += [f"!{b}" for a, b in pairwise(words) if a in ("--exclude", "--exclude-dir")]

    def matches(glob: str) -> bool:
        whole = glob.removeprefix("**/").rstrip("/*") or "*"
        return fnmatchcase(f"/{path}/", f"*/{whole}/*") or fnmatchcase(path, glob)

    wanted = [matches(each) for each in globs if each[:1] != "!"]
    return any(wanted or [True]) and not any(matches(e[1:]) for e in globs if e[:1] == "!")
