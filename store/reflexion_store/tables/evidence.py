"""Runs and what is worked out from them: changes, fixes, struggles and showings."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

from reflexion_store.database import Row
from reflexion_store.records import (
    Bookmark,
    Change,
    Episode,
    Failure,
    Fix,
    Inquiry,
    OpenFailure,
    Run,
    Showing,
    Struggle,
    Terms,
)
from reflexion_store.sql import Where, marks, to_column
from reflexion_store.tables.table import NEWEST_FIRST, OLDEST_FIRST, Table

FIRST_FAILED = "COALESCE(c.first_failed_at, c.created_at)"
OFFERED = "terms IN ('offered', 'worded')"
WORKING_FIXES = (
    "SELECT 1 FROM fixes x WHERE x.cause = struggles.cause AND x.project = struggles.project"
    " AND x.retired = 0 AND x.misses < 3"
    " AND (x.failed < 2 OR x.failed <= x.worked * CASE x.kind WHEN 'retry' THEN 3 ELSE 1 END)"
)
"""Those of a struggle's cause that are not retired, and do not keep failing."""
HAS_A_FIX = f"EXISTS ({WORKING_FIXES} AND x.{OFFERED})"
"""One that is offered, as far as the store can tell. The service also looks at today's files."""
LONG_STRUGGLE = 10
"""In commands."""
_STANDING = "JOIN reflections r ON r.id = o.reflection_id AND r.state IN ('unverified', 'verified')"
_LESSONS = f"struggles t JOIN occurrences o ON o.failure_id = t.failure_id {_STANDING}"
"""Each struggle `t`, with each reflection `r` on its failure that still stands."""
IS_GENERIC = "SUBSTR(signature, 1, 8) = 'generic-'"
"""Such an error says only that something failed, so unrelated commands share it."""
LESSONS_OF_CAUSE = (
    "SELECT r.id, r.created_at FROM (SELECT DISTINCT signature AS signed,"
    f"  CASE WHEN {IS_GENERIC} THEN f.id END AS alone FROM struggles t"
    "  JOIN failures f ON f.id = t.failure_id WHERE t.cause = c.cause AND t.project = c.project"
    " ) AS errors CROSS JOIN failures g"
    f" JOIN occurrences o ON o.failure_id = g.id {_STANDING}"
    " WHERE g.project = c.project AND g.signature = signed AND (alone IS NULL OR alone = g.id)"
    " UNION ALL SELECT x.id, x.created_at FROM fixes x WHERE x.cause = c.cause"
    " AND x.project = c.project AND x.terms || '' = 'worded' AND x.retired = 0"
)
"""The cause `c` has a lesson if a reflection stands on one of its errors, or a fix was worded."""


class Runs(Table[Run]):
    def last_with_signal(self, type: str, *, project: str, folder: str, command: str) -> Run | None:
        where = Where.of(project=project, folder=folder, command=command)
        return self._first(where.also("signals LIKE ?", f'%"{type}"%'), NEWEST_FIRST)

    def exceed(self, most: int, *, project: str, since: datetime, until: datetime) -> bool:
        """Whether there were more than so many in that time."""
        where = Where.of(project=project, since=since).also("created_at < ?", until)
        return bool(self._values("1", where, f"LIMIT 1 OFFSET {most:d}"))

    def expire(self, before: datetime) -> int:
        """Delete old runs, except those that proved a fix."""
        where = Where().also("created_at < ?", before)
        return self._delete(where.also("id NOT IN (SELECT run_id FROM fixes)"))


class Checks(Table[OpenFailure]):
    def of_jobs(self, project: str, agent: str, jobs: Sequence[str]) -> list[OpenFailure]:
        """Oldest first."""
        where = Where.of(project=project, agent=agent).also(f"job IN ({marks(jobs)})", *jobs)
        return self._select(where, OLDEST_FIRST) if jobs else []


class ChangeLog(Table[Change]):
    def between(self, project: str, since: datetime, until: datetime) -> list[Change]:
        where = Where.of(project=project, since=since).also("created_at <= ?", until)
        return self._select(where, OLDEST_FIRST)

    def drop_unwatched(self, project: str | None = None) -> int:
        """Delete the changes that no failing check can need, as they came before it."""
        if project:  # The index finds these, where the statement below reads every change.
            oldest = f"SELECT COALESCE(MIN({FIRST_FAILED}), '9') FROM checks c WHERE project = ?"
            return self._delete(Where.of(project=project).also(f"created_at < ({oldest})", project))
        return self._delete(
            Where(
                "NOT EXISTS (SELECT 1 FROM checks c"
                f" WHERE c.project = changes.project AND {FIRST_FAILED} <= changes.created_at)"
            )
        )


