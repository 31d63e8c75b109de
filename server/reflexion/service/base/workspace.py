"""What every use case works with: the settings, the store, and who is asking from where."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

from reflexion.service.base.arguments import Scope
from reflexion.service.base.identity import identify, project_named
from reflexion.service.base.settings import REPOSITORY_FILE, Layers, Settings
from reflexion_store import InvalidInput, ReflexionError, Store, StoreError, open_store
from reflexion_store.records import Lesson, now
from reflexion_store.tables.table import R, Table

DEFAULT_PROJECT = "default"
EVERY_PROJECT = "*"
MAX_PROJECT_LENGTH = 1000
RETENTION, EXPIRES_EVERY = timedelta(days=30), timedelta(hours=1)

SWITCHED_OFF = (
    "Reflexion is switched off for this project. To switch it on, remove `enabled = false` "
    f"from {REPOSITORY_FILE} or config.toml, and unset REFLEXION_ENABLED."
)

T = TypeVar("T")

_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@dataclass(frozen=True)
class Project:
    """Where a call writes and reads, and the settings that hold there."""

    name: str
    settings: Settings
    notes: list[str]
    is_known: bool
    is_remote: bool = False
    """The caller is on another machine, and is told nothing of this one."""
    is_confined: bool = False
    """The caller may learn nothing of any other project."""
    root: Path | None = None

    def within(self, scope: Scope) -> str | None:
        """The project to read, or None for all. With no project of its own, a caller reads all."""
        return self.name if self.is_confined or (self.is_known and scope == "project") else None

    def notes_on(self, scope: Scope) -> list[str]:
        if self.is_confined and scope == "all":
            return [*self.notes, f"This token is for {self.name}, so no other project was read."]
        return self.notes

    def can_read(self, lesson: Lesson, scope: Scope) -> bool:
        return lesson.is_global or self.within(scope) in (None, lesson.project)

    def view_of(self, lesson: Lesson) -> Lesson:
        """Of a global lesson, a confined caller gets the text. The rest tells of its sources."""
        if not (self.is_confined and lesson.is_global):
            return lesson
        shared = lesson.model_dump(include={"id", "created_at", "text", "is_global"})
        return Lesson(**shared, project=EVERY_PROJECT, theme="")

    def require_enabled(self) -> None:
        if not self.settings.enabled:
            raise ReflexionError(SWITCHED_OFF)


class Workspace:
    """One caller's view of one store. It is safe to share between threads."""

    is_remote = False
    read_only = False

    def __init__(
        self,
        *,
        cwd: Path | None = None,
        conversation: str | None = None,
        lock_timeout_s: float = 30,
        **settings: object,
    ) -> None:
        self._layers = Layers(**settings)
        self.settings = self._layers.settings
        self.cwd = (cwd or _current_folder()).absolute()
        self.conversation = conversation or secrets.token_hex(8)
        self._lock_timeout_s = lock_timeout_s
        self._store: Store | None = None
        self._opening = threading.Lock()
        self._expired_at: datetime | None = None

    @property
    def store(self) -> Store:
        """Opened at first use, so that a server starts at once, and outlives a broken store."""
        with self._opening:
            if self._store and self._store.db.is_replaced():  # Writes would go to the old file.
                self._store.close()
                self._store = None
            if self._store is None:
                self._store = open_store(
                    self.settings.db,
                    embeddings=self.settings.embeddings,
                    lock_timeout_s=self._lock_timeout_s,
                )
            return self._store

    def project(self, named: str | None = None, *, folder: Path | None = None) -> Project:
        """The project that is named, else the one in the settings, else the folder's."""
        here = identify(folder or self.cwd)
        named = named or self.settings.project
        require_short(named)
        found = project_named(named, self.cwd) if named else here
        name, root = found or (DEFAULT_PROJECT, None)
        settings, notes = self._layers.in_repository(root or (here and here[1]))
        return Project(name, settings, notes, is_known=found is not None, root=here and here[1])

    def resolve(self, table: Table[R], prefix: str, named: str | None) -> R:
        """The record with this id. An id is unambiguous, so only a named project narrows it."""
        return table.resolve(prefix, project=self.project(named).name if named else None)

    def expire(self) -> None:
        """Now and then, delete what is past its time. A store that is busy can wait."""
        if self._expired_at is None or now() - self._expired_at > EXPIRES_EVERY:
            self._expired_at = now()
            with suppress(StoreError):
                self.store.expire(now() - RETENTION)

    def role(self, given: str | None) -> str:
        return given or self.settings.role

    def explain(self, error: ReflexionError) -> str:
        """What this caller is told of an error."""
        return str(error)

    def close(self) -> None:
        with self._opening:
            if self._store is not None:
                self._store.close()
                self._store = None


def require_short(project: str | None) -> None:
    if project and len(project) > MAX_PROJECT_LENGTH:
        raise InvalidInput(f"`project` is over the limit of {MAX_PROJECT_LENGTH} characters.")


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError:  # It was deleted from under us.
        return Path.home()


async def in_thread(work: Callable[[], T]) -> T:
    import anyio.to_thread  # Blocking callers, such as hooks, should not pay for this import.

    cancelled = threading.Event()
    token = _cancelled.set(cancelled)
    try:
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
    finally:
        cancelled.set()
        _cancelled.reset(token)


def cancel_event() -> threading.Event | None:
    """Set once nobody is waiting for this call. None when the caller is blocking code."""
    return _cancelled.get()
