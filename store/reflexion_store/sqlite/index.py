"""Finding candidates in SQLite: FTS5 for terms, and the sign bits of vectors for meaning."""

import json
import struct
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from reflexion_store.database import Database
from reflexion_store.index import Hashes, Vector
from reflexion_store.sql import Where

if TYPE_CHECKING:
    from reflexion_store.sqlite.signs import Signs


class SqliteIndex:
    def __init__(self, db: Database) -> None:
        self._db = db

    @cached_property
    def _signs(self) -> "Signs":
        from reflexion_store.sqlite.signs import Signs  # It needs numpy, and words do not.

        return Signs(self._db)

    def vector_problem(self) -> None:
        """SQLite needs nothing installed."""

    def add_terms(self, terms: Mapping[int, Hashes]) -> None:
        self._db.execute_many(
            "INSERT INTO search_terms (rowid, terms) VALUES (?, ?)",
            ((number, _spell(hashes)) for number, hashes in terms.items()),
        )

    def add_vectors(self, model: str, vectors: Mapping[int, Vector]) -> None:
        self._signs.add(model, vectors)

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

    def by_terms(self, weights: Mapping[int, int], where: Where, limit: int) -> dict[int, int]:
        # The inner LIMIT keeps the order, so that the filter is tried on the best entries only.
        rows = self._db.rows(
            f"""SELECT number, weight FROM (
                    SELECT search_terms.rowid AS number, sum(term.value) AS weight
                    FROM json_each(?) AS term CROSS JOIN search_terms
                    WHERE search_terms MATCH term.key
                    GROUP BY 1 ORDER BY 2 DESC, 1 DESC LIMIT -1
                ) CROSS JOIN search_entries USING (number) WHERE {where.sql} LIMIT ?""",
            (json.dumps({f"{term:08x}": w for term, w in weights.items()}), *where.params, limit),
        )
        return {row["number"]: row["weight"] for row in rows}

    def by_vector(self, model: str, vector: Vector, where: Where, limit: int) -> Sequence[int]:
        return self._signs.nearest(model, vector, where, limit)


def _spell(hashes: Hashes) -> str:
    """Terms as hexadecimal words, which no text can turn into FTS5 syntax."""
    return struct.pack(f">{len(hashes)}I", *hashes).hex(" ", 4)