class Fixes(Table[Fix]):
    def for_causes(
        self, projects: Sequence[str], causes: Sequence[str], jobs: Sequence[str], signature: str
    ) -> list[Fix]:
        """Those that may be offered: for these causes or jobs, and the edits for this very error.

        With no project named, those of all are read.
        """
        scope = Where(f"project IN ({marks(projects)})", tuple(projects)) if projects else Where()
        offered = scope.also(OFFERED)
        wheres = [
            offered.also(f"cause IN ({marks(causes)})", *causes),
            scope.also("terms || '' = ? AND signature = ?", Terms.IF_UNDONE, signature),
            *([offered.also(f"job IN ({marks(jobs)})", *jobs)] if jobs else []),
        ]
        found = self._db.together(*(partial(self._select, each) for each in wheres))
        return list({fix.id: fix for fixes in found for fix in fixes}.values())

    def ids(self) -> set[str]:
        return set(self._values("id", Where()))

    def to_run(self, project: str, programs: Sequence[str] = ()) -> list[Fix]:
        """The offered ones that are commands to run. With `programs`, those that name one."""
        where = Where.of(project=project).also(f"{OFFERED} AND kind IN ('command', 'setup')")
        named = " OR ".join(["commands LIKE ?"] * len(programs)) or "1 = 1"
        return self._select(where.also(f"({named})", *(f"%{each}%" for each in programs)))

    def of_failures(self, failures: Sequence[Failure]) -> list[Fix]:
        """Oldest first, whether they were first seen there or only used again."""
        first_seen = self.pluck("id", (each.id for each in failures), by="failure_id")
        return self.among({*first_seen, *(each.fix_id for each in failures if each.fix_id)})


