"""The search's rows, in portable SQL.

An entry stands for a document, or for several of one subject that say the same.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from reflexion.text.clean import clean
from reflexion.text.errors import plain, read
from reflexion.text.signature import is_generic, mask
from reflexion_store.database import Database, Row
from reflexion_store.search.index import Floats, Hashes, Index
from reflexion_store.search.profiles import Field, Terms, profile, unpack
from reflexion_store.search.rarity import Rarity
from reflexion_store.search.terms import stems, term_hash
from reflexion_store.search.types import HIGH_CONFIDENCE, Document, Filter
from reflexion_store.sql import Where, marks

BATCH = 500
TASKS_PER_ERROR = 8
"""How many entries one subject may have for one error, each for another task."""


@dataclass(frozen=True)
class Entry:
    number: int
    subject_id: str
    document_id: str
    state: str
    error_key: int
    """Equal for errors that are stated in the same words; 0 where there is none."""
    terms: Terms
    vector: NDArray[np.int8] | None
    """Where the model in use has made one. Only its direction counts."""


def condition(allowed: Filter) -> Where:
    where = Where("state <> 'retired' AND confidence >= ?", (allowed.min_confidence,))
    if allowed.project is not None:
        projects = (allowed.project, *allowed.also)
        where = where.also(f"(project IN ({marks(projects)}) OR project IS NULL)", *projects)
    if allowed.root_cause is not None:
        where = where.also("root_cause = ?", allowed.root_cause)
    if allowed.role is not None:
        where = where.also("role = ?", allowed.role)
    if allowed.high_confidence_only:
        where = where.also("(state = 'verified' OR confidence >= ?)", HIGH_CONFIDENCE)
    return where


class Entries:
    def __init__(self, db: Database, index: Index, rarity: Rarity) -> None:
        self._db = db
        self._index = index
        self._rarity = rarity

    def add(self, documents: Iterable[Document]) -> None:
        with self._db.transaction():
            last: int = self._db.rows("SELECT last_number FROM search_counter")[0]["last_number"]
            remaining = iter(documents)
            while batch := list(islice(remaining, BATCH)):
                added: dict[int, Hashes] = {}
                for document in batch:
                    if (terms := self._add(document, last + 1)) is not None:
                        last += 1
                        added[last] = indexed(terms)
                self._index.add_terms(added)
            self._db.execute("UPDATE search_counter SET last_number = ?", (last,))
            self._rarity.save_if_behind(last)

    def remove(self, subject_ids: Iterable[str]) -> None:
        with self._db.transaction():
            doomed = {
                row["number"]: unpack(row["terms"])
                for subject_id in subject_ids
                for row in self._db.rows(
                    "SELECT number, terms FROM search_entries JOIN search_profiles USING (number) "
                    "WHERE subject_id = ?",
                    (subject_id,),
                )
            }
            if not doomed:
                return
            self._rarity.save(without=(terms["hash"] for terms in doomed.values()))
            self._index.remove({number: indexed(terms) for number, terms in doomed.items()})
            for table in ("signatures", "vectors", "profiles", "entries"):
                self._db.execute_many(
                    f"DELETE FROM search_{table} WHERE number = ?", ([number] for number in doomed)
                )

    def update(self, subject_id: str, *, state: str, confidence: float, root_cause: str) -> None:
        self._db.execute(
            "UPDATE search_entries SET state = ?, confidence = ?, root_cause = ? "
            "WHERE subject_id = ?",
            (state, confidence, root_cause, subject_id),
        )

    def load(self, numbers: Sequence[int], model: str | None) -> list[Entry]:
        if not numbers:
            return []
        rows = self._db.rows(
            f"""SELECT e.number, subject_id, document_id, state, error_key, terms, vector
                FROM search_entries AS e JOIN search_profiles AS p ON p.number = e.number
                LEFT JOIN search_vectors AS v ON v.number = e.number AND e.model = ?
                WHERE e.number IN ({marks(numbers)}) ORDER BY e.number DESC""",
            (model, *numbers),
        )
        return [_entry(row) for row in rows]

    def with_signature(self, signature: str, where: Where, limit: int) -> dict[int, str]:
        """The newest entries that have this signature, each with the document that does."""
        rows = self._db.rows(
            "SELECT number, s.document_id FROM search_signatures AS s JOIN search_entries "
            f"USING (number) WHERE signature = ? AND {where.sql} ORDER BY number DESC LIMIT ?",
            (signature, *where.params, limit),
        )
        return {row["number"]: row["document_id"] for row in rows}

    def allowed(self, where: Where, limit: int) -> list[int]:
        sql = f"SELECT number FROM search_entries WHERE {where.sql} LIMIT ?"
        return [row["number"] for row in self._db.rows(sql, (*where.params, limit))]

    def some(self, where: Where, limit: int) -> list[int]:
        """The newest entry of each of the newest subjects."""
        rows = self._db.rows(
            f"SELECT max(number) AS newest FROM search_entries WHERE {where.sql} "
            "GROUP BY subject_id ORDER BY newest DESC LIMIT ?",
            (*where.params, limit),
        )
        return [row["newest"] for row in rows]

    def without_vectors(self, model: str, limit: int | None) -> list[int]:
        """Newest first."""
        # Two ranges rather than `<>`, so that the index on `model` answers when few are missing.
        rows = self._db.rows(
            "SELECT number FROM (SELECT number + 0 AS number FROM search_entries "
            "WHERE model < ? OR model > ?) AS missing ORDER BY number DESC LIMIT ?",
            (model, model, 2**62 if limit is None else limit),
        )
        return [row["number"] for row in rows]

    def texts(self, numbers: Sequence[int], model: str) -> dict[int, tuple[str, str]]:
        """The statement and the lesson of those that still lack this model's vector."""
        rows = self._db.rows(
            "SELECT number, statement, lesson FROM search_entries JOIN search_profiles "
            f"USING (number) WHERE number IN ({marks(numbers)}) AND model <> ?",
            (*numbers, model),
        )
        return {row["number"]: (row["statement"], row["lesson"]) for row in rows}

    def set_vectors(self, model: str, vectors: Mapping[int, Floats]) -> int:
        """Return how many were kept: an entry may have been removed while it was embedded."""
        with self._db.transaction():
            mark = "UPDATE search_entries SET model = ? WHERE number = ?"
            kept = {n: v for n, v in vectors.items() if self._db.execute(mark, (model, n))}
            self._db.execute_many(
                "INSERT INTO search_vectors (number, vector) VALUES (?, ?) "
                "ON CONFLICT (number) DO UPDATE SET vector = excluded.vector",
                ((number, _quantize(vector)) for number, vector in kept.items()),
            )
            self._index.add_vectors(model, kept)
        return len(kept)

    def count_by_model(self) -> dict[str, int]:
        """Those without vectors are counted under the empty name."""
        rows = self._db.rows("SELECT model, count(*) AS n FROM search_entries GROUP BY model")
        return {row["model"]: row["n"] for row in rows}

    def _add(self, document: Document, number: int) -> Terms | None:
        """Return the terms of the new entry, or None if an existing one stands for the document."""
        error = read(document.error)
        error_key = _key(" ".join([*error.story[:1], *error.message, *error.frames[:1]]))
        task_key = _key(document.task)
        terms = None
        twin = self._twin(document, error_key, task_key)
        if twin is None:
            self._db.execute(
                "INSERT INTO search_entries (number, subject_id, document_id, project, role, "
                "root_cause, confidence, state, error_key, task_key, model) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '')",
                (
                    *(number, document.subject_id, document.id, document.project, document.role),
                    *(document.root_cause, document.confidence, document.state),
                    *(error_key, task_key),
                ),
            )
            terms = profile(error, lesson=document.lesson, task=document.task)
            statement = error.statement or plain(document.task)
            self._db.execute(
                "INSERT INTO search_profiles (number, statement, lesson, terms) "
                "VALUES (?, ?, ?, ?)",
                (number, statement, plain(document.lesson), terms.tobytes()),
            )
        if document.signature and not is_generic(document.signature):
            self._db.execute(
                "INSERT INTO search_signatures (number, signature, document_id) VALUES (?, ?, ?) "
                "ON CONFLICT DO NOTHING",
                (twin or number, document.signature, document.id),
            )
        return terms

    def _twin(self, document: Document, error_key: int, task_key: int) -> int | None:
        rows = self._db.rows(
            "SELECT number, task_key FROM search_entries WHERE subject_id = ? AND error_key = ? "
            "AND role = ? AND coalesce(project, '') = ? ORDER BY number",
            (document.subject_id, error_key, document.role, document.project or ""),
        )
        by_task: dict[int, int] = {row["task_key"]: row["number"] for row in rows}
        is_full = error_key and len(rows) >= TASKS_PER_ERROR
        return by_task.get(task_key, rows[-1]["number"] if is_full else None)


def indexed(terms: Terms) -> Hashes:
    """The terms that candidates are found by."""
    weights = terms["weights"]
    hashes: Hashes = terms["hash"][(weights[:, Field.WHOLE] | weights[:, Field.KEY]) > 0]
    return hashes


def _key(text: str) -> int:
    return term_hash(" ".join(stems(mask(clean(text[:2000])))))


def _quantize(vector: Floats) -> bytes:
    """A byte for each dimension, which moves a cosine by about 0.001."""
    return bytes((vector * 127 / np.abs(vector).max()).round().astype(np.int8).tobytes())


def _entry(row: Row) -> Entry:
    vector = row["vector"] and np.frombuffer(row["vector"], np.int8)
    return Entry(**{**row, "terms": unpack(row["terms"]), "vector": vector})
