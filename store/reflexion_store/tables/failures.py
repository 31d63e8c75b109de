"""Failures, and which of them still wait for a reflection."""

from datetime import datetime

from reflexion_store.records import Failure
from reflexion_store.sql import Where
from reflexion_store.tables.table import Table

PENDING = "NOT EXISTS (SELECT 1 FROM occurrences o WHERE o.failure_id = failures.id)"
UNFIXED = "NOT EXISTS (SELECT 1 FROM fixes x WHERE x.failure_id = failures.id)"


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
        """Delete the captured failures that got neither a reflection nor a fix."""
        where = Where.of(captured=True).also("created_at < ?", before)
        return self._delete(where.also(PENDING).also(UNFIXED))
