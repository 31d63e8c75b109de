"""Cuts texts to a size, and keeps what a reader needs of them."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from reflexion.text.clean import clean
from reflexion.text.lines import CLUES, LINE_CHARS, severity, unprefixed
from reflexion.text.rules import clues

SHORTEST = 40

SHORT_ID = 10
"""So much of an id is shown. Any unique prefix finds its record."""


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1].rstrip()}…"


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
