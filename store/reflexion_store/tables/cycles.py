"""Cycle numbers, which order a project's work where clocks and ids cannot."""

from dataclasses import dataclass

from reflexion_store.database import Database


@dataclass(frozen=True)
class Cycles:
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
