"""Keep a stream of any length in bounded memory, and shorten it to what a reader needs."""

import codecs
import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from reflexion.text.clean import plain, printable
from reflexion.text.regex import regex

UNFINISHED_ESCAPE = regex(r"\x1b(?:\[[0-?]*|\][^\x07\x1b\n]*\x1b?)?\Z")
LONGEST_ESCAPE = 256

END_BYTES = 1_000_000
BLOCK_BYTES = 250_000
LINE_BYTES = 500
BYTES_PER_WORD = 100_000
# Between the two ends, a line is kept if it has one of these. Each word has an allowance of its
# own, so that a million lines about one cannot crowd out the single line about another.
TELLING_WORDS = (
    *(b"error", b"fail", b"fatal", b"panic", b"exception"),
    *(b"passed", b"pass", b"test", b"total", b"cover", b"all files", b"buil", b"finished"),
)

REPLY_CHARS = 19_000
NOTE_CHARS = 150
LINE_CHARS = 240
MOST_ERROR_LINES = 20_000
ERROR = regex(
    r"(?=[EeFfPpTS])(?:Error\b|Exception\b|\b(?:ERROR|ERR!|error|FAIL(?:ED|URE)?|[Ff]ailed|FATAL"
    r"|[Ff]atal|panic(?:ked)?|Traceback|Segmentation fault)(?![\w/-]|\.\w)|(?<=\n)E  )"
)


class Decoder:
    """Makes printable text of chunks that may end inside a character or an escape sequence."""

    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def decode(self, chunk: bytes) -> str:
        text = self._held + self._utf8.decode(chunk)
        unfinished = UNFINISHED_ESCAPE.search(text, max(0, len(text) - LONGEST_ESCAPE))
        end = unfinished.start() if unfinished else len(text)
        self._held = text[end:]
        return printable(text[:end])


class Transcript(NamedTuple):
    """A stream as plain text, and how many bytes of its middle are missing from that text."""

    text: str
    dropped_bytes: int


class Capture:
    """Holds both ends of a stream whole, and the telling lines of its middle."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._tail = bytearray()
        self._seen_bytes = 0
        self._allowance = dict.fromkeys(TELLING_WORDS, BYTES_PER_WORD)

    def add(self, chunk: bytes) -> None:
        self._seen_bytes += len(chunk)
        self._tail += chunk
        if not self._kept and len(self._tail) > 2 * END_BYTES:
            self._kept += self._take(END_BYTES).removesuffix(b"\n") + b"\n"
        while self._kept and len(self._tail) > END_BYTES + BLOCK_BYTES:
            self._kept += self._sift(self._take(BLOCK_BYTES))

    def transcript(self) -> Transcript:
        kept = self._kept + self._tail
        dropped_bytes = max(0, self._seen_bytes - len(kept))
        return Transcript(plain(kept.decode(errors="replace")), dropped_bytes)

    def _take(self, size: int) -> bytearray:
        """Remove about this much from the start of the tail, in whole lines where it has any."""
        end = self._tail.rfind(b"\n", size // 2, size) + 1 or size
        block = self._tail[:end]
        del self._tail[:end]
        return block

    def _sift(self, block: bytearray) -> bytes:
        lowered = block.lower()
        lines: dict[int, int] = {}
        for word in TELLING_WORDS:
            end = 0
            while self._allowance[word] > 0 and (at := lowered.find(word, end)) >= 0:
                earliest, latest = max(0, at - LINE_BYTES), min(len(block), at + LINE_BYTES)
                start = block.rfind(b"\n", earliest, at) + 1 or earliest
                end = block.find(b"\n", at, latest)
                lines[start] = end = latest if end < 0 else end
                self._allowance[word] -= end - start
        return b"".join(block[start:end] + b"\n" for start, end in sorted(lines.items()))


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
