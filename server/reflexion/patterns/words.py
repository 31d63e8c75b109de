"""Split a lesson into the words that carry its subject."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import Stemmer

from reflexion.patterns.vocabulary import STOP_WORDS

MAX_LESSON_CHARS = 2000
MIN_LETTERS = 3

_UNSPACED = "\u0e00-\u0eff\u3400-\u9fff\u30a1-\u30fa\u30fc\uac00-\ud7af"
_LETTER = rf"(?:[^\W_{_UNSPACED}\u3040-\u309f]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])"
_TOKEN = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|{_LETTER}+(?:-{_LETTER}+)*")
_ASIDE = re.compile(r"—|\s[-–]+\s|;\s")


class Word(NamedTuple):
    stem: str
    start: int
    end: int
    aside: bool


class Reader:
    def __init__(self) -> None:
        self._stemmer = Stemmer.Stemmer("english")

    def stem(self, word: str) -> str:
        return str(self._stemmer.stemWord(word.lower()))

    def words(self, text: str) -> Iterator[Word]:
        aside = _ASIDE.search(text, 20)
        for token in _TOKEN.finditer(text):
            start, end = token.span()
            late = aside is not None and start > aside.start()
            if token["unspaced"]:
                for at in range(start, end - 1):
                    yield Word(text[at : at + 2], at, at + 2, late)
                continue
            for part in token[0].lower().split("-"):
                if _is_word(part):
                    yield Word(self.stem(part), start, end, late)


def _is_word(part: str) -> bool:
    return len(part) >= MIN_LETTERS and part not in STOP_WORDS and sum(map(str.isdigit, part)) < 2


def tidy(lesson: str) -> str:
    return unicodedata.normalize("NFKC", lesson[:MAX_LESSON_CHARS]).strip()
