"""What every use case works with: the settings, the store, its search, and who is asking."""

import os
import secrets
import shlex
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from reflexion.service.base.agent import Agent
from reflexion.service.base.arguments import Request, Scope
from reflexion.service.base.identity import Place, identify, project_named, repositories_below
from reflexion.service.base.naming import Names, Naming, closest
from reflexion.service.base.settings import REPOSITORY_FILE, Layers, Settings, is_plugin
from reflexion.service.base.upgrade_windows import move_old_store
from reflexion_store import InvalidInput, ReflexionError, Store, StoreError, open_store
from reflexion_store.records import AcceptedLesson, now
from reflexion_store.tables.table import R, Table

if TYPE_CHECKING:
    from reflexion.search.engine import Search

DEFAULT_PROJECT = "default"
EVERY_PROJECT = "*"
MAX_PROJECT_LENGTH = 1000
RETENTION, EXPIRES_EVERY = timedelta(days=30), timedelta(hours=1)

TURN_TIMEOUT_S = 10
SWITCHED_OFF = (
    "Reflexion is switched off for this project. To switch it on, remove `enabled = false` "
    f"from {REPOSITORY_FILE} or config.toml, and unset REFLEXION_ENABLED."
)

P = ParamSpec("P")
T = TypeVar("T")

_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@dataclass(frozen=True)
class Project:
    """Where a call writes and reads, and the settings that hold there."""

    naming: Callable[[], Naming]
    """Put off until a name is needed, so that the settings can be had without the store."""
    settings: Settings
    notes: list[str]
    is_known: bool
    is_remote: bool = False
    """The caller is on another machine, and is told nothing of this one."""
    is_confined: bool = False
    """The caller may learn nothing of any other project."""
    root: Path | None = None
    submodules: tuple[Path, ...] = ()
    """Those of the checkout that the caller is in."""
    local_name: str = DEFAULT_PROJECT
    """What the files alone call it, for `Workspace.project_of` when the store can be asked."""
    below: Callable[[], tuple[str, ...]] = tuple
    """The repositories in a plain folder. They are looked for only when something is recalled."""

    @property
    def name(self) -> str:
        return self.naming().name

    @property
    def also(self) -> tuple[str, ...]:
        """The other projects whose lessons and fixes are recalled here."""
        return (*self.naming().strays, *self.naming().related, *self.below())

    def as_named(self, name: str) -> "Project":
        """These settings, for the project of a stored record."""
        return self if name == self.name else replace(self, naming=lambda: Naming(name))

    def root_for(self, project: str) -> Path | None:
        """The caller's checkout, if it is one of that project."""
        return self.root if project in (self.name, *self.naming().strays) else None

    def reads(self, project: str, scope: Scope) -> bool:
        return self.within(scope) in (None, project) or project in self.also

    def notes_on_strays(self) -> list[str]:
        return [
            f"Its earlier name {name} still holds records. "
            f"`{shlex.join(['reflexion', 'project', 'merge', name, self.name])}` brings them in."
            for name in self.naming().strays
        ]

    def within(self, scope: Scope) -> str | None:
        """The project to read, or None for all. With no project of its own, a caller reads all."""
        return self.name if self.is_confined or (self.is_known and scope == "project") else None

    def notes_on(self, scope: Scope) -> list[str]:
        if self.is_confined and scope == "all":
            return [*self.notes, f"This token is for {self.name}, so no other project was read."]
        return self.notes

    def can_read(self, lesson: AcceptedLesson, scope: Scope) -> bool:
        return lesson.is_global or self.reads(lesson.project, scope)

    def view_of(self, lesson: AcceptedLesson) -> AcceptedLesson:
        """Of a global lesson, a confined caller gets the text. The rest tells of its sources."""
        if not (self.is_confined and lesson.is_global):
            return lesson
        shared = lesson.model_dump(include={"id", "created_at", "text", "is_global"})
        return AcceptedLesson(**shared, project=EVERY_PROJECT, theme="")

    def require_enabled(self) -> None:
        if not self.settings.enabled:
            raise ReflexionError(SWITCHED_OFF)


