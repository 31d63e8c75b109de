"""Counts and sums across the tables, for one project or all, and for all time or since a moment."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from reflexion_store.database import Database, Row
from reflexion_store.tables.table import Where


@dataclass(frozen=True)
class Figures:
    db: Database
    project: str | None
    since: datetime | None

    def reflections_by(
        self, column: Literal["root_cause", "role", "state", "outcome"]
    ) -> dict[str, int]:
        """Counts, largest first. A success has no root cause, and is left out of that count."""
        where = self._where.also("outcome <> 'success'") if column == "root_cause" else self._where
        rows = self.db.rows(
            f"SELECT {column} AS name, COUNT(*) AS n FROM reflections WHERE {where.sql}"
            f" GROUP BY {column} ORDER BY n DESC, name",
            where.params,
        )
        return {row["name"]: row["n"] for row in rows}

    def roles(self) -> list[Row]:
        """Each role with its count of reflections and its latest cycle, the busiest first."""
        return self.db.rows(
            "SELECT role, COUNT(DISTINCT reflection_id) AS reflections, MAX(cycle) AS cycle"
            f" FROM occurrences WHERE {self._where.sql} GROUP BY role ORDER BY 2 DESC, role",
            self._where.params,
        )

    def mean_confidence(self) -> float:
        return float(self._one("AVG(confidence) AS mean", "reflections")["mean"] or 0)

    def top_lessons(self, limit: int, *, min_confidence: float) -> list[str]:
        """The lessons drawn most often, then the verified ones, then the most confident."""
        where = self._where.also("state <> 'retired' AND confidence >= ?", min_confidence)
        rows = self.db.rows(
            f"SELECT lesson FROM reflections WHERE {where.sql} ORDER BY occurrences DESC,"
            f" state = 'verified' DESC, confidence DESC, created_at DESC LIMIT {limit:d}",
            where.params,
        )
        return [row["lesson"] for row in rows]

    def failures(self) -> tuple[int, int]:
        """How many failures there are, and how many of them were repeats."""
        row = self._one("COUNT(*) AS n, SUM(repeated) AS repeats", "failures")
        return row["n"], int(row["repeats"] or 0)

    def tokens(self) -> tuple[int, int, int]:
        """Calls to a model, their input tokens and their output tokens."""
        sums = "COUNT(*) AS n, SUM(input_tokens) AS input, SUM(output_tokens) AS output"
        row = self._one(sums, "model_calls")
        return row["n"], int(row["input"] or 0), int(row["output"] or 0)

    @property
    def _where(self) -> Where:
        return Where.of(project=self.project, since=self.since)

    def _one(self, columns: str, table: str) -> Row:
        where = self._where
        return self.db.rows(f"SELECT {columns} FROM {table} WHERE {where.sql}", where.params)[0]
