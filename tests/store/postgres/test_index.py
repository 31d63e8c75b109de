"""The index against plain arithmetic, at a size where the server really uses GIN and HNSW."""

from contextlib import closing

import numpy as np
import pytest

from reflexion_store import open_store
from reflexion_store.sql import Where
from tests.support.postgres import sql
from tests.support.waiting import eventually

COUNT, SIZE, LIMIT = 4000, 12, 16
NUMBERS = np.arange(COUNT)
DICE = np.random.default_rng(0)
VECTORS = DICE.normal(size=(COUNT, SIZE)).astype(np.float32)
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
# Over the whole range of a hash, half of which PostgreSQL's integers hold as negative numbers.
WORDS = np.linspace(0, 2**32 - 1, 300).astype(np.uint32)
TERMS = [DICE.choice(WORDS, 6, replace=False) for _ in NUMBERS]

FILTERS = {
    "all": NUMBERS,
    "a tenth": NUMBERS[::10],
    "a few": NUMBERS[::250],
    "the farthest": np.argsort(VECTORS @ VECTORS[0])[:100],
    "none": NUMBERS[:0],
}


@pytest.fixture(scope="module")
def filled(postgres):
    url = postgres.create_database()
    store = open_store(url)
    db, index = store.db, store.index.finder
    with closing(db):
        with db.transaction():
            db.execute("INSERT INTO search_entries SELECT generate_series(0, ?)", [COUNT - 1])
            index.add_terms(dict(enumerate(TERMS)))
            index.add_vectors("m", dict(enumerate(VECTORS)))
        sql(url, "ANALYZE")
        yield url, db, index


def among(numbers):
    return Where("number + 0 = ANY(?::int[])", (numbers.tolist(),))


@pytest.mark.parametrize("allowed", FILTERS.values(), ids=FILTERS)
def test_the_nearest_that_pass_a_filter_are_found_however_few_or_far(filled, allowed):
    nearest = allowed[np.argsort(-VECTORS[allowed] @ VECTORS[0])][:LIMIT]
    found = filled[2].by_vector("m", VECTORS[0], among(allowed), LIMIT)
    assert len(found) == len(nearest)
    assert set(found) <= set(allowed)
    assert len(set(nearest) - set(found)) <= 2


@pytest.mark.parametrize("allowed", FILTERS.values(), ids=FILTERS)
def test_the_heaviest_that_pass_a_filter_come_first_and_then_the_newest(filled, allowed):
    weights = {term: 1 + at % 5 for at, term in enumerate(WORDS[::10].tolist())}
    sums = [(sum(weights.get(term, 0) for term in TERMS[n].tolist()), n) for n in allowed]
    best = [number for weight, number in sorted(sums, reverse=True) if weight][:LIMIT]
    assert list(filled[2].by_terms(weights, among(allowed), LIMIT)) == best


def test_both_searches_go_through_their_index(filled):
    url, db, index = filled
    index.by_terms({0: 1}, among(NUMBERS), LIMIT)
    index.by_vector("m", VECTORS[0], among(NUMBERS), LIMIT)
    db.close()  # A connection hands in its counts as it ends.
    used = """SELECT amname FROM pg_stat_user_indexes JOIN pg_class ON oid = indexrelid
              JOIN pg_am ON pg_am.oid = relam WHERE idx_scan > 0"""
    eventually(lambda: {("gin",), ("hnsw",)} <= set(sql(url, used)))


def test_an_entry_has_the_vector_of_one_model_until_it_is_removed(url):
    store = open_store(url)
    db, index = store.db, store.index.finder
    every, short = Where("true"), VECTORS[0, :4]
    with closing(db), db.transaction():
        db.execute("INSERT INTO search_entries SELECT generate_series(1, 3)")
        index.add_vectors("first", {1: VECTORS[1], 2: VECTORS[2], 3: VECTORS[3]})
        index.add_vectors("second", {2: VECTORS[2]})
        index.add_vectors("first", {3: short})
        assert index.by_vector("first", VECTORS[0], every, LIMIT) == [1]
        assert index.by_vector("second", VECTORS[0], every, LIMIT) == [2]
        assert index.by_vector("first", short, every, LIMIT) == [3]
        assert index.by_vector("third", VECTORS[0], every, LIMIT) == []
        index.remove({2: TERMS[2]})
        assert index.by_vector("second", VECTORS[0], every, LIMIT) == []
