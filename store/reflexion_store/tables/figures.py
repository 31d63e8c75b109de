"""Counts and sums across the tables, for one project or all, and for all time or a span of it.

Each is read from an index alone, which is what keeps a large store's dashboard quick.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from reflexion_store.database import Database, Row
from reflexion_store.records import Reflection
from reflexion_store.sql import Where
from reflexion_store.tables.evidence import HAS_A_FIX, IS_GENERIC, LESSONS_OF_CAUSE, WORKING_FIXES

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
    f" EXCEPT SELECT failure_id || '' FROM struggles WHERE passed = 1 OR EXISTS ({WORKING_FIXES})"
)
_SAVED = "CASE WHEN helped = 1 OR commands > baseline THEN baseline - commands END"
"""Only advice that was applied can have saved anything."""
_AT_ONCE = "passed = 1 AND (commands <= 2 OR helped = 1 AND COALESCE(baseline > commands, TRUE))"
"""A struggle that took at most one command more, or that advice shortened."""
_AFTER_TIME = "SUBSTR({}, 33)"
"""What was joined to a time, which has 32 characters, so that MAX would find the latest."""
_SUMS = {
    "reflections": "COUNT(*) AS reflections",
    "failures": "COUNT(*) AS failures, SUM(repeated) AS repeats",
    "model_calls": "COUNT(*) AS calls, SUM(input_tokens) AS input_tokens,"
    " SUM(output_tokens) AS output_tokens",
    "tasks": "COUNT(*) AS finished_tasks,"
    " COUNT(CASE WHEN status = 'succeeded' THEN 1 END) AS succeeded,"
    " SUM(CASE WHEN status = 'succeeded' THEN attempts END) AS attempts",
    "struggles": f"SUM(shown) AS shown, SUM(helped) AS helped, SUM({_SAVED}) AS commands_saved",
    "showings": "SUM(characters) AS characters,"
    " COUNT(CASE WHEN moment = 'briefing' AND characters > 0 THEN 1 END) AS briefings",
}
"""The part of an `Activity` that each table holds."""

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
    finished_tasks: int = 0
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

    def activity(self, *tables: str) -> Activity:
        """If tables are named, what the others hold is left at zero."""
        wheres = {table: self._where(table) for table in tables or _SUMS}
        parts = (
            f"(SELECT {_SUMS[table]} FROM {table} WHERE {where.sql}) AS of_{table}"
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
            costly, table = self._costly_repeats(), "failures"
            where = Where.of(project=self.project).also(
                f"CAST(id AS text) IN {costly.sql}", *costly.params
            )
            count = self._count(costly)
        else:
            table, condition = _COUNTED[figure]
            where = self._where(table).also(condition)
            count = self._rows("COUNT(*) AS n", table, "", where)[0]["n"]
        order = f"ORDER BY created_at DESC, id LIMIT {limit:d} OFFSET {offset:d}"
        return count, [row["id"] for row in self._rows("id", table, order, where)]

    def failing_lessons(self, limit: int) -> list[Row]:
        """Those that were mostly told in vain, since they were last edited, verified or restored.

        Each row has an `id`, and how many occasions were `told` it, `ignored` it, or `failed`.
        """
        where = self._where("showings").also(
            "lesson_id <> '' AND moment = 'failure' AND created_at > COALESCE((SELECT"
            " MAX(created_at) FROM events WHERE reflection_id = lesson_id"
            " AND state <> 'disputed'), '')"
        )
        return self.db.rows(
            "SELECT * FROM (SELECT lesson_id || '' AS id, COUNT(DISTINCT occasion) AS told,"
            " COUNT(DISTINCT CASE WHEN applied = 'no' THEN occasion END) AS ignored,"
            " COUNT(DISTINCT CASE WHEN passed = 0 OR applied = 'no' THEN occasion END) AS failed"
            f" FROM showings WHERE {where.sql} GROUP BY 1) AS lessons"
            " WHERE failed >= 2 AND 2 * failed > told"
            f" ORDER BY failed DESC, id LIMIT {limit:d}",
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

    def role_names(self) -> list[str]:
        """Those of the reflections, in order."""
        return sorted(row["role"] for row in self._rows("DISTINCT role", "reflections", ""))

    def mean_confidence(self, without: Sequence[Reflection] = ()) -> float:
        count = sum(kind["n"] for kind in self._kinds) - len(without)
        total = float(sum(kind["confidence"] for kind in self._kinds))
        return (total - sum(each.confidence for each in without)) / count if count else 0

    def top_lessons(
        self, limit: int, *, min_confidence: float, without: Sequence[Reflection] = ()
    ) -> list[str]:
        """The lessons drawn most often, then the verified ones, then the most confident."""
        where = self._scanning().also("state <> 'retired' AND confidence >= ?", min_confidence)
        order = "occurrences DESC, state = 'verified' DESC, confidence DESC, created_at DESC"
        ending, ids = f"ORDER BY {order} LIMIT {limit + len(without):d}", {e.id for e in without}
        rows = self._rows("id, lesson", "reflections", ending, where)
        return [row["lesson"] for row in rows if row["id"] not in ids][:limit]

    def pending_failures(self, *, unfixed: bool = False) -> int:
        """Those with no reflection. With `unfixed`, only those that nothing got past either."""
        return self._count(self._pending(unfixed))

    def costliest_causes(self, limit: int, *, unfixed: bool = False) -> list[Row]:
        """Each with its `commands`, `occasions` and latest `failure_id`. A slip of one is left out.

        With `unfixed`, so are those that have a lesson, or a fix that is offered.
        """
        causes = self._causes(limit, "SUM(commands) > 1" + f" AND NOT {HAS_A_FIX}" * unfixed)
        untaught = f"WHERE NOT EXISTS ({LESSONS_OF_CAUSE})" * unfixed
        order = "ORDER BY commands DESC, occasions DESC, cause"
        return self.db.rows(f"SELECT * FROM {causes.sql} AS c {untaught} {order}", causes.params)

    def recurring_causes(self, limit: int) -> list[Row]:
        """The same for those that came back most, with the `commands` after the first time."""
        causes, where = self._causes(limit, "COUNT(DISTINCT occasion) > 1"), self._struggles()
        own = f"FROM struggles WHERE {where.sql} AND cause = c.cause AND project = c.project"
        first = f"SELECT occasion {own} ORDER BY created_at || occasion LIMIT 1"
        return self.db.rows(
            f"SELECT cause, project, occasions, failure_id, (SELECT SUM(commands) {own}"
            f" AND occasion <> ({first})) AS commands FROM {causes.sql} AS c"
            " ORDER BY occasions DESC, 5 DESC, c.commands DESC, cause",
            [*where.params, *where.params, *causes.params],
        )

    def pending_ids(self, limit: int, offset: int) -> list[str]:
        """A page of the `pending_failures`, newest first."""
        pending = self._pending(unfixed=False)
        order = f"ORDER BY created_at || '' DESC, id LIMIT {limit:d} OFFSET {offset:d}"
        where = Where(f"id IN {pending.sql}", pending.params)
        return [row["id"] for row in self._rows("id", "failures", order, where)]

    def pending_errors(self) -> list[Row]:
        """The failures with no fix and no lesson, one row for each error, newest first.

        Each row has the latest failure's `id`, and how many `times` the error happened.
        """
        pending = self._pending(unfixed=True)
        # The search's rows tell in two look-ups what the records would tell in six.
        return self.db.rows(
            f"SELECT {_AFTER_TIME.format('latest')} AS id, times FROM (SELECT project, signature,"
            "  COUNT(*) AS times, MAX(created_at || id) AS latest"
            f"  FROM failures WHERE id IN {pending.sql}"
            f"  GROUP BY project, signature, CASE WHEN {IS_GENERIC} THEN task END) AS errors"
            " WHERE NOT EXISTS (SELECT 1 FROM search_signatures s JOIN search_entries e"
            "  USING (number) WHERE s.signature = errors.signature AND e.state <> 'retired'"
            "  AND COALESCE(e.project, errors.project) = errors.project) ORDER BY latest DESC",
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

    def _struggles(self) -> Where:
        return self._where("struggles").also("commands > 0")

    def _causes(self, limit: int, having: str) -> Where:
        """The costliest of those that meet a condition."""
        where, latest = self._struggles(), _AFTER_TIME.format("MAX(created_at || failure_id)")
        return Where(
            "(SELECT cause, project, COUNT(DISTINCT occasion) AS occasions,"
            f" SUM(commands) AS commands, {latest} AS failure_id"
            f" FROM struggles WHERE {where.sql} GROUP BY project, cause HAVING {having}"
            f" ORDER BY SUM(commands) DESC, occasions DESC, cause LIMIT {limit:d})",
            where.params,
        )

    def _count(self, ids: Where) -> int:
        return int(self.db.rows(f"SELECT COUNT(*) AS n FROM {ids.sql} AS ids", ids.params)[0]["n"])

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
