"""What was run and edited between a failure and a later run of its job."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath

from reflexion.service.lessons.terms import Sort, sort_of
from reflexion.service.runs.command import Command, steps_at
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.difference import files_run
from reflexion.terminal.commands.jobs import Step
from reflexion.terminal.commands.table import PROGRAMS
from reflexion.terminal.commands.writes import writes_of
from reflexion.terminal.worktree import Changes
from reflexion.terminal.worktree.diff import ChangedLine, read_diff
from reflexion.terminal.worktree.names import is_lock, is_prose
from reflexion.text.causes import Cause, CauseKind
from reflexion_store import Store
from reflexion_store.records import Change, Failure, OpenFailure

SOON, SOON_RUNS = timedelta(minutes=30), 8
"""Later than either, another way of running a job is likely to be other work."""
DELEGATE = "delegate"

_NO_EDIT_MENDS = (CauseKind.GIT, CauseKind.GLOB, CauseKind.FLAG)


@dataclass(frozen=True)
class Interval:
    store: Store
    root: Path | None
    check: OpenFailure
    failure: Failure
    command: Command
    """The later run."""
    steps: Sequence[Step]
    """Those of the command, redacted and from the project's root."""
    step: Step
    """The one of them that runs the job again."""

    @cached_property
    def failed_steps(self) -> Sequence[Step]:
        return steps_at(self.check.command, Path(self.check.folder), self.root)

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

    @property
    def was_idle(self) -> bool:
        """Whether it is known that nothing was edited or run."""
        is_tree_unchanged = self.changes is not None and not self.changes.files
        return is_tree_unchanged and not self._own and not self.ran

    @property
    def may_have_edits(self) -> bool:
        """Only a hook or a log reports an agent's edits as they are made."""
        return bool(self._edited_by_hand) or not self.command.is_overheard

    @cached_property
    def ran(self) -> list[Step]:
        """What the agent ran since the failure that may have changed something, but for edits."""
        steps = [*self._steps_of(self._own), *self.steps[: self.steps.index(self.step)]]
        if programs.formats(self.step.call):
            steps.append(self.step)
        had = {each.text for each in self.failed_steps}
        new = {each.text: each for each in steps if each.text not in had and _can_change(each)}
        return [e for e in new.values() if e.job != self.step.job or programs.formats(e.call)]

    @cached_property
    def installed_earlier(self) -> list[Step]:
        """The installs of the whole project after which the job still failed."""
        if not (first := self.check.first_failed_at):
            return []
        earlier = self.store.changes.between(self.check.project, first, self.check.created_at)
        steps = self._steps_of(each for each in earlier if each.agent in self._team)
        return [each for each in steps if each.installs_the_project]

    @cached_property
    def missed_later(self) -> set[str]:
        """The programs and modules that later runs of the job failed on, in lower case."""
        checks = self.store.checks.of_jobs(self.check.project, self.check.agent, [self.check.job])
        keys = (key for e in checks if e.created_at > self.check.created_at for key in e.causes)
        return {e.name.lower() for e in map(Cause.of_key, keys) if e.traits.is_installable}

    @cached_property
    def changes(self) -> Changes | None:
        """None if the files cannot be compared."""
        about = " ".join([self.failure.error, self.check.command, *self._edited_by_hand])
        # What the run wrote itself, such as a report, is not what made it pass.
        until = None if self.steps.index(self.step) else self.command.began_at.timestamp()
        tree, clean = self.command.tree, self.command.intake.clean
        return tree.changes(self.check.snapshot, redact=clean, until=until, about=about)

    @cached_property
    def edited_files(self) -> list[str]:
        """Where checks pass as `a && b`, a file that only the other check names is that one's."""
        about, edited = f"{self.failure.error} {self.check.command}", self._edited_files()
        own = [each for each in edited if PurePosixPath(each).name in about]
        others = {file for step in self.steps if step != self.step for file in files_run(step)}
        return [each for each in edited if each in own or each not in others] if own else edited

    def _edited_files(self) -> list[str]:
        """Those that the agent or a person changed, and not an install, a build or a formatter."""
        changed = self.changes.files if self.changes else []
        by_hand = [self._from_root(each) for each in self._edited_by_hand]
        seen = [file for file in changed if any(f"/{e}".endswith(f"/{file}") for e in by_hand)]
        # The working tree does not show an edit to a file that git ignores.
        if known := seen or [each for each in by_hand if not Path(each).is_absolute()]:
            return known
        tools = set(map(sort_of, self.ran)) - {Sort.SCRIPT, Sort.UNKNOWN}
        if tools & {Sort.FORMATTER, Sort.GENERATOR, Sort.FETCH}:
            return []
        if tools:  # An install or a build adds files, and rewrites only the list of packages.
            rewritten = {each.path for each in self._lines if each.text.startswith("-")}
            changed = [e for e in changed if e in rewritten and not PROGRAMS.has("manifest", e)]
        return [each for each in changed if not is_lock(each)]

    @cached_property
    def edited_lines(self) -> list[ChangedLine]:
        return [each for each in self._lines if each.path in self.edited_files]

    @cached_property
    def was_edited(self) -> bool:
        """Prose mends only an error that names it."""
        about = f"{self.failure.error} {self.check.command}"
        return any(not is_prose(e) or PurePosixPath(e).name in about for e in self.edited_files)

    def may_be_mended_by_the_edit(self, cause: Cause) -> bool:
        """A cause outside the code is, if the edit mentions what was missing."""
        if not self.was_edited or cause.kind in _NO_EDIT_MENDS:
            return False
        if cause.is_in_the_code:
            return True
        name = cause.name.rpartition("/")[2].removesuffix(".js")
        name = name.rpartition(".")[2] if cause.kind is CauseKind.MODULE else name
        lines = (each.text for each in self.edited_lines if not PROGRAMS.has("manifest", each.path))
        return any(name in each for each in (*self.edited_files, *lines))

    @property
    def _lines(self) -> list[ChangedLine]:
        return (self.changes.lines or read_diff(self.changes.diff)) if self.changes else []

    @cached_property
    def _edited_by_hand(self) -> list[str]:
        """The full paths that an editing tool or a command such as `sed -i` wrote."""
        lines = [(e.path, e.command) for e in self._own if e.command and not e.failed_job]
        if self.steps.index(self.step):
            lines.append((str(self.command.folder), self.command.check))
        written = (
            os.path.normpath(Path(folder, write.path))
            for folder, line in lines
            for write in writes_of(line)
            if write.after or "sed " in line or "open(" in line or "write_text" in line
        )
        return list(dict.fromkeys([*(e.path for e in self._own if not e.command), *written]))

    def _from_root(self, path: str) -> str:
        is_inside = self.root and Path(path).is_relative_to(self.root)
        return Path(path).relative_to(self.root or "").as_posix() if is_inside else path

    def _steps_of(self, changes: Iterable[Change]) -> list[Step]:
        """Of a command that failed, only the steps before the one at which it stopped."""
        steps: list[Step] = []
        for change in changes:
            for step in steps_at(change.command or "", Path(change.path), self.root):
                if step.job == change.failed_job:
                    break
                steps.append(step)
        return steps

    @property
    def _own(self) -> list[Change]:
        return [each for each in self._noted if each.agent in self._team]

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


def _can_change(step: Step) -> bool:
    """What only looks, checks, records or edits a file is no step of a fix."""
    call = step.call
    if step.does("preludes"):
        return True
    is_editor = programs.shows_text(call) or call.program in ("echo", "printf", "perl")
    is_idle = programs.looks(call) or programs.checks(call) or step.does("records")
    return not (is_editor or is_idle or (step.is_inline and sort_of(step) is Sort.UNKNOWN))
