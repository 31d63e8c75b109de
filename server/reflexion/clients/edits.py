"""Changes to a client's files. All are worked out before any is made, so a refusal makes none."""

import codecs
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from reflexion.service.base.files import atomic_write
from reflexion.service.base.settings import PLUGIN_VARIABLE, Health
from reflexion_store import ReflexionError

Json = dict[str, Any]
T = TypeVar("T", dict[str, Any], list[Any])

BACKUP_SUFFIX = ".before-reflexion"

PATIENCE_S = 20
HOOK_LIMIT_S = 30
"""A client's own limit. A hook gives up long before, unless REFLEXION_HOOK_TIMEOUT_S is raised."""

NOT_ON_PATH = "The plugin runs `reflexion`, which is not on PATH. Add its folder."
ALLOWED_TOOLS = ("reflexion_generate", "reflexion_query", "reflexion_remember")
"""These only add to the memory and read it. The other tools still ask."""


class Edit(NamedTuple):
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


class SettingsFile(ABC):
    """A client's settings, to be changed through `data`. A missing or empty file reads as `{}`."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._before = read(file) or b""
        self.data = self._parsed()

    def section(self, *path: str, kind: type[T]) -> T:
        """The object or list at a path of keys, which is added if it is missing."""
        found = self._parent(path).setdefault(path[-1], kind())
        if not isinstance(found, kind):
            raise self._refusal(f"`{'.'.join(path)}` is not a {'list' if kind is list else 'map'}")
        return found

    def drop_if_empty(self, *path: str) -> None:
        """Remove a section that has nothing left in it, and then its parents likewise."""
        while path and not self._parent(path)[path[-1]]:
            del self._parent(path)[path[-1]]
            path = path[:-1]

    def edits(self) -> list[Edit]:
        """A backup, then the new file with the old one's line ends. Nothing, if unchanged."""
        if self.data == self._parsed():
            return []
        text = self._written()
        if b"\r\n" in self._before:
            text = text.replace("\n", "\r\n")
        backup = Edit(self.file.with_name(self.file.name + BACKUP_SUFFIX), self._before)
        changed = Edit(self.file, text.encode(errors="backslashreplace"))
        # Once our entry is in the file, the backup is the only copy from before it.
        is_kept = b"reflexion" in self._before and backup.file.exists()
        return [backup, changed] if self._before and not is_kept else [changed]

    def _parent(self, path: tuple[str, ...]) -> Json:
        return self.section(*path[:-1], kind=dict) if path[:-1] else self.data

    def _refusal(self, reason: str) -> ReflexionError:
        return ReflexionError(
            f"Cannot use {self.file}: {reason}. Nothing was changed. Mend it, and try again."
        )

    @abstractmethod
    def _parsed(self) -> Json: ...

    @abstractmethod
    def _written(self) -> str: ...


class JsonFile(SettingsFile):
    """Settings in JSON. An edit keeps their indentation."""

    def _parsed(self) -> Json:
        try:
            data = json.loads(self._before) if self._before.strip() else {}
        except ValueError as error:
            raise self._refusal(f"it is not JSON ({error})") from None
        if not isinstance(data, dict):
            raise self._refusal("it is not a JSON object")
        return data

    def _written(self) -> str:
        indented = re.match(rb'[^"]*?\n([ \t]++)"', self._before[:200])
        indent = indented[1].decode() if indented else 2
        return json.dumps(self.data, indent=indent, ensure_ascii=False) + "\n"


class TomlFile(SettingsFile):
    """Settings in TOML. An edit keeps their comments and layout."""

    def _parsed(self) -> Json:
        try:
            return tomllib.loads(self._before.decode("utf-8-sig"))
        except ValueError as error:
            raise self._refusal(f"it is not TOML in UTF-8 ({error})") from None

    def _written(self) -> str:
        import tomlkit  # A hook loads this module too.

        text, old = self._before.decode("utf-8-sig").replace("\r\n", "\n"), self._parsed()
        mark = "\ufeff" * self._before.startswith(codecs.BOM_UTF8)

        def drafts() -> Iterator[str]:
            # At the end, a new table cannot come between another one and the comment above it.
            yield f"{text}\n" * bool(text) + tomlkit.dumps(_added(old, self.data))
            document = tomlkit.parse(text)
            _update(document, old, self.data)
            yield _with_comments(text, document.as_string())

        with suppress(tomlkit.exceptions.TOMLKitError):
            for draft in drafts():
                with suppress(tomllib.TOMLDecodeError):
                    if tomllib.loads(draft) == self.data:
                        return mark + draft
        raise self._refusal("Reflexion's entry can be edited only as a table under a [header]")


