"""The same starts, queries and writes, put to several memories in turn."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median

from bench.corpus.failures import LOG_CHARACTERS, Query, case, cases, queries
from bench.memories import Memory
from bench.stores import scratch_copy
from bench.timing import Times, interleave, print_table, spread, timed

QUERIES = {"Query, one line": 0, "Query, 4 KB log": LOG_CHARACTERS}
START, FIRST_ANSWER, WRITE = "Start-up", "Start-up to first answer", "Write"
WARM_UP_ROUNDS = 5
ROUNDS_PER_START = 20


@dataclass(frozen=True)
class Figures:
    times: dict[str, Times]
    peak_mb: float
    found: float
    """The share of repeated failures whose own lesson came back: a check that work was done."""
    answered: float
    """The share of the other queries that got a lesson. By chance, a few are stored errors."""
    asked_model: list[bool]

    def median(self, name: str) -> float:
        return median(self.times[name])


class Session:
    """One server on a copy of its store, with queries and writes that it has not seen."""

    def __init__(self, memory: Memory, size: int, store: Path) -> None:
        self.client = memory.start(store)
        self.found: list[bool] = []
        self.answered: list[bool] = []
        self._memory = memory
        self._unseen = cases(size)
        self.measures: dict[str, Callable[[], float]] = {
            name: partial(self._query, queries(size, length)) for name, length in QUERIES.items()
        }
        self.measures[WRITE] = self._write

    def _query(self, stream: Iterator[Query]) -> float:
        query, answer = next(stream), list[str]()
        elapsed = timed(lambda: answer.extend(self._memory.query(self.client, query.text)))
        if query.repeats is not None:
            lesson = case(int(query.repeats.removeprefix("case-"))).lesson
            self.found.append(any(lesson in each for each in answer))
        else:
            self.answered.append(bool(answer))
        return elapsed

    def _write(self) -> float:
        return timed(partial(self._memory.write, self.client, next(self._unseen)))


def measure(contestants: Mapping[str, tuple[Memory, int]], rounds: int) -> dict[str, Figures]:
    """Each contestant is a memory and the size of its store."""
    times: dict[str, dict[str, Times]] = {
        name: {START: [], FIRST_ANSWER: []} for name in contestants
    }
    with ExitStack() as stack:
        stores = {
            name: stack.enter_context(scratch_copy(memory.store(size)))
            for name, (memory, size) in contestants.items()
        }
        for _ in range(max(2, rounds // ROUNDS_PER_START)):
            for name, (memory, _) in contestants.items():
                with memory.start(stores[name]) as client:
                    waited = timed(partial(memory.query, client, "KeyError: 'HOME' is not set"))
                times[name][START].append(client.startup_s * 1000)
                times[name][FIRST_ANSWER].append(client.startup_s * 1000 + waited)

        sessions = {}
        for name, (memory, size) in contestants.items():
            sessions[name] = Session(memory, size, stores[name])
            stack.enter_context(sessions[name].client)
        measures = {
            (name, what): take
            for name, session in sessions.items()
            for what, take in session.measures.items()
        }
        interleave(measures, WARM_UP_ROUNDS)
        for (name, what), taken in interleave(measures, rounds).items():
            times[name][what] = taken
        return {
            name: Figures(
                times[name],
                session.client.peak_mb(),
                mean(session.found),
                mean(session.answered),
                session.client.asked_model,
            )
            for name, session in sessions.items()
        }


def print_figures(figures: Mapping[str, Figures]) -> None:
    columns = figures.values()
    rows = [
        [f"{what}, ms", *(spread(each.times[what]) for each in columns)]
        for what in (START, FIRST_ANSWER, *QUERIES, WRITE)
    ]
    rows.append(["Peak memory, MB", *(f"{each.peak_mb:.0f}" for each in columns)])
    rows.append(["Repeats found", *(f"{each.found:.0%}" for each in columns)])
    rows.append(["Others answered", *(f"{each.answered:.1%}" for each in columns)])
    asked = (f"{mean(each.asked_model):.0%}" if each.asked_model else "" for each in columns)
    rows.append(["Queries that asked the model", *asked])
    print_table(["Median (95th percentile)", *figures], rows)
