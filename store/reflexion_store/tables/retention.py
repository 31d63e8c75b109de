"""Which records a store can do without."""

from datetime import datetime
from typing import NamedTuple

from reflexion_store.database import Database
from reflexion_store.sql import Where
from reflexion_store.tables.failures import PENDING

_PROVEN = (
    "SELECT id FROM reflections WHERE state = 'verified'"
    " UNION SELECT from_id FROM links WHERE type = 'SUPPORTS'"
)
_EVIDENCE = (
    "SELECT failure_id FROM events"
    f" WHERE kind = 'helped' AND failure_id IS NOT NULL AND reflection_id IN ({_PROVEN})"
)
# Once its list outgrows memory, PostgreSQL answers NOT IN by reading the list again for each row.
_UNLINKED = "NOT EXISTS (SELECT 1 FROM links WHERE from_id = runs.id)"
_DISPENSABLE = {
    "occurrences": ("created_at", f"reflection_id NOT IN ({_PROVEN})"),
    "failures": ("created_at", f"{PENDING} AND id NOT IN ({_EVIDENCE})"),
    "runs": ("created_at", f"id NOT IN (SELECT run_id FROM fixes) AND {_UNLINKED}"),
    "tasks": ("finished_at", "status IN ('succeeded', 'abandoned')"),
    "reviews": ("created_at", "1 = 1"),
}
"""For each table, the column that gives a record's age, and the condition on which it may go."""


class Aged(NamedTuple):
    time: datetime
    table: str
    id: str


def dispensable(db: Database, project: str | None) -> list[Aged]:
    """Oldest first: all but verified reflections, those behind a lesson, and their evidence."""
    found = []
    for table, (time, condition) in _DISPENSABLE.items():
        where = Where.of(project=project).also(f"{time} IS NOT NULL AND {condition}")
        rows = db.rows(f"SELECT id, {time} AS moment FROM {table} WHERE {where.sql}", where.params)
        found += [Aged(datetime.fromisoformat(row["moment"]), table, row["id"]) for row in rows]
    return sorted(found)
