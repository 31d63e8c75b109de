"""Split a lesson into the words that carry its subject."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from reflexion.patterns.vocabulary import ABBREVIATIONS, STOP_WORDS, TEST_NOISE

MAX_LESSON_CHARS = 1000
MIN_LETTERS = 3
MAX_LETTERS = 40

# Thai, Lao, Han, katakana and Hangul, whose words cannot be found by spaces alone.
_UNSPACED = "\u0e00-\u0eff\u3400-\u9fff\u30a1-\u30fa\u30fc\uac00-\ud7af"
_HIRAGANA = "\u3040-\u309f"  # mostly grammar, so it serves as a space
_VOWEL_SIGNS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"  # `\w` leaves these out
_LETTERS = rf"(?:[^\W{_UNSPACED}{_HIRAGANA}]++|[{_VOWEL_SIGNS}])++"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|{_LETTERS}(?:[-.]{_LETTERS})*")
_PART = re.compile(r"[^-]+")
_CHINESE_PARTICLES = str.maketrans(dict.fromkeys("的了是在和与把被都也就请", " "))
_ASIDE = re.compile(r"—| [-–]{1,2} |; ")
_FRAME = re.compile(r'\s*(?:at [^\s(]+\(|at .*:\d+\)?$|File ".*", line \d)')
_REFERENCE = re.compile(r"^(?:L|#)\d+(?::| [-–—]) | \((?:L|#)\d+\)")
_COMPARED_VALUES = re.compile(r"[Ee]xpected(?: same)?: ?<.*")


class Word(NamedTuple):
    stem: str
    start: int
    end: int
    """The parts of a compound such as "sign-off" all have the span of the whole."""
    aside: bool
    """Whether it follows a dash or a semicolon, where a lesson tends to give its reasons."""


def tidy(lesson: str) -> str:
    """The opening of a lesson, without stack frames or cross-references such as "(L12)"."""
    lines = lesson[: 8 * MAX_LESSON_CHARS].splitlines()
    kept = (" ".join(line.split()) for line in lines if not _FRAME.match(line[:MAX_LESSON_CHARS]))
    text = "\n".join(dict.fromkeys(filter(None, kept)))
    if len(text) > MAX_LESSON_CHARS:
        text = text[:MAX_LESSON_CHARS].rsplit(" ", 1)[0] + "…"
    return unicodedata.normalize("NFC", _REFERENCE.sub("", text))


def words_of(text: str) -> list[Word]:
    """The words that can be keywords, in order."""
    text = _COMPARED_VALUES.sub(lambda values: " " * len(values[0]), text)
    text = text if text.isascii() else text.translate(_CHINESE_PARTICLES)
    aside = _ASIDE.search(text)
    aside_at = aside.start() if aside else len(text)
    return [Word(stem, start, end, start > aside_at) for stem, start, end in _stems_in(text)]


def stem_of(word: str) -> str:
    word = word.lower()
    # A stemmer cannot be shared between threads, and costs little to make.
    stemmer = Stemmer.Stemmer("russian" if "а" <= word[:1] <= "я" else "english", 0)
    stem: str = stemmer.stemWord(ABBREVIATIONS.get(word, word))
    # Snowball keeps "verify" (verifi) apart from "verification" (verif).
    return stem[:-1] if stem.endswith("ifi") else stem


def _stems_in(text: str) -> Iterator[tuple[str, int, int]]:
    for token in _TOKEN.finditer(text):
        start, end = token.span()
        if token[1]:
            yield from ((text[at : at + 2], at, at + 2) for at in range(start, end - 1))
            continue
        for stem, left, right in _stems_of_token(token[0]):
            yield stem, start + left, start + right


@lru_cache(maxsize=20_000)
def _stems_of_token(token: str) -> tuple[tuple[str, int, int], ...]:
    # In `java.io.IOException`, the package says nothing that the class does not.
    name = token.rpartition(".")[2]
    start = len(token) - len(name) if name[0].isupper() else 0
    parts = list(_PART.finditer(token, start))
    is_compound = len(parts) == 2 and len(token) <= MAX_LETTERS
    return tuple(
        (stem_of(word), *((start, len(token)) if is_compound else part.span()))
        for part in parts
        if _is_keyword(word := unicodedata.normalize("NFKC", part[0]).lower())
    )


def _is_keyword(word: str) -> bool:
    return (
        MIN_LETTERS <= len(word) <= MAX_LETTERS
        and word not in STOP_WORDS
        and word not in TEST_NOISE
        # "e2e" and "utf8" are words; numbers, hashes and ids are not.
        and sum(map(str.isalpha, word)) >= max(1, 2 * sum(map(str.isdigit, word)))
    )
