"""How a command really ended, of which a client reports only the shell's last word."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from reflexion import terminal
from reflexion.service.runs.record import Finished
from reflexion.terminal import SignalType
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Call, calls_of
from reflexion.terminal.commands.syntax import unquote
from reflexion.text.errors import read_lines
from reflexion.text.lines import is_epilogue, severity

LAST_LINES = 20
SHOWS_THE_END = ("tail", "tee", "cat", "echo", "true")
MEASURES = (SignalType.COVERAGE_DELTA, SignalType.PERF_METRIC)

_LEADING_CD = re.compile(
    r"""\s*+cd ++("[^"$`]++"|'[^']++'|(?:\\.|[^\s;&|$`"'()])++) *+(?:&&|;|\n)"""
)
_COULD_NOT_START = re.compile(
    r": (?:command not found|No module named|No such file or directory$|Permission denied$)"
)


@dataclass(frozen=True, kw_only=True)
class Reported:
    """A command as a client tells of it."""

    command: str
    folder: Path
    output: str = ""
    exit_code: int | None = None
    failed: bool = False
    timed_out: bool = False
    duration_ms: int = 0
    background_since: datetime | None = None

    @property
    def is_our_own(self) -> bool:
        return any(call.program in ("reflexion", "reflexion-mcp") for call in self.calls)

    @property
    def calls(self) -> list[Call]:
        return calls_of(self.command)


def located(reported: Reported) -> Reported:
    """`cd api && pytest` as `pytest` in `api`, so that its reruns compare equal.

    A client's shell stays where a command that succeeded left it, and reports that folder.
    """
    cd = _LEADING_CD.match(reported.command)
    if not cd or not (rest := reported.command[cd.end() :].strip()):
        return reported
    try:
        step, here = Path(unquote(cd[1])).expanduser(), reported.folder
        there = (here / step).resolve()
        exists = there.is_dir()
    except (OSError, RuntimeError):
        return reported
    arrived = not exists or ".." in step.parts or here.parts[-len(step.parts) :] == step.parts
    if reported.exit_code == 0 and arrived and not step.is_absolute():
        return replace(reported, command=rest)
    return replace(reported, command=rest, folder=there) if exists else reported


def judged(reported: Reported) -> Finished | None:
    """None if neither its exit code nor its output says whether it passed."""
    calls = reported.calls
    exit_code, is_hidden = reported.exit_code, _hides_exit_code(calls)
    if is_hidden and (echoed := _echoed_exit_code(calls, reported.output)) is not None:
        exit_code, is_hidden = echoed, False
    signals = terminal.read_signals(reported.command, reported.output, exit_code)
    has_verdict = any(signal.type not in MEASURES for signal in signals)

    failed: bool | None = terminal.is_failure(reported.command, exit_code, signals)
    if reported.timed_out or (reported.failed and exit_code is None):
        failed = True
    elif not failed and not has_verdict and (is_hidden or exit_code is None):
        failed = _failed_by_its_words(calls, reported.output)
    if failed is None:
        return None
    return Finished(
        command=reported.command,
        folder=reported.folder,
        output=reported.output,
        exit_code=exit_code,
        failed=failed,
        signals=signals,
        duration_ms=reported.duration_ms,
        timed_out=reported.timed_out,
        background_since=reported.background_since,
    )


def _hides_exit_code(calls: list[Call]) -> bool:
    """Whether the code is that of a `| tail`, a `; echo` or a `|| true` after the real work."""
    working = [at for at, call in enumerate(calls) if not programs.looks(call)]
    after = calls[working[-1] + 1 :] if working else []
    return any(call.operator != "&&" for call in after) and not any(
        programs.asserts(call) or programs.declares_failure(call) for call in after
    )


def _echoed_exit_code(calls: list[Call], output: str) -> int | None:
    """What a final `; echo "exit: $?"` printed, or 1 if a final `|| echo FAILED` ran."""
    before, last = calls[-2:]
    last_line = output.rstrip().rpartition("\n")[2]
    if last.program != "echo" or before.piped:
        return None
    if last.operator == "||":
        spellings = (last_line, re.sub(r"\d{1,3}$", "$?", last_line))
        return 1 if last_line and " ".join(last.arguments) in spellings else None
    code = re.search(r"\d{1,3}$", last_line[-3:])
    return (
        int(code[0]) if code and last.line.endswith("$?") and not programs.looks(before) else None
    )


def _failed_by_its_words(calls: list[Call], output: str) -> bool | None:
    lines = read_lines(output)[-LAST_LINES:]
    shows_a_file = any(programs.shows_text(call) and not call.piped for call in calls)
    is_its_own = any(
        programs.can_report(call) and (call.writes_file or not shows_a_file) for call in calls
    )
    if is_its_own and any(severity(line) == 2 or _COULD_NOT_START.search(line) for line in lines):
        return True
    filters = [call.program for call in calls if call.piped and programs.looks(call)]
    # If `head` printed nothing, nothing was cut. A silent `grep` may have hidden anything.
    is_whole = all(name in SHOWS_THE_END or (name == "head" and not lines) for name in filters)
    is_troubled = any(severity(line) or is_epilogue(line) for line in lines)
    return False if is_whole and not is_troubled else None
