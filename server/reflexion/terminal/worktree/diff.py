"""Edits as changed lines: which of them answer a cause, and a diff short enough to be advice."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from reflexion.terminal.worktree import names
from reflexion.text.causes import Cause
from reflexion.text.shorten import clip

DIFF_CHARS = 600
LINE_CHARS = 160
MOST_LINES = 1000

NEAR_LINES, FEW_LINES = 4, 3
TELLING_SHARE = 0.6
"""Of the heaviest line's weight. A lighter line is likely to be other work."""

Weights = Mapping[str, float]

_WORD = re.compile(r"[A-Za-z_]\w{2,}+")
_SILENCES = re.compile(
    r"nolint:|noqa:|type: ignore\[|eslint-disable\S{0,12} \w|biome-ignore|#\[allow\("
)
_SAYS_LITTLE = re.compile(r".\W*+$|.\s*+(?:# |// |/?\* |print\(|console\.log\(|\"\"\")")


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


def short_diff(lines: Sequence[ChangedLine]) -> str:
    """Of all the files alike. Small edits leave their room to larger ones."""
    sections = {path: [e.text for e in each] for path, each in groupby(lines, lambda e: e.path)}
    room = DIFF_CHARS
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
    """Those of the added lines, less those of the lines that they replaced."""
    words: dict[str, set[str]] = {"+": set(), "-": set()}
    for line in lines:
        if line.text[:1] in words:
            words[line.text[0]].update(_telling_words(line.text))
    return words["+"] - words["-"]


@lru_cache(maxsize=4096)  # Each new edit is weighed against the same few dozen earlier ones.
def _telling_words(line: str) -> tuple[str, ...]:
    return () if _SAYS_LITTLE.match(line) else tuple(_WORD.findall(line))


def says_something(lines: Iterable[ChangedLine]) -> bool:
    return any(re.search(r"\w", line.text) for line in lines)


def answering_a_finding(lines: Sequence[ChangedLine], cause: Cause) -> list[ChangedLine]:
    """A linter or a compiler says where. Of a larger edit, what changed elsewhere is other work."""
    rule = cause.name.rpartition("/")[2]
    lines = [each for each in lines if rule in each.text or not _SILENCES.search(each.text)]
    there = [e for e in lines if rule in e.text or _lines_named(e.path, cause.scene) is not None]
    return there or lines * (len(lines) <= FEW_LINES)


def shared_words(alike: Sequence[set[str]], unrelated: Sequence[set[str]]) -> Weights:
    """What several edits for one cause added, and edits for other causes seldom did."""
    here, elsewhere = (Counter(w for words in edits for w in words) for edits in (alike, unrelated))
    return {
        word: 6 * lift
        for word, count in here.items()
        if count > 1
        and (lift := count / (len(alike) + 1) - 2 * elsewhere[word] / (len(unrelated) + 1)) > 0
    }


def weigh(lines: Sequence[ChangedLine], cause: Cause, shared: Weights) -> list[float]:
    """By the file and the line that the error points at, its words, and what other fixes added."""
    scene = set(_WORD.findall(cause.scene))
    rarity = Counter(word for line in lines for word in set(_WORD.findall(line.text)))
    named = set(_WORD.findall(cause.name)[-2:])
    places = {path: _lines_named(path, cause.scene) for path in {line.path for line in lines}}
    weights = []
    for line in lines:
        words, pointed_at = set(_WORD.findall(line.text)), places[line.path]
        weight = sum(sorted(shared.get(word, 0) for word in words - named)[-2:])
        weight += 3 * bool(words & named) + math.sqrt(sum(1 / rarity[w] for w in words & scene))
        if pointed_at is not None:
            weight += 2 + 3 * any(abs(line.at - at) <= NEAR_LINES for at in pointed_at)
        is_aside = (
            _SAYS_LITTLE.match(line.text) or names.is_lock(line.path) or names.is_prose(line.path)
        )
        weights.append(
            (weight + 0.1) * (0.3 if is_aside else 1) * (0.6 if line.text[0] == "-" else 1)
        )
    # A line that was taken out says little without the one that took its place.
    for at, (old, new) in enumerate(pairwise(lines)):
        is_replaced = (old.path, old.at, old.text[0], new.text[0]) == (new.path, new.at, "-", "+")
        if is_replaced and not _SAYS_LITTLE.match(new.text):
            weights[at + 1] = max(weights[at : at + 2])
    return weights


def heaviest(
    lines: Sequence[ChangedLine], weights: Sequence[float], room: int, *, floor: float = 0
) -> list[ChangedLine]:
    """As many as fit, of those that weigh a share of the heaviest, whose file comes first."""
    chosen, files, seen = list[int](), dict[str, int](), set[str]()
    for at in sorted(range(len(lines)), key=lambda at: -weights[at]):
        path, text, _ = lines[at]
        cost = len(text) + 1 + (0 if path in files else len(path) + 5)
        if (
            (cost <= room or not chosen)
            and weights[at] >= floor * max(weights)
            and text not in seen
        ):
            chosen.append(at)
            seen.add(text)
            files.setdefault(path, len(files))
            room -= cost
    return [lines[at] for at in sorted(chosen, key=lambda at: (files[lines[at].path], at))]


def _lines_named(path: str, error: str) -> list[int] | None:
    """None if the error does not name this file."""
    name = path.rpartition("/")[2]
    pattern = rf'(?<![\w.-]){re.escape(name)}(?:(?:", line |[:(])(\d{{1,9}}))?'
    found = re.findall(pattern, error) if name else []
    return [int(number) for number in found if number] if found else None
