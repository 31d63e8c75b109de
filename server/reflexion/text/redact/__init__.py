"""Takes secrets out of text before it is stored or sent, and leaves the rest readable.

A secret is known by its shape (`ghp_...`, a PEM block), by its place in a command, or by its label
(`API_KEY=`) together with its value. Randomness alone is no test: commit hashes and checksums look
just as random, and errors need them. The work at any one place is bounded, so the time is linear.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate

from reflexion.text.clean import ESCAPE
from reflexion.text.redact.labels import labelled
from reflexion.text.redact.names import kind_of
from reflexion.text.redact.shapes import shaped
from reflexion.text.redact.values import Kind, Span, is_secret
from reflexion.text.regex import regex

REDACTED = "[REDACTED]"

MIN_ECHO_LENGTH = 8
"""A shorter secret is only removed at its label: elsewhere it may well be an ordinary word."""
MAX_ECHOES = 50
REMEMBERED_CHARS = 10_000

_SPELLED_COLOUR = r"\\(?:u001[bB]|x1[bB]|0?33|e)\[[\d;]{0,32}[mK]"
_COLOUR = regex(f"{ESCAPE.pattern}|{_SPELLED_COLOUR}")
_WORD = regex(r"[A-Z]?[a-z]{1,20}\W{0,2}|\W*+\w{0,3}\W*+|\[?REDACTED\]?")


def redact(text: str, *, known: Iterable[str] = ()) -> str:
    """The text with each secret replaced, also where it is repeated without its label."""
    seen = _uncoloured(text)
    spans = _spans(seen)
    echoes = {*known, *(seen[start:end] for start, end in spans[:MAX_ECHOES])}
    spans = _merged([*spans, *(span for secret in echoes for span in _echoes(secret, seen))])
    if spans and len(seen) != len(text):
        spans = _among_colours(spans, text)
    return masked(text, spans)


def masked(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for start, end in _merged(spans):
        pieces += [text[position:start], REDACTED]
        position = end
    return "".join([*pieces, text[position:]])


def secrets_in(text: str) -> list[str]:
    """The secrets of one text, to be given as `known` for the texts that belong with it."""
    seen = _uncoloured(text)
    return [seen[start:end] for start, end in _spans(seen)[:MAX_ECHOES]]


def secrets_of(environment: Mapping[str, str]) -> list[str]:
    """The values of the variables that are named like secrets. A command may print them bare."""
    kinds = ((name, kind_of(name)) for name in environment)
    return [
        environment[name]
        for name, kind in kinds
        if kind > Kind.NONE and is_secret(environment[name], kind)
    ]


def _spans(text: str) -> list[Span]:
    """A command and its output are each cleaned several times on their way in."""
    return list(_remembered(text)) if len(text) <= REMEMBERED_CHARS else _search(text)


@lru_cache(maxsize=256)
def _remembered(text: str) -> tuple[Span, ...]:
    return tuple(_search(text))


def _search(text: str) -> list[Span]:
    # A command's continued lines are one line. Neither step moves a character from its place.
    text = text.replace(" \\\n", "   ").replace(" \\\r\n", "    ")
    lowered = text.encode("ascii", "replace").decode().lower()
    return _merged([*shaped(text, lowered), *labelled(text, lowered)])


def _echoes(secret: str, text: str) -> Iterator[Span]:
    if len(secret) >= MIN_ECHO_LENGTH and secret in text and not _WORD.fullmatch(secret[:40]):
        end = 0
        while (start := text.find(secret, end)) >= 0:
            yield start, (end := start + len(secret))


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _uncoloured(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or ("\\" in text and "[" in text) else text


def _among_colours(spans: list[Span], text: str) -> list[Span]:
    """Where spans of the uncoloured text lie in the text itself."""
    codes = [code.span() for code in _COLOUR.finditer(text)]
    shifts = [0, *accumulate(end - start for start, end in codes)]
    places = [start - shift for (start, _), shift in zip(codes, shifts, strict=False)]
    return [
        (start + shifts[bisect_right(places, start)], end + shifts[bisect_left(places, end)])
        for start, end in spans
    ]
