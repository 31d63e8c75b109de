"""Watches a failing job until it gets past each cause, and keeps what did that as a fix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from reflexion.service.advice import ledger
from reflexion.service.base.agent import Agent
from reflexion.service.base.workspace import Project
from reflexion.service.lessons.find import among
from reflexion.service.lessons.fixes import only_leads_to_root, suits_any_job, twins_of, withheld
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.runs.command import Command, agent_of
from reflexion.service.runs.cure import Cure
from reflexion.service.runs.interval import DELEGATE
from reflexion.service.runs.rerun import Rerun
from reflexion.service.runs.struggles import note_passed
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import Step, culprit, is_script_runner, steps_of
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion_store import Store
from reflexion_store.records import (
    Applied,
    Change,
    Episode,
    Failure,
    Fix,
    FixKind,
    Memo,
    OpenFailure,
    Task,
    Terms,
)

MAX_FAILURES_WATCHED = 5
"""One job can fail in several ways before it passes. The pass is credited to the latest few."""
MAX_CHECKS_WATCHED = 100
"""In a project. Most commands that fail are never run again, and each holds a snapshot."""
CONVERSATIONS_KEPT = 5

_CANNOT_START = (CauseKind.PROGRAM, CauseKind.SCRIPT)
_PREVAILING = (
    Terms.WORDED,
    Terms.UNSAFE,
    Terms.OFFERED,
    Terms.IF_UNDONE,
    Terms.SEEN_ONCE,
    Terms.ONE_OFF,
    Terms.UNKNOWN,
    Terms.UNCLEAR,
    Terms.UNJUDGED,
)
"""Of a fix's sightings, the terms that come first here hold."""