class Struggles(Table[Struggle]):
    def open_with(self, project: str, occasion: str, causes: Sequence[str]) -> list[Struggle]:
        """Newest first."""
        where = Where.of(occasion=occasion).also("is_open = 1 AND project || '' = ?", project)
        where = where.also(f"cause || '' IN ({marks(causes)})", *causes)
        return self._select(where, "ORDER BY created_at DESC")

    def count_commands(self, count: int, *, occasion: str, agent: str, up_to: int) -> None:
        self._db.execute_many(
            "UPDATE struggles SET idle = idle + ?"
            " WHERE occasion = ? AND is_open = 1 AND agent = ? AND idle <= ?",
            [[count, occasion, agent, up_to]],
        )

    def first_with(self, cause: str, *, before: Struggle) -> Struggle | None:
        """The first that got past the cause, or else the first that met it."""
        where = Where.of(cause=cause, project=before.project).also("commands > 0")
        where = where.also("created_at || '' < ?", before.created_at)
        return self._first(where, "ORDER BY passed DESC, created_at")

    def recurring(self, project: str, kinds: Sequence[str], *, met_by: int) -> list[Row]:
        """The causes of these kinds that so many occasions met, the costliest first.

        One that nobody mended and a model has answered is left out, as an old finding.
        Each row has the `cause`, when it was `last_met`, and a `failure_id`.
        """
        ranges = " OR ".join(["(cause >= ? AND cause < ?)"] * len(kinds))
        return self._db.rows(
            "SELECT cause, MAX(created_at) AS last_met, MAX(failure_id) AS failure_id"
            f" FROM struggles WHERE project || '' = ? AND ({ranges})"
            " AND failure_id IN (SELECT id FROM failures) GROUP BY cause"
            f" HAVING COUNT(DISTINCT occasion) >= {met_by:d}"
            " AND (MAX(passed) = 1 OR COUNT(CASE inquiry WHEN 'answered' THEN 1 END) = 0)"
            " ORDER BY SUM(commands) DESC, cause",
            [project, *(f"{kind}{end}" for kind in kinds for end in ":;")],
        )

    def lessons_on(self, projects: Sequence[str], causes: Sequence[str]) -> list[Row]:
        """The reflections on these causes, newest first: `id`, `cause` and an `occurrence_id`."""
        if not (projects and causes):
            return []
        return self._db.rows(
            f"SELECT r.id, t.cause, r.confidence, r.created_at, MAX(o.id) AS occurrence_id"
            f" FROM {_LESSONS} WHERE t.cause IN ({marks(causes)})"
            f" AND t.project || '' IN ({marks(projects)})"
            " GROUP BY r.id, t.cause, r.confidence, r.created_at ORDER BY r.created_at DESC",
            [*causes, *projects],
        )

    def newest_lesson(self, project: str, cause: str) -> str | None:
        """The id of the cause's newest lesson, if it has any."""
        newest = f"SELECT id FROM ({LESSONS_OF_CAUSE}) AS l ORDER BY created_at DESC, id LIMIT 1"
        sql = f"SELECT ({newest}) AS id FROM (SELECT ? AS project, ? AS cause) AS c"
        found: str | None = self._db.rows(sql, [project, cause])[0]["id"]
        return found

    def untaught(self, project: str | None, *, returns: int) -> list[Row]:
        """The causes with no lesson that came back or were long, and are not answered already.

        Each row has the `project`, `cause`, `commands`, `occasions` and the `longest` struggle.
        """
        # Most causes are met once and briefly, and this leaves them out before any row is read.
        where = Where.of(project=project).also(
            "commands > 0 AND cause IN (SELECT cause FROM struggles GROUP BY cause"
            f" HAVING COUNT(*) >= {returns:d}"
            f" UNION SELECT cause || '' FROM struggles WHERE commands >= {LONG_STRUGGLE})"
        )
        unanswered = "COUNT(DISTINCT CASE WHEN inquiry <> 'answered' THEN occasion END)"
        return self._db.rows(
            "SELECT * FROM (SELECT project, cause, SUM(commands) AS commands,"
            " MAX(commands) AS longest, COUNT(DISTINCT occasion) AS occasions FROM struggles s"
            f" WHERE {where.sql} AND EXISTS (SELECT 1 FROM failures f WHERE f.id = s.failure_id)"
            f" GROUP BY cause, project HAVING {unanswered} >= {returns:d}"
            f" OR (MAX(commands) >= {LONG_STRUGGLE}"
            "  AND MIN(CASE inquiry WHEN 'answered' THEN 0 ELSE 1 END) = 1)) AS c"
            f" WHERE NOT EXISTS ({LESSONS_OF_CAUSE}) ORDER BY commands DESC, cause",
            where.params,
        )

    def taught(self, project: str, *, met_by: int) -> list[Row]:
        """The causes with a lesson that so many occasions met, the costliest first."""
        return self._db.rows(
            "SELECT cause, MAX(created_at) AS last_met FROM struggles WHERE project || '' = ?"
            f" AND cause IN (SELECT t.cause FROM {_LESSONS} WHERE r.project = ?) GROUP BY cause"
            f" HAVING COUNT(DISTINCT occasion) >= {met_by:d} ORDER BY SUM(commands) DESC, cause",
            [project, project],
        )

    def hardest_won(self, project: str, *, commands: int, since: datetime | None) -> list[str]:
        """The ids of the reflections on struggles that cost so much and passed, costliest first.

        A task's are left out, since one is written at each of its attempts.
        """
        where = Where.of(table="r", project=project, since=since)
        rows = self._db.rows(
            f"SELECT r.id FROM {_LESSONS} WHERE {where.sql} AND o.task_id IS NULL AND t.passed = 1"
            f" AND t.commands >= {commands:d} GROUP BY r.id ORDER BY MAX(t.commands) DESC, r.id",
            where.params,
        )
        return [row["id"] for row in rows]

    def mark(self, project: str, cause: str, inquiry: Inquiry) -> None:
        self._db.execute(
            "UPDATE struggles SET inquiry = ?"
            " WHERE cause = ? AND project = ? AND inquiry <> 'answered'",
            [inquiry.value, cause, project],
        )

    def expire(self, before: datetime) -> int:
        """Those stay that were advised or taught, or that later advice is measured against.

        So do those of a costly cause that were learned lately, to give a model time to read them.
        """
        where = Where().also("created_at < ?", before)
        where = where.also(f"shown = 0 AND NOT (passed = 1 AND {HAS_A_FIX})")
        return self._delete(
            where.also(
                "NOT EXISTS (SELECT 1 FROM occurrences o WHERE o.failure_id = struggles.failure_id)"
                " AND NOT (EXISTS (SELECT 1 FROM episodes e WHERE e.id = struggles.id"
                f" AND e.stored_at >= ?) AND (commands >= {LONG_STRUGGLE} OR EXISTS (SELECT 1"
                " FROM struggles t WHERE t.cause = struggles.cause"
                " AND t.project = struggles.project AND t.occasion <> struggles.occasion)))",
                before,
            )
        )


