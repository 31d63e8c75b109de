"""Finding candidates in SQLite: FTS5 for terms, and the sign bits of vectors for meaning."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reflexion_store.database import Database
from reflexion_store.index import Floats, Hashes
from reflexion_store.sql import Where

PAGE_ROWS = 5_000
# How many more neighbours than needed are tried against a filter before it is applied first.
OVERSAMPLING = 8


@dataclass(frozen=True)
class Signs:
    """One bit for each dimension of a model's vectors: 48 bytes stand for 1,536.

    The number of bits in which two vectors differ follows the angle between them.
    """

    model: str
    last_id: int
    numbers: NDArray[np.int64]
    words: NDArray[np.uint64]
    """One column for each entry, so that comparing runs along long rows."""


class SqliteIndex:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._signs: Signs | None = None
        self._lock = threading.Lock()

    def vector_problem(self) -> None:
        """SQLite needs nothing installed."""

    def add_terms(self, terms: Mapping[int, Hashes]) -> None:
        self._db.execute_many(
            "INSERT INTO search_terms (rowid, terms) VALUES (?, ?)",
            ((number, _spell(hashes)) for number, hashes in terms.items()),
        )

    def add_vectors(self, model: str, vectors: Mapping[int, Floats]) -> None:
        self._db.execute_many(
            "INSERT OR REPLACE INTO search_signs (number, model, signs) VALUES (?, ?, ?)",
            ((number, model, _pack(vector).tobytes()) for number, vector in vectors.items()),
        )

    def replace_terms(self, old: Mapping[int, Hashes], new: Mapping[int, Hashes]) -> None:
        self._db.execute_many(
            "INSERT INTO search_terms (search_terms, rowid, terms) VALUES ('delete', ?, ?)",
            ((number, _spell(hashes)) for number, hashes in sorted(old.items())),
        )
        self.add_terms(dict(sorted(new.items())))  # Out of order, each row would be a segment.

    def remove(self, terms: Mapping[int, Hashes]) -> None:
        self.replace_terms(terms, {})
        # Until its segments are merged, FTS5 only hides the terms of a deleted row.
        self._db.execute("INSERT INTO search_terms (search_terms) VALUES ('optimize')")
        self._db.execute_many("DELETE FROM search_signs WHERE number = ?", ([n] for n in terms))

    def by_terms(self, weights: Mapping[int, int], where: Where, limit: int) -> Sequence[int]:
        # The inner LIMIT keeps the order, so that the filter is tried on the best entries only.
        rows = self._db.rows(
            f"""SELECT number FROM (
                    SELECT search_terms.rowid AS number, sum(term.value) AS weight
                    FROM json_each(?) AS term CROSS JOIN search_terms
                    WHERE search_terms MATCH term.key
                    GROUP BY 1 ORDER BY 2 DESC, 1 DESC LIMIT -1
                ) CROSS JOIN search_entries USING (number) WHERE {where.sql} LIMIT ?""",
            (json.dumps({f"{term:08x}": w for term, w in weights.items()}), *where.params, limit),
        )
        return [row["number"] for row in rows]

    def by_vector(self, model: str, vector: Floats, where: Where, limit: int) -> Sequence[int]:
        query = _pack(vector)
        signs = self._current_signs(model, len(query))
        distances = np.zeros(len(signs.numbers), np.uint16)
        for word, row in zip(query, signs.words, strict=True):
            distances += np.bitwise_count(row ^ word)

        # The plus keeps the planner off the index on `model`, which narrows nothing here.
        where = where.also("+model = ?", model)
        nearest = _nearest(signs.numbers, distances, limit * OVERSAMPLING)
        rows = self._db.rows(
            "SELECT number FROM json_each(?) AS near CROSS JOIN search_entries "
            f"WHERE number = near.value AND {where.sql} LIMIT ?",
            (json.dumps(nearest), *where.params, limit),
        )
        if len(rows) == limit or len(nearest) == len(distances):
            return [row["number"] for row in rows]
        [row] = self._db.rows(
            f"SELECT json_group_array(number) AS numbers FROM search_entries WHERE {where.sql}",
            where.params,
        )
        allowed = np.isin(signs.numbers, json.loads(row["numbers"]))
        return _nearest(signs.numbers[allowed], distances[allowed], limit)

    def _current_signs(self, model: str, width: int) -> Signs:
        """Rows are only ever added here: those of removed entries fail every filter."""
        with self._lock:
            signs = self._signs
            if signs is None or signs.model != model:
                signs = Signs(model, 0, np.empty(0, np.int64), np.empty((width, 0), np.uint64))
            while rows := self._db.rows(
                "SELECT id, number, signs FROM search_signs WHERE id > ? AND model = ? "
                "ORDER BY id LIMIT ?",
                (signs.last_id, model, PAGE_ROWS),
            ):
                words = np.frombuffer(b"".join(row["signs"] for row in rows), np.uint64)
                signs = Signs(
                    model,
                    rows[-1]["id"],
                    np.append(signs.numbers, [row["number"] for row in rows]),
                    np.ascontiguousarray(np.hstack([signs.words, words.reshape(-1, width).T])),
                )
            self._signs = signs
            return signs


def _spell(hashes: Hashes) -> str:
    """Terms as hexadecimal words, which no text can turn into FTS5 syntax."""
    return hashes.astype(">u4").tobytes().hex(" ", 4)


def _pack(vector: Floats) -> NDArray[np.uint64]:
    bits = np.packbits(vector > 0).tobytes()
    return np.frombuffer(bits + bytes(-len(bits) % 8), np.uint64)


def _nearest(numbers: NDArray[np.int64], distances: NDArray[np.uint16], limit: int) -> list[int]:
    if len(distances) > limit:
        near = distances <= np.partition(distances, limit)[limit]
        numbers, distances = numbers[near], distances[near]
    return numbers[np.lexsort((-numbers, distances))[:limit]].tolist()  # type: ignore[no-any-return]
