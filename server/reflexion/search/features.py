"""Measuring how alike a query and each candidate are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reflexion.search.embeddings import Encoder
from reflexion.search.entries import Entry, Rarities
from reflexion.search.profiles import TERM, UNIT, Field, Mark, Query, unpack
from reflexion.text.causes import CauseKind
from reflexion_store.index import Floats, Hashes

Features = dict[str, Floats]
"""For each measure's name, its value for each candidate."""

# The field of the query that each field of a document is compared with.
_AGAINST = [Field.KEY if field is Field.LESSON else field for field in Field]

SPECIFIC_MESSAGE = 4
"""About this many rare terms make a message its own: `expected 1 but was 0` has too few."""
QUOTED_SHARE = 0.9
"""Less than all, since counts and times differ between two runs."""


class Overlap:
    """The TF-IDF overlap of a query with each candidate: a row a field, a column a candidate."""

    def __init__(self, query: Query, entries: Sequence[Entry], counts: Rarities) -> None:
        # All the candidates' terms, end to end.
        terms = unpack(b"".join(entry.terms for entry in entries))
        sizes = np.array([len(entry.terms) for entry in entries]) // TERM.itemsize
        hashes, asked = terms["hash"].copy(), query.terms["hash"].copy()
        theirs = np.ascontiguousarray(terms["weights"].T) * (counts.idf(hashes) / UNIT)
        ours = query.terms["weights"].T[_AGAINST] * (counts.idf(asked) / UNIT)

        shared, where_asked = _locate(hashes, asked)
        shared_sizes = np.diff(np.searchsorted(shared, sizes.cumsum()), prepend=0)
        self.mass = _sums(theirs[:, shared] * ours[:, where_asked], shared_sizes)
        """The weight of the shared terms. Unlike a cosine, it grows with how much is shared."""
        squares = _sums(theirs * theirs, sizes) * (ours**2).sum(axis=1, keepdims=True)
        self.in_both = squares > 0
        self.cosine = self.mass / np.sqrt(np.where(self.in_both, squares, 1))

        is_mark = np.zeros((len(Mark), len(asked)), np.float32)
        for mark, of_mark in query.marks.items():
            is_mark[mark, asked.searchsorted(np.array(of_mark, np.uint32))] = 1
        marks_asked = is_mark.sum(axis=1)[:, None].clip(min=1)
        self.marks = _sums(is_mark[:, where_asked], shared_sizes) / marks_asked
        """A row for each kind of mark: the share of the query's that a candidate has."""
        self.mark_mass = _sums((is_mark * counts.idf(asked) ** 2)[:, where_asked], shared_sizes)

        wrapping, lines = query.unwrapped
        parts = np.zeros((1 + len(lines), len(asked)), np.float32)
        for part, words in zip(parts, (wrapping, *lines), strict=True):
            where, among = _locate(np.fromiter(words, np.uint32), asked)
            part[among] = np.fromiter(words.values(), np.float32)[where]
        shares = _sums(parts[:, where_asked], shared_sizes) / parts.sum(axis=1)[:, None].clip(0.1)
        self.wrapping, self.inside = shares[0], shares[1:].max(axis=0, initial=not parts[1:].any())
        """The share that a candidate has of a runner's words, and of a line that they wrap."""

        stated = theirs[[Field.MESSAGE, Field.ENDING, Field.NAMES, Field.FRAMES]] ** 2
        whole, held = _sums(stated, sizes), _sums(stated * np.isin(hashes, query.quotable), sizes)
        self.is_quoted = (held >= QUOTED_SHARE * whole).all(axis=0) & (
            held[:2].max(axis=0) > SPECIFIC_MESSAGE
        )
        """A long query holds the candidate's message, its last lines, names and frames."""

        is_keyword = np.isin(hashes[shared], query.keywords).astype(np.float32)
        keywords = _sums(is_keyword, shared_sizes)
        self.has_keywords = (keywords > 0) & (keywords == len(query.keywords))
        self.lesson_has_name = _sums(theirs[Field.NAMES] * theirs[Field.LESSON], sizes) > 0


