"""Changes to a client's files. All are worked out before any is made, so a refusal makes none."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from reflexion.service.base.files import atomic_write
from reflexion_store import ReflexionError

Json = dict[str, Any]
T = TypeVar("T", dict[str, Any], list[Any])

BACKUP_SUFFIX = ".before-reflexion"

PATIENCE_S = 20


@dataclass(frozen=True)
class Edit:
    file: Path
    content: bytes | None
    """None removes the file, and the folders that this leaves empty, up to `within`."""
    within: Path | None = None

    def apply(self) -> None:
        if self.content is not None:
            with atomic_write(self.file, mode=0o600) as stream:  # Settings often hold keys.
                stream.write(self.content)
            return
        try:
            self.file.unlink()
            for folder in self.file.parents:
                if self.within not in folder.parents or any(folder.iterdir()):
                    break
                folder.rmdir()
        except OSError as error:
            raise ReflexionError(f"Cannot remove {error.filename}: {error.strerror}.") from error


def needed(edits: Iterable[Edit]) -> list[Edit]:
    return [edit for edit in edits if read(edit.file) != edit.content]


def read(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ReflexionError(f"Cannot read {file}: {error.strerror}.") from error


class JsonFile:
    """A client's settings, to be changed through `data`. A missing or empty file reads as `{}`."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._before = read(file) or b""
        self.data = self._parsed()

    def section(self, *path: str, kind: type[T]) -> T:
        """The object or list at a path of keys, which is added if it is missing."""
        parent = self.section(*path[:-1], kind=dict) if path[:-1] else self.data
        found = parent.setdefault(path[-1], kind())
        if not isinstance(found, kind):
            raise self._refusal(
                f"`{'.'.join(path)}` is not {'a list' if kind is list else 'a map'}"
            )
        return found

    def drop_if_empty(self, *path: str) -> None:
        """Remove a section that has nothing left in it, and then its parents likewise."""
        parent = self.section(*path[:-1], kind=dict) if path[:-1] else self.data
        if not parent[path[-1]]:
            del parent[path[-1]]
            if path[:-1]:
                self.drop_if_empty(*path[:-1])

    def edits(self) -> list[Edit]:
        """A backup, then the new file in the old one's indentation. Nothing, if unchanged."""
        if self.data == self._parsed():
            return []
        indented = re.match(rb'[^"]*?\n([ \t]++)"', self._before[:200])
        text = json.dumps(
            self.data, indent=indented[1].decode() if indented else 2, ensure_ascii=False
        )
        backup = Edit(self.file.with_name(self.file.name + BACKUP_SUFFIX), self._before)
        changed = Edit(self.file, f"{text}\n".encode(errors="backslashreplace"))
        return [backup, changed] if self._before else [changed]

    def _parsed(self) -> Json:
        try:
            data = json.loads(self._before) if self._before.strip() else {}
        except ValueError as error:
            raise self._refusal(f"it is not JSON ({error})") from None
        if not isinstance(data, dict):
            raise self._refusal("it is not a JSON object")
        return data

    def _refusal(self, reason: str) -> ReflexionError:
        return ReflexionError(
            f"Cannot use {self.file}: {reason}. Nothing was changed. Mend it, and try again."
        )


def launch(*arguments: str) -> Json:
    """The arguments are a list, so no shell reads them and a space in a path needs no quotes."""
    # A project's own `types.py` or `reflexion/` would be imported in place of ours: from the
    # working folder without -P, and from PYTHONPATH without -E. We may be installed there, though.
    pythonpath = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    is_there = Path(__file__).parents[2] in [Path(entry).absolute() for entry in pythonpath]
    flags = "-P" if is_there else "-EP"
    return {"command": sys.executable, "args": [flags, "-m", "reflexion", *arguments]}


def fault_of(server: Json) -> str | None:
    """Why a client could not start this entry of its settings, if it could not."""
    command, args = str(server.get("command")), server.get("args")
    if not shutil.which(command):
        return f"{command} does not exist"
    ours = [[flags, "-m", "reflexion", "serve"] for flags in ("-P", "-EP")]
    if not isinstance(args, list) or args[:4] not in ours:
        return None  # Someone's own way of starting it is not ours to run.
    try:
        trial = [command, *args[:3], "--version"]
        subprocess.run(trial, capture_output=True, timeout=PATIENCE_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return f"{command} cannot run Reflexion"
    return None
