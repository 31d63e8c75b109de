"""Cuts texts to a size, and keeps what a reader needs of them."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice

from reflexion.text.clean import clean
from reflexion.text.lines import (
    CLUES,
    LINE_CHARS,
    is_passed_test,
    marks_failure,
    severity,
    unprefixed,
)
from reflexion.text.regex import regex
from reflexion.text.rules import clues

SHORTEST = 40
LINES_BEFORE, LINES_AFTER, LAST_LINES, MOST_LINES = 2, 9, 12, 30_000
LEAD_LINES = 40
"""A test's own errors may be printed so far above the line that says that it failed."""

_SKIP = "[…]"
_CLUE = regex("|".join(map(re.escape, CLUES)))

SHORT_ID = 10
"""So much of an id is shown. Any unique prefix finds its record."""


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1].rstrip()}…"


def both_ends(line: str) -> str:
    half = LINE_CHARS // 2
    return line if len(line) <= LINE_CHARS else f"{line[:half]} {line[-half:]}"


def json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def fit(texts: Sequence[str], budget: int) -> list[str]:
    """The texts clipped to one length, the longest at which their JSON fits the budget."""
    limit = max(map(len, texts), default=0)
    fitted = list(texts)
    while json_size(fitted) > budget and limit > SHORTEST:
        limit = int(limit * 0.95)
        fitted = [clip(text, limit) for text in texts]
    return fitted


def shorten(text: str, limit: int) -> str:
    """Cut to at most `limit` characters: the head, error lines and the tail, with gaps marked."""
    if len(text) <= limit:
        return text
    if len(text := _without_false_alarms(text)) <= limit:
        return text
    gap_chars = len(_gap(len(text)))
    room = limit - gap_chars
    if room <= 0:
        return text[: max(limit, 0)]

    errors: list[tuple[int, int]] = []
    spare = room // 2
    for start, end in _error_spans(text, room // 4, len(text) - room // 4):
        cost = end - start + gap_chars
        if cost <= spare and all(end <= left or right <= start for left, right in errors):
            errors.append((start, end))
            spare -= cost
    ends = room - room // 2 + spare
    head, tail = ends // 2, len(text) - (ends - ends // 2)
    head = max(text.rfind("\n", head * 3 // 4, head), 0) or head
    tail = text.find("\n", tail, tail + ends // 8) + 1 or tail

    pieces, position = [text[:head]], head
    for start, end in sorted([*errors, (tail, len(text))]):
        if start - position > gap_chars:
            pieces.append(_gap(start - position))
            position = start
        pieces.append(text[position:end])
        position = max(position, end)
    return "".join(pieces)


def around_failures(text: str, limit: int) -> str:
    """Cut a log to its end and to the passages that tell of failure. Its head is only set-up."""
    if len(text) <= limit:
        return text
    heading, _, rest = text.partition("\n")
    every = (both_ends(line.rstrip()) for line in rest.split("\n"))
    # Lines that differ only in their numbers say the same, so the first stands for all.
    shapes: dict[str, str] = {}
    for line in every:
        if line and not is_passed_test(unprefixed(line.lstrip())):
            shapes.setdefault(re.sub(r"\d+|\s+", "", line), line)
    lines = [both_ends(heading), *list(shapes.values())[-MOST_LINES:]]
    passages = (range(at - LINES_BEFORE, at + LINES_AFTER + 1) for at in _alarms(lines))
    kept, room = {0}, limit - len(lines[0])
    ending = range(len(lines) - LAST_LINES, len(lines))
    for passage in chain(islice(passages, 1), [ending], passages):
        new = [at for at in passage if 0 < at < len(lines) and at not in kept]
        if (cost := sum(len(lines[at]) + 1 for at in new) + len(_SKIP) + 1) <= room and new:
            kept.update(new)
            room -= cost
    return "\n".join(
        lines[at] if at - 1 in kept or not at else f"{_SKIP}\n{lines[at]}" for at in sorted(kept)
    )


def _alarms(lines: list[str]) -> Iterator[int]:
    """Which lines tell of failure, most telling first. Tests that pass may log errors too."""
    bare = [unprefixed(line.lstrip()) for line in lines]
    lowered = "\n".join(bare).lower()
    likely = [(clue, rule) for clue, rule in clues() if clue in lowered]
    marks = [at for at, line in enumerate(bare) if marks_failure(line)]
    errors = [
        at
        for at, (line, low) in enumerate(zip(bare, lowered.split("\n"), strict=True))
        if severity(line) == 2 or any(clue in low and rule.search(line) for clue, rule in likely)
    ]
    errors = [at for at in errors if marks and at >= marks[0] - LEAD_LINES] or errors
    found = sorted({*marks, *errors}) or [at for at, line in enumerate(bare) if severity(line)]
    # The first errors hold the causes, and the last hold the summary.
    yield from dict.fromkeys(chain.from_iterable(zip(found, reversed(found), strict=True)))


def _without_false_alarms(text: str) -> str:
    """The text without passing tests whose names sound like errors, and would crowd those out."""
    lines = text.split("\n")
    return "\n".join(line for line in lines if not _is_false_alarm(line))


def _is_false_alarm(line: str) -> bool:
    line = line[:LINE_CHARS]
    return bool(_CLUE.search(line.lower())) and is_passed_test(unprefixed(clean(line).strip()))


def _gap(chars: int) -> str:
    return f"\n[{chars:,} characters omitted]\n"


def _error_spans(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where the distinct error lines between two offsets are, worst first."""
    # Unlike `str.lower`, this keeps every offset.
    lowered = text.encode("ascii", "replace").lower()
    line_at = cache(lambda left, right: clean(text[left:right]).strip())
    found: dict[str, tuple[int, int, int]] = {}
    # A line can state a cause with no word of trouble in it, as `declared and not used` does.
    for word, rule in (*((word, None) for word in CLUES), *clues()):
        for left, right in islice(_lines_with(lowered, word.encode(), start, end), 200):
            line = line_at(left, right)
            if level := bool(rule.search(unprefixed(line))) if rule else severity(line):
                found.setdefault(line, (-level, left, right))
    return [(left, right) for _, left, right in sorted(found.values())]


def _lines_with(text: bytes, word: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    while (at := text.find(word, start, end) + 1) > 0:
        earliest, latest = max(at - LINE_CHARS // 4, 0), min(at + LINE_CHARS, len(text))
        left = text.rfind(b"\n", earliest, at) + 1 or earliest
        start = right if (right := text.find(b"\n", at, latest)) >= 0 else latest
        yield left, start
