"""Run a program on our own input, output and signals, as a wrapper must."""

import errno
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from reflexion.terminal.output import Capture
from reflexion.terminal.process import CHUNK_BYTES, exit_code_of

STDOUT, STDERR = 1, 2
LINGER_S, LINGER_STEPS = 0.01, 20
STOPPING, TELLING = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"), ("SIGUSR1", "SIGUSR2")


def run_attached(argv: Sequence[str], stdout: Capture, stderr: Capture) -> tuple[int, bool]:
    """Run a program on our own streams. Returns its code, and whether it was told to stop."""
    received: list[str] = []
    waiting: list[int] = []
    children: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int) -> None:
        received.append(name := signal.Signals(number).name)
        if not children:
            waiting.append(number)
        elif not (name in ("SIGINT", "SIGQUIT") and _hears_the_keyboard()):
            children[0].send_signal(number)

    with _handling(pass_on):
        try:
            children.append(child := _start(argv))
        except OSError as error:
            return _could_not_start(argv[0], error, stderr), False
        for number in waiting:
            child.send_signal(number)
        ends = ((child.stdout, STDOUT, stdout), (child.stderr, STDERR, stderr))
        relays = [_Relay(pipe, target, capture) for pipe, target, capture in ends if pipe]
        returncode = child.wait()
    for relay in relays:
        relay.finish()
    lost_its_reader = returncode != 0 and any(relay.is_broken for relay in relays)
    return returncode, lost_its_reader or any(name in STOPPING for name in received)


def exit_as(returncode: int) -> None:
    """A shell stops a script at Ctrl-C only if its command died of the signal."""
    if returncode < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the program's.
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-returncode, signal.SIG_DFL)
        signal.raise_signal(-returncode)
    sys.exit(exit_code_of(returncode))


class _Relay:
    """Copies a pipe to one of our own streams, byte for byte."""

    def __init__(self, pipe: IO[bytes], target: int, capture: Capture) -> None:
        self.is_broken = self._has_finished = False
        self._pipe, self._target, self._capture = pipe, target, capture
        self._writing = threading.Lock()
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Wait for a slow reader of ours, but not for a server that was left in the background."""
        for _ in range(LINGER_STEPS):
            with self._writing:
                pass
            self._thread.join(LINGER_S)
        with self._writing:
            self._has_finished = True
            # The server would die of SIGPIPE once we are gone.
            with suppress(OSError, ValueError):
                if self._thread.is_alive():
                    subprocess.Popen(
                        ["cat"], stdin=self._pipe, stdout=self._target, stderr=subprocess.DEVNULL
                    )

    def _copy(self) -> None:
        with self._pipe:  # Closing it passes a broken pipe on to the program.
            while not (self._has_finished or self.is_broken) and (
                chunk := self._pipe.read(CHUNK_BYTES)
            ):
                with self._writing:
                    if not self._has_finished:
                        self._capture.add(chunk)
                    self.is_broken = not _write(self._target, chunk)


def _start(argv: Sequence[str]) -> "subprocess.Popen[bytes]":
    """Two streams that go to one place share a pipe, which keeps their lines in order."""
    errors = subprocess.PIPE
    with suppress(OSError):
        if os.path.sameopenfile(STDOUT, STDERR):
            errors = subprocess.STDOUT
    try:
        return subprocess.Popen(
            argv, stdout=subprocess.PIPE, stderr=errors, bufsize=0, close_fds=False
        )
    except OSError as error:
        if error.errno != errno.ENOEXEC or sys.platform == "win32":
            raise
        # A script with no `#!` line, which a shell or `env` would run.
        return _start(["/bin/sh", shutil.which(argv[0]) or argv[0], *argv[1:]])


def _could_not_start(program: str, error: OSError, stderr: Capture) -> int:
    """Report that a program could not start, with the words and exit code of a shell."""
    is_missing = isinstance(error, FileNotFoundError)
    reason = "command not found" if is_missing and os.sep not in program else error.strerror
    hint = "No shell reads it: leave the quotes out.\n" * (is_missing and " " in program)
    said = os.fsencode(f"reflexion: {program}: {reason}\n{hint}")
    stderr.add(said)
    _write(STDERR, said)
    return 127 if is_missing else 126


def _write(target: int, chunk: bytes) -> bool:
    while chunk:
        try:
            chunk = chunk[os.write(target, chunk) :]
        except BlockingIOError:
            select.select([], [target], [])
        except OSError:
            return False
    return True


@contextmanager
def _handling(handle: Callable[[int], None]) -> Iterator[None]:
    """A signal that we were told to ignore, as by `nohup`, stays ignored for the program too."""
    numbers = (getattr(signal, name) for name in (*STOPPING, *TELLING) if hasattr(signal, name))
    earlier = {
        number: signal.signal(number, lambda number, _: handle(number))
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _hears_the_keyboard() -> bool:
    """Whether the program gets Ctrl-C from the terminal itself, so that we send no second one."""
    if sys.platform == "win32":
        return True
    for descriptor in (0, STDOUT, STDERR):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
