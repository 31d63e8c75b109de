"""Timing things against each other, and printing what came of it."""

import platform
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import median, quantiles
from typing import TypeVar

import psutil

K = TypeVar("K")

Times = list[float]
"""Milliseconds."""


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def interleave(measures: Mapping[K, Callable[[], float]], rounds: int) -> dict[K, Times]:
    """Each round takes every measure once, in a new order, so that noise hits all alike."""
    dice = Random(0)
    results: dict[K, Times] = {name: [] for name in measures}
    for _ in range(rounds):
        for name in dice.sample(list(measures), len(measures)):
            results[name].append(measures[name]())
    return results


def spread(times: Times) -> str:
    """The median, and the 95th percentile in brackets."""
    return f"{median(times):.1f} ({quantiles(times, n=20, method='inclusive')[-1]:.1f})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print()


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    at_most: float

    @property
    def is_met(self) -> bool:
        return self.measured <= self.at_most


def conclude(targets: Sequence[Target]) -> int:
    """Print the targets and the machine. Returns the exit code: 1 if a target was missed."""
    if targets:
        print_table(
            ["Target", "Measured", "At most", "Met"],
            (
                [
                    each.name,
                    f"{each.measured:.2f}",
                    f"{each.at_most:g}",
                    "yes" if each.is_met else "NO",
                ]
                for each in targets
            ),
        )
    print(
        f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} CPUs, "
        f"Python {sys.version.split()[0]}, load average {psutil.getloadavg()[0]:.1f}"
    )
    return 0 if all(each.is_met for each in targets) else 1
