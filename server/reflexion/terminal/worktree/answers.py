"""Which of the lines that changed answer a cause."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from reflexion.terminal.worktree import names
from reflexion.terminal.worktree.diff import ChangedLine
from reflexion.text.causes import Cause

NEAR_LINES, FEW_LINES = 4, 3
TELLING_SHARE = 0.6
"""Of the heaviest line's weight. A lighter line is likely to be other work."""

Weights = Mapping[str, float]

_WORD = re.compile(r"[A-Za-z_]\w{2,}+")
_SILENCES = re.compile(r"nolint:|noqa:|type: ignore\[|eslint-disable\S* \w|biome-ignore|#\[allow\(")
_SAYS_LITTLE = re.compile(r".\W*+$|.\s*+(?:# |// |/?\* |print\(|console\.log\(|\"\"\")")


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