def compare_terms(query: Query, entries: Sequence[Entry], counts: Rarities) -> Features:
    """Built on cosines, which unlike BM25's scores mean the same for any query."""
    overlap = Overlap(query, entries, counts)
    cosine, mass = overlap.cosine, overlap.mass
    headline = np.full(len(entries), query.reading.has_headline)
    is_specific = (mass[Field.MESSAGE] > SPECIFIC_MESSAGE) | (cosine[Field.NAMES] > 0.9)
    only_wrapping = _only_wrapping(query, overlap)
    features = {
        "whole": np.sqrt(cosine[Field.WHOLE]),
        "key": np.sqrt(cosine[Field.KEY]),
        "lesson": np.sqrt(cosine[Field.LESSON]),
        "ending": np.log1p(mass[Field.ENDING]),
        "message": cosine[Field.MESSAGE] ** 4 * np.log1p(mass[Field.MESSAGE]),
        "other_frames": overlap.in_both[Field.FRAMES] * (1 - cosine[Field.FRAMES]),
        "cause": overlap.marks[Mark.CAUSE],
        "thrown": overlap.mark_mass[Mark.THROWN],
        "key_mass": np.log1p(mass[Field.KEY]),
        "other_test": overlap.in_both[Field.ASSERTED] & (cosine[Field.ASSERTED] == 0),
        # Errors of one tool resemble each other more than descriptions do.
        "headline": headline,
        # The rest are clear cases, which overrule the fitted model.
        "has_keywords": overlap.has_keywords,
        "same_message": headline & (cosine[Field.MESSAGE] > 0.95) & is_specific,
        "same_line": (overlap.marks[Mark.LINE] == 1) & ~only_wrapping,
        "quoted": overlap.is_quoted & ~only_wrapping,
        "conflict": _conflicts(overlap) | only_wrapping,
    }
    return {name: values.astype(np.float32) for name, values in features.items()}


def compare_meanings(query: Floats, entries: Sequence[Entry], model: Encoder) -> Features:
    """An entry without a vector is taken as unrelated."""
    packed = b"".join(entry.vector or bytes(len(query)) for entry in entries)
    vectors = np.frombuffer(packed, np.int8).reshape(len(entries), -1).astype(np.float32)
    lengths = np.linalg.norm(vectors, axis=1).clip(min=1)
    return {"meaning": model.similarity((vectors * query).sum(axis=1) / lengths)}


def _conflicts(overlap: Overlap) -> NDArray[np.bool_]:
    """Two errors that look alike, but that something specific tells apart."""
    cosine, marks = overlap.cosine, overlap.marks
    is_disjoint = overlap.in_both & (cosine == 0)
    same_kind = cosine[Field.KINDS] > 0
    other_message = (cosine[Field.FRAMES] < 0.3) & (cosine[Field.MESSAGE] < 0.25)
    other_matter = same_kind & other_message & (cosine[Field.WHOLE] < 0.5)
    other_kind = is_disjoint[Field.KINDS] & other_message
    is_worded_alike = same_kind | overlap.in_both[Field.FRAMES] & (cosine[Field.MESSAGE] > 0.1)
    # A lesson that does not mention the name may well hold for any name.
    other_name = is_worded_alike & is_disjoint[Field.NAMES] & overlap.lesson_has_name
    other_cause = (
        (marks[Mark.SETUP] > 0) & (marks[Mark.FAMILY] == 0) & (cosine[Field.MESSAGE] < 0.5)
    )
    # Two tests' assertions seldom share a cause, unless the lesson or the values speak for it.
    is_unconnected = (cosine[Field.LESSON] == 0) & (cosine[Field.MESSAGE] < 0.8)
    other_test = is_disjoint[Field.ASSERTED] & is_unconnected
    conflicts: NDArray[np.bool_] = (
        is_disjoint[Field.CODES] | other_kind | other_matter | other_name | other_cause | other_test
    )
    return conflicts


def _only_wrapping(query: Query, overlap: Overlap) -> NDArray[np.bool_]:
    """One runner's words around another error. In a small store, rarity cannot discount them."""
    # A cause of the kind `ERROR` may itself be the runner's last words.
    is_named = any(cause.kind is not CauseKind.ERROR for cause in query.causes)
    same_cause = is_named & (overlap.marks[Mark.CAUSE] > 0)
    only: NDArray[np.bool_] = (overlap.wrapping > 0.4) & (overlap.inside < 0.45) & ~same_cause
    return only


def _locate(hashes: Hashes, among: Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each common value is in `hashes`, and where in `among`, which is sorted."""
    # Most are ruled out by their low bits, which is far quicker than a binary search for each.
    low_bits = np.zeros(2**16, bool)
    low_bits[among.astype(np.uint16)] = True
    maybe = np.flatnonzero(low_bits[hashes.astype(np.uint16)])
    places = np.searchsorted(among, hashes[maybe]).clip(max=len(among) - 1)
    equal = among[places] == hashes[maybe]
    return maybe[equal], places[equal]


def _sums(values: Floats, sizes: NDArray[np.intp]) -> Floats:
    """The sum of each run along the last axis. A run may be empty."""
    sums = np.zeros((*values.shape[:-1], len(sizes)), np.float32)
    filled = sizes > 0
    sums[..., filled] = np.add.reduceat(values, (sizes.cumsum() - sizes)[filled], axis=-1)
    return sums
