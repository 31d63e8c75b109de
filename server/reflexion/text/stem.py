"""Snowball's stemmers: compiled where this Python has a wheel of them, else the same in Python."""

from collections.abc import Iterable
from typing import Protocol, cast


class Stemmer(Protocol):
    """Reduces words to their stems. It is not safe to share between threads."""

    def stemWord(self, word: str) -> str: ...  # noqa: N802

    def stemWords(self, words: Iterable[str]) -> list[str]: ...  # noqa: N802


def stemmer_for(language: str) -> Stemmer:
    try:
        import Stemmer as compiled  # noqa: N813
    except ImportError:
        import snowballstemmer

        return cast(Stemmer, snowballstemmer.stemmer(language))
    return cast(Stemmer, compiled.Stemmer(language, 0))
