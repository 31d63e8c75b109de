"""`terminal history`: recent runs, each command's heat over time, and a summary of each cycle."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from datetime import datetime
from typing import TypeVar

from pydantic import Field

from reflexion.service.base.arguments import Label, Result, ScopedRequest
from reflexion.service.base.workspace import Workspace
from reflexion.terminal import Heat, SignalType
from reflexion.terminal.heat import heat_over_time
from reflexion_store.records import Model, Run

K = TypeVar("K", bound=Hashable)


class HistoryRequest(ScopedRequest):
    limit: int = Field(50, ge=1, le=1000)
    role: Label | None = None
    cycle: int | None = None
    task_id: Label | None = None


class CommandHeat(Model):
    command: str
    project: str
    runs: int
    heat: Heat = Field(description="Recent runs weigh more.")
    scores: list[float] = Field(description="Oldest first.")
    last_run_at: datetime


class CycleSummary(Model):
    cycle: int
    roles: list[str]
    commands: int
    failed_commands: int
    tests_passed: int = Field(description="Of each command's last run in the cycle.")
    tests_failed: int
    coverage_change: float | None
    heat: Heat


class History(Result):
    runs: list[Run] = Field(description="Newest first.")
    commands: list[CommandHeat]
    cycles: list[CycleSummary]


def history(workspace: Workspace, request: HistoryRequest) -> History:
    scope = workspace.project(request.project).within(request.scope)
    runs = workspace.store.runs.latest(
        request.limit,
        project=scope,
        role=request.role,
        cycle=request.cycle,
        task_id=request.task_id,
    )
    return History(
        runs=runs,
        commands=[_command_heat(each) for each in _grouped(runs, _check)],
        cycles=[_summary(each) for each in _grouped(runs, lambda run: (run.project, run.cycle))],
    )


def _check(run: Run) -> tuple[str, str]:
    return run.folder, run.command


def _grouped(runs: list[Run], key: Callable[[Run], K]) -> list[list[Run]]:
    """From runs that are newest first: the groups in that order, and each group oldest first."""
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return [group[::-1] for group in groups.values()]


def _command_heat(runs: list[Run]) -> CommandHeat:
    scores = [run.heat for run in runs]
    return CommandHeat(
        command=runs[-1].command,
        project=runs[-1].project,
        runs=len(runs),
        heat=heat_over_time(scores),
        scores=scores,
        last_run_at=runs[-1].created_at,
    )


def _summary(runs: list[Run]) -> CycleSummary:
    last_runs = list({_check(run): run for run in runs}.values())
    deltas = _figures(runs, SignalType.COVERAGE_DELTA, "delta")
    return CycleSummary(
        cycle=runs[0].cycle,
        roles=sorted({run.role for run in runs}),
        commands=len(runs),
        failed_commands=sum(run.failure_id is not None for run in runs),
        tests_passed=int(sum(_figures(last_runs, SignalType.TEST_PASS, "count"))),
        tests_failed=int(sum(_figures(last_runs, SignalType.TEST_FAIL, "count"))),
        coverage_change=round(sum(deltas), 2) if deltas else None,
        heat=heat_over_time([run.heat for run in runs]),
    )


def _figures(runs: list[Run], type: SignalType, field: str) -> list[float]:
    values = [signal.get(field) for run in runs for signal in run.signals if signal["type"] == type]
    return [value for value in values if isinstance(value, int | float)]