class Episodes(Table[Episode]):
    def going_on(self, project: str, occasion: str, agent: str, *, idle: int) -> list[Episode]:
        """Those of an agent's open struggles that have not been idle for longer."""
        struggles = "SELECT id FROM struggles WHERE occasion = ? AND is_open = 1 AND agent = ?"
        where = Where().also(f"id IN ({struggles} AND idle <= ?)", occasion, agent, idle)
        return self._select(where.also("project || '' = ?", project))

    def around(self, failure_ids: Iterable[str]) -> list[Episode]:
        """Those that these failures began or are a step of, oldest first."""
        ids = set(failure_ids)
        tables = (self, Table(self._db, "struggles", Struggle))
        occasions = (each for t in tables for each in t.pluck("occasion", ids, by="failure_id"))
        found = self.among(occasions, by="occasion")
        return [each for each in found if any(step.failure_id in ids for step in each.steps)]

    def drop_orphans(self) -> None:
        self._delete(Where("NOT EXISTS (SELECT 1 FROM failures WHERE id = episodes.failure_id)"))


class Showings(Table[Showing]):
    def keys(self, occasion: str, agent: str) -> set[str]:
        return set(self._values("key", Where.of(occasion=occasion, agent=agent).also("key <> ''")))

    def holds(self, project: str | None, since: datetime | None) -> int:
        """How many calls were held. One hold may have told several rules."""
        where = Where.of(since=since, project=project, moment="before")
        return self._count(where.also("characters > 0"))

    def forget_keys(self, occasion: str) -> None:
        """The agent's context no longer holds what it was told."""
        self._db.execute("UPDATE showings SET key = '' WHERE occasion = ?", [occasion])

    def unsettled(self, occasion: str, failure_id: str, struggles: Sequence[str]) -> list[Showing]:
        """Those at this failure, or in these struggles, that no pass has followed yet."""
        ids = [*struggles, "none"]
        at = f"(failure_id || '' = ? OR struggle_id IN ({marks(ids)}))"
        return self._select(Where.of(occasion=occasion, passed=False).also(at, failure_id, *ids))

    def occasions_in_vain(self, lesson_id: str) -> int:
        """How many had it on trial with no pass, since it last helped or someone vouched for it.

        One whose agent was seen not to apply it does not count.
        """
        rows = self._db.rows(
            "SELECT occasion FROM showings WHERE lesson_id = ? AND on_trial = 1 AND created_at >"
            " COALESCE((SELECT MAX(created_at) FROM events WHERE reflection_id = ?"
            "  AND (kind = 'helped' OR state <> 'disputed')), '')"
            " GROUP BY occasion HAVING MAX(passed) = 0"
            " AND (MAX(applied) = 'yes' OR MIN(applied) <> 'no')",
            [lesson_id, lesson_id],
        )
        return len(rows)


class Bookmarks(Table[Bookmark]):
    def places(self, ids: Iterable[str]) -> dict[str, str]:
        sql = "SELECT id, place FROM bookmarks WHERE"
        pages = (self._db.rows(f"{sql} {e.sql}", e.params) for e in Where.batches("id", ids))
        return {row["id"]: row["place"] for page in pages for row in page}

    def put(self, mark: Bookmark) -> None:
        """Its `heard` is added to what is there, and its `place`, if it has one, replaces that."""
        self._db.execute(
            "INSERT INTO bookmarks (id, project, created_at, place, heard) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET heard = bookmarks.heard || excluded.heard,"
            " place = COALESCE(NULLIF(excluded.place, ''), bookmarks.place)",
            [mark.id, mark.project, to_column(mark.created_at), mark.place, mark.heard],
        )
