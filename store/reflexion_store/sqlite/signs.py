"""Finding near vectors in SQLite, by one bit for each dimension: 48 bytes stand for 1,536.

The number of bits in which two vectors differ follows the angle between them.
"""

import json
import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reflexion_store.database import Database
from reflexion_store.index import Vector
from reflexion_store.sql import Where

PAGE_ROWS = 5_000
# How many more neighbours than needed are tried against a filter before it is applied first.
OVERSAMPLING = 8


class _Copy(NamedTuple):
    """What this process has read of one model's signs."""

    model: str
    last_id: int
    numbers: NDArray[np.int64]
    words: NDArray[np.uint64]
    """One column for each entry, so that comparing runs along long rows."""


class Signs:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._copy: _Copy | None = None
        self._lock = threading.Lock()

    def add(self, model: str, vectors: Mapping[int, Vector]) -> None:
        self._db.execute_many(
            "INSERT OR REPLACE INTO search_signs (number, model, signs) VALUES (?, ?, ?)",
            ((number, model, _pack(vector).tobytes()) for number, vector in vectors.items()),
        )

    def nearest(self, model: str, vector: Vector, where: Where, limit: int) -> list[int]:
        query = _pack(vector)
        signs = self._current(model, len(query))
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

    def _current(self, model: str, width: int) -> _Copy:
        """Rows are only ever added here: those of removed entries fail every filter."""
        with self._lock:
            signs = self._copy
            if signs is None or signs.model != model:
                signs = _Copy(model, 0, np.empty(0, np.int64), np.empty((width, 0), np.uint64))
            while rows := self._db.rows(
                "SELECT id, number, signs FROM search_signs WHERE id > ? AND model = ? "
                "ORDER BY id LIMIT ?",
                (signs.last_id, model, PAGE_ROWS),
            ):
                words = np.frombuffer(b"".join(row["signs"] for row in rows), np.uint64)
                signs = _Copy(
                    model,
                    rows[-1]["id"],
                    np.append(signs.numbers, [row["number"] for row in rows]),
                    np.ascontiguousarray(np.hstack([signs.words, words.reshape(-1, width).T])),
                )
            self._copy = signs
            return signs


def _pack(vector: Vector) -> NDArray[np.uint64]:
    bits = np.packbits(np.array(vector) > 0).tobytes()
    return np.frombuffer(bits + bytes(-len(bits) % 8), np.uint64)


def _nearest(numbers: NDArray[np.int64], distances: NDArray[np.uint16], limit: int) -> list[int]:
    if len(distances) > limit:
        near = distances <= np.partition(distances, limit)[limit]
        numbers, distances = numbers[near], distances[near]
    return numbers[np.lexsort((-numbers, distances))[:limit]].tolist()  # type: ignore[no-any-return]
