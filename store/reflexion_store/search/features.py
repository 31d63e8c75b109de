"""Measuring how alike a query and each candidate are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reflexion_store.search.entries import Entry
from reflexion_store.search.index import Floats
from reflexion_store.search.model import Model
from reflexion_store.search.profiles import TERM, UNIT, Field
from reflexion_store.search.query import Query
from reflexion_store.search.rarity import Counts

Features = dict[str, Floats]
"""For each measure's name, its value for each candidate."""

# The field of the query that each field of a document is compared with.
_AGAINST = [Field.KEY if field is Field.LESSON else field for field in Field]

SPECIFIC_MESSAGE = 4
"""About this many rare terms make a message its own: `expected 1 but was 0` has too few."""


class Overlap:
    """The TF-IDF overlap of a query with each candidate: a row a field, a column a candidate."""

    def __init__(self, query: Query, entries: Sequence[Entry], counts: Counts) -> None:
        terms = np.frombuffer(b"".join(entry.terms.tobytes() for entry in entries), TERM)
        owners = np.repeat(np.arange(len(entries)), [len(entry.terms) for entry in entries])
        hashes, asked = terms["hash"].copy(), query.terms["hash"].copy()
        theirs = np.ascontiguousarray(terms["weights"].T) * (counts.idf(hashes) / UNIT)
        ours = query.terms["weights"].T[_AGAINST] * (counts.idf(asked) / UNIT)

        shared = np.flatnonzero(np.isin(hashes, asked))
        products = theirs[:, shared] * ours[:, np.searchsorted(asked, hashes[shared])]
        self.mass = np.array([np.bincount(owners[shared], row, len(entries)) for row in products])
        """The weight of the shared terms. Unlike a cosine, it grows with how much is shared."""
        squares = np.array([np.bincount(owners, row**2, len(entries)) for row in theirs])
        squares = squares * (ours**2).sum(axis=1, keepdims=True)
        self.in_both = squares > 0
        self.cosine = self.mass / np.sqrt(np.where(self.in_both, squares, 1))

        is_keyword = np.isin(hashes[shared], query.keywords)
        keywords = np.bincount(owners[shared], is_keyword, len(entries))
        self.has_keywords = (keywords > 0) & (keywords == len(query.keywords))
        named = theirs[Field.NAMES] * theirs[Field.LESSON]
        self.lesson_has_name = np.bincount(owners, named, len(entries)) > 0


def compare_terms(query: Query, entries: Sequence[Entry], counts: Counts) -> Features:
    """Built on cosines, which unlike BM25's scores mean the same for any query."""
    overlap = Overlap(query, entries, counts)
    cosine, mass = overlap.cosine, overlap.mass
    headline = np.full(len(entries), query.reading.has_headline)
    is_specific = (mass[Field.MESSAGE] > SPECIFIC_MESSAGE) | (cosine[Field.NAMES] > 0.9)
    features = {
        "whole": np.sqrt(cosine[Field.WHOLE]),
        "key": np.sqrt(cosine[Field.KEY]),
        "lesson": np.sqrt(cosine[Field.LESSON]),
        "ending": np.log1p(mass[Field.ENDING]),
        "message": cosine[Field.MESSAGE] ** 4 * np.log1p(mass[Field.MESSAGE]),
        "other_frames": overlap.in_both[Field.FRAMES] * (1 - cosine[Field.FRAMES]),
        # Errors of one tool resemble each other more than descriptions do.
        "headline": headline,
        # The rest are clear cases, which overrule the fitted model.
        "has_keywords": overlap.has_keywords,
        "same_message": headline & (cosine[Field.MESSAGE] > 0.95) & is_specific,
        "conflict": _conflicts(overlap),
    }
    return {name: values.astype(np.float32) for name, values in features.items()}


def compare_meanings(query: Floats, entries: Sequence[Entry], model: Model) -> Features:
    """An entry without a vector is taken as unrelated."""
    vectors = np.array([np.zeros_like(query) if e.vector is None else e.vector for e in entries])
    return {"meaning": model.similarity(vectors @ query)}


def _conflicts(overlap: Overlap) -> NDArray[np.bool_]:
    """The same exception, but with another code, or raised elsewhere about something else."""
    cosine, in_both = overlap.cosine, overlap.in_both
    other_message = (cosine[Field.MESSAGE] < 0.25) & (cosine[Field.WHOLE] < 0.5)
    other_code = in_both[Field.CODES] & (cosine[Field.CODES] == 0)
    # A lesson that does not mention the name may well hold for any name.
    other_name = in_both[Field.NAMES] & (cosine[Field.NAMES] < 0.4) & overlap.lesson_has_name
    other_matter = (cosine[Field.FRAMES] < 0.3) & (other_message | other_name)
    conflicts: NDArray[np.bool_] = (cosine[Field.EXCEPTIONS] > 0) & (other_code | other_matter)
    return conflicts
