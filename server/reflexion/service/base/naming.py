"""What a store calls a project, which may have been renamed, or stored under an earlier name."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import NamedTuple

import platformdirs

from reflexion.service.base.files import atomic_write
from reflexion.service.base.identity import Place, is_newer
from reflexion_store import ReflexionError, Store, StoreError, open_store
from reflexion_store.store import is_postgres
from reflexion_store.tables.projects import Known

FILE_PATIENCE_S, SERVER_PATIENCE_S = 0.05, 1
"""For a write that can be left to a later call. A server's covers connecting to it."""


class Naming(NamedTuple):
    name: str
    strays: tuple[str, ...] = ()
    """Its earlier names that still hold records, which only a merge can bring in."""
    related: tuple[str, ...] = ()


def look_up(store: Store, place: Place) -> tuple[Naming, str | None]:
    """A project's name in the store, and the name that it should change to, if any."""
    own = [place.name, *place.former]
    known = store.projects.look_up([*own, *place.related])

    def is_another(name: str, since: datetime) -> bool:
        return place.root is not None and is_newer(name, since)

    def meant(name: str) -> str:
        alias = known[name].alias
        return alias.project if alias and not is_another(name, alias.created_at) else name

    def is_used(name: str) -> bool:
        last = known[name].last_written_at
        return last is not None and not (name in place.former and is_another(name, last))

    wanted = meant(place.name)
    used = list(filter(is_used, dict.fromkeys([*map(meant, own), *own])))
    name = used[0] if used else wanted
    strays = [each for each in (*used, *_aliases_of(name, known)) if each != name and is_used(each)]
    related = [*map(meant, place.related), *place.related]
    naming = Naming(name, tuple(dict.fromkeys(strays)), tuple(dict.fromkeys(related)))
    return naming, None if name == wanted else wanted


def closest(name: str, names: Iterable[str]) -> str | None:
    """The name that `name` may be a typo for. Only last parts are compared, in any case."""
    by_last_part = defaultdict(list)
    for each in sorted(names):
        by_last_part[PurePath(each).name.casefold()].append(each)
    close = get_close_matches(PurePath(name).name.casefold(), by_last_part, 1)
    return get_close_matches(name, by_last_part[close[0]], 1, cutoff=0)[0] if close else None


class Names:
    """Finds projects' names, and never fails. A server's answers are cached for hooks."""

    def __init__(self, location: str, store: Callable[[], Store]) -> None:
        self._location = location
        self._store = store
        self._is_far = is_postgres(location)
        self._unchecked: set[Place] = set()

    def of(self, place: Place, *, hurried: bool) -> Naming:
        """A project's name. A `hurried` call writes nothing, and asks a server only once."""
        if hurried:
            self._unchecked.add(place)
            if kept := self._kept(place):
                return kept
        try:
            naming, wanted = look_up(self._store(), place)
        except StoreError:
            return self._kept(place) or Naming(place.name, place.former, place.related)
        if wanted and not hurried:
            with suppress(StoreError):
                naming = self._take(place)
        self._keep(place, naming)
        return naming

    def catch_up(self) -> None:
        """Make the checks and renames that hurried calls left out."""
        with suppress(KeyError):
            while True:
                self.of(self._unchecked.pop(), hurried=False)

    def forget(self) -> None:
        """Drop this machine's cached names, so that its hooks follow a rename at once."""
        with suppress(OSError):
            for file in self._folder().glob("*.json") if self._is_far else ():
                file.unlink(missing_ok=True)

    def _take(self, place: Place) -> Naming:
        """Move the records to a name that holds none. Nothing is joined, so it can be undone."""
        patience_s = SERVER_PATIENCE_S if self._is_far else FILE_PATIENCE_S
        store = open_store(self._location, lock_timeout_s=patience_s)
        with closing(store), store.transaction():
            naming, wanted = look_up(store, place)
            was_chosen_by_hand = naming.name not in (place.name, *place.former)
            if wanted and was_chosen_by_hand:
                store.projects.point(wanted, at=naming.name)
            elif wanted:
                store.projects.move(naming.name, wanted)
                if not Path(naming.name).is_absolute():  # A path is free for the next repository.
                    store.projects.point(naming.name, at=wanted)
            naming, _ = look_up(store, place)
        self.forget()
        return naming

    def _kept(self, place: Place) -> Naming | None:
        if self._is_far:
            with suppress(OSError, ValueError, TypeError):
                name, strays, related = json.loads(self._file(place).read_bytes())
                return Naming(name, tuple(strays), tuple(related))
        return None

    def _keep(self, place: Place, naming: Naming) -> None:
        if self._is_far and naming != self._kept(place):
            with suppress(OSError, ReflexionError):
                self._folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                with atomic_write(self._file(place), mode=0o600) as stream:
                    stream.write(json.dumps(naming).encode())

    def _file(self, place: Place) -> Path:
        # The URL's password must not be open to guessing from a file's name.
        database = self._location.partition("?")[0].rpartition("@")[2]
        asked = json.dumps([database, place.name, place.former, place.related])
        return self._folder() / f"{hashlib.sha256(asked.encode()).hexdigest()[:32]}.json"

    def _folder(self) -> Path:
        return platformdirs.user_cache_path("reflexion", appauthor=False) / "projects"


def _aliases_of(project: str, known: dict[str, Known]) -> list[str]:
    """A project's other names, except paths, which another repository may have by now."""
    aliases = [each.alias for each in known.values() if each.alias]
    return [e.id for e in aliases if e.project == project and not Path(e.id).is_absolute()]
