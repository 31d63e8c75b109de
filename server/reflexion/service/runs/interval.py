"""What was run and edited between a failure and a later run of its job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath

from reflexion.service.base.arguments import Intake
from reflexion.service.runs.command import Command, placed
from reflexion.terminal import Changes
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import Step, steps_of
from reflexion.terminal.worktree.names import is_lock, is_prose
from reflexion.text.causes import Cause, CauseKind
from reflexion_store import Store
from reflexion_store.records import Change, Check, Failure

SOON, SOON_RUNS = timedelta(minutes=30), 8
"""Later than either, another way of running a job is likely to be other work."""
DELEGATE = "delegate"

_TRACE = re.compile(
    r"\+\s*+(?:p?print|console\.\w++|fmt\.Print\w*+|(?:e?println|dbg)!|System\.(?:out|err)\.\w++"
    r"|(?:t|log|logger|logging)\.(?:Logf?|Print\w*+|debug|info))\("
)
_FORMATTERS_MEND = (CauseKind.FORMAT, CauseKind.LINT, CauseKind.SIGNATURE, CauseKind.ERROR)


@dataclass(frozen=True)
class Interval:
    store: Store
    root: Path | None
    check: Check
    failure: Failure
    command: Command
    """The later run."""
    steps: Sequence[Step]
    """Those of the command, redacted and from the project's root."""
    step: Step
    """The one of them that runs the job again."""
    failed_steps: Sequence[Step]
    intake: Intake

    @cached_property
    def is_short(self) -> bool:
        since, until = self.check.created_at, self.command.ended_at
        return until - since <= SOON and not self.store.runs.exceed(
            SOON_RUNS - 1, project=self.check.project, since=since, until=until
        )  # This run is the last of them.

    @property
    def had_an_intruder(self) -> bool:
        folder = self.command.folder
        paths = (Path(each.path) for each in self._noted if each.agent not in self._team)
        return any(path.is_relative_to(folder) or folder.is_relative_to(path) for path in paths)

    @cached_property
    def ran(self) -> list[Step]:
        """What the agent ran since the failure, that may have changed something."""
        own = (each for each in self._noted if each.command and each.agent in self._team)
        steps = [s for e in own for s in steps_of(placed(e.command or "", Path(e.path), self.root))]
        steps += self.steps[: self.steps.index(self.step)]
        if programs.formats(self.step.call):
            steps.append(self.step)
        had = {each.text for each in self.failed_steps}
        new = {each.text: each for each in steps if each.text not in had and _can_change(each)}
        return [each for each in new.values() if each.sets_up or each.job != self.step.job]

    def setup_for(self, cause: Cause) -> list[Step]:
        """Beside an install that names what was missing, other packages were other work."""
        setup = [each for each in self.ran if _sets_up(each, cause)]
        packages = [each for each in setup if programs.installs(each.call) and each.targets]
        fitting = [e for e in packages if cause.name.lower() in " ".join(e.arguments).lower()]
        jobs = {each.job for each in fitting}
        return [e for e in setup if e in fitting or e not in packages or e.job not in jobs]

    @cached_property
    def was_edited_by_hand(self) -> bool:
        by_tool = any(not each.command and each.agent in self._team for each in self._noted)
        return by_tool or any(map(_edits_a_file, self.ran))

    @cached_property
    def changes(self) -> Changes | None:
        """None if the files cannot be compared."""
        edited = [each.path for each in self._noted if not each.command]
        about = " ".join([self.failure.error, self.check.command, *edited])
        # What the run wrote itself, such as a report, is not what made it pass.
        until = None if self.steps.index(self.step) else self.command.began_at.timestamp()
        tree, snapshot = self.command.tree, self.check.snapshot
        found = tree.changes(snapshot, redact=self.intake.clean, until=until, about=about)
        return found or (Changes(edited, "") if edited else None)

    @property
    def was_idle(self) -> bool:
        is_edited = self.changed_a_named_file or not all(map(is_prose, self.files))
        return bool(self.changes) and not is_edited and not self.ran

    @property
    def only_added_traces(self) -> bool:
        """As an agent does that wants to see what a flaky check is up to."""
        lines = [e.text for e in self.changes.lines if e.text[1:].strip()] if self.changes else []
        changed = [each for each in lines if each[:1] in "+-"]
        return bool(changed) and all(map(_TRACE.match, changed)) and not self.ran

    @property
    def changed_a_named_file(self) -> bool:
        about = f"{self.failure.error} {self.check.command}"
        return any(PurePosixPath(file).name in about for file in self.files)

    @property
    def changed_code(self) -> bool:
        return any(not (is_prose(file) or is_lock(file)) for file in self.files)

    @property
    def files(self) -> Sequence[str]:
        return self.changes.files if self.changes else []

    @cached_property
    def _noted(self) -> list[Change]:
        # What was done while it ran in the background cannot have made it pass.
        until = self.command.began_at if self.command.in_background else self.command.ended_at
        changes = self.store.changes.between(self.check.project, self.check.created_at, until)
        return [each for each in changes if each.command != self.check.command]

    @cached_property
    def _team(self) -> set[str]:
        """The agent, and those that it sent to work after it had seen the failure."""
        agent, since = self.check.agent, self.check.created_at
        sent = self.store.memos.all(conversation=agent, kind=DELEGATE, since=since)
        return {agent, *(memo.subject for memo in sent)}


def is_unknown(step: Step) -> bool:
    """A program of the project's own, which may have started a service or loaded its data."""
    is_known = step.sets_up or step.purpose or _edits_a_file(step) or programs.checks(step.call)
    return not is_known and programs.can_report(step.call)


def _sets_up(step: Step, cause: Cause) -> bool:
    if programs.formats(step.call):
        return cause.kind in _FORMATTERS_MEND
    if programs.builds(step.call) and cause.is_a_finding:
        return False  # It was run to see whether an edit compiles.
    if step.provides and cause.kind is CauseKind.VARIABLE:
        return False
    return step.sets_up and cause.kind is not CauseKind.SYNTAX


def _can_change(step: Step) -> bool:
    return step.sets_up or step.call.writes_file or not programs.looks(step.call)


def _edits_a_file(step: Step) -> bool:
    is_editor = programs.shows_text(step.call) or step.job in ("perl", "patch", "git apply")
    return is_editor or step.is_inline or (step.call.writes_file and not step.sets_up)
