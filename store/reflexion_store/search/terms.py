"""Turning text into terms: the words and identifiers that it is compared by."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+(?:'t\b)?")
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_HASH = re.compile(r"0x[0-9a-f]{5,}|(?=[a-f]*\d)[0-9a-f]{7,}|\d{6,}|.{65,}", re.IGNORECASE)

STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being but by can could
    did do does each for from had has have how i if in into is it its may me my of on one or our s
    should so some such than that the their them then there these they this those to up us very was
    we were what when where which while who why will with would you your""".split()  # noqa: SIM905
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def tokens(line: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", line).replace("’", "'"))


@lru_cache(maxsize=30_000)
def split(token: str) -> tuple[str, ...]:
    """The terms of a token: itself first, then the words that it is made of."""
    if _UNSPACED_START.match(token):
        # These scripts mark no word boundaries, so any two neighbours may be a word.
        return (*(token[at : at + 2] for at in range(len(token) - 1)), *token)
    lowered = token.lower().strip("_")
    if not lowered or lowered in STOP_WORDS or _HASH.fullmatch(token):
        return ()
    parts = [] if "'" in token else [part.lower() for part in _PART.findall(token)]
    words = [part for part in parts if len(part) > 1 and part not in STOP_WORDS]
    with _stemmer_lock:
        return tuple(dict.fromkeys(_stemmer.stemWords([lowered.replace("_", ""), *words])))


def words(line: str) -> list[str]:
    return [term for token in tokens(line) for term in split(token)]


def phrases(line: str) -> list[str]:
    """The words of a line, and each pair of neighbours."""
    splits = [split(token) for token in tokens(line)]
    run = [word for terms in splits for word in terms[1:] or terms if not word.isdigit()]
    return [*chain.from_iterable(splits), *map(" ".join, pairwise(run))]
