"""Watches a failing job until it gets past each cause, and keeps what did that as a fix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from reflexion.service.base.workspace import Project
from reflexion.service.memory.fixes import is_offered
from reflexion.service.memory.states import credit
from reflexion.service.memory.struggles import Heeded, note_passed, texts_of
from reflexion.service.runs.command import Agent, Command, agent_of
from reflexion.service.runs.interval import DELEGATE
from reflexion.service.runs.rerun import Rerun
from reflexion.terminal.commands.jobs import Step, culprit, steps_of
from reflexion.terminal.worktree.diff import read_diff, words_added
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion_store import Store
from reflexion_store.records import Change, Check, EventKind, Failure, Fix, FixKind, Memo, Task

MAX_FAILURES_WATCHED = 5
"""One job can fail in several ways before it passes. The pass is credited to the latest few."""
MAX_CHECKS_WATCHED = 100
"""In a project. Most commands that fail are never run again, and each holds a snapshot."""
CONVERSATIONS_KEPT = 5

_CANNOT_START = (CauseKind.PROGRAM, CauseKind.SCRIPT)


@dataclass(frozen=True)
class Resolution:
    """What became of a failure, now that its job has got past it."""

    failure_id: str
    fix: Fix | None = None
    verified: list[str] = field(default_factory=list)
    doubt: str | None = None
    """Why there is no fix."""
    tries: int = 1
    was_news: bool = False
    """Its cause had a fix, and it took a different one."""

    def summary(self) -> str:
        if self.doubt:
            return f"{self.failure_id} is gone, but this counts as no fix. {self.doubt}"
        if not self.fix:
            return f"This pass verifies {', '.join(self.verified)}."
        verifies = f", and verifies {', '.join(self.verified)}" if self.verified else ""
        return f"The fix of {self.failure_id} is kept{verifies}."


@dataclass(frozen=True)
class Watch:
    """One run, beside the failures of its jobs that its agent has not got past."""

    store: Store
    project: Project
    agent: Agent
    command: Command

    @cached_property
    def steps(self) -> Sequence[Step]:
        return self.command.steps(self.project.root)

    @cached_property
    def failing(self) -> list[Check]:
        """Oldest first."""
        jobs = {name for step in self.steps for name in _names_of(step)}
        found = self.store.checks.of_jobs(self.project.name, self.agent.name, ["", *sorted(jobs)])
        return [each for each in map(self._with_its_job, found) if each.job in jobs]

    def _with_its_job(self, check: Check) -> Check:
        """Release 0.1.0 watched a command, and named no job or cause."""
        if check.job or not (failure := self.store.failures.get(check.failure_id)):
            return check
        causes = causes_of(failure.error)
        step = culprit(steps_of(check.command), causes[0])
        job = _watched_as(step, causes[0]) if step else ""
        return check.model_copy(update={"job": job, "causes": [each.key for each in causes]})

    @cached_property
    def tests(self) -> int | None:
        return self.command.tally.tests

    def snapshot(self) -> str:
        return self.command.tree.snapshot(self.command.folder, redact=self.command.intake.clean)

    def advance(self, run_id: str, causes: Sequence[Cause]) -> Resolution | None:
        """Settle each failure that this run, which states these causes, got past or met again."""
        settled = [self._settle(rerun, run_id) for rerun in self._reruns(causes)]
        resolutions = list(filter(None, settled))
        if not resolutions:
            return None
        verified = dict.fromkeys(each for one in resolutions for each in one.verified)
        last = next((each for each in reversed(resolutions) if each.fix), resolutions[-1])
        return replace(last, verified=list(verified))

    def failed(self, failure: Failure, causes: Sequence[Cause], snapshot: str) -> Check | None:
        """Watch from here. What was followed by the same cause was not its fix."""
        store, folder = self.store, str(self.command.folder)
        if not (step := culprit(self.steps, causes[0])):
            return None
        keys, job = [cause.key for cause in causes], _watched_as(step, causes[0])
        earlier = [
            e for e in store.checks.among(c.id for c in self.failing) if e.job in _names_of(step)
        ]
        for check in earlier:
            left = [key for key in check.causes if key not in keys or check.folder != folder]
            if not left or check in earlier[: 1 - MAX_FAILURES_WATCHED]:
                store.checks.delete([check.id])
            elif left != check.causes:
                store.checks.update(check, causes=left)
        same_line = [each for each in self.failing if each.command == self.command.check]
        store.checks.add(
            new := Check(
                project=self.project.name,
                agent=self.agent.name,
                folder=folder,
                command=self.command.check,
                failure_id=failure.id,
                signature=failure.signature,
                # Deleting one failing test of two must not lower the bar for the pass.
                tests=max([self.tests or 0, *(check.tests for check in same_line)]),
                snapshot=snapshot,
                job=job,
                causes=keys,
                tries=1 + max((each.tries for each in earlier), default=0),
            )
        )
        if (watched := store.checks.count(project=self.project.name)) > MAX_CHECKS_WATCHED:
            kept = MAX_CHECKS_WATCHED // 2
            stale = store.checks.latest(watched, offset=kept, project=self.project.name)
            # Among later conversations' checks, those of one that is replayed only look stale.
            store.checks.delete(e.id for e in [e for e in stale if e.agent != new.agent] or stale)
            store.changes.drop_unwatched(new.project)
        return new

    def followed(self, run_id: str) -> Resolution | None:
        """This pass is of another job than the failed one, but a lesson in hand spells it out."""
        store = self.store
        if not (failure_id := store.events.on_trial(self.project.name, self.agent.name)):
            return None
        shown = store.events.all(failure_id=failure_id, kind=EventKind.SHOWN)
        lessons = store.reflections.among(each.reflection_id for each in shown)
        advised = " ".join(f"{each.lesson} {each.next_time_approach}" for each in lessons)
        steps = [each for each in self.steps if each.purpose and " ".join(each.launcher) in advised]
        failure = store.failures.get(failure_id)
        if not (failure and steps) or steps[-1].purpose not in {
            e.purpose for e in steps_of(failure.command or "")
        }:
            return None
        with store.transaction():
            store.checks.delete([failure_id], by="failure_id")
            self._note_passed(causes_of(failure.error))
            verified = credit(
                store, failure, cause=f"`{self.command.check}` passed, as it advised", run_id=run_id
            )
        return Resolution(failure_id, verified=verified)

    def _reruns(self, causes: Sequence[Cause]) -> Iterator[Rerun]:
        failures = {f.id: f for f in self.store.failures.among(c.failure_id for c in self.failing)}
        # Where a line failed, the steps after the culprit did not run.
        stopped_at = culprit(self.steps, causes[0]) if self.command.outcome.failed else None
        ran = self.steps[: self.steps.index(stopped_at) + 1] if stopped_at else self.steps
        for check in self.failing:
            step = next((each for each in reversed(ran) if check.job in _names_of(each)), None)
            if step and (failure := failures.get(check.failure_id)):
                yield Rerun(
                    self.store,
                    self.project.root,
                    check,
                    failure,
                    self.command,
                    self.steps,
                    step,
                    causes,
                    self.command.intake,
                )

    def _settle(self, rerun: Rerun, run_id: str) -> Resolution | None:
        """The tree is read before the write lock is taken."""
        store, check, failure = self.store, rerun.check, rerun.failure
        families = [cause.family for cause in rerun.open_causes] or [""]
        akin = store.fixes.akin(check.project, families, failure.signature)
        for fix in akin:
            is_unmoved = any(
                fix.cause == each.key and each in rerun.causes for each in rerun.open_causes
            )
            if is_unmoved and is_offered(fix) and rerun.applies(fix):
                store.fixes.update(fix, failed=fix.failed + 1)
        if not (passed := list(filter(rerun.got_past, rerun.open_causes))):
            return None
        known = {cause: [fix for fix in akin if fix.family == cause.family] for cause in passed}
        doubt = rerun.doubt(self.tests)
        found = [] if doubt else [rerun.fix_for(cause, known[cause]) for cause in passed]
        fixes = [fix.model_copy(update={"run_id": run_id}) for fix in found if fix]
        if not (fixes or doubt) and rerun.is_a_probe:
            return None
        left = [cause.key for cause in rerun.open_causes if cause not in passed]
        with store.transaction():
            if not store.checks.count(id=check.id):
                return None  # A parallel run of the same job got here first.
            if left:
                store.checks.update(check, causes=left)
            else:
                store.checks.delete([check.id])
                store.changes.drop_unwatched(check.project)
            if not doubt:
                self._note_passed(passed, partial(self._heeded, rerun, fixes))
            if not fixes:
                return Resolution(failure.id, doubt=doubt or "What changed is not known.")
            if fixes[0].kind is FixKind.RETRY:
                store.failures.update(failure, flaky=True)
                return Resolution(failure.id, doubt="Nothing had changed, so the check is flaky.")
            kept = [self._keep(fix, akin) for fix in fixes if fix.kind is not FixKind.RETRY]
            store.failures.update(failure, fix_id=kept[0].id)
            verified = credit(
                store,
                failure,
                cause=f"`{self.command.check}` passed after a fix",
                run_id=run_id or None,
            )
        earlier = [
            e
            for e in akin
            if e.cause == kept[0].cause and e.id != kept[0].id and not passed[0].is_vague
        ]
        was_news = kept[0].worked == 1 and any(
            each.failed or (each.kind is not FixKind.EDIT and not rerun.follows(each))
            for each in earlier
        )
        return Resolution(failure.id, kept[0], verified, tries=check.tries, was_news=was_news)

    def _note_passed(self, causes: Sequence[Cause], heeded: Heeded | None = None) -> None:
        by = {"occasion": self.agent.occasion, "agent": self.agent.name}
        note_passed(self.store, self.project.name, causes, heeded=heeded, **by)

    def _heeded(self, rerun: Rerun, found: Sequence[Fix], ids: Sequence[str]) -> bool:
        """Whether what got past the cause, which is `found`, is what the agent had been told."""
        fixes, lessons = self.store.fixes.among(ids), texts_of(self.store, self.project, ids)
        if any(rerun.follows(fix) or gist(fix) in map(gist, found) for fix in fixes):
            return True
        if spelled := rerun.spelled_out(lessons):
            return any(map(rerun.used, spelled))
        # Of a lesson in plain words, all that can be seen is that a fix followed.
        return bool(lessons) and not fixes and any(e.kind is not FixKind.RETRY for e in found)

    def _keep(self, fix: Fix, akin: Sequence[Fix]) -> Fix:
        """One that is known has worked once more."""
        same = next((e for e in akin if (e.cause, gist(e)) == (fix.cause, gist(fix))), None)
        met_in, needed_at = (
            [*(same.conversations if same else []), self.agent.conversation],
            fix.created_at,
        )
        if same and same.needed_at and same.needed_at > needed_at:  # This one is from an old log.
            met_in, needed_at = [met_in[-1], *met_in[:-1]], same.needed_at
        last_few = list(dict.fromkeys(met_in))[-CONVERSATIONS_KEPT:]
        needed = {"conversations": last_few, "needed_at": needed_at}
        if same:
            return self.store.fixes.update(same, worked=same.worked + 1, **needed)
        self.store.fixes.add(fix := fix.model_copy(update=needed))
        return fix


def note_change(
    store: Store, project: str, agent: str, path: Path, command: str | None = None
) -> None:
    """Keep an edit or a command for as long as some failing check could turn out to need it."""
    if store.checks.count(project=project):
        store.changes.add(Change(project=project, agent=agent, path=str(path), command=command))


def adopt(store: Store, task: Task, changes: Iterable[Change]) -> None:
    """Count these changes as the task's own, so that they make a fix instead of a doubt."""
    agent = agent_of(task).name
    for change in changes:
        if change.agent != agent:
            store.changes.update(change, agent=agent)


