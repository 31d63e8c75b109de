"""The one way in for a command, whoever ran it: the terminal, a task's check or an agent."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import NamedTuple

from pydantic import JsonValue

from reflexion.service.base.agent import Agent
from reflexion.service.base.workspace import Project
from reflexion.service.lessons.failures import Report, add_failure, draft_failure
from reflexion.service.runs import episodes
from reflexion.service.runs.command import Command
from reflexion.service.runs.fixes import Resolution, Watch, note_change
from reflexion.service.runs.following import note_following
from reflexion.service.runs.rerun import Rerun
from reflexion.service.runs.struggles import LONGEST_PAUSE, note_commands, note_failed
from reflexion.terminal import Signal, SignalType, worktree
from reflexion.terminal.commands import can_change, only_looks, programs
from reflexion.terminal.commands.jobs import Step, causes_of_the_work, culprit, is_only_prelude
from reflexion.terminal.heat import heat_of
from reflexion.text.causes import Cause, causes_of
from reflexion_store import Store
from reflexion_store.records import Act, Episode, Failure, Run, dated


class Recorded(NamedTuple):
    run: Run | None = None
    failure: Failure | None = None
    resolution: Resolution | None = None
    episodes: Sequence[Episode] = ()
    """Those that it is a step of, if it passed."""
    worked_around: str = ""
    """The id of a failure whose tests could not start, if this command ran tests in their place."""


def record(store: Store, project: Project, agent: Agent, command: Command) -> Recorded:
    """A failure is stored and watched. Any run may show what got past an earlier one."""
    outcome, watch = command.outcome, Watch(store, project, agent, command)
    with dated(command.ended_at):
        note_commands(store, 1 + command.looks_before, occasion=agent.occasion, agent=agent.name)
        if outcome.failed:
            return _record_failure(watch)
        # Most of an agent's commands only look. They matter only if they had been failing.
        is_evidence = outcome.passed and (watch.failing or not only_looks(command.line))
        is_kept = is_evidence or not command.is_overheard
        run = _add_run(watch, None) if is_kept else None
        resolution = None
        if outcome.passed:
            note_following(store, project.name, command, watch.steps, ())
        reruns, stories = list[Rerun](), list[Episode]()
        if watch.failing:  # A failure can be in the output of a command that exits 0.
            reruns += watch.reruns(causes_of(command.intake.keep("error", command.output)))
        if reruns or not only_looks(command.line):
            stories = _add_to_episodes(watch, reruns)
        if watch.failing:
            resolution = watch.advance(run.id if run else "", reruns)
        elif run and outcome.passed and any(map(watch.purpose_of, watch.steps)):
            resolution = watch.followed(run.id)
        worked_around = watch.worked_around(stories, reruns)
        _note_change(watch)
        return Recorded(run, None, resolution, stories, worked_around)


def signal_json(signal: Signal) -> dict[str, JsonValue]:
    """Only the fields of its type. A first coverage figure has a `delta`, which is null."""
    fields = {name: value for name, value in asdict(signal).items() if value is not None}
    return {"delta": None} | fields if signal.type is SignalType.COVERAGE_DELTA else fields


def _record_failure(watch: Watch) -> Recorded:
    store, agent, command = watch.store, watch.agent, watch.command
    report = Report(
        project=watch.project.name,
        role=agent.acts_as,
        task_id=agent.task_id,
        task=f"Run `{command.check}`",
        error=command.error,
        command=command.line,
        exit_code=command.outcome.exit_code,
        captured=True,
    )
    with _reading_tree(watch) as reading:
        draft = draft_failure(report, command.intake)
        with store.transaction():
            failure = _still_failing(watch, draft) or add_failure(store, draft)
            run = _add_run(watch, failure)
        stated = causes_of(draft.error)
        causes = causes_of_the_work(watch.steps, stated)
        note_following(store, watch.project.name, command, watch.steps, causes)
        reruns = list(watch.reruns([*causes, *(e for e in stated if e not in causes)]))
        act = episodes.act_of(command, watch.project.root, causes, failure.id)
        _add_to_episodes(watch, reruns, act)
        resolution = watch.advance(run.id, reruns)
        with store.transaction():  # It is watched from now on, however long git takes.
            if begun := note_failed(store, failure, occasion=agent.occasion, agent=agent.name):
                episodes.begin_episode(store, begun, act)
            _note_change(watch, causes[0])
            check = watch.failed(failure, causes, reading.result() if reading.done() else "")
    if check and not check.snapshot and (snapshot := reading.result()):
        store.checks.update(check, snapshot=snapshot)
    return Recorded(run, failure, resolution)


def _add_to_episodes(
    watch: Watch, reruns: Sequence[Rerun], failed: Act | None = None
) -> list[Episode]:
    """Add the command to each episode that goes on, after the remarks and edits before it."""
    store, agent, command = watch.store, watch.agent, watch.command
    going = store.episodes.going_on(
        watch.project.name, agent.occasion, agent.name, idle=LONGEST_PAUSE
    )
    if not going:
        return []
    act = failed or episodes.act_of(command, watch.project.root, (), "")
    remarks = episodes.remarks_of(command.remarks, command.intake)
    extended = []
    for episode in going:
        failures = {step.failure_id for step in episode.steps}
        own = (each for each in reversed(reruns) if each.failure.id in failures)
        # Comparing the files takes time, so a hook that saw no edit spares a failed run that.
        lines = next((e.edited_lines for e in own if not failed or e.may_have_edits), [])
        edits = episodes.edit_before(act, lines)
        extended.append(episodes.extend(store, episode, [*remarks, *edits, act]))
    return extended


def _note_change(watch: Watch, cause: Cause | None = None) -> None:
    """A command that failed with `cause` may have done a part of its work."""
    command = watch.command
    if not (can_change(command.line) or is_only_prelude(command.line)):
        return
    job = _failed_job(watch.steps, cause) if cause else ""
    note_change(
        watch.store, watch.project.name, watch.agent.name, command.folder, command.check, job
    )


def _failed_job(steps: Sequence[Step], cause: Cause) -> str:
    """The job of the first step whose work was not done, or nothing if there is none."""
    if not (stopped_at := culprit(steps, cause)):
        return steps[0].job if steps else ""
    # A formatter mends what it can, and then fails on the rest.
    has_mended = cause.stage > 0 and programs.formats(stopped_at.call)
    return "" if has_mended else stopped_at.job


@contextmanager
def _reading_tree(watch: Watch) -> Iterator[Future[str]]:
    """Most of a real tree's snapshot is spent waiting for git, so a thread takes that."""
    if watch.command.tree is worktree:
        with ThreadPoolExecutor(1) as beside:
            yield beside.submit(watch.snapshot)
    else:
        (known := Future[str]()).set_result(watch.snapshot())
        yield known


