"""A text as the search compares it: weighted terms in a few fields, and marks.

A server of an earlier release may share the index, so the packed form cannot change. So a mark
is stored as a term of no weight, and it is the query that knows which of its terms are marks.
"""

import math
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cache, cached_property
from itertools import chain, count

from reflexion.search.terms import Weights, pairs, term_hash, token_terms, tokens, words
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.errors import FOCUS_LINES, Reading, focus_lines, read, read_lines
from reflexion.text.likeness import is_telling
from reflexion.text.lines import is_epilogue, severity, trimmed, unprefixed, unwrap
from reflexion.text.regex import regex
from reflexion.text.signature import mask, signature
from reflexion_store.index import Hashes


class Field(IntEnum):
    WHOLE = 0
    """Every word, with more weight in the message and near the start."""
    KEY = 1
    """The first line and the message; of a document, its lesson and task too."""
    MESSAGE = 2
    ENDING = 3
    FRAMES = 4
    LESSON = 5
    NAMES = 6
    """What the message quotes."""
    CODES = 7
    """Error codes, a linter's rules and HTTP statuses."""
    KINDS = 8
    """Those, and the names of exceptions."""
    ASSERTED = 9
    """The tests in which an assertion failed."""


class Mark(IntEnum):
    """What two texts either have in common or do not."""

    CAUSE = 0
    FAMILY = 1
    """Of a cause, whatever it names."""
    SETUP = 2
    """It has a cause in how or where the code was run, such as a missing program."""
    LINE = 3
    """A line of the message that names something, word for word but for its place."""
    THROWN = 4
    """The class of an exception."""
    TEST = 5
    """The test that failed."""
    HAS_CAUSE = 6
    HAS_TEST = 7


HAS_SETUP = term_hash(f"{Mark.SETUP.name}:")

HASH_BYTES = 4
TERM_BYTES = HASH_BYTES + len(Field)
"""A packed term is its hash, and then a byte of weight for each field."""

UNIT = 100
"""The stored weight of an ordinary word."""
MAX_WEIGHT = 255 / UNIT
LESSON_WEIGHT = 1.5
BACKGROUND_WEIGHT = 0.5
ENDING_LINES, FRAME_LINES = 6, 12
MAX_KEYWORDS = 4
LOG_LINES = 6
FINDABLE = 1.5 / UNIT
"""The least weight that is stored, with which entries are found by a mark."""

_HASH = struct.Struct("<I")
_NAME = regex(r"""(?<!\w)['"](?!/)([^'"\s]{2,40})['"]""")
_CODES = (
    # After any other word, as in `invoice INV1001`, it is the id of something.
    r"(?:(?<![a-z] )|(?<=rror )|(?<=arning )|(?<=code ))\b[A-Z]{1,4}\d{3,5}\b",
    r"(?<![\w.:/-])[45]\d\d(?= [A-Z])",
    r"\bERR_[A-Z_]+",
    r"Errno -?\d+",
    # An errno's text counts too, since systems number one error differently.
    r"(?:(?<=Errno ..\] )|(?<=Errno ...\] ))[A-Z][a-z ]{5,40}",
)
_CODE = regex("|".join(_CODES))
_RULE = regex(r"(?m)  \[?(@?[a-z][a-z/-]{2,60}+)\]?$")
"""The name of a linter's rule, which it sets apart at the end of the line."""
_CHECKOUT = regex(r"(?<![\w.:/-])(?:file://)?/(?:[\w.@-]++/)++(?=[\w.-]++(?:[:(]\d|\", line))")
"""The folders of a source file, which every failure of a project shares."""
_LEAD = regex(r"^(?:E +|\[[A-Z]+\] |<time> |\S{1,300}\.\w{1,8}[:(\[]+\d\S*+ (?:- )?)+")
_THROWN = regex(r"(?m)(?<![\w.$])(?:[\w$]++\.)*+([\w$]+(?:Error|Exception|Failure))(?::|$)")
_IDENTIFIER = regex(r"[a-z][A-Z]|[A-Za-z][_./-][A-Za-z]{2}|(?<!\w)['\"`][\w@#./-]{2,99}['\"`]")
_FRAME_PLACE = regex(r"\(.*|, line \d++|:\d++")
_PATH = r"(?<![\w@./\\-])(?:[\w@.-]*+[/\\])*+[\w-]++(?:\.[a-z]{1,6}+)++(?![\w./-])"
_FILE = regex(_PATH)
_FOLDERS = regex(r"(?<![\w@./\\-])(?:[\w@.-]*+[/\\])++")
_REPORTED_FILE = regex(rf"(?m){_PATH}(?=[:(]\d)|(?<=[:\]>] ){_PATH}$")
"""As a tool gives it. A person who names a file may well be asking about that file."""
_FROM_A_PROGRAM = regex(r"(?m)^[\w.-]*+(?:/[\w.-]++)++: \S")
"""A program that was run by its path begins its complaints with that."""
_JUNIT_ASSERTION = regex(r"Assertion(?:Failed)?Error|ComparisonFailure")
_JUNIT_TEST = regex(r"Test\w{0,99}\.(\w++)\(\w++\.(?:java|kt):")
_MISHAP = regex(
    r"(?i)\b(?:panicked|segfault|deadlock|rejected|forbidden|unauthori[sz]ed|mismatch|exceeded)\b"
)


