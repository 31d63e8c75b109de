"""The one way in for a command, whoever ran it: the terminal, a task's check or an agent."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

from pydantic import JsonValue

from reflexion import terminal
from reflexion.service.base.arguments import Intake, without_own_output
from reflexion.service.base.workspace import Project
from reflexion.service.memory.failures import Report, add_failure, draft_failure
from reflexion.service.runs.command import Agent, Command
from reflexion.service.runs.fixes import Resolution, Watch, note_change
from reflexion.terminal import Signal, SignalType
from reflexion_store import Store
from reflexion_store.records import Failure, Run, dated


@dataclass(frozen=True)
class Recorded:
    run: Run | None = None
    failure: Failure | None = None
    resolution: Resolution | None = None


def record(store: Store, project: Project, agent: Agent, command: Command) -> Recorded:
    """A failure is stored and watched. A pass may prove a fix."""
    outcome = command.outcome
    intake = Intake(command.line, command.output if outcome.failed else None)
    check = intake.keep("command", terminal.check_of(command.line))
    watch = Watch(store, project.name, agent.name, command, check, intake)
    with dated(command.ended_at):
        if outcome.failed:
            return _record_failure(watch, agent)
        # Most of an agent's commands only look. They matter only if they had been failing.
        is_evidence = outcome.passed and (not terminal.only_looks(command.line) or watch.failing())
        is_kept, can_change = (
            is_evidence or not command.is_overheard,
            terminal.can_change(command.line),
        )
        if not (is_kept or can_change):
            return Recorded()
        with store.transaction():
            run = _add_run(watch, agent, None) if is_kept else None
            if can_change:
                note_change(store, project.name, agent.name, command.folder, check)
        if run is None or not outcome.passed:
            return Recorded(run)
        return Recorded(run, resolution=watch.passed(run, tests=_tests(outcome.signals)))


def signal_json(signal: Signal) -> dict[str, JsonValue]:
    """Only the fields of its type. A first coverage figure has a `delta`, which is null."""
    fields = {name: value for name, value in asdict(signal).items() if value is not None}
    return {"delta": None} | fields if signal.type is SignalType.COVERAGE_DELTA else fields


def _record_failure(watch: Watch, agent: Agent) -> Recorded:
    store, command = watch.store, watch.command
    report = Report(
        project=watch.project,
        role=agent.role,
        task_id=agent.task_id,
        task=f"Run `{watch.check}`",
        error=_error_text(command, watch.check),
        command=command.line,
        exit_code=command.outcome.exit_code,
        captured=True,
    )
    with ThreadPoolExecutor(1) as beside:  # Most of a snapshot's time is spent waiting for git.
        reading = beside.submit(watch.snapshot)
        draft = draft_failure(report, watch.intake)
        with store.transaction():
            failure = _still_failing(watch, draft) or add_failure(store, draft)
            run = _add_run(watch, agent, failure)
    with store.transaction():
        watch.failed(failure, tests=_tests(command.outcome.signals) or 0, snapshot=reading.result())
    return Recorded(run, failure)


def _still_failing(watch: Watch, draft: Failure) -> Failure | None:
    """The failure that this run only repeats. Under another task, it is another failure."""
    ids = [check.failure_id for check in watch.failing() if check.signature == draft.signature]
    for failure in watch.store.failures.among(ids):
        if failure.task_id is None or draft.task_id in (None, failure.task_id):
            return failure
    return None


def _error_text(command: Command, check: str) -> str:
    output = without_own_output(command.output).strip()
    if command.outcome.timed_out:
        return f"{output}\nError: the command timed out: {check[:200]}".strip()
    return output or f"Exit code {command.outcome.exit_code or 'unknown'}"


def _add_run(watch: Watch, agent: Agent, failure: Failure | None) -> Run:
    store, command, outcome = watch.store, watch.command, watch.command.outcome
    heat = terminal.heat_of(outcome.signals, failed=outcome.failed, timed_out=outcome.timed_out)
    run = Run(
        project=watch.project,
        role=agent.role,
        cycle=store.cycles.current(watch.project, agent.task_id),
        task_id=agent.task_id,
        command=watch.check,
        folder=str(command.folder),
        exit_code=outcome.exit_code,
        duration_ms=command.duration_ms,
        timed_out=outcome.timed_out,
        signals=[signal_json(_for_keeping(watch, signal)) for signal in outcome.signals],
        heat=heat.score,
        failure_id=failure and failure.id,
    )
    store.runs.add(run)
    return run


def _for_keeping(watch: Watch, signal: Signal) -> Signal:
    """The signal with its name redacted, or its coverage compared with the command's last."""
    if signal.name:
        return replace(signal, name=watch.intake.clean(signal.name))
    if signal.percent is None:
        return signal
    last = watch.store.runs.last_with_signal(
        signal.type, project=watch.project, folder=str(watch.folder), command=watch.check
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
