"""A text as the search sees it: weighted terms in a few fields, and a statement to embed."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from reflexion_store.search.excerpts import FRAME, focus_lines, read_lines
from reflexion_store.search.terms import phrases, words


class Field(IntEnum):
    WHOLE = 0
    """Every word."""
    KEY = 1
    """The first line and those that state the error; of a document, its lesson and task too."""
    ENDING = 2
    FRAMES = 3
    """The application's own stack frames, innermost first."""
    NAMES = 4
    """What the error quotes, and its codes."""
    LESSON = 5


TERM = np.dtype([("hash", "<u4"), ("weights", "u1", len(Field))])
Terms = NDArray[np.void]
"""An array of `TERM`, in order of hash."""

_LIBRARY = re.compile(
    r"^at (?:java|javax|jdk|sun|junit|org\.junit|org\.apache\.tools|org\.gradle|android)\."
    r"|node:|node_modules|site-packages|/lib/python|/rustc/"
)
_FOLDERS = re.compile(r"(?<![\w./-])[\w.~-]*/(?:[\w.@-]+/)+|:\d+(?::\d+)?\b(?=[:)]|$)")
_PACKAGE = re.compile(r"(?<![\w.])(?:[a-z][a-z0-9]*\.){2,}(?=[A-Z])")
_NAME = re.compile(r"""(?<!\w)['"`]([^'"`\s]{2,40})['"`]|\b([A-Z]{1,4}\d{3,5})\b""")


@dataclass(frozen=True)
class Profile:
    terms: Terms
    spellings: dict[int, str]
    statement: str
    """What went wrong, in plain words."""


def unpack(blob: bytes) -> Terms:
    return np.frombuffer(blob, TERM)


def profile(error: str, *, lesson: str = "", task: str = "") -> Profile:
    """Of a document, or of a query, which is read as an error."""
    lines = [
        line
        for line in dict.fromkeys(read_lines(error))
        if not (FRAME.match(line) and _LIBRARY.search(line))
    ]
    key = [_FOLDERS.sub(" ", line) for line in dict.fromkeys(lines[:1] + focus_lines(lines))]
    frames = [_FOLDERS.sub(" ", line) for line in lines if FRAME.match(line)]
    if frames and frames[0].startswith("File"):
        frames.reverse()
    ending = [_FOLDERS.sub(" ", line) for line in lines if not FRAME.match(line)][:-7:-1]
    lesson_lines, task_lines = read_lines(lesson), read_lines(task)
    whole = [*(_FOLDERS.sub(" ", line) for line in lines), *lesson_lines, *task_lines]
    fields = {
        Field.WHOLE: _weigh(map(words, whole)),
        Field.KEY: _weigh(map(phrases, key + lesson_lines + task_lines[:3])),
        Field.ENDING: _weigh(map(phrases, ending), decay=0.8),
        Field.FRAMES: _weigh(map(words, frames[:12]), decay=0.8),
        Field.NAMES: _weigh([[a or b for a, b in _NAME.findall(" ".join(key))]]),
        Field.LESSON: _weigh(map(phrases, lesson_lines)),
    }
    hashes = {term: zlib.crc32(term.encode()) for field in fields.values() for term in field}
    spellings = {value: term for term, value in hashes.items()}
    terms = np.zeros(len(spellings), TERM)
    terms["hash"] = sorted(spellings)
    for field, weights in fields.items():
        rows = np.searchsorted(terms["hash"], np.array([hashes[t] for t in weights], np.uint32))
        terms["weights"][rows, field] = list(weights.values())
    return Profile(terms, spellings, plain("\n".join([*(k[:120] for k in key[:1]), *key[1:]])))


def plain(text: str) -> str:
    """Words only: punctuation and package names would use up the few tokens that are embedded."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _PACKAGE.sub("", text[:1000]))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced))[:400]


def _weigh(lines: Iterable[list[str]], *, decay: float = 1) -> dict[str, int]:
    """A term's weight, out of 255, is set by its kind and by the first line that has it."""
    weights: dict[str, int] = {}
    for number, terms in enumerate(lines):
        full = 255 * decay**number
        for term in terms:
            if term not in weights:
                kind = 0.7 if " " in term else 0.4 if len(term) < 2 or term.isdigit() else 1
                weights[term] = int(full * kind)
    return weights