class Query:
    """A text to search for, or the error of a document. Its parts are worked out as needed."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.causes = [cause for cause in causes_of(text) if is_telling(cause)]
        self.reading = _sharpened(read(text), self.causes)
        self.has_headline = self.reading.has_headline

    @cached_property
    def is_prose(self) -> bool:
        """A person or a model describes the trouble, in words that the lesson need not share."""
        is_printed = self.has_headline or _FROM_A_PROGRAM.search(self._text)
        return not (is_printed or self.causes or self.reading.frames)

    @cached_property
    def signature(self) -> str:
        return signature(self._text)

    @cached_property
    def fields(self) -> dict[Field, Weights]:
        return profile(self)

    @cached_property
    def marks(self) -> dict[Mark, list[int]]:
        reading, causes = self.reading, self.causes
        stating = {cause.scene.partition("\n")[0] for cause in causes}
        said = [line for line in reading.message if severity(line)] or reading.message[:1]
        lines = [_bare(line) for line in said]
        lines = [line for line in lines if _IDENTIFIER.search(_THROWN.sub("", line))]
        outermost = [frame for frame in reading.frames if "test" in frame.lower()][-1:]
        tests = [_FRAME_PLACE.sub("", frame) for frame in outermost] + reading.tests[:1]
        labels = {
            Mark.CAUSE: [cause.key for cause in causes],
            Mark.FAMILY: [e.kind if e.kind is CauseKind.VARIABLE else e.family for e in causes],
            Mark.SETUP: ["" for e in causes if not e.is_in_the_code and e.kind != CauseKind.FILE],
            Mark.LINE: [" ".join(tokens(line)) for line in (*lines, *map(_bare, stating))],
            Mark.THROWN: _THROWN.findall("\n".join(reading.message)),
            Mark.TEST: tests,
            Mark.HAS_CAUSE: ["" for _ in causes],
            Mark.HAS_TEST: ["" for _ in tests],
        }
        return {
            mark: sorted({term_hash(f"{mark.name}:{label}") for label in of_mark})
            for mark, of_mark in labels.items()
        }

    @cached_property
    def unwrapped(self) -> tuple[Weights, list[Weights]]:
        """The words that a runner put around the error, and those of each line that states it."""
        parts = list(map(unwrap, self.reading.story))
        if not (wrapping := words(" ".join(dict.fromkeys(outside for outside, _ in parts)))):
            return {}, []
        rest = [line for _, line in parts if line and not is_epilogue(line)]
        said = focus_lines(rest) if any(map(severity, rest)) else rest[-1:]
        inside = self.reading._replace(message=list(map(_bare, said)))
        return wrapping, list(map(words, inside.details))

    @cached_property
    def files(self) -> set[int]:
        """The words and word pairs of the paths at which the error is reported."""
        reading = self.reading
        lines = reading.story[:2] + reading.message + reading.frames[:1] + reading.tests[:1]
        paths = (_REPORTED_FILE if self.is_prose else _FILE).findall("\n".join(lines))
        return {term for path in paths for term in (*words(path), *pairs(path))}

    @cached_property
    def folders(self) -> set[int]:
        """The words of the folders in the error's message, such as `.venv/bin`."""
        return set(words(" ".join(_FOLDERS.findall("\n".join(self.reading.message)))))

    @cached_property
    def is_a_log(self) -> bool:
        lines = read_lines(self._text)
        return len(lines) >= LOG_LINES and any(map(severity, lines))

    @cached_property
    def quotable(self) -> set[int]:
        """The words and word pairs of a long log, which may hold a stored error among others."""
        lines = [_CHECKOUT.sub("", trimmed(line)) for line in read_lines(self._text)]
        said = (chain(words(line), pairs(line)) for line in lines)
        return set(chain.from_iterable(said))

    @cached_property
    def spellings(self) -> dict[int, str]:
        """The query's own word for each of its terms. The store keeps only hashes."""
        reading = self.reading
        lines = reading.story + reading.frames + reading.tests + reading.code
        distinct = dict.fromkeys(tokens(" ".join(lines)))
        return {term: token for token in distinct for term in token_terms(token)}

    @cached_property
    def keywords(self) -> set[int]:
        """The terms of a query of a few words. A longer one has none."""
        is_short = len(self.fields[Field.WHOLE]) < 20 * MAX_KEYWORDS and (
            len(set(self.spellings.values())) <= MAX_KEYWORDS
        )
        return set(self.spellings) if is_short else set()


