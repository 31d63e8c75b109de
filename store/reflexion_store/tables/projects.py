"""Projects, which exist only as the `project` of records: their earlier names and their cycles."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from reflexion_store.database import Database, Row
from reflexion_store.records import Alias
from reflexion_store.sql import batches
from reflexion_store.tables.table import Table

_TELLING = ("failures", "reflections", "fixes", "lessons", "runs", "tasks", "reviews", "tokens")
"""A name is in use if one of these has it. The other tables follow from them, or expire."""


class Known(NamedTuple):
    """What a store knows of a name."""

    alias: Alias | None
    last_written_at: datetime | None


@dataclass(frozen=True)
class Projects:
    db: Database
    aliases: Table[Alias]
    tables: Callable[[], list[Table[Any]]]

    def look_up(self, names: Sequence[str]) -> dict[str, Known]:
        """These names, the projects that they stand for, and the other aliases of those."""
        times = ", ".join(
            f"(SELECT MAX(created_at) FROM {table} WHERE project = n.name) AS {table}"
            for table in _TELLING
        )
        known = dict.fromkeys(names, Known(None, None))
        for batch in batches(names):
            rows = self.db.rows(
                f"WITH asked (name) AS (VALUES {', '.join(['(?)'] * len(batch))}),"
                " meant (name) AS (SELECT project FROM aliases JOIN asked ON id = name"
                "  UNION SELECT name FROM asked),"
                " n (name) AS (SELECT id FROM aliases JOIN meant ON project = name"
                "  UNION SELECT name FROM meant)"
                f" SELECT n.name, a.project, a.created_at, {times}"
                " FROM n LEFT JOIN aliases a ON a.id = n.name",
                batch,
            )
            known |= {row["name"]: _known(row) for row in rows}
        return known

    def is_used(self, name: str) -> bool:
        return self.look_up([name])[name].last_written_at is not None

    def counts(self) -> dict[str, dict[str, int]]:
        """For each project, how many records it has in each table that tells."""
        selects = (
            f"SELECT project, '{table}' AS kind, COUNT(*) AS n FROM {table} GROUP BY project"
            for table in _TELLING
        )
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        for row in self.db.rows(" UNION ALL ".join(selects)):
            counts[row["project"]][row["kind"]] = row["n"]
        return counts

    def move(self, old: str, new: str) -> None:
        """Every record, token and alias. The index follows, and keeps its vectors."""
        with self.db.transaction():
            self.aliases.delete([new])
            self.db.execute("DELETE FROM surveys WHERE project IN (?, ?, '*')", [old, new])
            for name in (*(table.name for table in self.tables()), "search_entries"):
                self.db.execute(f"UPDATE {name} SET project = ? WHERE project = ?", [new, old])

    def point(self, name: str, *, at: str) -> None:
        """Make a name an alias. One alias never leads to another."""
        with self.db.transaction():
            self.aliases.delete([name])
            self.aliases.reassign("project", [name], at)
            self.aliases.add(Alias(id=name, project=at))


def _known(row: Row) -> Known:
    alias = row["project"] and Alias(
        id=row["name"], project=row["project"], created_at=row["created_at"]
    )
    last = max(filter(None, (row[table] for table in _TELLING)), default=None)
    return Known(alias, last and datetime.fromisoformat(last))


@dataclass(frozen=True)
class Cycles:
    """Their numbers order a project's work where clocks and ids cannot."""

    db: Database

    def highest(self, project: str) -> int:
        """0 in a new project."""
        return self._max(("failures", "occurrences", "tasks"), "project = ?", [project]) or 0

    def of_task(self, project: str, task_id: str | None) -> int | None:
        if task_id is None:
            return None
        # The expression keeps the planner on the task's index, not on the project's larger one.
        tables = ("failures", "occurrences", "runs")
        cycle = self._max(tables, "task_id = ? AND project || '' = ?", [task_id, project])
        if cycle is None:
            return self._max(("tasks",), "id = ? AND project || '' = ?", [task_id, project])
        return cycle

    def next(self, project: str, task_id: str | None = None) -> int:
        """The task's cycle if it has one, else a new one."""
        cycle = self.of_task(project, task_id)
        return self.highest(project) + 1 if cycle is None else cycle

    def current(self, project: str, task_id: str | None = None) -> int:
        """The task's cycle if it has one, else the one that is under way."""
        cycle = self.of_task(project, task_id)
        return max(self.highest(project), 1) if cycle is None else cycle

    def _max(self, tables: tuple[str, ...], condition: str, params: list[str]) -> int | None:
        selects = (f"SELECT MAX(cycle) AS cycle FROM {table} WHERE {condition}" for table in tables)
        rows = self.db.rows(" UNION ALL ".join(selects), params * len(tables))
        return max((row["cycle"] for row in rows if row["cycle"] is not None), default=None)