def _still_failing(watch: Watch, draft: Failure) -> Failure | None:
    """The failure that this run only repeats. Under another task, it is another failure."""
    ids = [check.failure_id for check in watch.failing if check.signature == draft.signature]
    for failure in watch.store.failures.among(ids):
        if failure.task_id is None or draft.task_id in (None, failure.task_id):
            return failure
    return None


def _add_run(watch: Watch, failure: Failure | None) -> Run:
    store, agent, command = watch.store, watch.agent, watch.command
    outcome = command.outcome
    heat = heat_of(outcome.signals, failed=outcome.failed, timed_out=outcome.timed_out)
    run = Run(
        id=command.id,
        project=watch.project.name,
        role=agent.acts_as,
        cycle=store.cycles.current(watch.project.name, agent.task_id),
        task_id=agent.task_id,
        command=command.check,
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
        return replace(signal, name=watch.command.intake.clean(signal.name))
    if signal.percent is None:
        return signal
    last = watch.store.runs.last_with_signal(
        signal.type,
        project=watch.project.name,
        folder=str(watch.command.folder),
        command=watch.command.check,
    )
    before = next((s["percent"] for s in last.signals if "percent" in s), None) if last else None
    if not isinstance(before, int | float):
        return signal
    return replace(signal, delta=round(signal.percent - before, 2))
