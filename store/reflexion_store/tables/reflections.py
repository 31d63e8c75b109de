"""Reflections, their occurrences, and the links that tie them to other records."""

from collections.abc import Iterable

from reflexion_store.database import Row
from reflexion_store.records import Link, LinkType, Occurrence, Reflection
from reflexion_store.sql import Where
from reflexion_store.tables.table import Table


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
        """The newest lessons that can be recalled, once for each task and role they occurred in."""
        where = Where.of(table="o", project=project).also(
            "r.state <> 'retired' AND r.confidence >= ?", min_confidence
        )
        return self._db.rows(
            "SELECT r.id AS reflection_id, r.lesson, r.next_time_approach AS advice, o.role,"
            " MAX(o.cycle) AS cycle, MAX(o.outcome) AS outcome"
            " FROM occurrences o JOIN reflections r ON r.id = o.reflection_id"
            f" WHERE {where.sql} GROUP BY r.id, o.role, COALESCE(o.task_id, o.task)"
            f" ORDER BY MAX(o.created_at) DESC, r.id, o.role LIMIT {limit:d}",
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
