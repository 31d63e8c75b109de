"""Runs and what is worked out from them: changes, fixes and events."""

from datetime import datetime

from reflexion_store.records import Change, Event, EventKind, Fix, Run
from reflexion_store.sql import Where
from reflexion_store.tables.table import Table


class Runs(Table[Run]):
    def last_with_signal(self, type: str, *, project: str, folder: str, command: str) -> Run | None:
        where = Where.of(project=project, folder=folder, command=command)
        return next(iter(self._latest(where.also("signals LIKE ?", f'%"{type}"%'), 1)), None)

    def expire(self, before: datetime) -> int:
        """Delete old runs, except those that proved a fix."""
        where = Where().also("created_at < ?", before)
        return self._delete(where.also("id NOT IN (SELECT run_id FROM fixes)"))


class ChangeLog(Table[Change]):
    def drop_unwatched(self) -> int:
        """Delete the changes that no failing check can need, as they came before it."""
        return self._delete(
            Where(
                "NOT EXISTS (SELECT 1 FROM checks c"
                " WHERE c.project = changes.project AND c.created_at <= changes.created_at)"
            )
        )


class Fixes(Table[Fix]):
    def last_of_reflection(self, reflection_id: str) -> Fix | None:
        """The newest fix of a failure that triggered the reflection, or that it helped with."""
        where = Where().also(
            "failure_id IN (SELECT failure_id FROM occurrences WHERE reflection_id = ?"
            " UNION SELECT failure_id FROM events WHERE reflection_id = ? AND kind = ?)",
            reflection_id,
            reflection_id,
            EventKind.HELPED,
        )
        return next(iter(self._latest(where, 1)), None)


class Events(Table[Event]):
    def fruitless_occasions(self, reflection_id: str) -> int:
        """In how many tasks or conversations it was shown since it last helped or changed state."""
        rows = self._db.rows(
            "SELECT COUNT(DISTINCT occasion) AS n FROM events e"
            " WHERE reflection_id = ? AND kind = ? AND created_at > COALESCE("
            "(SELECT MAX(created_at) FROM events WHERE reflection_id = ? AND kind <> ?), '')"
            " AND NOT EXISTS (SELECT 1 FROM failures f WHERE f.id = e.failure_id AND f.flaky = 1)",
            [reflection_id, EventKind.SHOWN.value] * 2,
        )
        return int(rows[0]["n"])
