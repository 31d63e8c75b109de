"""Run one command and say how it went."""

import os
import shlex
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reflexion.terminal.attached import run_attached
from reflexion.terminal.heat import Heat, heat_of
from reflexion.terminal.outcome import Ending, judge
from reflexion.terminal.output import Capture, Decoder, excerpts
from reflexion.terminal.process import Process, Stream, exit_code_of
from reflexion.terminal.shells import Shell, TerminalError
from reflexion.terminal.signals import Signal


@dataclass(frozen=True, slots=True)
class Execution:
    """What a command printed, and what that means. A time-out has failed; a cancellation not."""

    stdout: str
    stderr: str
    exit_code: int
    duration_ms: int
    timed_out: bool
    cancelled: bool
    truncated: bool
    signals: list[Signal]
    failed: bool
    heat: Heat
    outcome: Ending = field(default_factory=Ending)


def execute(
    command: str,
    *,
    cwd: Path,
    shell: Shell,
    timeout_s: float,
    env: Mapping[str, str] | None = None,
    stdin: str | None = None,
    on_output: Callable[[Stream, str], None] | None = None,
    cancel: threading.Event | None = None,
) -> Execution:
    """Run a command to its end, its time limit or its cancellation. This is no sandbox.

    `env` is the whole environment (by default, ours). `on_output` is called in this thread with
    printable text as it arrives. KeyboardInterrupt cancels the command, and any other exception
    ends its process tree on the way out.
    """
    recording = _Recording(command)
    decoders = {"stdout": Decoder(), "stderr": Decoder()}
    with _start(command, cwd, shell, os.environ if env is None else env, stdin) as process:
        try:
            for stream, chunk in process.output(timeout_s, cancel):
                recording.captures[stream].add(chunk)
                if on_output and (text := decoders[stream].decode(chunk)):
                    on_output(stream, text)
        except KeyboardInterrupt:
            process.interrupt()
    return recording.judged(process.exit_code, process.cancelled, timed_out=process.timed_out)


def wrap(argv: Sequence[str]) -> tuple[Execution, int]:
    """Run a program as if we were not there, and read along. Also gives its `returncode`."""
    recording = _Recording(shlex.join(argv))
    returncode, was_stopped = run_attached(argv, **recording.captures)
    return recording.judged(exit_code_of(returncode), was_stopped), returncode


class _Recording:
    """What a command prints from now on, and how long it takes."""

    def __init__(self, command: str) -> None:
        self._command, self._started = command, time.monotonic()
        self.captures = {"stdout": Capture(), "stderr": Capture()}

    def judged(self, exit_code: int, cancelled: bool, *, timed_out: bool = False) -> Execution:
        duration_ms = round((time.monotonic() - self._started) * 1000)
        out, err = (self.captures.pop(stream).transcript() for stream in ("stdout", "stderr"))
        stdout, stderr = excerpts(out, err)
        own_code = None if timed_out or cancelled else exit_code
        # As at a terminal, where a pipe's last filter prints after the errors that went round it.
        outcome = judge(self._command, f"{err.text}\n{out.text}", own_code, timed_out=timed_out)
        return Execution(
            stdout=stdout,
            stderr=stderr,
            exit_code=exit_code,
            duration_ms=duration_ms,
            timed_out=timed_out,
            cancelled=cancelled,
            truncated=(stdout, stderr) != (out.text, err.text),
            signals=list(outcome.signals),
            failed=outcome.failed and not cancelled,
            heat=heat_of(outcome.signals, failed=outcome.failed or cancelled, timed_out=timed_out),
            outcome=outcome,
        )


def _start(
    command: str, cwd: Path, shell: Shell, env: Mapping[str, str], stdin: str | None
) -> Process:
    if not os.path.isdir(cwd):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        raise TerminalError(f"There is no folder {cwd}. Pass an existing folder as cwd.")
    try:
        return Process(shell.argv(command), cwd, env, stdin)
    except (OSError, ValueError) as error:
        raise TerminalError(
            f"Could not start {shell.path} in {cwd}: {error}. Check the shell and the folder; "
            "put a very long command, or one with unusual bytes, in a script."
        ) from error
