"""The search's rows, in portable SQL. What their terms and vectors mean is not known here.

An entry stands for a document, or for several of one subject that say the same.
"""

from array import array
from collections.abc import Mapping, Sequence
from typing import Protocol

from reflexion_store.database import Database, Row
from reflexion_store.sql import Where, marks

Hashes = Sequence[int]
"""Each has 32 bits and no sign."""
Vector = Sequence[float]


class Finder(Protocol):
    """What a backend brings: quick ways to find the entries worth ranking.

    Entries are known by their number. Writes happen inside the caller's transaction.

    `where` is on the columns of `search_entries`.
    """

    def vector_problem(self) -> str | None:
        """Why it can neither keep nor search vectors at present, and what to do."""

    def add_terms(self, terms: Mapping[int, Hashes]) -> None: ...

    def add_vectors(self, model: str, vectors: Mapping[int, Vector]) -> None:
        """Keep one unit vector for each entry, in place of any that it had."""

    def replace_terms(self, old: Mapping[int, Hashes], new: Mapping[int, Hashes]) -> None: ...

    def remove(self, terms: Mapping[int, Hashes]) -> None:
        """Drop these entries, given with the terms that they were added with."""

    def by_terms(self, weights: Mapping[int, int], where: Where, limit: int) -> dict[int, int]:
        """The entries whose terms weigh the most, with that sum: best first, then newest first."""

    def by_vector(self, model: str, vector: Vector, where: Where, limit: int) -> Sequence[int]:
        """Approximately the nearest entries among those with a vector of this model."""


