"""Turning text into terms: its words, the parts of its identifiers, and pairs of neighbours.

A term is known by a 32-bit hash of its stem. Its weight here says how much one of its kind can
tell, before anything is known of the store.
"""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from reflexion.text.regex import regex
from reflexion.text.stem import stemmer_for

Weights = dict[int, float]

PART_WEIGHT, PAIR_WEIGHT = 0.7, 0.45
COMMON_WEIGHT = 0.5
SYMBOL_WEIGHT = 0.4

# Thai, kana, Chinese characters and hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+(?:'t\b)?"
"""Compiled only for a text that needs it, since such wide ranges take long."""
_ASCII_TOKEN = regex(r"\w+(?:'t\b)?", re.ASCII)
_PART = regex(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_NOISE = regex(r"0x[0-9a-f]{5,}|(?=[a-f]*\d)[0-9a-f]{7,}|\d{6,}|.{100,}", re.IGNORECASE)

_stemmer = stemmer_for("english")
_stemmer_lock = threading.Lock()

_STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being but by can could
    did do does each for from had has have how i if in into is it its may me my of on one or our s
    should so some such than that the their them then there these they this those to up us very was
    we were what when where which while who why will with would you your""".split()  # noqa: SIM905
)
# Common wherever software is discussed, which a store of a few entries cannot know.
_COMMON = frozenset(
    _stemmer.stemWords(
        """actual add app build call can't cannot change code com doesn't don't error exception
        expected fail failure false fatal file first fix following found function get issue just
        last let lib like line main make more must name need new no none not now null off only org
        other out problem result return run same see self set src step test true try type use value
        var work def py js ts""".split()  # noqa: SIM905
    )
)


class Piece(NamedTuple):
    terms: Weights
    run: list[str]
    """The stems that it adds to the line's sequence of words."""


def term_hash(stem: str) -> int:
    return zlib.crc32(stem.encode())


def tokens(line: str) -> list[str]:
    if line.isascii():
        return _ASCII_TOKEN.findall(line)
    return re.findall(_TOKEN, unicodedata.normalize("NFKC", line).replace("’", "'"))


def token_terms(token: str) -> Weights:
    return _analyse(token).terms


def words(line: str) -> Weights:
    weights: Weights = {}
    for terms, _ in _pieces(line):
        weights |= terms
    return weights


def stems(line: str) -> list[str]:
    """The words in order, without numbers, hashes and stop words."""
    return [stem for _, run in _pieces(line) for stem in run]


def pairs(line: str) -> Weights:
    spelt = map(str.encode, map(" ".join, pairwise(stems(line))))
    return dict.fromkeys(map(zlib.crc32, spelt), PAIR_WEIGHT)


@lru_cache(maxsize=256)
def _pieces(line: str) -> list[Piece]:
    return list(map(_analyse, tokens(line)))


@lru_cache(maxsize=10_000)
def _analyse(token: str) -> Piece:
    if not token.isascii() and re.match(f"[{_UNSPACED}]", token):
        # These scripts mark no word boundaries, so any two neighbours may be a word.
        couples = {term_hash(first + second): 1.0 for first, second in pairwise(token)}
        return Piece({term_hash(letter): SYMBOL_WEIGHT for letter in token} | couples, [token])
    joined = token.lower().replace("_", "")
    if not joined or joined in _STOP_WORDS or _NOISE.fullmatch(token):
        return Piece({}, [])
    if joined.isdigit():  # A log has many numbers, and none needs a stemmer.
        return Piece({term_hash(joined): SYMBOL_WEIGHT}, [])
    pieces = [] if "'" in token else [part.lower() for part in _PART.findall(token)]
    with _stemmer_lock:
        whole = _stemmer.stemWord(joined)
        parts = _stemmer.stemWords([p for p in pieces if len(p) > 1 and p not in _STOP_WORDS])
    terms = {term_hash(part): PART_WEIGHT * _weight(part) for part in parts}
    terms[term_hash(whole)] = _weight(whole)
    return Piece(terms, parts or [whole])


def _weight(stem: str) -> float:
    if len(stem) < 2 or stem.isdigit():
        return SYMBOL_WEIGHT
    return COMMON_WEIGHT if len(stem) == 2 or stem in _COMMON else 1
