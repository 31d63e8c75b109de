"""How long each call that the dashboard's pages read takes, in a small store and a large one.

    python -m bench.dashboard

A real `reflexion dashboard` is asked over HTTP. It keeps no answers, so every request does all
its work. Each call is timed while patterns are being mined, and again afterwards. The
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
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from bench.client import REFLEXION, environment, settings
from bench.corpus.failures import Case, cases
from bench.stores import CORPUS, DATABASE, build_once, fingerprint
from reflexion.search import entries
from reflexion.service.lessons.index import document
from reflexion.service.lessons.reflections import Origin, draft_reflection
from reflexion.text.causes import causes_of
from reflexion.text.signature import signature
from reflexion_store import Store, open_store, records

SIZES = (1000, 100_000)
MAX_RATIO, MAX_MS = 5, 200
ROUNDS = 9
PROJECT = "bench"
ROLES = ("backend", "frontend", "qa", "ops", "data")
HISTORY = timedelta(days=365)
FAILURES_PER_TASK = 4
LESSONS = 50

Call = tuple[str, dict[str, str]]


def calls(store: Store) -> dict[str, Call]:
    """As the pages make them. Each record is from the middle of the history."""
    middle = store.tasks.count() // 2
    [task] = store.tasks.latest(1, offset=middle)
    failure = store.failures.all(task_id=task.id)[0]
    [reflection] = store.reflections.of_failure(failure.id)
    [fix] = store.fixes.latest(1, offset=middle // 2)
    log = "".join(f"tests/test_{n}.py ... ok\n" for n in range(4000)) + failure.error
    here = {
        "Projects (every page)": ("overview", {}),
        "Current task": ("task", {}),
        "An earlier task": ("task", {"id": task.id}),
        "Attempt history": ("attempts", {}),
        "Attempts that failed": ("attempts", {"verdict": "failed"}),
        "Attempts at one task": ("attempts", {"taskId": task.id}),
        "Attempts that met one failure": ("attempts", {"failureId": failure.id}),
        "Tasks": ("tasks", {}),
        "Reviews": ("reviews", {}),
        "Reviews of one task": ("reviews", {"taskId": task.id}),
        "Reflections": ("reflections", {}),
        "Reflections, a filter that nothing passes": ("reflections", {"state": "disputed"}),
        "Search": ("search", {"query": next(cases()).error[-300:]}),
        "Search, a 100 KB log": ("search", {"query": log}),
        "Search, nothing to tell": ("search", {"query": "The oven will not preheat"}),
        "Lessons": ("lessons", {}),
        "Fixes": ("fixes", {}),
        "Pending": ("pending", {}),
        "Story of a reflection": ("story", {"id": reflection.id}),
        "Story of a fix": ("story", {"id": fix.id}),
        "What forgetting would erase": ("loss", {"id": reflection.id}),
        "Success rate, all time": ("success", {}),
        "Success rate, 90 days": ("success", {"since": "90d"}),
        "Causes, all time": ("causes", {}),
        "Causes, 90 days": ("causes", {"since": "90d"}),
        "Advice that helped": ("advice", {"figure": "helped"}),
        "Costly repeats": ("advice", {"figure": "repeats"}),
        "Patterns": ("patterns", {"suggested": "true"}),
    }
    named = {row: (name, given | {"project": PROJECT}) for row, (name, given) in here.items()}
    everywhere = {"Success rate": "success", "Causes": "causes", "Totals": "projects"}
    return named | {
        f"{row}, all projects": (name, {"scope": "all"}) for row, name in everywhere.items()
    }


def build(folder: Path, size: int) -> None:
    """A year of work. Each reflection has a failure, an attempt, a run and a call to a model.

    For each task, hooks saw one more failure, and half of those have a fix.
    """
    dice, stream, began = Random(0), cases(), records.now() - HISTORY
    tasks = size // FAILURES_PER_TASK
    with closing(open_store(str(folder / DATABASE))) as store:
        for first in range(0, tasks, 250):
            with store.transaction():
                for cycle in range(first, min(first + 250, tasks)):
                    failed = list(islice(stream, FAILURES_PER_TASK))
                    at = began + HISTORY * cycle / tasks
                    _add_task(store, dice, cycle, at, failed)
                    _add_hooked(store, cycle, at, failed[0])
        for number, case in enumerate(islice(cases(), LESSONS), 1):
            said = {"id": f"L{number:03d}", "text": case.approach, "theme": case.task}
            store.lessons.add(records.AcceptedLesson(**said, project=PROJECT, pinned=number <= 5))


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


def _add_hooked(store: Store, cycle: int, at: datetime, case: Case) -> None:
    error, is_fixed = case.error[-600:], cycle % 2 == 0
    stamp = {"project": PROJECT, "created_at": at}
    told = stamp | {"error": error, "signature": signature(error), "role": "agent", "cycle": cycle}
    failure = records.Failure.model_validate(told | {"task": "Run `make`", "command": "make"})
    cause = next((each.key for each in causes_of(error)), "")
    met = stamp | {"failure_id": failure.id, "cause": cause}
    store.failures.add(failure)
    if is_fixed:
        how = {"kind": "setup", "job": "make", "commands": ["make deps"], "run_id": ""}
        store.fixes.add(records.Fix.model_validate(met | how | {"signature": failure.signature}))
    who = {"agent": str(cycle), "occasion": str(cycle), "commands": 3, "is_open": False}
    ended = dict.fromkeys(("passed", "shown", "helped"), is_fixed)
    struggle = records.Struggle.model_validate(met | who | ended | {"repeated": cycle % 3 == 0})
    store.struggles.add(struggle)
    told = {"occasion": str(cycle), "agent": "", "moment": "failure", "characters": 200}
    told |= {"lesson_id": f"L{cycle % LESSONS + 1:03d}", "struggle_id": struggle.id}
    store.showings.add(records.Showing.model_validate(stamp | told))


def unmined_store(size: int) -> Path:
    version = fingerprint((*CORPUS, "bench/dashboard.py"))
    folder = build_once(f"dashboard-{size}", version, lambda new: build(new, size))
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
    address, [token] = f"http://{parts.netloc}/api/{name}", parse_qs(parts.query)["token"]
    headers = {"Authorization": f"Bearer {token}"}
    if name == "search":
        request = Request(address, json.dumps(arguments).encode(), headers)
    else:
        request = Request(f"{address}?{urlencode(arguments)}", headers=headers)
    opener = build_opener(ProxyHandler({}))
    started = time.perf_counter()
    with opener.open(request) as response:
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
    db = unmined_store(size)
    with closing(open_store(str(db))) as store:
        requests = calls(store)
    with dashboard(db) as (url, server):

        def each_once() -> dict[str, float]:
            return {name: fetch(url, *request)[0] for name, request in requests.items()}

        fetch(url, "overview", {})  # This one waits for the server to start.
        first, mining, timings = each_once(), [each_once()], {}
        while fetch(url, "patterns", {})[1]["stale"]:
            mining.append(each_once())
        for name, request in requests.items():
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