def note_delegation(store: Store, project: str, *, sender: str, delegate: str) -> None:
    """What the delegate changes from now on is the sender's work, not an intruder's."""
    if store.checks.count(project=project, agent=sender):
        store.memos.add(Memo(project=project, conversation=sender, kind=DELEGATE, subject=delegate))


def _names_of(step: Step) -> list[str]:
    return [step.job, *(f"any {each}" for each in (step.compiler, step.purpose) if each)]


def _watched_as(step: Step, cause: Cause) -> str:
    """Where the tool itself is missing, another tool for the same purpose is a way past that."""
    is_missing = cause.kind is CauseKind.MODULE and cause.name.startswith(step.job)
    if step.purpose and (is_missing or cause.kind in _CANNOT_START):
        return f"any {step.purpose}"
    if step.compiles_no_tests and cause.kind is CauseKind.COMPILE:
        return f"any {step.compiler}"
    return step.job


def gist(fix: Fix) -> tuple[object, ...]:
    """Equal for two fixes that say the same."""
    match fix.kind:
        case FixKind.COMMAND:
            return fix.kind, fix.job, [e.removeprefix("export ") for e in fix.adds], fix.drops
        case FixKind.EDIT:
            return fix.kind, words_added(read_diff(fix.diff)) or fix.diff or fix.files
    return fix.kind, fix.commands
