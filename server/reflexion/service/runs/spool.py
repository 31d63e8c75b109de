"""Where a command waits while the store cannot take it: small files, redacted and owner-only.

A failure is put here before the store is tried, so it outlives a hook that runs out of time.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from reflexion.service.base.agent import Agent
from reflexion.service.base.settings import data_folder
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.runs.command import Command, KnownEdits
from reflexion.service.runs.record import Recorded, record
from reflexion.terminal.commands import only_looks
from reflexion.terminal.outcome import Ending
from reflexion_store import StoreError
from reflexion_store.records import Model

MOST_WAITING = 1000
"""Each is under 12 KB. Commands that passed may take only half of the places."""
ABANDONED_AFTER_S = 120


class _Waiting(Model):
    id: str
    project: str
    root: Path | None
    agent: Agent
    line: str
    folder: Path
    output: str
    outcome: Ending
    ended_at: datetime
    duration_ms: int
    is_overheard: bool
    in_background: bool
    is_unsandboxed: bool = False


def capture(workspace: Workspace, project: Project, agent: Agent, command: Command) -> Recorded:
    """Record it, after whatever waits. If that raises `StoreError`, it waits too."""
    held = hold(workspace, project, agent, command) if command.outcome.failed else None
    try:
        drain(workspace)
        recorded = record(workspace.store, project, agent, command)
    except StoreError:
        if not command.outcome.failed and not only_looks(command.line):
            held = hold(workspace, project, agent, command)
        _release(held)
        raise
    if held:
        held.unlink(missing_ok=True)
    return recorded


def drain(workspace: Workspace) -> None:
    """Store what waits, oldest first, each once and with its own time."""
    for held in _claimed(_folder(workspace)):
        try:
            waiting = _Waiting.model_validate_json(held.read_bytes())
            if not workspace.store.runs.get(waiting.id):
                project = workspace.project_of(waiting.project, waiting.root)
                told = {k: v for k, v in waiting if k not in ("project", "root", "agent")}
                # The files are no longer as they were, so nothing is known of its edits.
                command = Command(**told, tree=KnownEdits(None))
                record(workspace.store, project, waiting.agent, command)
        except StoreError:
            _release(held)
            raise
        except (OSError, ValidationError):
            pass  # Its writer was killed, or the disk filled.
        held.unlink(missing_ok=True)


def catch_up(workspace: Workspace) -> None:
    """`drain`, for a caller with other work to do."""
    with suppress(StoreError):
        drain(workspace)


def count_waiting(workspace: Workspace) -> int:
    return len(_files(_folder(workspace)))


def _folder(workspace: Workspace) -> Path:
    """Each store has its own."""
    location = workspace.settings.db
    location = location if "://" in location else os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111
    return data_folder() / "spool" / hashlib.sha256(os.fsencode(location)).hexdigest()[:16]


def _files(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def hold(workspace: Workspace, project: Project, agent: Agent, command: Command) -> Path | None:
    """Keep it safe until `capture`. A file that ends in a process id is in that process's hands."""
    folder, outcome, intake = _folder(workspace), command.outcome, command.intake
    file = folder / f"{command.ended_at:%Y%m%d%H%M%S%f}-{command.id}.{os.getpid()}"
    if os.path.exists(file):  # noqa: PTH110 (it never raises)
        return file
    if len(_files(folder)) >= MOST_WAITING // (1 if outcome.failed else 2):
        return None
    signals = [
        replace(each, name=each.name and intake.clean(each.name)) for each in outcome.signals[:20]
    ]
    # The error of a time-out gains its last line again when it is stored.
    output = intake.keep("error", command.storable_output) if outcome.timed_out else command.error
    waiting = _Waiting(
        **{name: getattr(command, name) for name in ("id", "folder", "ended_at", "duration_ms")},
        project=project.local_name,
        root=project.root,
        agent=agent,
        line=intake.keep("command", command.line),
        output=output if outcome.failed else "",
        outcome=replace(outcome, signals=signals),
        is_overheard=command.is_overheard,
        in_background=command.in_background,
        is_unsandboxed=command.is_unsandboxed,
    )
    with suppress(OSError, ValueError):
        for each in (folder.parent.parent, folder.parent, folder):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
        file.write_text(waiting.model_dump_json(), encoding="utf-8")
        return file
    return None


def _release(held: Path | None) -> None:
    if held:
        with suppress(OSError):
            held.rename(held.with_suffix(".json"))


def _claimed(folder: Path) -> Iterator[Path]:
    """Of several processes, only the one whose renaming succeeds has the file."""
    for file in _files(folder):
        try:
            if file.suffix != ".json" and not _is_abandoned(file):
                continue
            (held := file.rename(file.with_suffix(f".{os.getpid()}"))).touch()
        except OSError:
            continue
        yield held


def _is_abandoned(file: Path) -> bool:
    holder = file.suffix[1:]
    if time.time() - file.stat().st_mtime > ABANDONED_AFTER_S:
        return True
    if not holder.isdigit() or int(holder) == os.getpid():
        return False
    import psutil

    return not psutil.pid_exists(int(holder))
