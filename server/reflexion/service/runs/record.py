"""Learns from a finished command, whoever ran it: the terminal, a trial's check or a hook."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import JsonValue

from reflexion import terminal
from reflexion.service.base.arguments import Intake, without_own_output
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.memory.failures import Report, add_failure, draft_failure
from reflexion.service.memory.recall import QueryRequest, Recalled, recall
from reflexion.service.memory.states import note_shown
from reflexion.service.runs.fixes import Resolution, Watch, note_change
from reflexion.terminal import Signal, SignalType
from reflexion_store import Store
from reflexion_store.records import Change, Failure, Fix, Run, Task, now
from reflexion_store.search import is_generic

RETENTION = timedelta(days=30)


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Who is working. Two agents differ in their role, conversation or subagent."""

    role: str
    conversation: str
    task_id: str | None = None
    subagent: str = ""

    @property
    def name(self) -> str:
        return f"{self.role}@{self.conversation}" + (self.subagent and f"/{self.subagent}")

    @property
    def occasion(self) -> str:
        return self.task_id or self.conversation


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A command and how it ended."""

    command: str
    folder: Path
    output: str
    exit_code: int | None
    failed: bool
    signals: Sequence[Signal]
    duration_ms: int
    timed_out: bool = False
    background_since: datetime | None = None
    """When it began, if the agent went on working while it ran."""


@dataclass(frozen=True)
class Learned:
    run: Run
    failure: Failure | None = None
    recalled: Recalled | None = None
    last_fix: Fix | None = None
    resolution: Resolution | None = None


def learn_from(store: Store, project: Project, agent: Agent, finished: Finished) -> Learned:
    """Record the run, and hand the agent the lessons for its failure."""
    learned = record_run(store, project, agent, finished)
    failure = learned.failure
    if failure is None or is_generic(failure.signature):
        return learned
    recalled = recall(store, project, QueryRequest(query=failure.error))
    note_shown(store, (match.id for match in recalled.matches), failure, occasion=agent.occasion)
    last_fix = store.fixes.newest(project=failure.project, signature=failure.signature)
    return replace(learned, recalled=recalled, last_fix=last_fix)


def record_run(store: Store, project: Project, agent: Agent, finished: Finished) -> Learned:
    """Store the run. A failure is stored and watched; a pass may prove a fix."""
    intake = Intake(finished.command, finished.output if finished.failed else None)
    check = intake.keep("command", terminal.check_of(finished.command))
    watch = Watch(store, project.name, agent.name, finished.folder, check, intake)
    if finished.failed:
        return Learned(*_record_failure(watch, agent, finished))

    with store.transaction():
        run = _add_run(watch, agent, finished, None)
        if terminal.can_change(finished.command):
            folder = str(finished.folder)
            note_change(
                store, Change(project=run.project, agent=agent.name, path=folder, command=check)
            )
    resolution = watch.passed(run, tests=_tests(finished.signals), until=finished.background_since)
    return Learned(run, resolution=resolution)


def signal_json(signal: Signal) -> dict[str, JsonValue]:
    """Only the fields of its type. A first coverage figure has a `delta`, which is null."""
    fields = {name: value for name, value in asdict(signal).items() if value is not None}
    return {"delta": None} | fields if signal.type is SignalType.COVERAGE_DELTA else fields


def expire(store: Store) -> int:
    """Delete the runs, and the captured failures that led nowhere, after 30 days."""
    before = now() - RETENTION
    with store.transaction():
        if store.checks.expire(before):
            store.changes.drop_unwatched()
        store.memos.expire(before)
        return store.runs.expire(before) + store.failures.expire(before)


def _record_failure(watch: Watch, agent: Agent, finished: Finished) -> tuple[Run, Failure]:
    store = watch.store
    report = Report(
        project=watch.project,
        role=agent.role,
        task_id=agent.task_id,
        task=f"Run `{watch.command}`",
        error=_error_text(finished, watch.command),
        command=finished.command,
        exit_code=finished.exit_code,
        captured=True,
    )
    with ThreadPoolExecutor(1) as beside:  # Most of a snapshot's time is spent waiting for git.
        reading = beside.submit(watch.snapshot)
        draft = draft_failure(report, watch.intake)
        with store.transaction():
            failure = _still_failing(watch, draft) or add_failure(store, draft)
            run = _add_run(watch, agent, finished, failure)
    with store.transaction():
        watch.failed(failure, tests=_tests(finished.signals) or 0, snapshot=reading.result())
    return run, failure


def _still_failing(watch: Watch, draft: Failure) -> Failure | None:
    """The failure that this run only repeats. Under another task, it is another failure."""
    ids = [check.failure_id for check in watch.failing() if check.signature == draft.signature]
    for failure in watch.store.failures.among(ids):
        if failure.task_id is None or draft.task_id in (None, failure.task_id):
            return failure
    return None


def _error_text(finished: Finished, check: str) -> str:
    output = without_own_output(finished.output).strip()
    if finished.timed_out:
        return f"{output}\nError: the command timed out: {check[:200]}".strip()
    return output or f"Exit code {finished.exit_code or 'unknown'}"


def _add_run(watch: Watch, agent: Agent, finished: Finished, failure: Failure | None) -> Run:
    store = watch.store
    heat = terminal.heat_of(finished.signals, failed=finished.failed, timed_out=finished.timed_out)
    run = Run(
        project=watch.project,
        role=agent.role,
        cycle=store.cycles.current(watch.project, agent.task_id),
        task_id=agent.task_id,
        command=watch.command,
        folder=str(finished.folder),
        exit_code=finished.exit_code,
        duration_ms=finished.duration_ms,
        timed_out=finished.timed_out,
        signals=[signal_json(_for_keeping(watch, signal)) for signal in finished.signals],
        heat=heat.score,
        failure_id=failure and failure.id,
    )
    store.runs.add(run)
    expire(store)
    return run


def _for_keeping(watch: Watch, signal: Signal) -> Signal:
    """The signal with its name redacted, or its coverage compared with the command's last."""
    if signal.name:
        return replace(signal, name=watch.intake.clean(signal.name))
    if signal.percent is None:
        return signal
    last = watch.store.runs.last_with_signal(
        signal.type, project=watch.project, folder=str(watch.folder), command=watch.command
    )
    before = next((s["percent"] for s in last.signals if "percent" in s), None) if last else None
    if not isinstance(before, int | float):
        return signal
    return replace(signal, delta=round(signal.percent - before, 2))


def _tests(signals: Sequence[Signal]) -> int | None:
    """How many tests ran. None if they passed uncounted, as under `go test` without `-v`."""
    if any(signal.type is SignalType.TEST_PASS and not signal.count for signal in signals):
        return None
    counted = (SignalType.TEST_PASS, SignalType.TEST_FAIL)
    return sum(signal.count or 0 for signal in signals if signal.type in counted)


def agent_of(task: Task) -> Agent:
    return Agent(role=task.role, conversation=task.conversation, task_id=task.id)


def agent_for(
    workspace: Workspace, project: Project, role: str | None, task_id: str | None = None
) -> Agent:
    """The caller, or the agent of the task that it names, unless it works in another role."""
    task = workspace.store.tasks.newest(id=task_id, project=project.name) if task_id else None
    if task and role in (None, task.role):
        return agent_of(task)
    return Agent(role=workspace.role(role), conversation=workspace.conversation, task_id=task_id)


def adopt(store: Store, task: Task, changes: Iterable[Change]) -> None:
    """Count these changes as the task's own, so that they make a fix instead of a doubt."""
    agent = agent_of(task).name
    for change in changes:
        if change.agent != agent:
            store.changes.update(change, agent=agent)
