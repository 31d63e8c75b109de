"""Failures, their reflections and the links between them, and what a store can do without."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from reflexion_store.database import Database, Row
from reflexion_store.records import Failure, Link, LinkType, Occurrence, Reflection
from reflexion_store.sql import Where
from reflexion_store.tables.table import Table

PENDING = "NOT EXISTS (SELECT 1 FROM occurrences o WHERE o.failure_id = failures.id)"
UNFIXED = "NOT EXISTS (SELECT 1 FROM fixes x WHERE x.failure_id = failures.id)"
NO_EVIDENCE = (
    "NOT EXISTS (SELECT 1 FROM events e WHERE e.failure_id = failures.id AND e.kind = 'helped')"
)
_LATELY_LEARNED = " UNION ".join(
    f"SELECT {table}.failure_id FROM episodes e JOIN struggles s ON s.id = e.id"
    " WHERE e.created_at < ? AND e.stored_at >= ?"
    for table in "es"
)

_PROVEN = (
    "SELECT id FROM reflections WHERE state = 'verified'"
    " UNION SELECT from_id FROM links WHERE type = 'SUPPORTS'"
)
_EVIDENCE = (
    "SELECT failure_id FROM events"
    f" WHERE kind = 'helped' AND failure_id IS NOT NULL AND reflection_id IN ({_PROVEN})"
)
_REUSED = (
    "SELECT failure_id FROM fixes WHERE (worked > 1 AND retired = 0) OR wording <> ''"
    " OR id IN (SELECT source_id FROM lessons)"
)
# Once its list outgrows memory, PostgreSQL answers NOT IN by reading the list again for each row.
_UNLINKED = "NOT EXISTS (SELECT 1 FROM links WHERE from_id = runs.id)"
_DISPENSABLE = {
    "occurrences": ("created_at", f"reflection_id NOT IN ({_PROVEN})"),
    "failures": ("created_at", f"{PENDING} AND id NOT IN ({_EVIDENCE} UNION {_REUSED})"),
    "runs": ("created_at", f"id NOT IN (SELECT run_id FROM fixes) AND {_UNLINKED}"),
    "tasks": ("finished_at", "status IN ('succeeded', 'abandoned')"),
    "showings": ("created_at", f"lesson_id NOT IN ({_PROVEN} UNION SELECT id FROM lessons)"),
    **dict.fromkeys(("reviews", "struggles"), ("created_at", "1 = 1")),
}
"""For each table, the column that gives a record's age, and the condition on which it may go."""


class Failures(Table[Failure]):
    def pending(
        self,
        limit: int,
        *,
        project: str | None,
        signature: str | None = None,
        since: datetime | None = None,
    ) -> list[Failure]:
        """Failures with no reflection, newest first."""
        where = Where.of(project=project, signature=signature, since=since)
        return self._latest(where.also(PENDING), limit)

    def has_reflection(self, project: str, signature: str) -> bool:
        """Whether any failure with this signature has one."""
        where = Where.of(project=project, signature=signature)
        return bool(self._values("1", where.also(f"NOT {PENDING}"), "LIMIT 1"))

    def analysed(
        self, limit: int, *, project: str, signature: str, since: datetime
    ) -> list[Failure]:
        """Failures that got an analysis of their own, not a cached one, since then."""
        where = Where.of(project=project, signature=signature).also(
            "EXISTS (SELECT 1 FROM occurrences o"
            " WHERE o.failure_id = failures.id AND o.cached = 0 AND o.created_at >= ?)",
            since,
        )
        return self._latest(where, limit)

    def expire(self, before: datetime) -> int:
        """Delete the captured failures that got neither a reflection nor a fix of their own."""
        where = Where.of(captured=True).also("created_at < ?", before)
        where = where.also(f"id NOT IN ({_LATELY_LEARNED})", *[before] * 4)
        return self._delete(where.also(PENDING).also(UNFIXED).also(NO_EVIDENCE))


class Aged(NamedTuple):
    time: datetime
    table: str
    id: str


def dispensable(db: Database, project: str | None) -> list[Aged]:
    """Oldest first: all but verified reflections, those behind a lesson, and reused fixes."""
    found = []
    for table, (time, condition) in _DISPENSABLE.items():
        where = Where.of(project=project).also(f"{time} IS NOT NULL AND {condition}")
        rows = db.rows(f"SELECT id, {time} AS moment FROM {table} WHERE {where.sql}", where.params)
        found += [Aged(datetime.fromisoformat(row["moment"]), table, row["id"]) for row in rows]
    return sorted(found)


class Reflections(Table[Reflection]):
    def of_signature(self, project: str, signature: str, limit: int) -> list[Reflection]:
        """The reflections on failures with this signature, newest first."""
        where = Where().also(
            "id IN (SELECT o.reflection_id FROM failures f"
            " JOIN occurrences o ON o.failure_id = f.id WHERE f.project = ? AND f.signature = ?)",
            project,
            signature,
        )
        return self._latest(where, limit)

    def of_failure(self, failure_id: str) -> list[Reflection]:
        """The reflections that this failure triggered, newest first."""
        where = Where().also(
            "id IN (SELECT reflection_id FROM occurrences WHERE failure_id = ?)", failure_id
        )
        return self._select(where, "ORDER BY created_at DESC")


class Occurrences(Table[Occurrence]):
    def observations(self, limit: int, *, project: str | None, min_confidence: float) -> list[Row]:
        """The newest lessons that can be recalled, once for each task and role they occurred in.

        One lesson is written on several captured failures at once, so those count as one.
        """
        where = Where.of(table="o", project=project).also(
            "r.state <> 'retired' AND r.confidence >= ?", min_confidence
        )
        return self._db.rows(
            "SELECT r.id AS reflection_id, r.lesson, r.next_time_approach AS advice,"
            " MIN(o.role) AS role,"
            " MAX(o.cycle) AS cycle, MAX(o.outcome) AS outcome"
            " FROM occurrences o JOIN reflections r ON r.id = o.reflection_id"
            " LEFT JOIN failures f ON o.task_id IS NULL AND f.id = o.failure_id"
            f" WHERE {where.sql} GROUP BY r.id, CASE f.captured WHEN 1 THEN ''"
            " ELSE o.role || ' ' || COALESCE(o.task_id, o.task) END"
            f" ORDER BY MAX(o.created_at) DESC, r.id, MIN(o.role) LIMIT {limit:d}",
            where.params,
        )


class Links(Table[Link]):
    def connect(self, from_id: str, type: LinkType, to_id: str, *, project: str) -> None:
        """Add the link, unless it is there."""
        with self._db.transaction():
            if not self.newest(from_id=from_id, type=type, to_id=to_id):
                self.add(Link(project=project, type=type, from_id=from_id, to_id=to_id))

    def around(self, record_id: str, limit: int) -> list[Link]:
        """The newest links from and to a record."""
        return self._latest(Where().also("(from_id = ? OR to_id = ?)", record_id, record_id), limit)

    def leaving(self, from_ids: Iterable[str], type: LinkType) -> list[Link]:
        return [link for link in self.among(from_ids, by="from_id") if link.type is type]
