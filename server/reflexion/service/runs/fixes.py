"""Watches a failing check until it passes, and decides whether what happened between was a fix."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from reflexion.service.base.arguments import Intake
from reflexion.service.memory.states import credit
from reflexion.service.runs.command import Command, agent_of
from reflexion_store import Store
from reflexion_store.records import Change, Check, Failure, Fix, Memo, Run, Task

MAX_FAILURES_WATCHED = 5
"""One check can fail in several ways before it passes. The pass is credited to the latest few."""
MAX_CHECKS_WATCHED = 100
"""In a project. Most commands that fail are never run again, and each holds a snapshot."""
MAX_COMMANDS = 5
MAX_FILES = 20

_DELEGATE = "delegate"


@dataclass(frozen=True)
class Resolution:
    """What became of a check that had been failing, now that it passes."""

    failure_id: str
    fix: Fix | None = None
    verified: list[str] = field(default_factory=list)
    doubt: str | None = None
    """Why the pass is no fix."""

    def summary(self) -> str:
        if self.doubt:
            return f"{self.failure_id} is gone, but this counts as no fix. {self.doubt}"
        if self.verified:
            return f"The fix of {self.failure_id} is kept, and verifies {', '.join(self.verified)}."
        return f"The fix of {self.failure_id} is kept. Reflect on it, now that the cause is known."


@dataclass(frozen=True)
class Watch:
    """One agent's runs of one command in one folder."""

    store: Store
    project: str
    agent: str
    command: Command
    check: str
    intake: Intake

    @property
    def folder(self) -> Path:
        return self.command.folder

    def failing(self) -> list[Check]:
        """Each way in which it has failed since it last passed, oldest first."""
        return self.store.checks.all(
            project=self.project, agent=self.agent, folder=str(self.folder), command=self.check
        )

    def snapshot(self) -> str:
        return self.command.tree.snapshot(self.folder, redact=self.intake.clean)

    def failed(self, failure: Failure, *, tests: int, snapshot: str) -> None:
        """Watch from here. An edit that was followed by the same failure was not its fix."""
        earlier = self.failing()
        same = [check for check in earlier if check.signature == failure.signature]
        others = [check for check in earlier if check.signature != failure.signature]
        dropped = [*same, *others[: 1 - MAX_FAILURES_WATCHED]]
        self.store.checks.delete(check.id for check in dropped)
        self.store.checks.add(
            Check(
                project=self.project,
                agent=self.agent,
                folder=str(self.folder),
                command=self.check,
                failure_id=failure.id,
                signature=failure.signature,
                # Deleting one failing test of two must not lower the bar for the pass.
                tests=max([tests, *(check.tests for check in earlier)]),
                snapshot=snapshot,
            )
        )
        if (watched := self.store.checks.count(project=self.project)) > MAX_CHECKS_WATCHED:
            kept = MAX_CHECKS_WATCHED // 2
            stale = self.store.checks.latest(watched, offset=kept, project=self.project)
            self.store.checks.delete(check.id for check in stale)
            self.store.changes.drop_unwatched()

    def passed(self, run: Run, *, tests: int | None) -> Resolution | None:
        """None if it was not failing. The tree is read before the write lock is taken."""
        checks = self.failing()
        if not checks:
            return None
        # What its agent did while it ran in the background cannot have made it pass.
        until = self.command.began_at if self.command.in_background else None
        fixes = [self._fix(check, run, until) for check in checks]
        last = checks[-1]
        doubt = self._doubt(last, tests, until)
        is_flaky = not doubt and fixes[-1] is not None and _is_empty(fixes[-1])
        with self.store.transaction():
            if not self.store.checks.delete(check.id for check in checks):
                return None  # A parallel run of the same check got here first.
            self.store.changes.drop_unwatched()
            failures = {f.id: f for f in self.store.failures.among(c.failure_id for c in checks)}
            if is_flaky and last.failure_id in failures:
                self.store.failures.update(failures[last.failure_id], flaky=True)
                doubt = "Nothing had changed, so the check is flaky."
            if doubt or fixes[-1] is None:
                return Resolution(last.failure_id, doubt=doubt or "What changed is not known.")
            verified = []
            for fix in fixes:
                if fix and not _is_empty(fix) and fix.failure_id in failures:
                    self.store.fixes.add(fix)
                    cause = f"`{self.check}` passed after a fix"
                    verified += credit(
                        self.store, failures[fix.failure_id], cause=cause, run_id=run.id
                    )
        return Resolution(last.failure_id, fixes[-1], list(dict.fromkeys(verified)))

    def _doubt(self, check: Check, tests: int | None, until: datetime | None) -> str | None:
        if tests is not None and tests < check.tests:
            return f"Only {tests} of the {check.tests} tests ran."
        if until and until < check.created_at:
            return "The run that passed began before the failure."
        team = self._team(check)
        if any(each.agent not in team and self._touches(each) for each in self._since(check)):
            return "Another agent was changing the same folder."
        return None

    def _fix(self, check: Check, run: Run, until: datetime | None) -> Fix | None:
        """What this agent changed since the failure, which may be nothing. None if unknown."""
        team, until = self._team(check), until or run.created_at
        own = [c for c in self._since(check) if c.agent in team and c.created_at <= until]
        commands = list(dict.fromkeys(change.command for change in own if change.command))
        edited = list(dict.fromkeys(change.path for change in own if not change.command))
        # What the passing run wrote itself, such as a report, is not what made it pass.
        began = self.command.began_at.timestamp()
        changes = self.command.tree.changes(check.snapshot, redact=self.intake.clean, until=began)
        if changes is None and not own:
            return None
        return Fix(
            project=self.project,
            failure_id=check.failure_id,
            signature=check.signature,
            run_id=run.id,
            commands=commands[-MAX_COMMANDS:],
            files=[
                self.intake.clean(f) for f in (changes.files if changes else edited)[:MAX_FILES]
            ],
            diff=changes.diff if changes else "",
        )

    def _team(self, check: Check) -> set[str]:
        """This agent, and those that it sent to work after it had seen the failure."""
        sent = self.store.memos.all(conversation=self.agent, kind=_DELEGATE, since=check.created_at)
        return {self.agent, *(memo.subject for memo in sent)}

    def _since(self, check: Check) -> list[Change]:
        changes = self.store.changes.all(project=self.project, since=check.created_at)
        return [change for change in changes if change.command != self.check]

    def _touches(self, change: Change) -> bool:
        path = Path(change.path)
        return path.is_relative_to(self.folder) or self.folder.is_relative_to(path)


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
        store.memos.add(
            Memo(project=project, conversation=sender, kind=_DELEGATE, subject=delegate)
        )


def _is_empty(fix: Fix) -> bool:
    return not (fix.commands or fix.files)
