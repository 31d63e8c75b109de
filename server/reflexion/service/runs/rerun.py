"""A later run of a job that failed: whether it got past a cause, and whether it followed advice."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from reflexion.service.advice.ledger import words_of
from reflexion.service.lessons.fixes import is_applied, setup_of, suited_to
from reflexion.service.lessons.terms import Sort, sort_of
from reflexion.service.runs.interval import Interval
from reflexion.terminal import SignalType, worktree
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import calls_of
from reflexion.terminal.commands.difference import difference_between, evades, files_run
from reflexion.terminal.commands.jobs import Step, causes_of_the_work, culprit, is_named
from reflexion.terminal.outcome import Verdict
from reflexion.terminal.weakening import Revision, fewer_tests
from reflexion.terminal.worktree import rewrites
from reflexion.terminal.worktree.diff import read_diff, words_added
from reflexion.terminal.worktree.names import is_test
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.regex import regex
from reflexion_store.records import Fix, FixKind

_FOUND_ONE_BY_ONE = (
    CauseKind.EXCEPTION,
    CauseKind.ERROR,
    CauseKind.TEST,
    CauseKind.SIGNATURE,
    CauseKind.SYNTAX,
)
_DEPENDS_ON_FOLDER = (
    CauseKind.SCRIPT,
    CauseKind.FOLDER,
    CauseKind.FILE,
    CauseKind.MODULE,
    CauseKind.PROGRAM,
)
_SUPPLIES = (Sort.INSTALL, Sort.BUILD, Sort.GENERATOR, Sort.NEW_FILE)
_SETS_A_VARIABLE = regex(r"(?:export )?(?!PATH=)\w++=")
_SWALLOWS_FAILURE = regex(r"(?:\|\||;) *(?:true|:|exit 0|echo\b[^$]*+)\s*$")
_TELLS_OF_A_PASS = regex(r"^\W*(?:ok|PASS|pass)\b|[✓✔]|PASSED|^\S++ \.++(?: |$)")


@dataclass(frozen=True)
class Rerun(Interval):
    """The interval, with how the run at its end went."""

    causes: Sequence[Cause]
    """Those that its output states."""

    @cached_property
    def open_causes(self) -> list[Cause]:
        return [each for each in causes_of(self.failure.error) if each.key in self.check.causes]

    @cached_property
    def failed(self) -> Step:
        """The step that had failed."""
        causes = causes_of_the_work(self.failed_steps, causes_of(self.failure.error))
        return culprit(self.failed_steps, causes[0]) or self.step

    @property
    def is_same_line(self) -> bool:
        """But for how its output is shown."""
        now, before = self.command, self.check
        return now.check == before.command and str(now.folder) == before.folder

    def got_past(self, cause: Cause) -> bool:
        outcome = self.command.outcome
        if cause in self.causes or not self._covers(cause) or self._hides_it():
            return False
        if self.step.job != self.failed.job and any(each.stage == 0 for each in self.causes):
            return False  # What was run in its place did not start either.
        if outcome.passed:
            return True
        if not outcome.failed and self._filter_is_silent and cause.is_a_finding:
            return True
        if not outcome.failed:  # Its verdict is hidden, but a job that printed something started.
            return (
                cause.stage == 0
                and outcome.verdict is not Verdict.NO
                and bool(self.command.output.strip())
            )
        return not outcome.timed_out and self._failed_further_on(cause)

    def doubt(self) -> str | None:
        """Why what got past a cause cannot be told from this run."""
        is_comparable = self.step.targets == self.failed.targets and self.command.outcome.passed
        if is_comparable and (shortfall := fewer_tests(self.command.tally.tests, self.check.tests)):
            return shortfall
        if weakening := self._weakening():
            return weakening
        if self.command.is_unsandboxed and not self.check.is_unsandboxed:
            return "It passed outside the sandbox in which it had failed."
        if self.command.in_background and self.command.began_at < self.check.created_at:
            return "The run that passed began before the failure."
        if self.step.text == self.failed.text and self.had_an_intruder:
            return "Another agent was changing the same folder."
        return None

    @property
    def is_a_probe(self) -> bool:
        """A part of the job passed with nothing changed. Only the whole can tell why it failed."""
        now, before = self.step.targets, self.failed.targets
        has_all = now == before or (before and before < now)
        return not has_all and self.was_idle

    def follows(self, fix: Fix) -> bool:
        """Whether the agent did, since the failure, what a fix says."""
        if fix.kind is FixKind.EDIT:
            wanted = words_added(read_diff(fix.diff))
            return bool(self.edited_lines) and wanted <= words_added(self.edited_lines)
        if fix.kind is FixKind.RETRY:
            return self.is_same_line and self.was_idle
        fix = suited_to(self.failed_steps, fix)
        if fix.adds and all(self.used(f"export {each}") for each in fix.adds):
            return True
        steps = [*self.ran, self.step] if fix.kind is FixKind.SETUP else [self.step]
        if fix.kind is FixKind.SETUP and fix.cause not in {each.key for each in self.causes}:
            # The cause is gone, so the steps that the agent left out were done already.
            ran = {each.call.line for each in steps}
            taken = [each.text for each in setup_of(fix) if each.call.line in ran]
            fix = fix.model_copy(update={"commands": taken}) if taken or fix.adds else fix
        return is_applied(fix, steps) and not is_applied(fix, self.failed_steps)

    def used(self, code: str) -> bool | None:
        """Whether the agent has run or written this since. None for code that the failure had."""
        if code in self.failure.error or code in self.check.command:
            return None
        changes = self.changes
        written = [e.text for e in changes.lines if e.text[:1] == "+"] if changes else []
        ran = [each.text for each in (*self.ran, *self.steps)]
        return any(code in each for each in (*ran, *written, *(changes.files if changes else ())))

    @property
    def new_words(self) -> set[str]:
        added = difference_between(self.failed, self.step).adds
        typed = " ".join([*(each.text for each in self.ran), *added])
        return words_of(typed) - words_of(self.check.command)

    def _weakening(self) -> str | None:
        """A test that was emptied still counts as one that ran. Only a real tree can show it."""
        now = self.command.tally
        if not (self.command.outcome.passed and now.runners and self.command.tree is worktree):
            return None
        if not any(map(is_test, self.edited_files)):
            return None
        files = rewrites(self.check.snapshot, redact=self.command.intake.clean)
        return Revision(files, self.failure.error).weakening(now, now)

    @property
    def _filter_is_silent(self) -> bool:
        """The very `| grep error` that showed the failure finds nothing now."""
        line = self.command.intake.clean(self.command.line)
        return line == self.failure.command and not self.command.output.strip()

    @property
    def _may_be_cut_off(self) -> bool:
        """Whether a filter, such as `tail`, may have dropped the cause from the output."""
        is_filtered = any(map(programs.filters, calls_of(self.command.line)))
        has_a_pass = any(e.type is SignalType.TEST_PASS for e in self.command.outcome.signals)
        return is_filtered and not has_a_pass

    def _failed_further_on(self, cause: Cause) -> bool:
        is_unnamed = self.causes[0].kind is CauseKind.SIGNATURE
        if is_unnamed and (cause.is_in_the_code or (cause.stage and self._may_be_cut_off)):
            return False
        reached = min(each.stage for each in self.causes)
        # A program stops at its first exception, so another one may just as well be an earlier one.
        if cause.kind in _FOUND_ONE_BY_ONE:
            return reached > cause.stage and cause.kind is not CauseKind.SIGNATURE
        is_akin = any(each.kind is cause.kind for each in self.causes)
        may_be_hidden = is_akin and not cause.is_a_finding
        return reached >= cause.stage and (not may_be_hidden or self._was_only_supplied())

    def _was_only_supplied(self) -> bool:
        """Whether the same work was only given installs, builds or variables.

        Another runner or environment may lack something else, and so hide the first cause.
        """
        difference, ran = difference_between(self.failed, self.step), self.ran
        supplies = [e for e in ran if sort_of(e) in _SUPPLIES and e.job != "venv"]
        settings = [*difference.adds, *(each.typed for each in ran if each not in supplies)]
        is_same_work = self.step.targets == self.failed.targets and not difference.drops
        is_supplied = bool(supplies or settings) and all(map(_SETS_A_VARIABLE.match, settings))
        return is_same_work and is_supplied and not self.was_edited

    def _covers(self, cause: Cause) -> bool:
        """Whether it ran what had failed, rather than some other part of the project."""
        step, failed = self.step, self.failed
        if evades(failed, step) or (step.job != failed.job and is_test(step.job)):
            return False  # One script of tests does not stand in for their runner.
        if step.folder != failed.folder and files_run(step) == files_run(failed) != set():
            return True
        if not self._covers_the_folder(cause):
            return False
        did_not_start = cause.stage == 0 or self.check.job == f"any {failed.purpose}"
        if did_not_start or step.targets == failed.targets or not step.targets:
            return True
        if step.is_inline:
            return cause.kind is CauseKind.MODULE and cause.name in step.text
        is_wider = all(any(map(old.startswith, step.targets)) for old in failed.targets)
        return bool(failed.targets and is_wider) or self._is_aimed_at(cause)

    def _covers_the_folder(self, cause: Cause) -> bool:
        """A check that is run in a subfolder checks less, unless it could not run outside it."""
        here, there = PurePosixPath(self.step.folder), PurePosixPath(self.failed.folder)
        if there.is_relative_to(here) or cause.kind is CauseKind.FOLDER:
            return True
        is_a_check = self.step.purpose or programs.checks(self.step.call)
        has_checked = is_a_check and (self.check.tests or cause.kind is not CauseKind.SIGNATURE)
        is_stuck = cause.kind in _DEPENDS_ON_FOLDER or not (has_checked or cause.is_a_finding)
        return here.is_relative_to(there) and is_stuck

    def _is_aimed_at(self, cause: Cause) -> bool:
        """Whether each file or test that it was run on is one where the cause was found."""
        if cause.kind is CauseKind.SIGNATURE:
            return False
        lines = (cause.scene if cause.kind is CauseKind.TEST else self.failure.error).splitlines()
        places = "\n".join(each for each in lines if not _TELLS_OF_A_PASS.search(each))
        places = re.sub(r"[/:.]", " ", places)
        narrowest = (re.split(r"/|::", each)[-1].replace(".", " ") for each in self.step.targets)
        return all(
            is_named(e, places) or is_named(e.rpartition(" ")[2], cause.name) for e in narrowest
        )

    def _hides_it(self) -> bool:
        """`|| true` makes a pass of a failure that has no words to show for it."""
        states_a_pass = any(
            not each.is_problem and each.type is not SignalType.PERF_METRIC
            for each in self.command.outcome.signals
        )
        return (
            self.command.outcome.passed
            and not states_a_pass
            and bool(_SWALLOWS_FAILURE.search(self.command.line))
            and not _SWALLOWS_FAILURE.search(self.failure.command or "")
        )