class Index:
    def __init__(self, db: Database, finder: Finder) -> None:
        self.db = db
        self.finder = finder

    def last_number(self) -> int:
        """No number is used twice."""
        number: int = self.db.rows("SELECT last_number FROM search_counter")[0]["last_number"]
        return number

    def set_last_number(self, number: int) -> None:
        self.db.execute("UPDATE search_counter SET last_number = ?", (number,))

    def add(self, number: int, entry: Row, profile: Row) -> None:
        """It has no vector yet, and the finder has yet to be given its terms."""
        for table, row in (("entries", entry | {"model": ""}), ("profiles", profile)):
            values = [number, *row.values()]
            self.db.execute(
                f"INSERT INTO search_{table} (number, {', '.join(row)}) VALUES ({marks(values)})",
                values,
            )

    def sign(self, number: int, signature: str, document_id: str) -> None:
        self.db.execute(
            "INSERT INTO search_signatures (number, signature, document_id) VALUES (?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            (number, signature, document_id),
        )

    def twins(self, subject_id: str, error_key: int, role: str, project: str | None) -> list[Row]:
        """The subject's entries for one error, oldest first."""
        return self.db.rows(
            "SELECT number, task_key FROM search_entries WHERE subject_id = ? AND error_key = ? "
            "AND role = ? AND coalesce(project, '') = ? ORDER BY number",
            (subject_id, error_key, role, project or ""),
        )

    def terms_of(self, subject_id: str) -> dict[int, bytes]:
        rows = self.db.rows(
            "SELECT number, terms FROM search_entries JOIN search_profiles USING (number) "
            "WHERE subject_id = ?",
            (subject_id,),
        )
        return {row["number"]: row["terms"] for row in rows}

    def terms_after(self, number: int, limit: int) -> list[Row]:
        return self.db.rows(
            "SELECT number, terms FROM search_profiles WHERE number > ? ORDER BY number LIMIT ?",
            (number, limit),
        )

    def remove(self, terms: Mapping[int, Hashes]) -> None:
        """These entries, given with the terms that the finder has for them."""
        self.finder.remove(terms)
        for table in ("signatures", "vectors", "profiles", "entries"):
            self.db.execute_many(
                f"DELETE FROM search_{table} WHERE number = ?", ([number] for number in terms)
            )

    def outdated(self, format: int, limit: int) -> list[Row]:
        """Entries of an earlier format, with their profiles. The newest of each come first."""
        return self.db.rows(
            "SELECT number, document_id, statement, lesson, terms FROM search_entries "
            "JOIN search_profiles USING (number) WHERE format < ? "
            "ORDER BY format DESC, search_entries.number DESC LIMIT ?",
            (format, limit),
        )

    def claim(self, number: int, format: int) -> bool:
        """False if the entry is gone, or another process has brought it to this format."""
        sql = "UPDATE search_entries SET format = ? WHERE number = ? AND format < ?"
        return bool(self.db.execute(sql, (format, number, format)))

    def rewrite(self, number: int, entry: Row, profile: Row) -> None:
        for table, row in (("entries", entry), ("profiles", profile)):
            columns = ", ".join(f"{column} = ?" for column in row)
            self.db.execute(
                f"UPDATE search_{table} SET {columns} WHERE number = ?", [*row.values(), number]
            )

    def update(self, subject_id: str, *, state: str, confidence: float, root_cause: str) -> None:
        self.db.execute(
            "UPDATE search_entries SET state = ?, confidence = ?, root_cause = ? "
            "WHERE subject_id = ?",
            (state, confidence, root_cause, subject_id),
        )

    def load(self, numbers: Sequence[int]) -> list[Row]:
        if not numbers:
            return []
        return self.db.rows(
            "SELECT number, subject_id, document_id, state, error_key, format, terms "
            "FROM search_entries JOIN search_profiles USING (number) "
            f"WHERE number IN ({marks(numbers)})",
            numbers,
        )

    def vectors(self, numbers: Sequence[int], model: str) -> dict[int, bytes]:
        """Of those that have one of this model. Only a vector's direction is kept."""
        rows = self.db.rows(
            "SELECT number, vector FROM search_vectors JOIN search_entries USING (number) "
            f"WHERE number IN ({marks(numbers)}) AND model || '' = ?",
            (*numbers, model),
        )
        return {row["number"]: row["vector"] for row in rows}

    def with_signature(self, signature: str, where: Where, limit: int) -> dict[int, str]:
        """The newest entries that have this signature, each with the document that does."""
        rows = self.db.rows(
            "SELECT number, s.document_id FROM search_signatures AS s JOIN search_entries "
            f"USING (number) WHERE signature = ? AND {where.sql} ORDER BY number DESC LIMIT ?",
            (signature, *where.params, limit),
        )
        return {row["number"]: row["document_id"] for row in rows}

    def allowed(self, where: Where, limit: int) -> list[int]:
        sql = f"SELECT number FROM search_entries WHERE {where.sql} LIMIT ?"
        return [row["number"] for row in self.db.rows(sql, (*where.params, limit))]

    def some(self, where: Where, limit: int) -> list[int]:
        """The newest entry of each of the newest subjects."""
        # The CASE keeps the planner walking back from the newest, so that it stops at the limit.
        rows = self.db.rows(
            f"SELECT number FROM search_entries e WHERE CASE WHEN {where.sql} THEN number = ("
            "SELECT max(number) FROM search_entries WHERE subject_id = e.subject_id"
            f" AND {where.sql}) END ORDER BY number DESC LIMIT ?",
            (*where.params, *where.params, limit),
        )
        return [row["number"] for row in rows]

    def without_vectors(self, model: str, limit: int | None) -> list[int]:
        """Newest first."""
        # Two ranges rather than `<>`, so that the index on `model` answers when few are missing.
        rows = self.db.rows(
            "SELECT number FROM (SELECT number + 0 AS number FROM search_entries "
            "WHERE model < ? OR model > ?) AS missing ORDER BY number DESC LIMIT ?",
            (model, model, 2**62 if limit is None else limit),
        )
        return [row["number"] for row in rows]

    def texts(self, numbers: Sequence[int], model: str) -> dict[int, tuple[str, str]]:
        """The statement and the lesson of those that still lack this model's vector."""
        rows = self.db.rows(
            "SELECT number, statement, lesson FROM search_entries JOIN search_profiles "
            f"USING (number) WHERE number IN ({marks(numbers)}) AND model <> ?",
            (*numbers, model),
        )
        return {row["number"]: (row["statement"], row["lesson"]) for row in rows}

    def set_vectors(self, model: str, vectors: Mapping[int, Vector]) -> int:
        """Return how many were kept: an entry may have been removed while it was embedded."""
        with self.db.transaction():
            mark = "UPDATE search_entries SET model = ? WHERE number = ?"
            kept = {n: v for n, v in vectors.items() if self.db.execute(mark, (model, n))}
            self.db.execute_many(
                "INSERT INTO search_vectors (number, vector) VALUES (?, ?) "
                "ON CONFLICT (number) DO UPDATE SET vector = excluded.vector",
                ((number, _quantize(vector)) for number, vector in kept.items()),
            )
            self.finder.add_vectors(model, kept)
        return len(kept)

    def count_by_model(self) -> dict[str, int]:
        """Those without vectors are counted under the empty name."""
        rows = self.db.rows("SELECT model, count(*) AS n FROM search_entries GROUP BY model")
        return {row["model"]: row["n"] for row in rows}

    def rarity(self, *columns: str) -> Row:
        """Of the one row that says how many entries hold each term."""
        return self.db.rows(f"SELECT {', '.join(columns)} FROM search_rarity")[0]

    def set_rarity(self, revision: str, last_number: int, entries: int, counts: bytes) -> None:
        self.db.execute(
            "UPDATE search_rarity SET revision = ?, last_number = ?, entries = ?, counts = ?",
            (revision, last_number, entries, counts),
        )


def _quantize(vector: Vector) -> bytes:
    """A byte for each dimension, which moves a cosine by about 0.001."""
    scale = 127 / max(map(abs, vector))
    return array("b", [round(value * scale) for value in vector]).tobytes()
