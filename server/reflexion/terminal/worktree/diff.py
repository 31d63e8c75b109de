"""Edits as changed lines, read from two texts, and written as a short diff."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from reflexion.text.regex import regex
from reflexion.text.shorten import clip

DIFF_CHARS = 600
LINE_CHARS = 160
MOST_LINES = 1000

_WORD = regex(r"[A-Za-z_]\w{2,}+")


class ChangedLine(NamedTuple):
    path: str
    text: str
    """With its `+` or `-`."""
    at: int = 0
    """The line of the earlier file at which its hunk begins."""


def changed_lines(path: str, before: str, after: str) -> Iterator[ChangedLine]:
    old, new = before.splitlines(), after.splitlines()
    # difflib is quadratic at worst, so it gets a bounded stretch from the first difference on.
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    old, new = (lines[start : len(lines) - end][:MOST_LINES] for lines in (old, new))
    for tag, left, right, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        signed = [*(f"-{e}" for e in old[left:right]), *(f"+{e}" for e in new[first:last])]
        for line in signed if tag != "equal" else ():
            if line[1:].startswith("-- "):  # Removed, a comment of SQL's would read as a header.
                line = f"{line[0]} {line[1:]}"
            if line[1:].strip():
                yield ChangedLine(path, clip(line, LINE_CHARS), start + left + 1)


def short_diff(lines: Sequence[ChangedLine], room: int = DIFF_CHARS) -> str:
    """A short diff that shares its room among the files. Small edits leave more to others."""
    sections = {path: [e.text for e in each] for path, each in groupby(lines, lambda e: e.path)}
    shown = {}
    for done, path in enumerate(sorted(sections, key=lambda path: len("".join(sections[path])))):
        shown[path] = _section(path, sections[path], room // (len(sections) - done))
        room -= len(shown[path]) + 1
    return "\n".join(shown[path] for path in sections)


def write_diff(lines: Iterable[ChangedLine]) -> str:
    sections = groupby(lines, lambda line: line.path)
    return "\n".join("\n".join([f"--- {path}", *(e.text for e in each)]) for path, each in sections)


def read_diff(diff: str) -> list[ChangedLine]:
    path, lines = "", []
    for line in diff.splitlines():
        if line.startswith("--- "):
            path = line[4:]
        else:
            lines.append(ChangedLine(path, line))
    return lines


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _section(path: str, lines: list[str], room: int) -> str:
    header = f"--- {path}"
    # What was added is the fix, so removed lines give way first.
    if len("\n".join([header, *lines])) > room:
        removed = [line for line in lines if line[0] == "-"]
        added = [line for line in lines if line[0] == "+"]
        if removed and added:
            lines = [clip("\n".join(removed), room // 4), *added]
    return clip("\n".join([header, *lines]), room)


def words_added(lines: Iterable[ChangedLine]) -> set[str]:
    """The words of the added lines, less those of the lines that they replaced."""
    words: dict[str, set[str]] = {"+": set(), "-": set()}
    for line in lines:
        if line.text[:1] in words:
            words[line.text[0]].update(_WORD.findall(line.text))
    return words["+"] - words["-"]