class Workspace:
    """One caller's view of one store. It is safe to share between threads."""

    is_remote = False
    read_only = False
    is_lasting = False
    """It is a server's, and can fetch the embedding model and fill in vectors between calls."""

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
        self._search: Search | None = None
        self._opening = threading.RLock()
        self._turn = threading.Lock()
        self._expired_at: datetime | None = None
        self._is_behind = True
        self.names = Names(self.settings.db, lambda: self.store)
        self._seen: dict[Path, Place] = {}
        with suppress(RuntimeError):  # An HTTP server may have no home folder.
            self._place(self.cwd)  # Its worktree may be removed before the first call.
            project_named(self.settings.project or "", self.cwd, self._place)

    @property
    def store(self) -> Store:
        """Opened at first use, so that a server starts at once, and outlives a broken store."""
        with self._opening:
            if self._store and self._store.db.is_replaced():  # Writes would go to the old file.
                self.close()
            if self._store is None:
                move_old_store(self.settings.db)
                self._store = open_store(self.settings.db, lock_timeout_s=self._lock_timeout_s)
                self._store.on_indexed = self._embed_later
                self._is_behind = True
                self._upgrade(self._store)
            return self._store

    @property
    def search(self) -> "Search":
        from reflexion.search.engine import Search  # Many callers never search.

        with self._opening:
            store = self.store
            if self._search is None:
                self._search = Search(
                    store.index, self.settings.embeddings, lasting=self.is_lasting
                )
            return self._search

    @property
    def has_opened_store(self) -> bool:
        return self._store is not None

    @property
    def is_far(self) -> bool:
        """Nobody should wait for writes to a store that is far away."""
        return self._store is not None and self._store.db.is_far

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """Keeps writes that nobody waited for in their order, unless one of them is stuck."""
        may_be_far = self._store is None or self.is_far
        has_turn = may_be_far and self._turn.acquire(timeout=TURN_TIMEOUT_S)
        try:
            yield
        finally:
            if has_turn:
                self._turn.release()

    def at(self, cwd: Path) -> "Workspace":
        """For a conversation that began in another folder. The store stays this one's."""
        return _Elsewhere(self, cwd)

    def project(
        self, named: str | None = None, *, folder: Path | None = None, hurried: bool = False
    ) -> Project:
        """The project that is named, else the one in the settings, else the folder's.

        It reads only files. A hook is `hurried`, and makes do with the name that was last known.
        """
        here = self._place(folder or self.cwd)
        named = named or self.settings.project
        require_short(named)
        found = project_named(named, self.cwd, self._place) if named else here
        settings, notes = self._settings_in(found if found and found.root else here)

        @cache
        def naming() -> Naming:
            if found is None:
                return Naming(DEFAULT_PROJECT)
            start = self._place(self.cwd) if folder and not named else found
            return self.names.of(self._with_neighbours(found, start), hurried=hurried)

        @cache
        def below() -> tuple[str, ...]:
            if not (found and found.root and found.is_plain_folder):
                return ()
            holder = found._replace(related=tuple(repositories_below(found.root)))
            return self.names.of(holder, hurried=hurried).related if holder.related else ()

        root, local = here.root if here else None, found.name if found else DEFAULT_PROJECT
        return Project(
            naming,
            settings,
            notes,
            is_known=found is not None,
            root=root,
            submodules=here.submodules if here else (),
            local_name=local,
            below=below,
        )

    def notes_if_new(self, given: object, *, only_if_close: bool = False) -> list[str]:
        """Says that a named project holds nothing yet, since its name may be mistyped."""
        if self.is_remote or not given:
            return []
        try:
            project, store = self.project(Request.parse({"project": given}).project), self.store
            if store.projects.is_used(project.name) or project.name == (
                here := self.project().name
            ):
                return []
            known = {each.id: each.project for each in store.aliases.all()}
            known |= {each: each for each in (here, *store.projects.counts(), *known.values())}
        except ReflexionError:  # The caller meets that too, and knows what to do about it.
            return []
        new = f"The project {project.name} is new: it has no records yet."
        if not (close := closest(project.name, known.keys() - {project.name, EVERY_PROJECT})):
            return [] if only_if_close else [new]
        merge = shlex.join(["reflexion", "project", "merge", project.name, known[close]])
        return [f"{new} Did you mean {known[close]}? `{merge}` moves any that go there by mistake."]

    def project_of(self, local_name: str, root: Path | None) -> Project:
        """For a write that had to wait. The project may have been renamed since."""
        here = self._place(root) if root else None
        place = here if here and here.name == local_name else Place(local_name)
        naming = self.names.of(place, hurried=False)
        return Project(lambda: naming, self.settings, [], True, root=root, local_name=local_name)

    def resolve(self, table: Table[R], prefix: str, named: str | None) -> R:
        """The record with this id. An id is unambiguous, so only a named project narrows it."""
        return table.resolve(prefix, project=self.project(named).name if named else None)

    def expire(self) -> None:
        """Upkeep: follow renames, and now and then delete what is past its time. It can wait."""
        self.names.catch_up()
        if self._store:
            self._upgrade(self._store)
        if self._expired_at is None or now() - self._expired_at > EXPIRES_EVERY:
            self._expired_at = now()
            with suppress(StoreError):
                self.store.expire(now() - RETENTION)

    def _embed_later(self) -> None:
        """A coding agent has a server for each conversation, and most never need the model."""
        self.search.embed_later(load=self.is_lasting and not is_plugin())

    def _upgrade(self, store: Store) -> None:
        """Rewrite an earlier release's rows, for a part of the time that the caller can wait."""
        with suppress(StoreError):
            self._is_behind = self._is_behind and store.upgrade.place() is not None
        if self._is_behind:
            from reflexion.service.lessons.upgrade import upgrade

            upgrade(store, self._lock_timeout_s / 3)

    def _place(self, folder: Path) -> Place | None:
        """A checkout that was removed under us stays the project that it was."""
        if (place := identify(folder)) and place.checkouts:
            self._seen[place.checkouts[0]] = place
            if len(self._seen) == 1:  # The usual case: it is the only checkout that we know.
                return place
        folder = Path(os.path.realpath(folder))
        root = next((each for each in (folder, *folder.parents) if each in self._seen), None)
        if root is None or os.path.lexists(root / ".git"):
            return place
        seen = self._seen[root]  # Of a linked worktree, its ignored files may be left.
        return seen if len(seen.checkouts) > 1 or not os.path.lexists(root) else place

    def _with_neighbours(self, place: Place, start: Place | None) -> Place:
        """A caller's own lessons follow it from no project, or from a folder of repositories."""
        related = list(place.related)
        if start is None:
            related.append(DEFAULT_PROJECT)
        elif start.is_plain_folder and place.root and start.root in place.root.parents:
            related.append(start.name)
        return place._replace(related=tuple(related))

    def _settings_in(self, place: Place | None) -> tuple[Settings, list[str]]:
        """The nearest checkout's that has any, but off if any is off."""
        roots = (place.checkouts or [place.root]) if place else [None]
        found = [self._layers.in_repository(root) for root in roots]
        return min(found, key=lambda each: (each[0].enabled, each[0] is self.settings))

    def call(
        self,
        use_case: Callable[Concatenate["Workspace", Any, P], T],
        arguments: Mapping[str, object],
        *more: P.args,
        **named: P.kwargs,
    ) -> T:
        """Read a caller's arguments as the `request` that the use case takes, and run it."""
        request = use_case.__annotations__["request"].parse(arguments)
        return use_case(self, request, *more, **named)

    def role(self, given: str | None) -> str:
        return given or self.settings.role

    def agent(self, conversation: str, subagent: str = "", subagent_type: str = "") -> Agent:
        """An agent that a hook or a log tells of. A role that is set outranks a subagent's type."""
        is_typed = subagent and "role" not in self.settings.model_fields_set
        return Agent(
            role=self.settings.role,
            conversation=conversation,
            subagent=subagent,
            subagent_type=subagent_type if is_typed else "",
        )

    def explain(self, error: ReflexionError) -> str:
        """What this caller is told of an error."""
        return str(error)

    def close(self) -> None:
        with self._opening:
            if self._search is not None:
                self._search.close()
            if self._store is not None:
                self._store.close()
            self._store = self._search = None


class _Elsewhere(Workspace):
    def __init__(self, owner: Workspace, cwd: Path) -> None:
        vars(self).update(vars(owner))
        self.cwd, self._owner = cwd, owner

    @property
    def store(self) -> Store:
        return self._owner.store

    @property
    def search(self) -> "Search":
        return self._owner.search

    def expire(self) -> None:
        self._owner.expire()

    def close(self) -> None:
        """The store is the owner's to close."""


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
