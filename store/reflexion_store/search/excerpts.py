"""Finding the lines of a log that state its error."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

LINE_CHARS = 400
FOCUS_CHARS = 600
FOCUS_LINES = 5
READ_CHARS = 16_000

_ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]{0,32}[ -/]?[@-~]|\][^\x07\x1b]{0,512}(?:\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")

# Plain substrings, since `str.find` reads 2 MB many times faster than a regular expression.
_CLUES = (
    *("error", "exception", "fatal", "panic", "err!", "segmentation", "\ne ", "\ne:", "fail"),
    *("cannot", "can't", "could not", "couldn't", "unable", "not found", "no such", "denied"),
    *("refused", "invalid", "undefined", "expected", "missing", "timed out", "killed", "abort"),
    *("conflict", "unknown", "unsupported", "not supported", "not exist"),
)
_HEADLINE = re.compile(
    r"(?:Error|Exception|Failure|Fault)(?::|$| \[\w{1,60}\]:)"
    r"|(?i:\b(?:error|fatal|panic|err!)(?:\[\w+\]| [a-z]+\d+)?(?::|\]))"
    r"|^(?:E:? |ERROR\b|FATAL\b|npm (?:ERR!|error) |\d+:\d+ +error )"
    r"|panicked at|Segmentation fault"
)
_FINDING = re.compile(r"● |[A-Z]{1,4}\d{3,4} (?:\[\*\] )?[A-Z`]")
"""A headline with no word of trouble in it: a failed test of Jest's, or a finding of Ruff's."""
_TROUBLE = re.compile(
    r"\b(?:errors?|exception|fatal|fail(?:s|ed|ure)?|cannot|can't|could not|couldn't|unable|"
    r"not found|no such|denied|refused|invalid|undefined|(?:un)?expected|missing|timed out|killed|"
    r"abort(?:ed|ing)|conflicts?|unknown|unsupported|not supported|not exist)\b(?![-_/]|\.\w)",
    re.IGNORECASE,
)
# Lines that only say that something went wrong, which every failure of their tool shares.
_EPILOGUE = re.compile(
    r"exit(?:ed)? (?:with )?(?:code|status)|non-zero|a complete log|for more information|"
    r"aborting due to|could not compile|"
    r"failures: \d| failed, \d| (?:failed|errors?) in \d|found \d+ errors?"
)
_VERDICT = re.compile(r"make(?:\[\d+\])?: \*\*\* \[|\W*(?:build )?fail\w*\W*$")
FRAME = re.compile(r'at [^\s(]+(?: [^\s(]+)? ?\(.*\)$|at \S+:\d+$|File ".*", line \d+|#\d+ +0x')
_JVM_LIBRARY = (
    "java.",
    "javax.",
    "jdk.",
    "sun.",
    "android.",
    "junit.",
    "org.junit.",
    "org.gradle.",
    "org.apache.tools.",
    "org.apache.maven.",
)
_LIBRARY_FOLDER = re.compile(r"node:|node_modules|site-packages|/lib/python|/rustc/")
_ASIDE = re.compile(r"(?i:(?:npm )?\W*warn)|(?:raise|except|throw|catch) ")
_CONTENT = re.compile(r"\w")
_WORD = re.compile(r"[^\W\d_]{2}")


def clean(text: str) -> str:
    """The text without colours and control characters, and with one kind of line break."""
    text = _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(" ", text)


def read_lines(text: str) -> list[str]:
    """The lines that hold something, stripped. Their number and length are bounded."""
    lines = shorten(clean(text), READ_CHARS).split("\n")
    return [_clip(line) for line in map(str.strip, lines) if _CONTENT.search(line)]


@lru_cache(maxsize=1024)
def severity(line: str) -> int:
    """2 for an error's headline, 1 for another line that tells of trouble, else 0."""
    if FRAME.match(line):
        return 0
    lowered, is_finding = f"\n{line.lower()}", _FINDING.match(line)
    if not is_finding and not any(word in lowered for word in _CLUES):
        return 0
    if is_epilogue(line) or _ASIDE.match(line):
        return 0
    if is_finding or _HEADLINE.search(line):
        return 2
    return 1 if _TROUBLE.search(line) else 0


def is_epilogue(line: str) -> bool:
    lowered = line.lower()
    return bool(_VERDICT.match(lowered) or _EPILOGUE.search(lowered))


def is_library_frame(line: str) -> bool:
    """A frame of a runtime, a test runner or an installed package, which many errors share."""
    return bool(FRAME.match(line)) and is_in_library(line)


def is_in_library(frame: str) -> bool:
    return frame.startswith(_JVM_LIBRARY, len("at ")) or bool(_LIBRARY_FOLDER.search(frame))


def focus(text: str) -> str:
    """The few lines that state the error. Prose, which has none, gives its opening."""
    return "\n".join(focus_lines(read_lines(text)))


def focus_lines(lines: list[str]) -> list[str]:
    severities = {line: severity(line) for line in lines}
    worst = max(severities.values(), default=0)
    if worst:
        chosen = [line for line, level in severities.items() if level == worst]
    else:
        chosen = [line for line in severities if _WORD.search(line)] or lines
    kept: list[str] = []
    for line in chosen[:FOCUS_LINES]:
        if kept and sum(map(len, kept)) + len(line) > FOCUS_CHARS:
            break
        kept.append(line)
    return kept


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


def _clip(line: str) -> str:
    half = LINE_CHARS // 2
    return line if len(line) <= LINE_CHARS else f"{line[:half]} {line[-half:]}"


def _error_spans(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where the distinct error lines between two offsets are, worst first."""
    # Unlike `str.lower`, this keeps every offset.
    lowered = text.encode("ascii", "replace").lower()
    found: dict[str, tuple[int, int, int]] = {}
    for word in _CLUES:
        for left, right in islice(_lines_with(lowered, word.encode(), start, end), 200):
            line = clean(text[left:right]).strip()
            if line not in found:
                found[line] = (-severity(line), left, right)
    return [(left, right) for level, left, right in sorted(found.values()) if level]


def _lines_with(text: bytes, word: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    while (at := text.find(word, start, end) + 1) > 0:
        earliest, latest = max(at - LINE_CHARS // 4, 0), min(at + LINE_CHARS, len(text))
        left = text.rfind(b"\n", earliest, at) + 1 or earliest
        start = right if (right := text.find(b"\n", at, latest)) >= 0 else latest
        yield left, start
