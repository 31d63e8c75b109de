"""Split a lesson into the words that carry its subject."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from reflexion.patterns.vocabulary import ABBREVIATIONS, STOP_WORDS, VERDICTS

MAX_LESSON_CHARS = 1000
MIN_LETTERS = 3
MAX_LETTERS = 40

# Thai, Lao, Han, katakana and Hangul, whose words cannot be found by spaces alone.
_UNSPACED = "\u0e00-\u0eff\u3400-\u9fff\u30a1-\u30fa\u30fc\uac00-\ud7af"
_HIRAGANA = "\u3040-\u309f"  # mostly grammar, so it serves as a space
_VOWEL_SIGNS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"  # `\w` leaves these out
_LETTERS = rf"(?:[^\W{_UNSPACED}{_HIRAGANA}]++|[{_VOWEL_SIGNS}])++"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|{_LETTERS}(?:[-.]{_LETTERS})*")
_ASIDE = re.compile(r"—| [-–]{1,2} |; ")
_FRAME = re.compile(r'\s*(?:at [^\s(]+\(|at .*:\d+\)?$|File ".*", line \d)')
_LABEL = re.compile(r"\(?[A-Z]{1,3}-?\d+\)?(?::| [-–—]) | \([A-Z]\d+\)(?=\.?$)")


class Word(NamedTuple):
    stem: str
    start: int
    end: int
    """The parts of a compound such as "sign-off" all have the span of the whole."""
    aside: bool
    """Whether it follows a dash or a semicolon, where a lesson tends to give its reasons."""


def tidy(lesson: str) -> str:
    """The opening of a lesson, without stack frames and without a label such as "L12:"."""
    lines = lesson[: 8 * MAX_LESSON_CHARS].splitlines()
    kept = (" ".join(line.split()) for line in lines if not _FRAME.match(line[:MAX_LESSON_CHARS]))
    text = "\n".join(dict.fromkeys(filter(None, kept)))
    if len(text) > MAX_LESSON_CHARS:
        text = text[:MAX_LESSON_CHARS].rsplit(" ", 1)[0] + "…"
    if label := _LABEL.match(text):
        text = text[label.end() :]
    return unicodedata.normalize("NFC", text)


def words_of(text: str) -> list[Word]:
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
        # In `java.io.IOException`, the package says nothing that the class does not.
        name = token[0].rpartition(".")[2]
        if name[0].isupper():
            start = end - len(name)
        for stem in _stems_of_compound(text[start:end]):
            yield stem, start, end


@lru_cache(maxsize=20_000)
def _stems_of_compound(compound: str) -> tuple[str, ...]:
    parts = unicodedata.normalize("NFKC", compound).lower().split("-")
    return tuple(stem_of(part) for part in parts if _is_keyword(part))


def _is_keyword(word: str) -> bool:
    return (
        MIN_LETTERS <= len(word) <= MAX_LETTERS
        and word not in STOP_WORDS
        and word not in VERDICTS
        and sum(map(str.isalpha, word)) > 2 * sum(map(str.isdigit, word)) - 1
        and any(map(str.isalpha, word))
    )
