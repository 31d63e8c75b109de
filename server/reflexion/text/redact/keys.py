"""Finds the bodies of private keys, whole or cut."""

import re
from collections.abc import Iterator
from itertools import pairwise

from reflexion.text.redact.values import Span, is_random

_BASE64 = "[A-Za-z0-9+/=]"
_MARKER = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z\d ]{0,20}PRIVATE KEY[A-Z ]{0,10}-{4,5}")
_KEY_LINE = re.compile(rf"(?:(?<=\\n)|(?<!{_BASE64})(?<!\\)){_BASE64}{{16,}}+")
_KEY_TAIL = re.compile(
    rf"(?<!{_BASE64}){_BASE64}{{2,15}}+(?=(?:\\[rn]|[\"',+ ]){{0,9}}(?:[\r\n]|$))"
)
_KEY_BODY = re.compile(rf"\n((?:(?={_BASE64}{{0,76}}?[G-Z]){_BASE64}{{64,76}}\r?\n){{2,}}+)")
KEY_GAP = 200
"""The most that stands between two lines of a key: a log's prefix, or the key's own headers."""


def private_keys(text: str) -> Iterator[Span]:
    """Either marker may have been cut off, and a log may have put a prefix before each line."""
    markers = list(_MARKER.finditer(text))
    edges = [None, *markers, None] if markers else []
    for opening, closing in pairwise(edges):
        start, end = opening.end() if opening else 0, closing.start() if closing else len(text)
        is_opened = opening is not None and opening[1] == "BEGIN"
        is_closed = closing is not None and closing[1] == "END"
        for first, last in _blocks(text, start, end) if is_opened or is_closed else ():
            if is_closed and end - last < KEY_GAP:
                tails = [tail.end() for tail in _KEY_TAIL.finditer(text, last, end)]
                yield first, max([last, *tails])
            elif is_opened and first - start < KEY_GAP:
                yield first, last


def _blocks(text: str, start: int, end: int) -> list[Span]:
    blocks: list[Span] = []
    for line in _KEY_LINE.finditer(text, start, end):
        run = line[0][:200]
        if not run.islower() and (is_random(run) or (len(run) >= 40 and run.count("/") < 3)):
            is_next = blocks and line.start() - blocks[-1][1] < KEY_GAP
            blocks.append((blocks.pop()[0] if is_next else line.start(), line.end()))
    return blocks


def bare_keys(text: str) -> Iterator[Span]:
    """Full lines of base64 may be a key's middle, unless they are marked as something public."""
    for body in _KEY_BODY.finditer(f"\n{text}"):
        start, end = body.start(), body.end() - 1
        heading = text[max(0, start - 40) : start]
        if not any(word in heading for word in ("CERTIFICATE", "PUBLIC KEY", "SIGNATURE")):
            yield start, start + len(text[start:end].rstrip())
