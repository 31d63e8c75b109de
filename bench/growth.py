"""How CPU time and memory grow when a job is ten times as large. Linux only.

python -m bench.growth [--rows N] [--only WORD]
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from multiprocessing import get_context
from pathlib import Path
from random import Random

from bench.client import PROJECT
from bench.corpus.failures import LOG_CHARACTERS, Fault, case, cases
from bench.timing import Target, conclude, print_table
from reflexion import Reflexion

LINEAR = 15
"""Ten times, with room for a sort and for noise."""
NOISE_MS, NOISE_MB = 10, 5
"""Less than this counts as this much, since a ratio of smaller figures is chance."""

Work = Callable[[Reflexion], object]


@dataclass(frozen=True)
class Job:
    name: str
    sizes: tuple[int, ...]
    prepare: Callable[[int], Work]
    is_on_rows: bool = False
    """It starts from a store with as many rows as its size, and not from an empty one."""


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    peak_mb: float


def log(kilobytes: int) -> str:
    dice = Random(0)
    fault = Fault.draw(dice)
    parts = (fault.printed(LOG_CHARACTERS, dice) for _ in range(kilobytes // 4))
    return "\n".join(parts)[-kilobytes * 1000 :]


def generate(kilobytes: int) -> Work:
    return partial(Reflexion.generate, task="Build", error=log(kilobytes), analysis={"lesson": "L"})


def query(kilobytes: int) -> Work:
    return partial(Reflexion.query, query=log(kilobytes))


def attempts(count: int) -> Work:
    return partial(Reflexion.generate, task="Build", error="E", previous_attempts=[log(4)] * count)


def command(kilobytes: int) -> Work:
    Path("build.log").write_text(log(200))
    script = f"for n in $(seq {kilobytes // 200}); do head -c 200000 build.log; done; exit 1"
    return partial(Reflexion.terminal_exec, command=script, shell="bash", timeout_ms=600_000)


def forget(memory: Reflexion) -> object:
    return memory.forget(memory.list(limit=1).reflections[0].id)


def jobs(rows: int) -> Iterator[Job]:
    yield Job("generate, KB of error", (20, 200, 2000), generate)
    yield Job("query, KB of error", (20, 200, 2000), query)
    yield Job("generate, attempts of 4 KB", (10, 100), attempts)
    yield Job("terminal_exec, KB of output", (200, 2000, 20_000), command)
    sizes = (rows, 10 * rows)
    yield Job("import, rows", sizes, lambda n: partial(Reflexion.import_file, file=f"{n}.rows"))
    yield Job("restore, rows", sizes, lambda n: partial(Reflexion.import_file, file=f"{n}.backup"))
    on_rows: dict[str, Work] = {
        "export": partial(Reflexion.export_file, file="out.jsonl"),
        "trajectories": partial(Reflexion.export_file, file="out.jsonl", trajectories=True),
        "list": Reflexion.list,
        "first stats": Reflexion.stats,
        "patterns": Reflexion.patterns,
        "forget": forget,
        "prune all": partial(Reflexion.prune, older_than=0),
        "prune by size": partial(Reflexion.prune, max_size=rows / 500),
    }
    for name, work in on_rows.items():
        yield Job(f"{name}, rows", sizes, partial(_at_any_size, work), is_on_rows=True)


def _at_any_size(work: Work, size: int) -> Work:
    return work


def _open(db: str) -> Reflexion:
    return Reflexion(db=db, project=PROJECT, backend="caller", embeddings="off")


def _build(rows: int) -> None:
    lines = (json.dumps(each.arguments()) for each in islice(cases(), rows))
    Path(f"{rows}.rows").write_text("\n".join(lines))
    with _open(f"{rows}.db") as memory:
        memory.import_file(f"{rows}.rows")
        memory.export_file(f"{rows}.backup")


def _measure(work: Work, db: str) -> Cost:
    with _open(db) as memory:
        memory.list(limit=1)
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts afresh.
        before_mb, began = _peak_mb(), time.process_time()
        work(memory)
        return Cost((time.process_time() - began) * 1000, _peak_mb() - before_mb)


def _peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _warm_up() -> None:
    """Loads what is loaded at first use, so that no job pays for that."""
    with _open("warm.db") as memory:
        for number in range(5):
            memory.generate(**case(number).arguments())  # type: ignore[arg-type]
        memory.terminal_exec("echo 'error: no such table'; exit 1", shell="bash")
        memory.generate("Build", "Error: it waits")
        memory.stats()


def _own_process() -> ProcessPoolExecutor:
    """Memory that an earlier job has freed would hide this one's."""
    return ProcessPoolExecutor(1, get_context("spawn"), _warm_up)


def _cost(job: Job, size: int) -> Cost:
    if job.is_on_rows:
        shutil.copy(f"{size}.db", "job.db")
    with _own_process() as process:
        cost = process.submit(_measure, job.prepare(size), "job.db").result()
    Path("job.db").unlink()
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500, help="in the smaller store")
    parser.add_argument("--only", default="", help="the jobs with this in their name")
    args = parser.parse_args()
    chosen = [job for job in jobs(args.rows) if args.only in job.name]
    table, time_ratios, memory_ratios = [], [], []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for rows in {size for job in chosen if "rows" in job.name for size in job.sizes}:
            _build(rows)
        for job in chosen:
            costs = [_cost(job, size) for size in job.sizes]
            for small, large in pairwise(costs):
                time_ratios.append(large.cpu_ms / max(small.cpu_ms, NOISE_MS))
                memory_ratios.append(large.peak_mb / max(small.peak_mb, NOISE_MB))
            table.append(
                [
                    job.name,
                    " → ".join(f"{size:,}" for size in job.sizes),
                    " → ".join(f"{each.cpu_ms:,.0f}" for each in costs),
                    " → ".join(f"{each.peak_mb:,.0f}" for each in costs),
                ]
            )
    print_table(["Job", "Size", "CPU, ms", "Added to the peak, MB"], table)
    return conclude(
        [
            Target("Most growth of CPU time, at ten times", max(time_ratios), LINEAR),
            Target("Most growth of memory, at ten times", max(memory_ratios), LINEAR),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
