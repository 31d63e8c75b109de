"""Measuring how alike a query and each candidate are."""

from collections.abc import Sequence

import numpy as np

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


def compare_terms(query: Query, entries: Sequence[Entry], counts: Counts) -> Features:
    """TF-IDF cosines, field by field. Unlike BM25's scores, they mean the same for any query."""
    terms = np.frombuffer(b"".join(entry.terms.data for entry in entries), TERM)
    sizes = [len(entry.terms) for entry in entries]
    owners = np.repeat(np.arange(len(entries)), sizes)
    hashes, asked = terms["hash"].copy(), query.terms["hash"].copy()
    theirs = terms["weights"].T * (counts.idf(hashes) / UNIT)
    ours = query.terms["weights"].T[_AGAINST] * (counts.idf(asked) / UNIT)

    shared = np.flatnonzero(np.isin(hashes, asked))
    products = theirs[:, shared] * ours[:, np.searchsorted(asked, hashes[shared])]
    dots = np.array([np.bincount(owners[shared], row, len(entries)) for row in products])
    their_squares = np.array([np.bincount(owners, row**2, len(entries)) for row in theirs])
    our_squares = (ours**2).sum(axis=1, keepdims=True)
    both = our_squares * their_squares > 0
    cosines = dots / np.sqrt(np.where(both, our_squares * their_squares, 1))
    keywords = np.bincount(owners[shared], np.isin(hashes[shared], query.keywords), len(entries))

    message, names, frames = Field.MESSAGE, Field.NAMES, Field.FRAMES
    features = {
        "whole": np.sqrt(cosines[Field.WHOLE]),
        "key": np.sqrt(cosines[Field.KEY]),
        "lesson": np.sqrt(cosines[Field.LESSON]),
        "ending": np.log1p(dots[Field.ENDING]),
        # The very same message, worth more the more it says.
        "same_message": cosines[message] ** 4 * np.log1p(dots[message]),
        # Another name, worth more the less the messages share besides: `KeyError: 'cost'`.
        "other_names": (both[names] & (dots[names] == 0)) / (1 + dots[message] / 4),
        "other_frames": both[frames] * (1 - cosines[frames]),
        # Errors of one tool resemble each other more than descriptions do.
        "headline": np.full(len(entries), query.reading.has_headline),
        "keywords": (keywords > 0) & (keywords == len(query.keywords)),
    }
    return {name: values.astype(np.float32) for name, values in features.items()}


def compare_meanings(query: Floats, entries: Sequence[Entry], model: Model) -> Features:
    """An entry without a vector is taken as unrelated."""
    vectors = np.array([np.zeros_like(query) if e.vector is None else e.vector for e in entries])
    return {"meaning": model.similarity(vectors @ query)}
