"""A store: every table, and the search's index, on one database."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflexion_store import records
from reflexion_store.database import Database
from reflexion_store.errors import StoreError
from reflexion_store.tables.evidence import (
    Bookmarks,
    ChangeLog,
    Checks,
    Episodes,
    Fixes,
    Runs,
    Showings,
    Struggles,
)
from reflexion_store.tables.figures import Figures
from reflexion_store.tables.lessons import Lessons
from reflexion_store.tables.projects import Cycles, Projects
from reflexion_store.tables.reflections import Failures, Links, Occurrences, Reflections
from reflexion_store.tables.table import Table
from reflexion_store.tables.tasks import Attempts, Tasks
from reflexion_store.tables.upgrade import Upgrade

if TYPE_CHECKING:
    from reflexion_store.index import Finder, Index

# Taken for a path, any of these would become a new SQLite file with a password in its name.
_NO_PATH = re.compile(r"://|^\W*postgres(ql)?:|(^|[\s;])(host|dbname|password) ?=", re.IGNORECASE)


class Store:
    def __init__(self, db: Database, finder: Callable[[], "Finder"]) -> None:
        self.db = db
        self._finder = finder
        self.on_indexed: Callable[[], object] = lambda: None
        """Whoever searches this store is told here of new entries, which still lack vectors."""
        self.together = db.together
        self._thread = threading.local()
        self.cycles = Cycles(db)

        self.failures = Failures(db, "failures", records.Failure)
        self.upgrade = Upgrade(db, self.failures)
        self.reflections = Reflections(db, "reflections", records.Reflection)
        self.occurrences = Occurrences(db, "occurrences", records.Occurrence)
        self.links = Links(db, "links", records.Link)
        self.model_calls = Table(db, "model_calls", records.ModelCall)

        self.runs = Runs(db, "runs", records.Run)
        self.checks = Checks(db, "checks", records.OpenFailure)
        self.changes = ChangeLog(db, "changes", records.Change)
        self.fixes = Fixes(db, "fixes", records.Fix)
        self.events = Table(db, "events", records.Event)
        self.struggles = Struggles(db, "struggles", records.Struggle)
        self.episodes = Episodes(db, "episodes", records.Episode)
        self.showings = Showings(db, "showings", records.Showing)

        self.decisions = Table(db, "decisions", records.Decision)
        self.erased_lessons = Table(db, "erased_lessons", records.ErasedLesson)
        self.lessons = Lessons(db, self.erased_lessons)
        self.surveys = Table(db, "surveys", records.Survey)

        self.tasks = Tasks(db, "tasks", records.Task)
        self.attempts = Attempts(db, "attempts", records.Attempt)
        self.reviews = Table(db, "reviews", records.Review)

        self.memos = Table(db, "memos", records.Memo)
        self.bookmarks = Bookmarks(db, "bookmarks", records.Bookmark)
        self.tokens = Table(db, "tokens", records.Token)
        self.aliases = Table(db, "aliases", records.Alias)
        self.projects = Projects(db, self.aliases, lambda: self.tables)

    @cached_property
    def index(self) -> "Index":
        from reflexion_store.index import Index  # Many callers never search.

        return Index(self.db, self._finder())

    @property
    def tables(self) -> list[Table[Any]]:
        return [member for member in vars(self).values() if isinstance(member, Table)]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make this thread's statements atomic, and keep other writers out. It can be nested."""
        is_outermost = not hasattr(self._thread, "deferred")
        deferred = vars(self._thread).setdefault("deferred", [])
        try:
            with self.db.transaction():
                yield
        finally:
            if is_outermost:
                del self._thread.deferred
        for work in deferred if is_outermost else ():
            work()

    def after_commit(self, work: Callable[[], object]) -> None:
        """Within a transaction: do this once it is committed, and holds nobody up."""
        self._thread.deferred.append(work)

    def members_of(self, lesson: records.AcceptedLesson) -> list[records.Reflection]:
        """The reflections that support an accepted lesson."""
        return self.reflections.among(self.links.pluck("from_id", [lesson.id], by="to_id"))

    def lessons_of(self, reflection_ids: Iterable[str]) -> list[records.AcceptedLesson]:
        links = self.links.leaving(reflection_ids, records.LinkType.SUPPORTS)
        return self.lessons.among(link.to_id for link in links)

    def expire(self, before: datetime) -> int:
        """Delete the older runs, and captured failures that led nowhere. Returns their number."""
        with self.transaction():
            if self.checks.expire(before):
                self.changes.drop_unwatched()
            self.memos.expire(before)
            self.tasks.release_silent()
            self.struggles.expire(before)
            if failures := self.failures.expire(before):
                self.episodes.drop_orphans()
            return self.runs.expire(before) + failures

    def figures(self, project: str | None, since: datetime | None = None) -> Figures:
        return Figures(self.db, project, since)

    def close(self) -> None:
        self.db.close()


def is_postgres(location: str) -> bool:
    return location.lower().startswith(("postgresql://", "postgres://"))


def open_store(location: str, *, lock_timeout_s: float = 30) -> Store:
    """Open the store at a path or a postgresql:// URL, creating or upgrading it as needed."""
    if is_postgres(location):
        return _postgres(location, lock_timeout_s)
    if _NO_PATH.search(location):
        raise StoreError(
            "REFLEXION_DB names no store. Set it to a file's path, "
            "or to a URL that starts with postgresql://."
        )
    return _sqlite(Path(location), lock_timeout_s)


def _sqlite(path: Path, lock_timeout_s: float) -> Store:
    from reflexion_store.sqlite.database import SqliteDatabase

    db = SqliteDatabase(path, lock_timeout_s=lock_timeout_s)

    def finder() -> "Finder":
        from reflexion_store.sqlite.index import SqliteIndex

        return SqliteIndex(db)

    return Store(db, finder)


def _postgres(url: str, lock_timeout_s: float) -> Store:
    try:
        from reflexion_store.postgres.database import PostgresDatabase
    except ImportError as error:
        raise StoreError(
            "REFLEXION_DB names a PostgreSQL database, but its driver is not installed. "
            "Install reflexion-mcp[postgres]: in a clone, `pipx install --force '.[postgres]'`."
        ) from error

    db = PostgresDatabase(url, lock_timeout_s=lock_timeout_s)

    def finder() -> "Finder":
        from reflexion_store.postgres.index import PostgresIndex

        return PostgresIndex(db)

    return Store(db, finder)
