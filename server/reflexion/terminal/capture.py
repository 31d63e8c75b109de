"""Keep a stream of any length in bounded memory."""

from dataclasses import dataclass

from reflexion.terminal.text import plain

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


@dataclass(frozen=True, slots=True)
class Transcript:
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
