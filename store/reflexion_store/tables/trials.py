"""Tasks, and how they ended."""

from datetime import datetime

from reflexion_store.records import Task
from reflexion_store.tables.table import Table, Where


class Tasks(Table[Task]):
    def outcomes(self, *, project: str | None, since: datetime | None) -> tuple[int, int, int]:
        """How many tasks finished, how many of them succeeded, and the attempts that those took."""
        where = Where.of(project=project).also("finished_at >= ?", since or "")
        row = self._db.rows(
            "SELECT COUNT(*) AS finished,"
            " COUNT(CASE WHEN status = 'succeeded' THEN 1 END) AS succeeded,"
            " SUM(CASE WHEN status = 'succeeded' THEN attempts END) AS attempts"
            f" FROM tasks WHERE {where.sql}",
            where.params,
        )[0]
        return row["finished"], row["succeeded"], int(row["attempts"] or 0)
