"""`terminal plan`: how likely each check is to fail, and the order that finds a failure soonest."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field, WithJsonSchema

from reflexion.service.base.arguments import FilledText, Intake, Result, WritingRequest
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.runs.command import located, placed
from reflexion.service.runs.execute import (
    MAX_TIMEOUT_MS,
    ExecRequest,
    Executed,
    OnOutput,
    terminal_exec,
    working_folder,
)
from reflexion.terminal import Heat
from reflexion.terminal.commands import can_change, check_of, programs
from reflexion.terminal.commands.jobs import steps_of
from reflexion.terminal.heat import heat_over_time
from reflexion.terminal.signals.formats import CHECKING
from reflexion.terminal.worktree import names
from reflexion.terminal.worktree.listing import modified_since
from reflexion_store import InvalidInput, Store
from reflexion_store.records import Model, Run

PATIENCE_MS = 600_000
"""Longer than the tool's default, since a person can watch a command and interrupt it."""

RUNS_READ = 1000
USUAL_CHECKS = 8
MANY_FILES = 20
SHORTEST_MS = 100
"""Below this, a difference in time is the shell's noise."""

WEIGHTS = {
    "bias": -1.02,
    "rate": 0.47,
    "failed": 0.31,
    "failed, and unchanged": 0.93,
    "files": 0.31,
    "acts": -0.39,  # It builds or writes, where others only check.
}
"""Of a logistic regression, which `python -m bench.plan` fits."""

Checks = Annotated[
    list[FilledText],
    Field(max_length=50),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]


class PlanRequest(WritingRequest):
    commands: Checks = []
    run: bool = False
    cwd: FilledText | None = None
    timeout_ms: int = Field(PATIENCE_MS, ge=1, le=MAX_TIMEOUT_MS)


class PlannedCheck(Model):
    command: str
    heat: Heat
    fail_chance: float
    duration_ms: int | None = Field(description="Null if neither it nor its job was ever timed.")
    runs: int
    changed_files: int | None = Field(description="Since its last run. Null if that is not known.")
    result: Executed | None = Field(None, description="If it was run.")


class Plan(Result):
    checks: list[PlannedCheck]
    failed: str | None = Field(None, description="The command at which a run stopped.")


class Seen(NamedTuple):
    """A past run. Its `line` is as it would be typed at the project's root."""

    line: str
    at: datetime
    failed: bool
    jobs: frozenset[str]
    """Those of its steps that test, lint or build. With none, it is no check."""
    sets_up: bool
    heat: float = 0.5
    duration_ms: int = 0

    @classmethod
    def of(cls, line: str, at: datetime, *, failed: bool) -> "Seen":
        return cls(
            line, at, failed, jobs_of(line), any(programs.prepares(e.call) for e in steps_of(line))
        )


def jobs_of(line: str) -> frozenset[str]:
    return frozenset(
        step.job
        for step in steps_of(line)
        if programs.can_report(step.call)
        and (step.purpose or programs.checks(step.call) or programs.builds(step.call))
    )


@dataclass(frozen=True)
class Forecast:
    """Of one command's next run."""

    line: str
    past: Sequence[Seen]
    """The project's runs, oldest first."""
    edits: Mapping[str, float] | None
    """When each file was last changed, if that is known."""

    @cached_property
    def own(self) -> list[Seen]:
        return [each for each in self.past if each.line == self.line]

    @cached_property
    def akin(self) -> list[Seen]:
        """The runs of its jobs, however they were run."""
        jobs = jobs_of(self.line)
        return [each for each in self.past if each.jobs & jobs or each.line == self.line]

    def changed_since(self, run: Seen) -> list[str]:
        since, edits = run.at.timestamp(), self.edits or {}
        return [path for path, at in edits.items() if at > since and not names.is_prose(path)]

    def features(self) -> dict[str, float]:
        """Its rate of failure, which leans on its job's and the project's; and what is new."""
        rate = _rate([each for each in self.past if each.jobs], 0.2, fading=0.98)
        rate = _rate(self.own, _rate(self.akin, rate, fading=0.98), fading=0.9)
        found = {"bias": 1, "rate": _odds(rate), "acts": can_change(self.line)}
        if not self.akin:
            return found
        last = (self.own or self.akin)[-1]
        changed = self.changed_since(last)
        was_set_up = any(each.sets_up and each.at > last.at for each in self.past)
        is_unchanged = not (changed or was_set_up or self.edits is None)
        return found | {
            "failed": last.failed,
            "failed, and unchanged": last.failed and is_unchanged,
            "files": math.log1p(min(len(changed), MANY_FILES)),
        }


def chance_of(features: Mapping[str, float], weights: Mapping[str, float] = WEIGHTS) -> float:
    return 1 / (1 + math.exp(-sum(weights[name] * value for name, value in features.items())))


