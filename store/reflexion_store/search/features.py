"""Measuring how alike a query and each candidate are."""

from collections.abc import Sequence

import numpy as np

from reflexion_store.search.entries import Entry
from reflexion_store.search.index import Floats
from reflexion_store.search.model import Model
from reflexion_store.search.profiles import Field, Terms
from reflexion_store.search.rarity import Counts

Features = dict[str, Floats]
"""For each measure's name, its value for each candidate."""

# The field of the query that each field of a document is compared with.
_AGAINST = [Field.WHOLE if field is Field.LESSON else field for field in Field]


def compare_terms(query: Terms, entries: Sequence[Entry], counts: Counts) -> Features:
    """TF-IDF cosines, field by field. Unlike BM25's scores, they mean the same for any query."""
    terms = np.frombuffer(b"".join(entry.terms.data for entry in entries), query.dtype)
    owners = np.repeat(np.arange(len(entries)), [len(entry.terms) for entry in entries])
    hashes = np.ascontiguousarray(terms["hash"])
    theirs = terms["weights"].T * counts.idf(hashes)
    ours = query["weights"].T[_AGAINST] * counts.idf(query["hash"])

    shared = np.flatnonzero(np.isin(hashes, query["hash"]))
    products = theirs[:, shared] * ours[:, np.searchsorted(query["hash"], hashes[shared])]
    dots = np.array([np.bincount(owners[shared], row, len(entries)) for row in products])
    their_squares = np.array([np.bincount(owners, row**2, len(entries)) for row in theirs])
    our_squares = (ours**2).sum(axis=1, keepdims=True)
    both = our_squares * their_squares > 0
    cosines = dots / np.sqrt(np.where(both, our_squares * their_squares, 1))

    size = np.log1p(np.count_nonzero(ours[Field.WHOLE])) / 5
    features = {
        "whole": cosines[Field.WHOLE],
        "key": np.sqrt(cosines[Field.KEY]),
        "ending": cosines[Field.ENDING],
        "lesson": np.sqrt(cosines[Field.LESSON]),
        "coverage": dots[Field.WHOLE] / max(our_squares[Field.WHOLE, 0], 1),
        "other_frames": both[Field.FRAMES] * 1.0,
        "other_names": both[Field.NAMES] & (dots[Field.NAMES] == 0),
        "query_size": np.full(len(entries), size),
    }
    return {name: values.astype(np.float32) for name, values in features.items()}


def compare_meanings(query: Floats, entries: Sequence[Entry], model: Model) -> Features:
    """An entry without vectors is taken as unrelated."""
    blank = np.zeros(2 * len(query), np.int8)
    stored = [blank if entry.vectors is None else entry.vectors for entry in entries]
    pairs = _unit(np.array(stored, np.float32).reshape(len(entries), 2, -1))
    statement, advice = model.similarity(pairs @ query).T
    return {
        "meaning": model.similarity(_unit(pairs.sum(axis=1)) @ query),
        "error_meaning": statement,
        "lesson_meaning": advice,
    }


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)
    return unit
