"""A healer's checks, round after round, and what its fixer did to the files in between."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reflexion import terminal
from reflexion.service.base.arguments import Intake
from reflexion.service.runs.command import Command
from reflexion.terminal import Changes, Verdict
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import steps_of
from reflexion.terminal.weakening import Revision, Tally
from reflexion.terminal.worktree import rewrites

WEAKENED = (
    "The check passes, but its tests were weakened. {} Put them back, and mend what they found."
)


class Checked(NamedTuple):
    decisive: Command
    """The check that failed. If none did, the one that had failed last."""
    others: Sequence[Command]
    """These passed."""
    refusal: str | None = None


class Checklist:
    def __init__(
        self, lines: Sequence[str], folder: Path, intake: Intake, *, is_strict: bool
    ) -> None:
        self.lines = list(dict.fromkeys(lines))
        self._folder, self._clean, self._is_strict = folder, intake.clean, is_strict
        self._snapshots: list[str] = []
        self._fullest: dict[str, Tally] = {}
        self._failures: list[tuple[str, Command]] = []

    @property
    def as_one(self) -> str:
        return " && ".join(f"({line})" for line in self.lines) if self.lines[1:] else self.lines[0]

    def before_a_fix(self) -> None:
        self._snapshots.append(terminal.snapshot(self._folder, redact=self._clean))

    def changes(self) -> Changes | None:
        """Those of the last fix."""
        return terminal.changes(self._snapshots[-1], redact=self._clean)

    def run(self, lines: Sequence[str], run: Callable[[str], Command]) -> Checked:
        """In this order, up to a failure. But the one that the fixer was to mend goes first."""
        mended = [line for line, _ in self._failures[-1:]]
        errors = "\n".join(command.output for _, command in self._failures)
        files = rewrites(self._snapshots[0], redact=self._clean) if self._snapshots else []
        revision = Revision(files, self._clean(errors))
        passes: list[Command] = []
        for line in dict.fromkeys([*mended, *lines]):
            command = replace(run(line), tree=_FixersTree()) if mended else run(line)
            if mended and (refusal := self._refusal(line, command, revision)):
                return Checked(self._as_failed(line, command, refusal), passes, refusal)
            self._count(line, command, revision)
            if command.outcome.failed:
                self._failures.append((line, command))
                return Checked(command, passes)
            passes.append(command)
        return Checked(passes[0], passes[1:])

    def _count(self, line: str, command: Command, revision: Revision) -> None:
        """A fixer may take back a test of its own, so those do not raise the bar."""
        fullest = self._fullest.setdefault(line, tally := command.tally)
        if (tally.tests or 0) > (fullest.tests or 0) and not revision.adds_tests:
            self._fullest[line] = tally

    def _refusal(self, line: str, command: Command, revision: Revision) -> str | None:
        before, now = self._fullest.get(line), command.tally
        if command.outcome.failed or not self._is_strict:
            return None
        is_about_tests = (before and before.runners) or now.runners or _may_run_tests(line)
        weakening = is_about_tests and revision.weakening(before, now)
        return WEAKENED.format(weakening) if weakening else None

    def _as_failed(self, line: str, command: Command, refusal: str) -> Command:
        """The failure that was hidden still stands, and is still watched for its fix."""
        hidden = dict(self._failures).get(line)
        outcome = replace(command.outcome, verdict=Verdict.FAILED)
        failed = replace(command, outcome=outcome, output=hidden.error if hidden else refusal)
        self._failures.append((line, failed))
        return failed


class _FixersTree:
    """A fixer works unseen, so a pass with no file changed does not show that a check is flaky."""

    def snapshot(self, folder: Path, *, redact: Callable[[str], str]) -> str:
        return terminal.snapshot(folder, redact=redact)

    def changes(
        self,
        snapshot: str,
        *,
        redact: Callable[[str], str],
        until: float | None = None,
        about: str = "",
    ) -> Changes | None:
        found = terminal.changes(snapshot, redact=redact, until=until, about=about)
        return found if found and found.files else None


def _may_run_tests(line: str) -> bool:
    """To please a linter or a compiler, it can be right to delete from a test."""
    return any(
        programs.can_report(step.call)
        and step.purpose not in ("lint", "types")
        and (step.purpose or not programs.builds(step.call))
        for step in steps_of(line)
    )
