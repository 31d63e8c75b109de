"""Counts and sums across the tables, for one project or all, and for all time or a span of it.

Each is read from an index alone, which is what keeps a large store's dashboard quick.
"""

from collections import Counter
from dataclasses import astuple, dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from reflexion_store.database import Database, Row
from reflexion_store.sql import Where
from reflexion_store.tables.evidence import HAS_A_FIX, WORKING_FIXES

_TIMES = {
    "failures": "created_at",
    "reflections": "created_at",
    "model_calls": "created_at",
    "tasks": "finished_at",
    "struggles": "created_at",
    "showings": "created_at",
}
"""The column by which each table's rows fall into a span."""
_TIMED_BY_PROJECT = ("struggles", "showings")
"""Their index of times starts with the project, so a span is sought in each project in turn."""
_UNLESS_FIXED = (
    " EXCEPT SELECT id FROM failures WHERE flaky = 1 OR fix_id <> ''"
    " EXCEPT SELECT failure_id FROM fixes"
    f" EXCEPT SELECT failure_id FROM struggles WHERE passed = 1 OR EXISTS ({WORKING_FIXES})"
)
_SAVED = "CASE WHEN helped = 1 OR commands > baseline THEN baseline - commands END"
"""Only advice that was applied can have saved anything."""
_AT_ONCE = "passed = 1 AND (commands <= 2 OR helped = 1 AND COALESCE(baseline > commands, TRUE))"
"""A struggle that took at most one command more, or that advice shortened."""
_IS_GENERIC = "SUBSTR(signature, 1, 8) = 'generic-'"
"""Such an error says only that something failed, so unrelated commands share it."""

Figure = Literal["advised", "helped", "unhelped", "saved", "cost", "held", "repeats"]
_COUNTED = {
    "advised": ("struggles", "shown = 1"),
    "helped": ("struggles", "helped = 1"),
    "unhelped": ("struggles", "shown = 1 AND helped = 0"),
    "saved": ("struggles", f"{_SAVED} <> 0"),
    "held": ("showings", "characters > 0 AND moment = 'before'"),
    "cost": ("showings", "characters > 0"),
}