def _added(old: Json, new: Json) -> Json:
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    return {k: _added(old[k], v) if _are_maps(old.get(k), v) else v for k, v in changed.items()}


def _update(table: MutableMapping[str, Any], old: Json, new: Json) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key in _added(old, new):
        if _are_maps(old.get(key), new[key]):
            _update(table[key], old[key], new[key])
        else:
            table[key] = new[key]


def _are_maps(*values: object) -> bool:
    return all(isinstance(each, dict) for each in values)


def _with_comments(before: str, after: str) -> str:
    """Restore the comments that tomlkit removes with the table above them."""
    old, new, lines = before.splitlines(True), after.splitlines(True), []
    for change, start, end, first, last in SequenceMatcher(None, old, new, False).get_opcodes():
        gone = old[start:end] if change != "equal" else []
        lines += [*new[first:last], *(line for line in gone if line.lstrip().startswith("#"))]
    return re.sub(r"\n\n\Z", "\n", "".join(lines))


def json_bytes(data: object) -> bytes:
    return f"{json.dumps(data, indent=2)}\n".encode()


def folder_from(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def is_ours(file: Path, mark: str = PLUGIN_VARIABLE) -> bool:
    return mark.encode() in (read(file) or b"")


def lacks(file: Path, event: str) -> bool:
    """Whether a file of ours is there, and was written before this event was handled."""
    return is_ours(file, "reflexion") and not is_ours(file, event)


def claim(file: Path, mark: str = PLUGIN_VARIABLE) -> None:
    """Refuses a file that has the name of one of ours, and is someone else's."""
    if file.exists() and not is_ours(file, mark):
        raise ReflexionError(f"{file} is not Reflexion's. Move it away, and try again.")


def launch(*arguments: str) -> Json:
    """The command that starts us. Its arguments are a list, so that no shell reads them."""
    # A project's own `types.py` or `reflexion/` would be imported in place of ours: from the
    # working folder without -P, and from PYTHONPATH without -E. We may be installed there, though.
    pythonpath = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    is_there = Path(__file__).parents[2] in [Path(entry).absolute() for entry in pythonpath]
    flags = "-P" if is_there else "-EP"
    return {"command": sys.executable, "args": [flags, "-m", "reflexion", *arguments]}


def our_server(settings: JsonFile) -> Json:
    return settings.section("mcpServers", "reflexion", kind=dict)


def hooked_server() -> Json:
    """The server of a client that has hooks, a shell and a model of its own."""
    return launch("serve") | {"env": {PLUGIN_VARIABLE: "1"}}


def command_hook(client: str, timeout: int) -> Json:
    """A hook's entry for a client that runs it in a shell, which on Windows is PowerShell."""
    entry = launch("hook", "--client", client)
    program = shlex.quote(entry["command"])
    if sys.platform == "win32":
        program = "& '{}'".format(entry["command"].replace("'", "''"))
    return {"type": "command", "command": " ".join([program, *entry["args"]]), "timeout": timeout}


def not_set_up(client: str) -> tuple[Health, str]:
    return "ok", f"not set up: `reflexion install {client}` does that"


def install_problem(
    client: str, server: Json, missing: Sequence[Edit] = ()
) -> tuple[Health, str] | None:
    """A problem that installing again would mend, given the edits that it would make."""
    cure = f"Run `reflexion install {client}`."
    if fault := fault_of(server):
        return "error", f"{fault}. {cure}"
    if missing:
        return "warning", f"{missing[-1].file} is not as this installation writes it. {cure}"
    return None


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