def _rate(runs: Sequence[Seen], prior: float, *, fading: float) -> float:
    """The share that failed. Older runs count for less, and the prior for two runs."""
    failed = total = 0.0
    for run in runs:
        failed, total = failed * fading + run.failed, total * fading + 1
    return (failed + 2 * prior) / (total + 2)


def _odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))


def plan(
    workspace: Workspace,
    request: PlanRequest,
    on_start: Callable[[PlannedCheck], object] = lambda _: None,
    on_output: OnOutput | None = None,
) -> Plan:
    if request.run and not request.commands:
        raise InvalidInput(
            "A stored command is never run. Name the ones to run, as in "
            "`reflexion terminal plan --run 'ruff check' 'pytest -q'`."
        )
    folder = working_folder(workspace, request.cwd)
    project = workspace.project(request.project, folder=folder)
    checks = in_order(workspace.store, project, folder, request.commands)
    told = request.model_dump(include={"project", "role", "cwd", "timeout_ms"})
    for number, check in enumerate(checks if request.run else ()):
        on_start(check)
        asked = ExecRequest.parse(told | {"command": check.command})
        result = terminal_exec(workspace, asked, on_output, is_check=True)
        checks[number] = check.model_copy(update={"result": result})
        if result.failed or result.exit_code:
            return Plan(checks=checks, failed=check.command, notes=project.notes)
    return Plan(checks=checks, notes=project.notes)


def in_order(
    store: Store, project: Project, folder: Path, commands: Sequence[str]
) -> list[PlannedCheck]:
    """By the chance of failing for each second spent. With no commands, the usual checks."""
    root = project.root or folder
    runs = store.runs.latest(RUNS_READ, project=project.name)[::-1]
    # The shortest folder of another checkout stands for its root.
    elsewhere = {Path(e.folder) for e in runs if not Path(e.folder).is_relative_to(root)}
    roots = [root, *sorted(elsewhere, key=lambda each: len(each.parts))]
    past = [_seen(run, roots) for run in runs]
    edits = modified_since(folder, past[0].at.timestamp()) if past else None
    lines = {each: _line_of(each, folder, root) for each in commands} or _usual(past)
    checks = [_planned(command, Forecast(line, past, edits)) for command, line in lines.items()]
    typical = median([each.duration_ms for each in checks if each.duration_ms] or [SHORTEST_MS])
    return sorted(checks, key=lambda e: -e.fail_chance / max(e.duration_ms or typical, SHORTEST_MS))


def _seen(run: Run, roots: Sequence[Path]) -> Seen:
    folder = Path(run.folder)
    line = placed(run.command, folder, next(filter(folder.is_relative_to, roots)))
    seen = Seen.of(line, run.created_at, failed=run.failure_id is not None)
    reporting = (step.job for step in steps_of(line) if programs.can_report(step.call))
    is_own_script = run.signals or any(re.search(CHECKING, job) for job in reporting)
    jobs = seen.jobs or frozenset([line] if is_own_script else [])
    return seen._replace(jobs=jobs, heat=run.heat, duration_ms=run.duration_ms)


def _line_of(command: str, folder: Path, root: Path) -> str:
    """As its runs are stored."""
    line, folder = located(command, folder)
    return placed(Intake(line).keep("command", check_of(line)), folder, root)


def _usual(past: Sequence[Seen]) -> dict[str, str]:
    """The checks that were run most. One run counts only if its job has no usual way."""
    passing = [each for each in past if not each.failed]
    lines, jobs = {e.line for e in passing}, {job for e in passing for job in e.jobs}
    # One that has only ever failed, where another way passed, is no way to run its job.
    right = (each for each in reversed(past) if each.line in lines or not each.jobs & jobs)
    counts = Counter(each.line for each in right if each.jobs)
    repeated = {job for line, count in counts.items() if count > 1 for job in jobs_of(line)}
    usual = [line for line, n in counts.most_common() if n > 1 or not jobs_of(line) & repeated]
    return {line: line for line in usual[:USUAL_CHECKS]}


def _planned(command: str, forecast: Forecast) -> PlannedCheck:
    own = forecast.own
    timed = [[e.duration_ms for e in runs if e.duration_ms] for runs in (own, forecast.akin)]
    durations = (timed[0] or timed[1])[-5:]
    is_known = own and forecast.edits is not None
    return PlannedCheck(
        command=command,
        heat=heat_over_time([each.heat for each in own]),
        fail_chance=round(chance_of(forecast.features()), 3),
        duration_ms=round(median(durations)) if durations else None,
        runs=len(own),
        changed_files=len(forecast.changed_since(own[-1])) if is_known else None,
    )
