"""Failures, which of them still wait for a reflection, and what a store can do without."""

from datetime import datetime
from typing import NamedTuple

from reflexion_store.database import Database
from reflexion_store.records import Failure
from reflexion_store.sql import Where
from reflexion_store.tables.table import Table

PENDING = "NOT EXISTS (SELECT 1 FROM occurrences o WHERE o.failure_id = failures.id)"
UNFIXED = "NOT EXISTS (SELECT 1 FROM fixes x WHERE x.failure_id = failures.id)"
NO_EVIDENCE = (
    "NOT EXISTS (SELECT 1 FROM events e WHERE e.failure_id = failures.id AND e.kind = 'helped')"
)

_PROVEN = (
    "SELECT id FROM reflections WHERE state = 'verified'"
    " UNION SELECT from_id FROM links WHERE type = 'SUPPORTS'"
)
_EVIDENCE = (
    "SELECT failure_id FROM events"
    f" WHERE kind = 'helped' AND failure_id IS NOT NULL AND reflection_id IN ({_PROVEN})"
)
_REUSED = "SELECT failure_id FROM fixes WHERE worked > 1 AND retired = 0"
# Once its list outgrows memory, PostgreSQL answers NOT IN by reading the list again for each row.
_UNLINKED = "NOT EXISTS (SELECT 1 FROM links WHERE from_id = runs.id)"
_DISPENSABLE = {
    "occurrences": ("created_at", f"reflection_id NOT IN ({_PROVEN})"),
    "failures": ("created_at", f"{PENDING} AND id NOT IN ({_EVIDENCE} UNION {_REUSED})"),
    "runs": ("created_at", f"id NOT IN (SELECT run_id FROM fixes) AND {_UNLINKED}"),
    "tasks": ("finished_at", "status IN ('succeeded', 'abandoned')"),
    **dict.fromkeys(("reviews", "struggles", "additions"), ("created_at", "1 = 1")),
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

    def newly_flaky(self, limit: int) -> list[Failure]:
        """Those of which no fix has been made yet."""
        return self._select(Where("flaky = 1 AND fix_id IS NULL"), f"LIMIT {limit:d}")

    def has_reflection(self, project: str, signature: str) -> bool:
        """Whether any failure with this signature has one."""
        where = Where.of(project=project, signature=signature)
        sql = f"SELECT 1 FROM failures WHERE {where.sql} AND NOT {PENDING} LIMIT 1"
        return bool(self._db.rows(sql, where.params))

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
