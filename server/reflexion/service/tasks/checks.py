"""A healer's checks, round after round, and what its fixer did to the files in between."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from reflexion.service.base.arguments import Intake
from reflexion.service.runs.command import Command
from reflexion.service.tasks.buffer import NO_CHANGE
from reflexion.terminal import SignalType, worktree
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import steps_of
from reflexion.terminal.outcome import Verdict
from reflexion.terminal.weakening import Harm, Revision, Tally
from reflexion.terminal.worktree import Changes, rewrites
from reflexion.text.shorten import clip

WEAKENED = (
    "The check passes, but not with the tests that failed. {} Put the tests back as they were, and "
    "mend what they found. If a test is itself wrong, say so: changing it takes "
    "--allow-test-changes, and removing it --allow-fewer-tests."
)


class Checked(NamedTuple):
    decisive: Command
    """The check that failed. If none did, the one that had failed last."""
    others: Sequence[Command]
    """These passed."""
    refusal: str | None = None


class Checklist:
    def __init__(self, lines: Sequence[str], folder: Path, intake: Intake, allowed: Harm) -> None:
        self.lines = list(dict.fromkeys(lines))
        self._folder, self._clean, self._allowed = folder, intake.clean, allowed
        self._snapshot = ""
        """The files before the last fix."""
        self._original = ""
        """The files before the first fix. It is never stored, and redaction would hide an edit."""
        self._edited: set[str] = set()
        """By the fixer. A check can write files too."""
        self._fullest: dict[str, Tally] = {}
        self._failures: list[tuple[str, Command]] = []

    @property
    def as_one(self) -> str:
        return " && ".join(f"({line})" for line in self.lines) if self.lines[1:] else self.lines[0]

    def before_a_fix(self) -> None:
        if len(self._failures) == 1:  # This is the first fix.
            self._original = worktree.snapshot(self._folder, redact=str)
        self._snapshot = worktree.snapshot(self._folder, redact=self._clean)

    def after_a_fix(self) -> str:
        """What the fixer really did to the files, whatever it says."""
        if (changes := worktree.changes(self._snapshot, redact=self._clean)) is None:
            return "What changed is not known."
        self._edited.update(changes.files)
        files = clip(", ".join(changes.files), 200)
        return f"Changed {files}:\n{changes.diff}" if files else NO_CHANGE

    def run(self, lines: Sequence[str], run: Callable[[str], Command]) -> Checked:
        """Run the checks up to the first failure, starting with the one that was to be mended."""
        mended = [line for line, _ in self._failures[-1:]]
        revision = self._revision()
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

    def _revision(self) -> Revision:
        total = worktree.changes(self._original, redact=str)
        files = [each for each in rewrites(self._original, redact=str) if each.path in self._edited]
        unread = self._edited.intersection(total.files if total else ()) - {e.path for e in files}
        errors, findings = list[str](), list[str]()
        for line, command in self._failures:
            is_linter = _only_found_lint(command) or not _is_about_tests(line, command.tally)
            (findings if is_linter else errors).append(command.output)
        return Revision(files, "\n".join(errors), "\n".join(findings), sorted(unread))

    def _count(self, line: str, command: Command, revision: Revision) -> None:
        """A fixer may take back a test of its own, so those do not raise the bar."""
        fullest = self._fullest.setdefault(line, tally := command.tally)
        if (tally.tests or 0) > (fullest.tests or 0) and not revision.adds_tests:
            self._fullest[line] = tally

    def _refusal(self, line: str, command: Command, revision: Revision) -> str | None:
        before, now = self._fullest.get(line), command.tally
        if command.outcome.failed or not _is_about_tests(line, before, now):
            return None
        weakening = revision.weakening(before, now, self._allowed)
        return WEAKENED.format(self._clean(weakening)) if weakening else None

    def _as_failed(self, line: str, command: Command, refusal: str) -> Command:
        """The failure that was hidden still stands, and is still watched for its fix."""
        hidden = dict(self._failures).get(line)
        outcome = replace(command.outcome, verdict=Verdict.FAILED)
        failed = replace(command, outcome=outcome, output=hidden.error if hidden else refusal)
        self._failures.append((line, failed))
        return failed


class _FixersTree:
    """A fixer works unseen, so a pass with no file changed does not show that a check is flaky."""

    snapshot = staticmethod(worktree.snapshot)

    def changes(self, snapshot: str, **options: Any) -> Changes | None:
        found = worktree.changes(snapshot, **options)
        return found if found and found.files else None


def _only_found_lint(command: Command) -> bool:
    problems = {each.type for each in command.outcome.signals if each.is_problem}
    return problems == {SignalType.LINT_ERROR}


def _is_about_tests(line: str, *runs: Tally | None) -> bool:
    """Whether a check runs tests. For a linter or a compiler, cutting a test can be right."""
    return any(run and run.runners for run in runs) or any(
        programs.can_report(step.call)
        and step.purpose not in ("lint", "types")
        and (step.purpose or not programs.builds(step.call))
        for step in steps_of(line)
    )
