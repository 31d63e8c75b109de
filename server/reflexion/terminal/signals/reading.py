"""Decide which formats may speak for a command, and whether the command failed."""

import re
from collections.abc import Iterable

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Call, calls_of
from reflexion.terminal.signals import builds, linters, measures, runners
from reflexion.terminal.signals.formats import Format
from reflexion.terminal.signals.signal import Signal, SignalType
from reflexion.terminal.text import plain

LINE_CHARS = 400
COMMAND_CHARS = 4000
BROKEN_PIPE = 141

# Each family has the formats of known tools, then general ones for when none of those matched.
FAMILIES = (
    (runners.KNOWN, runners.GENERAL),
    (linters.KNOWN, linters.GENERAL),
    (builds.KNOWN, builds.GENERAL),
    (measures.KNOWN_COVERAGE, measures.GENERAL_COVERAGE),
    (measures.KNOWN_METRICS, measures.GENERAL_METRICS),
)
# npm, yarn, tox and make print the commands that they run.
ECHOED = (
    r"\n(?:[>$+] |\S+: commands\[\d+\]> |(?=npx |(?:cargo|go|ruff|python3?|uv) [a-z-]"
    r"|(?:tsc|flake8|pyflakes|pylint|mypy|eslint|shellcheck|golangci-lint)(?: |\n)))(.*)"
)
INLINE_PRINT = (
    r"(?:python|node|ruby|perl|php) (?:-\S+ )*-[cerp] .*\b(?:print|console\.log|puts|echo)"
)
NAMES_A_CHECK = r"test|spec|check|lint|build|bench|verify|cov|\bci\b|^(?:make|npm|pnpm|yarn|just)\b"


def read_signals(command: str, output: str, exit_code: int | None) -> list[Signal]:
    """The results that this output states, if this command can have produced them."""
    if not output or output.isspace() or not (reporters := _reporters(calls_of(command))):
        return []
    trimmed = (line.strip()[:LINE_CHARS] for line in plain(output).split("\n"))
    lines = "\n" + "\n".join(filter(None, trimmed)) + "\n"
    commands = [call.line[:LINE_CHARS] for call in reporters] + re.findall(ECHOED, lines)
    context = "\n".join(commands)[:COMMAND_CHARS]

    signals: list[Signal] = []
    for known, general in FAMILIES:
        found = _each_tool(known, lines, context)
        signals += found or _first(general, lines, context)
    # A runner that stops says only that some step failed, which may have been a test or a linter.
    if exit_code != 0 and not any(map(_is_bad, signals)):
        signals += _first(builds.STOPPED, lines, context)
    if any(signal.type is SignalType.BUILD_FAILURE for signal in signals):
        return [signal for signal in signals if signal.type is not SignalType.BUILD_SUCCESS]
    return signals


def is_failure(command: str, exit_code: int | None, signals: Iterable[Signal]) -> bool:
    """Whether the run failed, even if a pipe hid that. An exit code that is an answer is not one."""
    calls = calls_of(command) if exit_code or signals else []
    signals = list(signals)
    bad = {signal.type for signal in signals if _is_bad(signal)}
    if bad - {SignalType.LINT_ERROR}:
        return True
    # Findings that a linter itself lets pass are no failure, but its exit code may be hidden.
    if bad and (exit_code != 0 or (calls and programs.looks(calls[-1]))):
        return True
    return bool(exit_code) and not _is_answer(calls, exit_code)


def _is_answer(calls: list[Call], exit_code: int | None) -> bool:
    if exit_code == BROKEN_PIPE:
        return any(call.piped and call.program == "head" for call in calls)
    if exit_code != 1:
        return False
    # Any link of a final `a && b` may have given the code, so none of them may be real work.
    answered = False
    for call in reversed(calls):
        if not (programs.looks(call) or programs.answers(call)):
            return False
        answered |= programs.answers(call)
        if call.operator != "&&":
            break
    return answered


def _reporters(calls: list[Call]) -> list[Call]:
    reporters = [
        call
        for call in calls
        if programs.can_report(call) and not _only_prints(call.line[:LINE_CHARS])
    ]
    # In `./sync && cat old.log`, results are more likely the log's than the script's.
    if any(programs.shows_text(call) and not call.piped for call in calls):
        return [
            call
            for call in reporters
            if call.writes_file or programs.checks(call) or re.search(NAMES_A_CHECK, call.line)
        ]
    return reporters


def _only_prints(line: str) -> bool:
    return bool(re.match(INLINE_PRINT, line, re.DOTALL)) and not re.search(
        r"pytest|unittest|doctest|timeit|subprocess|child_process", line
    )


def _each_tool(formats: Iterable[Format], lines: str, context: str) -> list[Signal]:
    """For each tool, what the first of its formats that matches says."""
    by_tool: dict[str, list[Signal]] = {}
    for entry in formats:
        if not by_tool.get(entry.tool):
            by_tool[entry.tool] = entry.read(lines, context)
    return [signal for signals in by_tool.values() for signal in signals]


def _first(formats: Iterable[Format], lines: str, context: str) -> list[Signal]:
    return next(filter(None, (entry.read(lines, context) for entry in formats)), [])


def _is_bad(signal: Signal) -> bool:
    if signal.type in (SignalType.TEST_FAIL, SignalType.LINT_ERROR):
        return bool(signal.count)
    return signal.type is SignalType.BUILD_FAILURE