@dataclass(frozen=True)
class Resolution:
    """What became of a failure, now that its job has got past it."""

    failure_id: str
    fix: Fix | None = None
    verified: list[str] = field(default_factory=list)
    doubt: str | None = None
    """Why there is no fix."""
    tries: int = 1
    conduct: ledger.Conduct | None = field(default=None, compare=False, repr=False)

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
    def failing(self) -> list[OpenFailure]:
        """Oldest first."""
        jobs = {name for step in self.steps for name in _names_of(step)}
        return self.store.checks.of_jobs(self.project.name, self.agent.name, sorted(jobs))

    def snapshot(self) -> str:
        """Of the whole project, since a build folder's command fails on sources outside it."""
        folder, root = self.command.folder, self.project.root
        folder = root if root and folder.is_relative_to(root) else folder
        return self.command.tree.snapshot(folder, redact=self.command.intake.clean)

    def advance(self, run_id: str, reruns: Sequence[Rerun]) -> Resolution | None:
        """Settle each failure that this run got past or met again."""
        settled = [self._settle(rerun, run_id) for rerun in reruns]
        resolutions = list(filter(None, settled))
        if not resolutions:
            return None
        verified = dict.fromkeys(each for one in resolutions for each in one.verified)
        last = next((each for each in reversed(resolutions) if each.fix), resolutions[-1])
        return replace(last, verified=list(verified))

    def failed(
        self, failure: Failure, causes: Sequence[Cause], snapshot: str
    ) -> OpenFailure | None:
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
            new := OpenFailure(
                project=self.project.name,
                agent=self.agent.name,
                folder=folder,
                command=self.command.check,
                failure_id=failure.id,
                signature=failure.signature,
                # Deleting one failing test of two must not lower the bar for the pass.
                tests=max([self.command.tally.tests or 0, *(check.tests for check in same_line)]),
                snapshot=snapshot,
                job=job,
                causes=keys,
                tries=1 + max((each.tries for each in earlier), default=0),
                first_failed_at=min(
                    (e.first_failed_at or e.created_at for e in earlier), default=None
                ),
                is_unsandboxed=self.command.is_unsandboxed,
            )
        )
        if (watched := store.checks.count(project=self.project.name)) > MAX_CHECKS_WATCHED:
            kept = MAX_CHECKS_WATCHED // 2
            stale = store.checks.latest(watched, offset=kept, project=self.project.name)
            # Among later conversations' checks, those of one that is replayed only look stale.
            store.checks.delete(e.id for e in [e for e in stale if e.agent != new.agent] or stale)
            store.changes.drop_unwatched(new.project)
        return new

    def purpose_of(self, step: Step) -> str | None:
        """Where the output counts tests, it tells what a name such as `node all.js` does not."""
        if step.purpose or not self.command.tally.runners:
            return step.purpose
        reporting = [each for each in self.steps if programs.can_report(each.call)]
        return "tests" if programs.checks(step.call) or reporting == [step] else None

    def worked_around(self, going_on: Sequence[Episode], reruns: Sequence[Rerun]) -> str:
        """End the episodes of tests or a build that could not start, if other tests now passed.

        They may be other tests, so that is no fix, and the job is still watched.
        Returns the id of the first such failure.
        """
        if not (going_on and self.command.outcome.passed and self.command.tally.runners):
            return ""
        folders = {each.folder for each in self.steps if self.purpose_of(each) == "tests"}
        judged = {key for each in reruns for key in each.check.causes}
        causes = []
        for episode in (each for each in going_on if each.cause not in judged):
            cause = Cause.of_key(episode.cause)
            step = culprit(steps_of(episode.steps[0].text), cause)
            if (
                step
                and step.folder in folders
                and cause.kind in _CANNOT_START
                and _leads_to_tests(step)
            ):
                causes.append(cause)
        ended = self._pass(causes, "passed in its place", "").struggles if causes else ()
        return min(ended, key=lambda each: each.created_at).failure_id if ended else ""

    def followed(self, run_id: str) -> Resolution | None:
        """This pass is of another job than the failed one, but a lesson in hand spells it out."""
        store = self.store
        shown = store.showings.all(occasion=self.agent.occasion, on_trial=True, passed=False)
        failure = store.failures.get(shown[-1].failure_id) if shown else None
        if not (failure and store.checks.count(failure_id=failure.id, agent=self.agent.name)):
            return None
        purposes = {each.purpose for each in steps_of(failure.command or "")} - {None}
        launchers = [
            " ".join(each.launcher) for each in self.steps if self.purpose_of(each) in purposes
        ]

        def judge(lesson: Lesson) -> Applied:
            is_said = any(each in f"{lesson.text} {lesson.approach}" for each in launchers)
            return Applied.YES if is_said else Applied.UNKNOWN

        lessons = among(
            store, self.project, (e.lesson_id for e in shown if e.failure_id == failure.id)
        )
        if Applied.YES not in map(judge, lessons):
            return None
        with store.transaction():
            store.checks.delete([failure.id], by="failure_id")
            passed = self._pass(causes_of(failure.error), "passed, as it advised", run_id)
            verified = ledger.settle(store, self.project, self.agent, failure, judge, passed=passed)
        return Resolution(failure.id, verified=verified)

    def reruns(self, causes: Sequence[Cause]) -> Iterator[Rerun]:
        """This run, which states these causes, beside each failure whose job it ran again."""
        failures = {f.id: f for f in self.store.failures.among(c.failure_id for c in self.failing)}
        # Where a line failed, the steps after the culprit did not run.
        stopped_at = culprit(self.steps, causes[0]) if self.command.outcome.failed else None
        ran = self.steps[: self.steps.index(stopped_at) + 1] if stopped_at else self.steps
        for check in self.failing:
            step = next((each for each in reversed(ran) if check.job in _names_of(each)), None)
            if step and (failure := failures.get(check.failure_id)):
                root, command = self.project.root, self.command
                yield Rerun(self.store, root, check, failure, command, self.steps, step, causes)

    def _settle(self, rerun: Rerun, run_id: str) -> Resolution | None:
        """The tree is read before the write lock is taken."""
        store, check, failure = self.store, rerun.check, rerun.failure
        keys = [cause.key for cause in rerun.open_causes]
        passed = list(filter(rerun.got_past, rerun.open_causes))
        known = store.fixes.for_causes([check.project], keys, [], failure.signature) if keys else []
        self._count_against(rerun, [e for e in known if e.cause not in {c.key for c in passed}])
        judge = partial(ledger.was_applied, rerun)
        settle = partial(ledger.settle, store, self.project, self.agent, failure, judge)
        if not passed:
            if self.command.outcome.failed:
                settle(passed=None)
            return None
        doubt = rerun.doubt()
        found = [] if doubt else [Cure(rerun, cause).fix() for cause in passed]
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
            if doubt:
                return Resolution(failure.id, doubt=doubt)
            kept = list(map(self._keep, fixes))
            is_flaky = any(each.kind is FixKind.RETRY for each in kept)
            ended = self._pass(passed, "passed after a fix", run_id)
            verified = settle(passed=ended._replace(is_by_a_fix=bool(kept) and not is_flaky))
            if not kept:
                return Resolution(
                    failure.id, verified=verified, doubt="Nothing was seen to change."
                )
            store.failures.update(failure, fix_id=kept[0].id, flaky=is_flaky)
            if is_flaky:
                return Resolution(failure.id, doubt="Nothing had changed, so the check is flaky.")
        return Resolution(failure.id, kept[0], verified, tries=check.tries, conduct=rerun)

    def _count_against(self, rerun: Rerun, unmet: Sequence[Fix]) -> None:
        """Each fix that the agent followed, only to fail with its cause still there."""
        for fix in unmet if self.command.outcome.failed else ():
            if not withheld(fix, None) and rerun.follows(fix):
                self.store.fixes.update(fix, failed=fix.failed + 1)

    def _pass(self, causes: Sequence[Cause], how: str, run_id: str) -> ledger.Pass:
        by = {"occasion": self.agent.occasion, "agent": self.agent.name}
        ended = note_passed(self.store, self.project.name, causes, **by)
        return ledger.Pass(f"`{self.command.check}` {how}", run_id or None, ended)

    def _keep(self, fix: Fix) -> Fix:
        """One that is known has worked once more."""
        fixes = self.store.fixes
        fix = fix.model_copy(
            update={"conversations": [self.agent.conversation], "needed_at": fix.created_at}
        )
        by = (
            {"job": fix.job, "terms": fix.terms}
            if only_leads_to_root(fix)
            else {"cause": fix.cause}
        )
        alike = fixes.all(project=fix.project, kind=fix.kind, diff=fix.diff, since=None, **by)
        alike = [each for each in alike if each.cause == fix.cause or only_leads_to_root(each)]
        if same := next((each for each in alike if gist(each) == gist(fix)), None):
            return fixes.update(same, **joined(same, fix), misses=0)
        # What a person did with its sentence holds for this cause too.
        if twin := next((e for e in twins_of(self.store, fix) if e.retired or e.wording), None):
            said = {"wording": twin.wording, "terms": twin.terms} if twin.wording else {}
            fix = fix.model_copy(update={"retired": twin.retired, **said})
        fixes.add(fix)
        return fix


