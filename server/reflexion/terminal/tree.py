"""End a command and everything that it started."""

import os
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

# A daemon leaves its parent and its session behind, but it keeps its environment.
MARK_VARIABLE = "_REFLEXION_RUNS"
GRACE_S = 0.5
SWEEPS = 3


@dataclass(frozen=True, slots=True)
class Tree:
    """A shell that leads its own session, and the mark that its descendants inherit."""

    pid: int
    mark: str


def end_trees(trees: Collection[Tree]) -> None:
    """Ask every member to stop, then kill those that have not, and any that they began since."""
    import psutil

    members = _members(trees)
    for member in members:
        with suppress(psutil.Error):
            member.terminate()
    _wait_for(members)
    if sys.platform != "win32":
        for tree in trees:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(tree.pid, signal.SIGKILL)
    for _ in range(SWEEPS):
        members = {member for member in members | _members(trees) if _is_alive(member)}
        if not members:
            return
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        _wait_for(members)


def _members(trees: Collection[Tree]) -> "set[psutil.Process]":
    import psutil

    born = psutil.Process().create_time()
    members: set[psutil.Process] = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process not in members and process.create_time() >= born and _is_in(process, trees):
                members.add(process)
                members.update(process.children(recursive=True))
    return members


def _is_in(process: "psutil.Process", trees: Collection[Tree]) -> bool:
    leader = process.pid
    if sys.platform != "win32":
        leader = os.getsid(process.pid)
    if any(tree.pid == leader for tree in trees):
        return True
    marks = process.environ().get(MARK_VARIABLE, "").split()
    return any(tree.mark in marks for tree in trees)


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _wait_for(members: "set[psutil.Process]") -> None:
    # psutil.wait_procs would take the shell's exit status away from Popen, and waits on zombies.
    deadline = time.monotonic() + GRACE_S
    while any(map(_is_alive, members)) and time.monotonic() < deadline:
        time.sleep(0.01)
