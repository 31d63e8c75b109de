"""How long each of the dashboard's tabs takes to answer, in a small store and a large one.

    python -m bench.dashboard

A real `reflexion dashboard` is asked over HTTP. It keeps no answers, so every request does all
its work. Each tab is timed while patterns are being mined, and again afterwards. The
server's CPU time is given too, since other work on the machine stretches it less.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil

from bench.client import REFLEXION, environment, settings
from bench.corpus.failures import Case, cases
from bench.stores import CORPUS, DATABASE, build_once, fingerprint
from reflexion.search import entries
from reflexion.service.memory.index import document
from reflexion.service.memory.reflections import Origin, draft_reflection
from reflexion.text.signature import signature
from reflexion_store import Store, open_store, records

SIZES = (1000, 100_000)
MAX_RATIO, MAX_MS = 5, 200
ROUNDS = 9
PROJECT = "bench"
ROLES = ("backend", "frontend", "qa", "ops", "data")
HISTORY = timedelta(days=365)
FAILURES_PER_TASK = 4

REQUESTS: dict[str, tuple[str, dict[str, str]]] = {
    "Projects (every page)": ("overview", {}),
    "Current task": ("task", {}),
    "Attempt history": ("attempts", {}),
    "Reflections": ("reflections", {}),
    "Reflections, a filter that nothing passes": ("reflections", {"state": "disputed"}),
    "Reflections, search": ("reflections", {"query": next(cases()).error[-300:]}),
    "Reflections, pending": ("pending", {}),
    "Success rate, all time": ("success", {}),
    "Success rate, 90 days": ("success", {"since": "90d"}),
    "Success rate, all projects": ("success", {"scope": "all"}),
    "Patterns": ("patterns", {}),
}


def build(folder: Path, size: int) -> None:
    """A year of work. Each reflection has a failure, an attempt, a run and a call to a model."""
    dice, stream, began = Random(0), cases(), records.now() - HISTORY
    tasks = size // FAILURES_PER_TASK
    with closing(open_store(str(folder / DATABASE))) as store:
        for first in range(0, tasks, 250):
            with store.transaction():
                for cycle in range(first, min(first + 250, tasks)):
                    failed = list(islice(stream, FAILURES_PER_TASK))
                    _add_task(store, dice, cycle, began + HISTORY * cycle / tasks, failed)


def _add_task(store: Store, dice: Random, cycle: int, at: datetime, failed: list[Case]) -> None:
    stamp = {"project": PROJECT, "created_at": at}
    work = stamp | {"role": dice.choice(ROLES), "cycle": cycle, "folder": "/app", "command": "make"}
    task = records.Task.model_validate(
        work
        | {"conversation": "bench", "goal": failed[0].task, "success_criteria": "It builds."}
        | {"timeout_ms": 1000, "max_attempts": 5, "buffer_cap": 4000, "options": []}
        | {"status": dice.choice(["succeeded", "abandoned"]), "attempts": 4, "finished_at": at}
    )
    store.tasks.add(task)
    work["task_id"] = task.id
    verdict = {"gate": "plan", "iteration": 1, "verdict": "approved", "plan": task.goal}
    store.reviews.add(records.Review.model_validate(work | verdict))
    documents = []
    for number, case in enumerate(failed, 1):
        error = case.error[-600:]
        told = {"task": case.task, "error": error, "signature": signature(error)}
        failure = records.Failure.model_validate(work | told | {"repeated": dice.random() < 0.2})
        analysis = records.Analysis.model_validate(case.arguments()["analysis"])
        origin = Origin.of(failure)
        reflection = draft_reflection(analysis, origin, model="bench").model_copy(update=stamp)
        occurrence = origin.occurrence(reflection.id).model_copy(update=stamp)
        ended = {"exit_code": 1, "duration_ms": 900, "heat": 0.3, "failure_id": failure.id}
        run = records.Run.model_validate(work | ended)
        tried = {"number": number, "verdict": "retry", "tried": case.approach, "reason": case.why}
        spent = {"subject_id": failure.id, "model": "bench", "input_tokens": 900}
        store.failures.add(failure)
        store.reflections.add(reflection)
        store.occurrences.add(occurrence)
        store.runs.add(run)
        store.attempts.add(
            records.Attempt.model_validate(work | ended | tried | {"run_id": run.id})
        )
        store.model_calls.add(records.ModelCall.model_validate(stamp | spent))
        documents.append(document(reflection, occurrence, failure, is_global=False))
    entries.add(store.index, documents)


def unmined_store(size: int) -> Path:
    folder = build_once(f"dashboard-{size}", fingerprint(CORPUS), lambda new: build(new, size))
    with closing(open_store(str(folder / DATABASE))) as store:
        store.surveys.delete(each.id for each in store.surveys.all())
    return folder / DATABASE


@contextmanager
def dashboard(db: Path) -> Iterator[tuple[str, psutil.Process]]:
    variables = settings(db) | {"REFLEXION_EMBEDDINGS": "off", "REFLEXION_PROJECT": PROJECT}
    command = [*REFLEXION, "dashboard", "--no-open"]
    with subprocess.Popen(
        command, env=environment(variables), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().decode().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def fetch(url: str, name: str, arguments: dict[str, str]) -> tuple[float, dict[str, object]]:
    """Milliseconds, and the answer."""
    parts = urlsplit(url)
    address = f"http://{parts.netloc}/api/{name}?{parts.query}&{urlencode(arguments)}"
    opener = build_opener(ProxyHandler({}))
    started = time.perf_counter()
    with opener.open(address) as response:
        body = response.read()
    return 1000 * (time.perf_counter() - started), json.loads(body)


@dataclass(frozen=True)
class Timing:
    """In milliseconds."""

    first: float
    mining: float
    resting: float
    cpu: float


def measure(size: int) -> dict[str, Timing]:
    with dashboard(unmined_store(size)) as (url, server):

        def each_once() -> dict[str, float]:
            return {name: fetch(url, *request)[0] for name, request in REQUESTS.items()}

        fetch(url, "overview", {})  # This one waits for the server to start.
        first, mining, timings = each_once(), [each_once()], {}
        while fetch(url, "patterns", {})[1]["stale"]:
            mining.append(each_once())
        for name, request in REQUESTS.items():
            spent_s = sum(server.cpu_times()[:2])
            resting = median(fetch(url, *request)[0] for _ in range(ROUNDS))
            cpu = 1000 * (sum(server.cpu_times()[:2]) - spent_s) / ROUNDS
            timings[name] = Timing(first[name], median(row[name] for row in mining), resting, cpu)
    return timings


def main() -> int:
    small, large = map(measure, SIZES)
    print(f"| Request, in ms | {SIZES[0]:,} | {SIZES[1]:,} | Ratio | CPU | While mining | First |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    missed = []
    for name, timing in large.items():
        base = small[name].resting
        ratio = timing.resting / base
        print(
            f"| {name} | {base:.0f} | {timing.resting:.0f} | {ratio:.1f} | {timing.cpu:.0f} "
            f"| {timing.mining:.0f} | {timing.first:.0f} |"
        )
        if ratio > MAX_RATIO and timing.resting >= MAX_MS:
            missed.append(name)
    if missed:
        print(f"Over {MAX_RATIO} times and {MAX_MS} ms: {'; '.join(missed)}.", file=sys.stderr)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