def profile(text: Query, *, lesson: str = "", task: str = "") -> dict[Field, Weights]:
    """Of a document, or of a query, which is read as an error."""
    error, marks = text.reading, text.marks
    words_of = cache(words)
    phrases_of = cache(lambda line: words_of(line) | pairs(line))
    advice, aim = (read_lines(each) if each else [] for each in (lesson, task))
    message = "\n".join(error.message)
    codes = _CODE.findall(message) + _RULE.findall(message)
    whole = [
        *_fading(error.message + advice + aim),
        *((line, max(weight, BACKGROUND_WEIGHT)) for line, weight in _fading(error.story, 0.9)),
        *_fading(error.callers[:4], 0.85),
        *((line, BACKGROUND_WEIGHT) for line in error.frames + error.tests + error.code),
    ]
    key = _fading(error.story[:1] + error.message + aim[:3]) + _fading(advice, start=LESSON_WEIGHT)
    lines_with = Counter(chain.from_iterable(map(words_of, dict(whole))))
    everywhere = _merge(words_of, whole)
    everywhere |= {
        t: everywhere[t] * (1 + 0.2 * math.log(n)) for t, n in lines_with.items() if n > 1
    }
    return {
        Field.WHOLE: everywhere,
        Field.KEY: _merge(phrases_of, key)
        | dict.fromkeys(marks[Mark.CAUSE] + marks[Mark.LINE], FINDABLE),
        Field.MESSAGE: _merge(phrases_of, _fading(error.details)),
        Field.ENDING: _merge(phrases_of, _fading(error.story[::-1][:ENDING_LINES], 0.8)),
        Field.FRAMES: _merge(words_of, _fading(error.callers[:FRAME_LINES], 0.8)),
        Field.NAMES: words(" ".join(_NAME.findall(message))),
        Field.CODES: _exactly(codes),
        Field.KINDS: _exactly(codes + error.exceptions),
        Field.ASSERTED: _exactly(_asserting(error)),
        Field.LESSON: _merge(phrases_of, _fading(advice)),
    }


def _asserting(error: Reading) -> list[str]:
    """JUnit names the test in its outermost frame."""
    if not error.tests and any(map(_JUNIT_ASSERTION.search, error.message)):
        return _JUNIT_TEST.findall("\n".join(error.frames))[-1:]
    return error.tests if error.is_assertion else []


def _bare(line: str) -> str:
    return _LEAD.sub("", mask(_LEAD.sub("", unprefixed(line))))


def _sharpened(reading: Reading, causes: list[Cause]) -> Reading:
    """With the lines that state its causes for a message, and without the checkout's folders."""
    message = reading.message
    stating = [trimmed(cause.scene.partition("\n")[0]) for cause in causes]
    if stating and not any(line.endswith(each) for line in message for each in stating):
        message = list(dict.fromkeys(stating))  # `ERROR task failed` was louder than they were.
    elif not stating and not any(map(severity, message)):
        message = list(filter(_MISHAP.search, reading.story))[:FOCUS_LINES] or message
    message, story, frames = (
        [_CHECKOUT.sub("", line) if "/" in line else line for line in lines]
        for lines in (message, reading.story, reading.frames)
    )
    return reading._replace(message=message, story=story, frames=frames)


def _exactly(labels: Iterable[str]) -> Weights:
    return dict.fromkeys(map(term_hash, labels), 1)


def _fading(lines: Sequence[str], rate: float = 1, *, start: float = 1) -> list[tuple[str, float]]:
    return [(line, start * rate**number) for number, line in enumerate(lines)]


def _merge(terms_of: Callable[[str], Weights], lines: Iterable[tuple[str, float]]) -> Weights:
    """Each term, weighted by the heaviest line that has it."""
    merged: Weights = {}
    for line, scale in sorted(lines, key=lambda pair: pair[1]):
        terms = terms_of(line)
        merged |= terms if scale == 1 else {term: weight * scale for term, weight in terms.items()}
    return merged


def pack(fields: dict[Field, Weights], marks: Iterable[int]) -> bytes:
    """In order of hash."""
    hashes = sorted({*marks}.union(*fields.values()))
    packed = bytearray(bytes(len(Field)).join(map(_HASH.pack, hashes)) + bytes(len(Field)))
    starts = dict(zip(hashes, count(HASH_BYTES, TERM_BYTES)))
    for field, weights in fields.items():
        offset = int(field)
        for term, weight in weights.items():
            packed[starts[term] + offset] = int(weight * UNIT) if weight < MAX_WEIGHT else 255
    return bytes(packed) if hashes else b""


def hashes_of(packed: bytes) -> Hashes:
    size = len(packed) // TERM_BYTES
    joined = bytearray(size * HASH_BYTES)
    for byte in range(HASH_BYTES):  # Slicing is several times quicker than a loop over the terms.
        joined[byte::HASH_BYTES] = packed[byte::TERM_BYTES]
    return struct.unpack(f"<{size}I", joined)


def weights_of(packed: bytes, field: Field) -> bytes:
    return packed[HASH_BYTES + field :: TERM_BYTES]
