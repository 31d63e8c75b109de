"""A running shell, with its output as one sequence of chunks, and the ending of its tree.

Threads do the blocking, because Windows cannot select on a pipe.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from typing import IO, TYPE_CHECKING, Literal

if sys.platform == "win32":
    CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
else:
    CREATION_FLAGS = 0

if TYPE_CHECKING:
    import psutil

Stream = Literal["stdout", "stderr"]

CHUNK_BYTES = 65_536
BACKLOG_CHUNKS = 16
CANCEL_CHECK_S = 0.05
LINGER_S = 0.1
LINGER_CHUNKS = 4 * BACKLOG_CHUNKS

# A daemon leaves its parent and its session behind, but it keeps its environment.
MARK_VARIABLE = "_REFLEXION_RUNS"
GRACE_S = 0.5
SWEEPS = 3

_running: set["Process"] = set()


def stop_all() -> None:
    """End every running command's tree; each `execute` returns as cancelled.

    It takes no lock, so a signal handler may call it.
    """
    if processes := _running.copy():
        for process in processes:
            process.cancelled = True
        _end_trees(processes)


def exit_code_of(returncode: int) -> int:
    """A shell reports death by a signal as 128 + its number."""
    return 128 - returncode if returncode < 0 else returncode


class Process:
    """A shell that leads its own session, and whose descendants inherit its `mark`.

    It starts at once. Leaving its `with` block by an exception ends the tree.
    """

    def __init__(
        self, argv: list[str], cwd: Path, env: Mapping[str, str], stdin: str | None
    ) -> None:
        self.mark = os.urandom(8).hex()
        marks = f"{env.get(MARK_VARIABLE, '')} {self.mark}".strip()
        self._popen = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, MARK_VARIABLE: marks},
            stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            creationflags=CREATION_FLAGS,
        )
        self.pid = self._popen.pid
        self.timed_out = self.cancelled = False
        self._stdin = stdin
        self._listening = True
        self._open_pipes = 2
        # An empty chunk is the end of its pipe, and None the exit of the shell.
        self._events: Queue[tuple[Stream, bytes] | None] = Queue(BACKLOG_CHUNKS)

    def __enter__(self) -> "Process":
        _running.add(self)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            _end_trees([self])
        _running.discard(self)
        self._listening = False
        while not self._events.empty():
            self._events.get()

    @property
    def exit_code(self) -> int:
        """The code that a shell would give: 124 on a time-out, 130 if cancelled, 128 + a signal."""
        if self.timed_out or self.cancelled:
            return 124 if self.timed_out else 130
        return exit_code_of(self._popen.wait())

    def interrupt(self) -> None:
        self.cancelled = True
        _end_trees([self])

    def output(
        self, timeout_s: float, cancel: threading.Event | None
    ) -> Iterator[tuple[Stream, bytes]]:
        """Yield what is printed until the shell exits, runs out of time or is cancelled."""
        deadline = time.monotonic() + timeout_s
        self._start_threads()
        while not (self.timed_out or self.cancelled):
            with suppress(Empty):
                if (event := self._events.get(timeout=CANCEL_CHECK_S)) is None:
                    break
                yield from self._chunk_of(event)
            if self._popen.returncode is None:
                self.timed_out = time.monotonic() >= deadline
                self.cancelled |= cancel is not None and cancel.is_set()
        if self.timed_out or self.cancelled:
            _end_trees([self])
        yield from self._leftovers()

    def _leftovers(self) -> Iterator[tuple[Stream, bytes]]:
        """What is still in the pipes. A background child may hold them open, and even write."""
        patience_s = LINGER_S
        for _ in range(LINGER_CHUNKS):
            if not self._open_pipes:
                return
            asked = time.monotonic()
            try:
                event = self._events.get(timeout=max(0, patience_s))
            except Empty:
                return
            patience_s -= time.monotonic() - asked
            if event:
                yield from self._chunk_of(event)

    def _chunk_of(self, event: tuple[Stream, bytes]) -> Iterator[tuple[Stream, bytes]]:
        if event[1]:
            yield event
        else:
            self._open_pipes -= 1

    def _start_threads(self) -> None:
        popen = self._popen
        for stream, pipe in (("stdout", popen.stdout), ("stderr", popen.stderr)):
            threading.Thread(target=self._read, args=(stream, pipe), daemon=True).start()
        if self._stdin is not None:
            threading.Thread(target=_write, args=(popen.stdin, self._stdin), daemon=True).start()
        threading.Thread(target=self._wait, daemon=True).start()

    def _read(self, stream: Stream, pipe: IO[bytes]) -> None:
        # Reading goes on when nobody listens, or a server left in the background would get SIGPIPE.
        with pipe:
            while chunk := pipe.read(CHUNK_BYTES):
                self._tell((stream, chunk))
        self._tell((stream, b""))

    def _wait(self) -> None:
        self._popen.wait()
        self._tell(None)

    def _tell(self, event: tuple[Stream, bytes] | None) -> None:
        if self._listening:
            self._events.put(event)


def _write(pipe: IO[bytes], text: str) -> None:
    unsent = memoryview(text.encode(errors="replace"))
    with suppress(OSError), pipe:  # A command need not read its input.
        while unsent:
            unsent = unsent[pipe.write(unsent) :]


def _end_trees(shells: Collection[Process]) -> None:
    """Ask every member to stop, then kill those that have not, and any that they began since."""
    import psutil

    members = _members(shells)
    for member in members:
        with suppress(psutil.Error):
            member.terminate()
    _wait_for(members)
    if sys.platform != "win32":
        for shell in shells:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(shell.pid, signal.SIGKILL)
    for _ in range(SWEEPS):
        members = {member for member in members | _members(shells) if _is_alive(member)}
        if not members:
            return
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        _wait_for(members)


def _members(shells: Collection[Process]) -> "set[psutil.Process]":
    import psutil

    born = psutil.Process().create_time()
    members: set[psutil.Process] = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process not in members and process.create_time() >= born and _is_in(process, shells):
                members.add(process)
                members.update(process.children(recursive=True))
    return members


def _is_in(process: "psutil.Process", shells: Collection[Process]) -> bool:
    leader = process.pid
    if sys.platform != "win32":
        leader = os.getsid(process.pid)
    if any(shell.pid == leader for shell in shells):
        return True
    marks = process.environ().get(MARK_VARIABLE, "").split()
    return any(shell.mark in marks for shell in shells)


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
