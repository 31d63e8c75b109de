"""A text as the search compares it: weighted terms, in a few fields."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cache, cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from reflexion.search.terms import Weights, pairs, term_hash, token_terms, tokens, words
from reflexion.text.errors import Reading, read, read_lines
from reflexion.text.signature import signature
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


TERM = np.dtype([("hash", "<u4"), ("weights", "u1", len(Field))])
Terms = NDArray[np.void]
"""An array of `TERM`, in order of hash."""

UNIT = 100
"""The stored weight of an ordinary word."""
LESSON_WEIGHT = 1.5
BACKGROUND_WEIGHT = 0.5
ENDING_LINES, FRAME_LINES = 6, 12
MAX_KEYWORDS = 4

_NAME = re.compile(r"""(?<!\w)['"](?!/)([^'"\s]{2,40})['"]""")
_CODES = (
    # After any other word, as in `invoice INV1001`, it is the id of something.
    r"(?:(?<![a-z] )|(?<=rror )|(?<=arning )|(?<=code ))\b[A-Z]{1,4}\d{3,5}\b",
    r"(?<![\w.:/-])[45]\d\d(?= [A-Z])",
    r"\bERR_[A-Z_]+",
    r"Errno -?\d+",
    # An errno's text counts too, since systems number one error differently.
    r"(?:(?<=Errno ..\] )|(?<=Errno ...\] ))[A-Z][a-z ]{5,40}",
)
_CODE = re.compile("|".join(_CODES))
_RULE = re.compile(r"(?m)  \[?(@?[a-z][a-z/-]{2,60}+)\]?$")
"""The name of a linter's rule, which it sets apart at the end of the line."""


class Query:
    """A text to search for. Each part is worked out when it is first needed."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.reading = read(text)

    @cached_property
    def signature(self) -> str:
        return signature(self._text)

    @cached_property
    def terms(self) -> Terms:
        return profile(self.reading)

    @cached_property
    def spellings(self) -> dict[int, str]:
        """The query's own word for each of its terms. The store keeps only hashes."""
        reading = self.reading
        lines = reading.story + reading.frames + reading.tests + reading.code
        distinct = dict.fromkeys(tokens(" ".join(lines)))
        return {term: token for token in distinct for term in token_terms(token)}

    @cached_property
    def keywords(self) -> Hashes:
        """The terms of a query of a few words. A longer one has none."""
        is_short = len(set(self.spellings.values())) <= MAX_KEYWORDS
        return np.array(list(self.spellings) if is_short else [], np.uint32)


def unpack(blob: bytes) -> Terms:
    return np.frombuffer(blob, TERM)


def profile(error: Reading, *, lesson: str = "", task: str = "") -> Terms:
    """Of a document, or of a query, which is read as an error."""
    words_of = cache(words)
    phrases_of = cache(lambda line: words_of(line) | pairs(line))
    advice, aim = read_lines(lesson), read_lines(task)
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
    return _pack(
        {
            Field.WHOLE: {
                term: weight * (1 + 0.2 * math.log(lines_with[term]))
                for term, weight in _merge(words_of, whole).items()
            },
            Field.KEY: _merge(phrases_of, key),
            Field.MESSAGE: _merge(phrases_of, _fading(error.details)),
            Field.ENDING: _merge(phrases_of, _fading(error.story[::-1][:ENDING_LINES], 0.8)),
            Field.FRAMES: _merge(words_of, _fading(error.callers[:FRAME_LINES], 0.8)),
            Field.NAMES: words(" ".join(_NAME.findall(message))),
            Field.CODES: _exactly(codes),
            Field.KINDS: _exactly(codes + error.exceptions),
            Field.ASSERTED: _exactly(error.tests if error.is_assertion else []),
            Field.LESSON: _merge(phrases_of, _fading(advice)),
        }
    )


def _exactly(labels: Iterable[str]) -> Weights:
    return dict.fromkeys(map(term_hash, labels), 1)


def _fading(lines: Sequence[str], rate: float = 1, *, start: float = 1) -> list[tuple[str, float]]:
    return [(line, start * rate**number) for number, line in enumerate(lines)]


def _merge(terms_of: Callable[[str], Weights], lines: Iterable[tuple[str, float]]) -> Weights:
    """Each term, weighted by the heaviest line that has it."""
    merged: Weights = {}
    for line, scale in sorted(lines, key=lambda pair: pair[1]):
        merged |= {term: weight * scale for term, weight in terms_of(line).items()}
    return merged


def _pack(fields: dict[Field, Weights]) -> Terms:
    hashes = np.array(sorted({*chain.from_iterable(fields.values())}), np.uint32)
    weights = np.zeros((len(hashes), len(Field)))
    for field, of_field in fields.items():
        rows = np.searchsorted(hashes, np.fromiter(of_field, np.uint32))
        weights[rows, field] = list(of_field.values())
    terms = np.zeros(len(hashes), TERM)
    terms["hash"], terms["weights"] = hashes, np.minimum(weights * UNIT, 255)
    return terms
