"""Whether every regular expression, and each parser as a whole, is linear on a hostile 2 MB line.

python -m bench.regexes [--only TEXT]
"""

import argparse
import io
import json
import math
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from bench.regexes.collecting import Regex, every_regex
from bench.regexes.hostile import Line, hostile_lines
from bench.timing import Target, conclude, print_table
from reflexion import terminal
from reflexion.service.transfer.commands import read_file
from reflexion.terminal.commands import check_of
from reflexion.terminal.outcome import is_failure
from reflexion.text.redact import redact
from reflexion.text.signature import signature
from reflexion_prompts.replies import parse_analysis, parse_review
from reflexion_store import ReflexionError

SMALL, LARGE = 250_000, 2_000_000
PATTERN_HEATS = ((2_000, 20), (12_000, 4), (60_000, 1))
"""A length, and how many of the lines that are slowest at it go on to the next."""
PARSER_HEATS = ((12_000, 20), (150_000, 1))
"""Longer, since a parser may give up on some lines at a length that it reads others past."""
MOST_GROWTH = 3
"""In time per character, from SMALL to LARGE. Linear is 1, and quadratic 8."""
PATIENCE_S_PER_CHAR = 15e-6
TICK_S = 0.004
SHOWN = 8

Reader = Callable[[str], object]
Heats = Iterable[tuple[int, int]]

# Trouble for the code between the patterns: nesting, wide tables, and accents to be sorted.
STRUCTURES = [
    Line("", piece)
    for piece in ("[", '{"a":', "lesson,", "$(", "$(a)", "a ", "cat <<a ", "a;", "\n")
]
STRUCTURES += [Line("a", "\u0301\u0316"), Line("", "<lesson>x</lesson>"), Line("", "error: x\n")]


def _import(text: str) -> None:
    with suppress(ReflexionError):
        read_file(io.BytesIO(text.encode(errors="replace")), [], [])


def _as_output(text: str) -> None:
    terminal.read_signals("make test lint bench coverage", text, 1)


def _as_command(text: str) -> None:
    is_failure(text, 1, terminal.read_signals(text, "1 failed in 0.1s", 1))
    check_of(text)


def _as_value(field: str, text: str) -> None:
    _import(json.dumps({"lesson": "x", field: text}))


# Each parser is given the worst lines of the patterns in the modules with this in their name.
PARSERS: dict[str, tuple[str, Reader]] = {
    "parse_analysis": ("prompts", parse_analysis),
    "parse_review": ("prompts", parse_review),
    "redact": ("redact", redact),
    "signature": ("search", signature.__wrapped__),
    "read_signals, as the output": ("terminal.signals", _as_output),
    "read_signals, as the command": ("terminal.commands", _as_command),
    "import, as the file": ("transfer", _import),
    "import, as a column's name": ("transfer", lambda text: _as_value(text, "x")),
    **{
        f"import, as `{field}`": ("transfer", partial(_as_value, field))
        for field in ("reflection", "timestamp", "cycle", "confidence", "outcome")
    },
}


class Worst(NamedTuple):
    growth: float
    seconds: float
    name: str
    line: Line


def seconds(read: Reader, line: Line, length: int, clock: Callable[[], float]) -> float:
    """Infinite if it had to be stopped."""
    text = line.text(length)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.5 + length * PATIENCE_S_PER_CHAR)
        started = clock()
        read(text)
        elapsed = clock() - started
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except _Stopped:
        return math.inf
    return elapsed


def worst_of(name: str, read: Reader, lines: Iterable[Line], heats: Heats) -> Worst:
    for length, places in heats:
        times = {}
        for line in lines:
            # The CPU's clock may tick only every few milliseconds, which is too coarse for this.
            times[line] = min(seconds(read, line, length, time.perf_counter) for _ in range(2))
            if times[line] == math.inf:
                return Worst(math.inf, math.inf, name, line)
        lines = sorted(times, key=times.__getitem__)[-places:]
    [slowest] = lines
    return _measure(name, read, slowest)


def _measure(name: str, read: Reader, line: Line) -> Worst:
    """A busy machine only ever adds time, so a bad result is given two more tries."""
    tries = []
    for _ in range(3):
        small, large = (seconds(read, line, size, time.process_time) for size in (SMALL, LARGE))
        if large == math.inf:
            return Worst(math.inf, math.inf, name, line)
        tries.append(Worst(large / LARGE / (max(small, TICK_S) / SMALL), large, name, line))
        if tries[-1].growth < MOST_GROWTH / 2:
            break
    return min(tries)


def _apply(regex: Regex, text: str) -> object:
    is_bytes = isinstance(regex.pattern.pattern, bytes)
    subject = text.encode(errors="replace") if is_bytes else text
    if regex.method == "search":
        return deque(regex.pattern.finditer(subject), maxlen=0)
    return getattr(regex.pattern, regex.method)(subject)


def _of_parsers(patterns: list[Worst]) -> Iterator[Worst]:
    for name, (modules, read) in PARSERS.items():
        if lines := [each.line for each in patterns if modules in each.name.split()[0]]:
            # Parsers clip long lines, which many short ones get around.
            short = [Line("", f"{line.text(250)}\n") for line in lines]
            yield worst_of(name, read, dict.fromkeys([*lines, *short, *STRUCTURES]), PARSER_HEATS)


def _report(what: str, results: list[Worst]) -> Target:
    results = sorted(results, reverse=True)
    slowest = sorted(results, key=lambda each: -each.seconds)
    shown = [*(e for e in results if e.growth > MOST_GROWTH), *results[:SHOWN], *slowest[:SHOWN]]
    print_table(
        [f"Worst of {len(results)} {what}", "Line", "Growth", "Seconds at 2 MB"],
        (
            [each.name.replace("|", r"\|"), str(each.line), *(f"{n:.2f}" for n in each[:2])]
            for each in dict.fromkeys(shown)
        ),
    )
    return Target(f"Growth of {what}", results[0].growth if results else 0, MOST_GROWTH)


class _Stopped(BaseException):
    """No parser's `except` may swallow it."""


def _stop(*_: object) -> None:
    raise _Stopped


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the modules with this in their name")
    only = parser.parse_args().only
    signal.signal(signal.SIGVTALRM, _stop)
    patterns = [
        worst_of(
            f"{regex.module} {regex.pattern.pattern[:70]!r}",
            partial(_apply, regex),
            hostile_lines(regex.pattern),
            PATTERN_HEATS,
        )
        for regex in every_regex()
        if only in regex.module
    ]
    targets = [_report("patterns", patterns), _report("parsers", list(_of_parsers(patterns)))]
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
