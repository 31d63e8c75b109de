"""Notices that a checkout's `origin` has changed, which makes it another project."""

import hashlib
import shlex
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from reflexion.service.base.files import atomic_write
from reflexion.service.base.gitconfig import text_of
from reflexion.service.base.identity import Place, identify, is_newer
from reflexion.service.base.naming import look_up
from reflexion.service.base.workspace import Workspace
from reflexion_store import ReflexionError


def notes_on_origin(workspace: Workspace) -> list[str]:
    """A note, given once, if the checkout's origin has changed and left its lessons behind."""
    if workspace.is_remote or workspace.settings.project:
        return []
    with suppress(OSError, RuntimeError, ReflexionError):  # The next caller tries again.
        if not ((place := identify(workspace.cwd)) and place.checkouts):
            return []
        checkout = str(place.checkouts[-1])
        if (before := text_of(file := _file(workspace, checkout))) == place.name:
            return []
        notes = []
        if before and not is_newer(checkout, datetime.fromtimestamp(file.stat().st_mtime, UTC)):
            notes = _on_left_behind(workspace, before, place)
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(file, mode=0o600) as stream:
            stream.write(place.name.encode())
        return notes
    return []


def _on_left_behind(workspace: Workspace, before: str, place: Place) -> list[str]:
    store = workspace.store
    old, new = look_up(store, Place(before))[0].name, look_up(store, place)[0]
    if old in (new.name, *new.strays, *new.related) or not store.projects.is_used(old):
        return []
    command = shlex.join(["reflexion", "project", "merge", old, new.name])
    return [
        f"This checkout's origin has changed, and its lessons stayed with {old}. "
        f"If it is the same repository, `{command}` brings them along."
    ]


def _file(workspace: Workspace, checkout: str) -> Path:
    """The file with a checkout's last name. A team's store would mix up its members' paths."""
    database = workspace.settings.db.partition("?")[0].rpartition("@")[2]
    key = hashlib.sha256(f"{database} {checkout}".encode(errors="replace")).hexdigest()[:32]
    return platformdirs.user_cache_path("reflexion", appauthor=False) / "origins" / key
