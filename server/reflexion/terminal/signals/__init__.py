"""Read test counts, lint findings, build verdicts, coverage and timings out of output."""

import re
from collections.abc import Iterable

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import Call, calls_of
from reflexion.terminal.signals.formats import CHECKING, Format, Signal, SignalType
from reflexion.terminal.signals.tools import DIAGNOSTICS, FAMILIES, MAKE_STOPPED
from reflexion.text.ci import without_prefixes
from reflexion.text.clean import plain

__all__ = ["Signal", "SignalType", "read_signals"]

LINE_CHARS = 300
CONTEXT_CHARS = 4000
CANNOT_RUN = (126, 127)

# A million short strings at once would take many times the memory of their text.
BLOCK = r"(?s:.{1,65536}).*+"
# npm, yarn, tox and make print the commands that they run.
ECHOED = (
    r"\n(?:[>$+] (?=[a-z.])|\S+: commands\[\d+\]> |(?=(?:npx|cargo|go|ruff|python3?|uv) [a-z-]"
    r"|\S*\b(?:tsc|flake8|pyflakes|pylint|mypy|eslint|shellcheck|golangci-lint)[ \n]))(.*)"
)
# What a failing test printed is no result, even if it reads like one.
CAPTURED = r"\n-++ Captured \w++ \w++ -++(?:\n(?![-_=]{3,}+ ).*+)*+(?P<end>(?<=\n)\Z)?"
INLINE_PRINT = (
    r"(?s)(?:python|node|ruby|perl|php) (?>(?:-\S+ )*?-[a-z]*[cerp] )"
    r".*(?:print|log\(|puts|echo|read)"
)
INLINE_CHECK = r"pytest|unittest|doctest|timeit|subprocess|child_process"


def read_signals(command: str, output: str, exit_code: int | None) -> list[Signal]:
    """The results that this output states, if this command can have produced them."""
    calls = calls_of(command)
    if not (reporters := _reporters(calls)):
        return []
    blocks = (without_prefixes(block[0]) for block in re.finditer(BLOCK, output))
    lines = "".join(["\n", *(_trimmed(plain(block)) for block in blocks)])
    signals = _stated(lines, reporters) if lines != "\n" else []
    if not any(signal.is_problem for signal in signals):
        signals += _implied(calls, lines, exit_code, signals)
    if any(signal.type is SignalType.BUILD_FAILURE for signal in signals):
        return [signal for signal in signals if signal.type is not SignalType.BUILD_SUCCESS]
    return signals


def _reporters(calls: list[Call]) -> list[Call]:
    reporters = [call for call in calls if programs.can_report(call) and not _only_prints(call)]
    # In `./sync && cat old.log`, results are more likely the log's than the script's.
    if any(programs.shows_text(call) and not call.piped for call in calls):
        return [call for call in reporters if call.writes_file or _is_about_checking(call)]
    return reporters


def _only_prints(call: Call) -> bool:
    return bool(re.match(INLINE_PRINT, call.line)) and not re.search(INLINE_CHECK, call.line)


def _is_about_checking(call: Call) -> bool:
    return programs.checks(call) or bool(re.search(CHECKING, call.line))


def _trimmed(block: str) -> str:
    """Short, trimmed lines. A report in one long line of JSON gives a line for each field."""
    lines: list[str] = []
    for line in map(str.strip, block.split("\n")):
        if len(line) > LINE_CHARS and line.startswith(('[{"', '{"')):
            lines += (field.lstrip("[{") for field in line.split(","))
        else:
            lines.append(line)
    return "".join(f"{line[:LINE_CHARS]}\n" for line in lines if line)


def _stated(lines: str, reporters: list[Call]) -> list[Signal]:
    lines = re.sub(CAPTURED, lambda found: "" if found["end"] is None else found[0], lines)
    commands = [call.line for call in reporters] + re.findall(ECHOED, lines)
    context = "\n".join(commands)[:CONTEXT_CHARS]
    signals: list[Signal] = []
    for known, general in FAMILIES:
        signals += _each_tool(known, lines, context) or _first(general, lines, context)
    if not any(signal.is_problem for signal in signals):
        signals += MAKE_STOPPED.read(lines, context)
    return signals


def _implied(
    calls: list[Call], lines: str, exit_code: int | None, stated: list[Signal]
) -> list[Signal]:
    """What the exit code adds. Compilers often succeed in silence, and fail in many words."""
    if exit_code is None or exit_code in CANNOT_RUN:
        return []
    last, working = calls[-1], [call for call in calls if not programs.looks(call)]
    if exit_code == 0:
        said = any(signal.type is SignalType.BUILD_SUCCESS for signal in stated)
        built = programs.builds(last) and last.operator != "||" and not said
        return [Signal(SignalType.BUILD_SUCCESS, last.program)] if built else []
    if programs.builds(last) and all(map(programs.builds, working)):
        return [Signal(SignalType.BUILD_FAILURE, last.program)]
    return [] if stated else DIAGNOSTICS.read(lines, "")


def _each_tool(formats: Iterable[Format], lines: str, context: str) -> list[Signal]:
    """For each tool, what the first of its formats that matches says."""
    by_tool: dict[str, list[Signal]] = {}
    for entry in formats:
        if not by_tool.get(entry.tool):
            by_tool[entry.tool] = entry.read(lines, context)
    return [signal for signals in by_tool.values() for signal in signals]


def _first(formats: Iterable[Format], lines: str, context: str) -> list[Signal]:
    return next(filter(None, (entry.read(lines, context) for entry in formats)), [])