def _leads_to_tests(step: Step) -> bool:
    return step.purpose == "tests" or step.does("configures") or programs.builds(step.call)


def note_change(
    store: Store,
    project: str,
    agent: str,
    path: Path,
    command: str | None = None,
    failed_job: str = "",
) -> None:
    """Keep an edit or a command for as long as some failing check could turn out to need it."""
    if store.checks.count(project=project):
        store.changes.add(
            Change(
                project=project, agent=agent, path=str(path), command=command, failed_job=failed_job
            )
        )


def adopt(store: Store, task: Task, changes: Iterable[Change]) -> None:
    """Count these changes as the task's own, so that they make a fix instead of a doubt."""
    agent = agent_of(task).name
    for change in changes:
        if change.agent != agent:
            store.changes.update(change, agent=agent)


def note_delegation(store: Store, project: str, subagent: Agent) -> None:
    """What the subagent changes from now on is its sender's work, not an intruder's."""
    sender, delegate = replace(subagent, subagent="").name, subagent.name
    if store.checks.count(project=project, agent=sender):
        store.memos.add(Memo(project=project, conversation=sender, kind=DELEGATE, subject=delegate))


def _names_of(step: Step) -> list[str]:
    return [step.job, *(f"any {each}" for each in (step.compiler, step.purpose) if each)]


def _watched_as(step: Step, cause: Cause) -> str:
    """Where the tool itself is missing, another tool for the same purpose is a way past that."""
    is_missing = cause.kind is CauseKind.MODULE and cause.name.startswith(step.job)
    # What a package's script lacks may be only one of the tools that it runs.
    is_its_own = cause.kind is CauseKind.SCRIPT or not is_script_runner(step.call.program)
    if step.purpose and is_its_own and (is_missing or cause.kind in _CANNOT_START):
        return f"any {step.purpose}"
    if step.compiles_no_tests and cause.kind is CauseKind.COMPILE:
        return f"any {step.compiler}"
    return step.job


def gist(fix: Fix) -> tuple[object, ...]:
    """Equal for two fixes that say the same."""
    if fix.kind is FixKind.EDIT:
        return fix.kind, fix.job, fix.diff or fix.files
    if fix.cause.startswith(CauseKind.GLOB) and fix.drops:
        return fix.kind, CauseKind.GLOB
    setup = fix.commands if fix.kind is FixKind.SETUP else []
    adds = [each.removeprefix("export ") for each in fix.adds]
    return fix.kind, "" if suits_any_job(fix) else fix.job, setup, adds, fix.drops


def joined(known: Fix, other: Fix) -> dict[str, object]:
    """The fields of a known fix, once it has the record of another that says the same."""
    older, newer = sorted((known, other), key=lambda fix: fix.needed_at or fix.created_at)
    both = [older, newer]
    # Only a sighting that could vouch for the fix counts towards offering it.
    counted = [each for each in both if each.terms not in (Terms.UNCLEAR, Terms.UNJUDGED)] or both
    met_in = list(dict.fromkeys(each for fix in counted for each in fix.conversations))
    terms = min((each.terms for each in counted), key=_PREVAILING.index)
    tallied = counted if known.kind is FixKind.RETRY else both
    return {
        "wording": known.wording or other.wording,
        "terms": Terms.OFFERED if terms is Terms.SEEN_ONCE and len(met_in) > 1 else terms,
        "conversations": met_in[-CONVERSATIONS_KEPT:],
        "worked": sum(each.worked for each in tallied),
        "failed": sum(each.failed for each in tallied),
        **{name: getattr(newer, name) for name in ("needed_at", "needs", "checkout")},
    }
