"""Shorten output to what a reader needs: its start, its error lines and its end."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

from reflexion.terminal.capture import Transcript

REPLY_CHARS = 19_000
NOTE_CHARS = 150
LINE_CHARS = 240
MOST_ERROR_LINES = 20_000
ERROR = re.compile(
    r"(?=[EeFfPpTS])(?:Error\b|Exception\b|\b(?:ERROR|ERR!|error|FAIL(?:ED|URE)?|[Ff]ailed|FATAL"
    r"|[Ff]atal|panic(?:ked)?|Traceback|Segmentation fault)(?![\w/-]|\.\w)|(?<=\n)E  )"
)


def excerpts(stdout: Transcript, stderr: Transcript) -> tuple[str, str]:
    """Both streams, together within REPLY_CHARS even as JSON. A short one leaves the other room."""
    stderr_share = min(_size(stderr.text[:REPLY_CHARS]), REPLY_CHARS // 2)
    out = _excerpt(stdout, REPLY_CHARS - stderr_share)
    return out, _excerpt(stderr, REPLY_CHARS - _size(out))


def _size(text: str) -> int:
    return len(json.dumps(text)) - 2


def _excerpt(transcript: Transcript, room: int) -> str:
    text = transcript.text
    if not transcript.dropped_bytes and _size(text[: room + 1]) <= room:
        return text
    room -= NOTE_CHARS
    head = _start_of(text, room // 5)
    rest = text[len(head) :]
    errors = _error_lines(rest[: len(rest) - len(_end_of(rest, room // 2))], room * 3 // 10)
    # Error lines are sought up to the shortest tail; with none, the tail has their room too.
    tail = _end_of(rest, room // 2 if errors else room - _size(head))
    omitted = transcript.dropped_bytes + len(rest.encode()) - len((errors + tail).encode())
    if errors:
        note = f"[{omitted:,} bytes omitted; error lines among them:]\n{errors}[end of the cut]\n"
    else:
        note = f"[{omitted:,} bytes omitted]\n"
    return head.removesuffix("\n") + "\n" + note + tail


def _fitting(text: str, room: int) -> int:
    """How many of the first characters fit."""
    lengths = range(1, min(len(text), room) + 1)
    return bisect_right(lengths, room, key=lambda length: _size(text[:length]))


def _start_of(text: str, room: int) -> str:
    end = _fitting(text, room)
    return text[: text.rfind("\n", end // 2, end) + 1 or end]


def _end_of(text: str, room: int) -> str:
    length = _fitting(text[-room:][::-1], room)
    start = len(text) - length
    return text[text.find("\n", start, start + length // 2) + 1 or start :]


def _error_lines(text: str, room: int) -> str:
    """Distinct error lines: the first, which hold causes, and the last, which hold verdicts."""
    by_shape: dict[str, str] = {}
    for line in islice(_lines_with_errors(text), MOST_ERROR_LINES):
        by_shape.setdefault(re.sub(r"\d+", "0", line), line + "\n")
    lines = "".join(by_shape.values())
    if _size(lines[: room + 1]) <= room:
        return lines
    first = _start_of(lines, room * 2 // 3).removesuffix("\n") + "\n"
    return first + _end_of(lines, room - _size(first))


def _lines_with_errors(text: str) -> Iterator[str]:
    end = 0
    while found := ERROR.search(text, end):
        earliest = max(0, found.start() - LINE_CHARS)
        start = text.rfind("\n", earliest, found.start()) + 1 or earliest
        line = text[found.start() : found.start() + LINE_CHARS].partition("\n")[0]
        end = found.start() + len(line)
        yield text[start:end]