@dataclass(frozen=True)
class Activity:
    """What happened in a span. The activities of two spans add up."""

    reflections: int = 0
    failures: int = 0
    repeats: int = 0
    finished: int = 0
    succeeded: int = 0
    attempts: int = 0
    """Of the tasks that succeeded."""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    costly_repeats: int = 0
    shown: int = 0
    helped: int = 0
    commands_saved: int = 0
    briefings: int = 0
    characters: int = 0

    def __add__(self, other: "Activity") -> "Activity":
        return Activity(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Figures:
    db: Database
    project: str | None
    since: datetime | None
    until: datetime | None = None

    def activity(self) -> Activity:
        sums = {
            "reflections": "COUNT(*) AS reflections",
            "failures": "COUNT(*) AS failures, SUM(repeated) AS repeats",
            "model_calls": "COUNT(*) AS calls, SUM(input_tokens) AS input_tokens,"
            " SUM(output_tokens) AS output_tokens",
            "tasks": "COUNT(*) AS finished,"
            " COUNT(CASE WHEN status = 'succeeded' THEN 1 END) AS succeeded,"
            " SUM(CASE WHEN status = 'succeeded' THEN attempts END) AS attempts",
            "struggles": "SUM(shown) AS shown, SUM(helped) AS helped,"
            f" SUM({_SAVED}) AS commands_saved",
            "showings": "SUM(characters) AS characters,"
            " COUNT(CASE WHEN moment = 'briefing' AND characters > 0 THEN 1 END) AS briefings",
        }
        wheres = {table: self._where(table) for table in sums}
        parts = (
            f"(SELECT {sums[table]} FROM {table} WHERE {where.sql}) AS of_{table}"
            for table, where in wheres.items()
        )
        params = [param for where in wheres.values() for param in where.params]
        costly = self._costly_repeats()
        [row] = self.db.rows(
            f"SELECT * FROM {', '.join(parts)},"
            f" (SELECT COUNT(*) AS costly_repeats FROM {costly.sql} AS costly) AS of_repeats",
            [*params, *costly.params],
        )
        return Activity(**{name: int(value or 0) for name, value in row.items()})

    def behind(self, figure: Figure, limit: int, offset: int) -> tuple[int, list[str]]:
        """How many struggles, showings or failures make a figure, and a page of their ids."""
        if figure == "repeats":
            costly = self._costly_repeats()
            table, where = "failures", Where(f"id IN {costly.sql}", costly.params)
        else:
            table, condition = _COUNTED[figure]
            where = self._where(table).also(condition)
        [counted] = self._rows("COUNT(*) AS n", table, "", where)
        order = f"ORDER BY created_at DESC, id LIMIT {limit:d} OFFSET {offset:d}"
        return counted["n"], [row["id"] for row in self._rows("id", table, order, where)]

    def failing_lessons(self, limit: int) -> list[Row]:
        """Those that were mostly told in vain, since they were last edited, verified or restored.

        Each row counts the occasions that were `told` one, `ignored` it, or where it `failed`.
        """
        where = self._where("showings").also(
            "lesson_id <> '' AND moment = 'failure' AND created_at > COALESCE((SELECT"
            " MAX(created_at) FROM events WHERE reflection_id = lesson_id"
            " AND state <> 'disputed'), '')"
        )
        return self.db.rows(
            "SELECT * FROM (SELECT lesson_id, COUNT(DISTINCT occasion) AS told,"
            " COUNT(DISTINCT CASE WHEN applied = 'no' THEN occasion END) AS ignored,"
            " COUNT(DISTINCT CASE WHEN passed = 0 OR applied = 'no' THEN occasion END) AS failed"
            f" FROM showings WHERE {where.sql} GROUP BY lesson_id) AS lessons"
            " WHERE failed >= 2 AND 2 * failed > told"
            f" ORDER BY failed DESC, lesson_id LIMIT {limit:d}",
            where.params,
        )

    def extent(self) -> tuple[datetime, datetime] | None:
        """When the first and the last of that activity happened."""
        times = [
            datetime.fromisoformat(row["moment"])
            for table, time in _TIMES.items()
            for order in ("ASC", "DESC")
            for row in self._rows(f"{time} AS moment", table, f"ORDER BY {time} {order} LIMIT 1")
        ]
        return (min(times), max(times)) if times else None

    def reflections_by(
        self, column: Literal["root_cause", "role", "state", "outcome"]
    ) -> dict[str, int]:
        """Counts, largest first. A success has no root cause, and is left out of that count."""
        counts: Counter[str] = Counter()
        for kind in self._kinds:
            if column != "root_cause" or kind["outcome"] != "success":
                counts[kind[column]] += kind["n"]
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

    def roles(self) -> list[Row]:
        """Each role with its count of reflections and its latest cycle, the busiest first."""
        columns = "role, COUNT(DISTINCT reflection_id) AS reflections, MAX(cycle) AS cycle"
        return self._rows(columns, "occurrences", "GROUP BY role ORDER BY 2 DESC, role")

    def mean_confidence(self) -> float:
        count = sum(kind["n"] for kind in self._kinds)
        return float(sum(kind["confidence"] for kind in self._kinds) / count) if count else 0

    def top_lessons(self, limit: int, *, min_confidence: float) -> list[str]:
        """The lessons drawn most often, then the verified ones, then the most confident."""
        where = self._scanning().also("state <> 'retired' AND confidence >= ?", min_confidence)
        order = "occurrences DESC, state = 'verified' DESC, confidence DESC, created_at DESC"
        rows = self._rows("lesson", "reflections", f"ORDER BY {order} LIMIT {limit:d}", where)
        return [row["lesson"] for row in rows]

    def failures(self) -> tuple[int, int]:
        """How many failures there are, and how many of them were repeats."""
        activity = self.activity()
        return activity.failures, activity.repeats

    def pending_failures(self, *, unfixed: bool = False) -> int:
        """Those with no reflection. With `unfixed`, only those that nothing got past either."""
        pending = self._pending(unfixed)
        [row] = self.db.rows(f"SELECT COUNT(*) AS n FROM {pending.sql} AS pending", pending.params)
        return int(row["n"])

    def costliest_causes(self, limit: int, *, unfixed: bool, met_by: int = 1) -> list[Row]:
        """Each with its `commands`, those of them spent `again`, `occasions` and a `failure_id`."""
        where = self._where("struggles").also("commands > 0")
        # A time has 32 characters, so what is joined to the earliest or latest starts at the 33rd.
        return self.db.rows(
            f"SELECT *, commands - (SELECT SUM(commands) FROM struggles WHERE {where.sql}"
            "  AND cause = met.cause AND project || '' = met.project AND occasion = met.earliest)"
            " AS again FROM (SELECT cause, project, COUNT(DISTINCT occasion) AS occasions,"
            "  SUM(commands) AS commands, SUBSTR(MIN(created_at || occasion), 33) AS earliest,"
            "  SUBSTR(MAX(created_at || failure_id), 33) AS failure_id"
            f"  FROM struggles WHERE {where.sql} GROUP BY project, cause"
            f"  HAVING COUNT(DISTINCT occasion) >= {met_by:d}{f' AND NOT {HAS_A_FIX}' * unfixed}"
            f"  ORDER BY SUM(commands) DESC, occasions DESC, cause LIMIT {limit:d}) AS met"
            " ORDER BY commands DESC, occasions DESC, cause",
            [*where.params, *where.params],
        )

    def pending_ids(self, limit: int, offset: int, *, unfixed: bool = False) -> list[str]:
        """A page of the `pending_failures`, newest first."""
        pending = self._pending(unfixed)
        rows = self.db.rows(
            f"SELECT id FROM failures WHERE id IN {pending.sql}"
            f" ORDER BY created_at || '' DESC, id LIMIT {limit:d} OFFSET {offset:d}",
            pending.params,
        )
        return [row["id"] for row in rows]

    def pending_errors(self) -> list[Row]:
        """The failures with no fix and no lesson, one row for each error, newest first.

        Each row has the latest failure's `id`, and how many `times` the error happened.
        """
        pending = self._pending(unfixed=True)
        return self.db.rows(
            "SELECT id, times FROM (SELECT id, project, signature, created_at, COUNT(*) OVER same"
            "  AS times, ROW_NUMBER() OVER (same ORDER BY created_at DESC) AS recency"
            f"  FROM failures WHERE id IN {pending.sql} WINDOW same AS (PARTITION BY project,"
            f"  signature, CASE WHEN {_IS_GENERIC} THEN task END)) AS errors"
            f" WHERE recency = 1 AND ({_IS_GENERIC} OR NOT EXISTS (SELECT 1 FROM failures f"
            "  WHERE f.project = errors.project AND f.signature = errors.signature AND EXISTS ("
            "   SELECT 1 FROM occurrences o JOIN reflections r ON r.id = o.reflection_id"
            "   WHERE o.failure_id = f.id AND r.state <> 'retired'))) ORDER BY created_at DESC, id",
            pending.params,
        )

    def successes_by_attempts(self) -> dict[str, int]:
        ending = "AND status = 'succeeded' GROUP BY attempts ORDER BY attempts"
        rows = self._rows("attempts, COUNT(*) AS n", "tasks", ending)
        return {str(row["attempts"]): row["n"] for row in rows}

    def projects(self) -> list[str]:
        """Those with anything to show."""
        tables = ("reflections", "failures", "tasks", "runs", "reviews")
        return sorted({row["name"] for each in tables for row in self.db.rows(_projects_in(each))})

    @cached_property
    def _kinds(self) -> list[Row]:
        """Every count of reflections, in one pass."""
        kind = "project, outcome, state, root_cause, role"
        where = self._within(Where.of(project=self.project), "created_at || ''")
        columns = f"{kind}, COUNT(*) AS n, SUM(confidence) AS confidence"
        return self._rows(columns, "reflections", f"GROUP BY {kind}", where)

    def _costly_repeats(self) -> Where:
        """The ids of the failures that were known already, and were not put right at once."""
        failed, met = self._where("failures"), self._where("struggles")
        again = f"SELECT failure_id FROM struggles WHERE {met.sql} AND repeated = 1"
        return Where(
            f"(SELECT id FROM failures WHERE {failed.sql} AND repeated = 1"
            f" UNION {again} AND EXISTS (SELECT 1 FROM failures WHERE id = failure_id)"
            f" EXCEPT {again} AND {_AT_ONCE})",
            [*failed.params, *met.params, *met.params],
        )

    def _pending(self, unfixed: bool) -> Where:
        # In the order of ids the two indexes merge, where NOT EXISTS would seek once for each row.
        # SQLite keeps a subquery's order only if it has a limit.
        where = self._scanning()
        return Where(
            f"(SELECT id FROM failures WHERE {where.sql}"
            f" EXCEPT SELECT failure_id FROM occurrences{_UNLESS_FIXED * unfixed}"
            f" ORDER BY 1 LIMIT {2**31 - 1})",
            where.params,
        )

    def _rows(self, columns: str, table: str, ending: str, where: Where | None = None) -> list[Row]:
        where = where or self._where(table)
        sql = f"SELECT {columns} FROM {table} WHERE {where.sql} {ending}"
        return self.db.rows(sql, where.params)

    def _where(self, table: str) -> Where:
        time = _TIMES.get(table, "created_at")
        where = Where.of(project=self.project)
        if table in _TIMED_BY_PROJECT and self.since and self.project is None:
            where = where.also(f"project IN ({_projects_in(table)})")
        if time == "finished_at" and not self.since:
            where = where.also("finished_at >= ''")
        return self._within(where, time)

    def _scanning(self) -> Where:
        """As expressions, the conditions leave the planner on the index that gives the order."""
        where = Where().also("project || '' = ?", self.project) if self.project else Where()
        return self._within(where, "created_at || ''")

    def _within(self, where: Where, time: str) -> Where:
        where = where.also(f"{time} >= ?", self.since) if self.since else where
        return where.also(f"{time} < ?", self.until) if self.until else where


def _projects_in(table: str) -> str:
    """A query that hops from each project to the next in an index, where DISTINCT reads it all."""
    return (
        f"WITH RECURSIVE hops (name) AS (SELECT MIN(project) FROM {table} UNION ALL"
        f" SELECT (SELECT MIN(project) FROM {table} WHERE project > hops.name)"
        " FROM hops WHERE hops.name IS NOT NULL)"
        " SELECT name FROM hops WHERE name IS NOT NULL"
    )
