"""A later run of a job that failed: whether it got past a cause, and by what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from reflexion import terminal
from reflexion.service.base.arguments import Intake
from reflexion.service.memory.fixes import edit_weights, is_applied, portable
from reflexion.service.runs.command import Command, placed
from reflexion.service.runs.interval import Interval, is_unknown
from reflexion.terminal import SignalType, Verdict
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import Difference, Step, culprit, steps_of
from reflexion.terminal.weakening import Revision, fewer_tests
from reflexion.terminal.worktree import rewrites
from reflexion.terminal.worktree.diff import (
    TELLING_SHARE,
    answering_a_finding,
    heaviest,
    read_diff,
    weigh,
    words_added,
    write_diff,
)
from reflexion.terminal.worktree.names import is_test
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion_store import Store
from reflexion_store.records import Check, Failure, Fix, FixKind

MAX_COMMANDS, MAX_FILES = 5, 20
DIFF_CHARS = 900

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
_CODE = re.compile(r"`([^`\n]{2,200}+)`")
_SWALLOWS_FAILURE = re.compile(r"(?:\|\||;) *(?:true|:|exit 0|echo\b[^$]*+)\s*$")


@dataclass(frozen=True)
class Rerun:
    store: Store
    root: Path | None
    check: Check
    failure: Failure
    command: Command
    steps: Sequence[Step]
    """Those of the command, redacted and from the project's root."""
    step: Step
    """The one of them that runs the job again."""
    causes: Sequence[Cause]
    """Those that its output states."""
    intake: Intake

    @cached_property
    def open_causes(self) -> list[Cause]:
        return [each for each in causes_of(self.failure.error) if each.key in self.check.causes]

    @cached_property
    def is_same_command(self) -> bool:
        return self.step.text == self._failed.text

    def got_past(self, cause: Cause) -> bool:
        outcome = self.command.outcome
        if cause in self.causes or not self._covers(cause) or self._hides_it():
            return False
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

    def doubt(self, tests: int | None) -> str | None:
        """Why what got past a cause cannot be told from this run."""
        is_comparable = self.step.targets == self._failed.targets and self.command.outcome.passed
        if is_comparable and (shortfall := fewer_tests(tests, self.check.tests)):
            return shortfall
        if weakening := self._weakening():
            return weakening
        if self.command.in_background and self.command.began_at < self.check.created_at:
            return "The run that passed began before the failure."
        if self.is_same_command and self._interval.had_an_intruder:
            return "Another agent was changing the same folder."
        return None

    def fix_for(self, cause: Cause, known: Sequence[Fix]) -> Fix | None:
        """The likeliest of what differed between the two runs. `known` are the cause's fixes."""
        interval = self._interval
        difference, setup = self._difference(cause), interval.setup_for(cause)
        was_flaky = any(fix.kind is FixKind.RETRY for fix in known)
        # Prose mends only an error that names it, and so does any edit to a flaky check.
        heeds_any_edit = not was_flaky and cause.kind not in (CauseKind.GIT, CauseKind.GLOB)
        is_edited = interval.changed_a_named_file or (interval.changed_code and heeds_any_edit)
        is_traced = cause.is_a_crash and interval.only_added_traces
        is_edited = is_edited and not is_traced
        is_by_chance = is_edited and cause.is_in_the_code and not self._sets_environment(difference)
        is_explained = any(each.provides for each in setup) or self._had_its_own(cause, known)
        if difference and not is_by_chance and not is_explained:
            shown = [] if self.step.is_inline else [self.step.text]
            return self._fix(
                cause, FixKind.COMMAND, shown, adds=difference.adds, drops=difference.drops
            )
        if setup and (not is_edited or self._outweighs_the_edit(setup, cause)):
            return self._fix(cause, FixKind.SETUP, [each.text for each in setup])
        if is_edited:
            others = [each.text for each in interval.ran if each.sets_up or is_unknown(each)]
            return self._fix(cause, FixKind.EDIT, others, **self._edit(cause, known))
        if unknown := [each.text for each in interval.ran if is_unknown(each)]:
            return self._fix(cause, FixKind.SETUP, unknown[-1:])
        is_untouched = interval.was_idle or is_traced or (was_flaky and interval.changes)
        return self._fix(cause, FixKind.RETRY, []) if is_untouched and self._is_same_line else None

    def applies(self, fix: Fix) -> bool:
        """Whether the agent did, since the failure, what a fix says."""
        interval = self._interval
        if fix.kind is FixKind.EDIT:
            wanted = words_added(read_diff(fix.diff))
            changes = interval.changes if wanted else None
            return bool(changes and wanted <= words_added(changes.lines))
        if fix.kind is FixKind.RETRY:
            return self._is_same_line and interval.was_idle
        steps = interval.ran if fix.kind is FixKind.SETUP else [self.step]
        return is_applied(fix, steps) and not is_applied(fix, self._failed_steps)

    @property
    def is_a_probe(self) -> bool:
        """A part of the job passed with nothing changed. Only the whole can tell why it failed."""
        return self.step.targets != self._failed.targets and self._interval.was_idle

    def follows(self, fix: Fix) -> bool:
        """As `applies`, but an edit may be an example that the agent fitted to another place."""
        if fix.kind is not FixKind.EDIT or not (changes := self._interval.changes):
            is_exported = fix.adds and all(self.used(f"export {each}") for each in fix.adds)
            return bool(is_exported) or self.applies(fix)
        if not (wanted := words_added(read_diff(fix.diff))):  # It only removes, or names a file.
            return not {*fix.files}.isdisjoint(changes.files)
        return len(wanted & words_added(changes.lines)) >= len(wanted) / 2

    def spelled_out(self, lessons: Sequence[str]) -> list[str]:
        """The code that they quote, other than what had failed."""
        quoted = (code for lesson in lessons for code in _CODE.findall(lesson))
        failed = (self.failure.error, self.check.command)
        return [code for code in quoted if not any(code in each for each in failed)]

    def used(self, code: str) -> bool:
        """Whether the agent has run or written this since the failure."""
        changes = self._interval.changes
        written = [e.text for e in changes.lines if e.text[:1] == "+"] if changes else []
        ran = [each.text for each in (*self._interval.ran, *self.steps)]
        return any(code in each for each in (*ran, *written, *(changes.files if changes else ())))

    def _weakening(self) -> str | None:
        """A test that was emptied still counts as one that ran. Only a real tree can show it."""
        now = self.command.tally
        if not (self.command.outcome.passed and now.runners and self.command.tree is terminal):
            return None
        if not any(map(is_test, self._interval.files)):
            return None
        files = rewrites(self.check.snapshot, redact=self.intake.clean)
        return Revision(files, self.failure.error).weakening(now, now)

    @cached_property
    def _interval(self) -> Interval:
        return Interval(
            self.store,
            self.root,
            self.check,
            self.failure,
            self.command,
            self.steps,
            self.step,
            self._failed_steps,
            self.intake,
        )

    @cached_property
    def _failed_steps(self) -> Sequence[Step]:
        return steps_of(placed(self.check.command, Path(self.check.folder), self.root))

    @cached_property
    def _failed(self) -> Step:
        return culprit(self._failed_steps, causes_of(self.failure.error)[0]) or self.step

    @property
    def _is_same_line(self) -> bool:
        """A `sleep`, a look before it, or a `-v` changes nothing."""
        now, before = (
            sum(not programs.looks(step.call) for step in steps)
            for steps in (self.steps, self._failed_steps)
        )
        return self.step.only_presents_otherwise(self._failed) and now <= before

    @property
    def _filter_is_silent(self) -> bool:
        """The very `| grep error` that showed the failure finds nothing now."""
        line = self.intake.clean(self.command.line)
        return line == self.failure.command and not self.command.output.strip()

    def _failed_further_on(self, cause: Cause) -> bool:
        if self.causes[0].kind is CauseKind.SIGNATURE and cause.is_in_the_code:
            return False
        reached = min(each.stage for each in self.causes)
        # A program stops at its first exception, so another one may just as well be an earlier one.
        if cause.kind in _FOUND_ONE_BY_ONE:
            return reached > cause.stage and cause.kind is not CauseKind.SIGNATURE
        is_akin = any(each.kind is cause.kind for each in self.causes)
        return reached >= cause.stage and not (is_akin and cause.stage == 0)

    def _covers(self, cause: Cause) -> bool:
        """Whether it ran what had failed, rather than some other part of the project."""
        step, failed = self.step, self._failed
        here, there = PurePosixPath(step.folder), PurePosixPath(failed.folder)
        went_inside = here.is_relative_to(there) and cause.kind in _DEPENDS_ON_FOLDER
        if step.evades(failed) or not (there.is_relative_to(here) or went_inside):
            return False
        if step.job != failed.job and is_test(step.job):
            return False  # One script of tests does not stand in for their runner.
        did_not_start = cause.stage == 0 or self.check.job == f"any {failed.purpose}"
        if did_not_start or step.targets == failed.targets or not step.targets:
            return True
        if step.is_inline:
            return cause.kind is CauseKind.MODULE and cause.name in step.text
        is_reworded = any(each in failed.arguments for each in self._difference(cause).drops)
        return is_reworded or _is_wider(step, failed) or _is_aimed_at(step, self.failure.error)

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

    def _difference(self, cause: Cause) -> Difference:
        step, failed = self.step, self._failed
        is_about_style = cause.kind in (CauseKind.LINT, CauseKind.FORMAT)
        is_compiled_anyway = cause.kind is CauseKind.COMPILE and step.job != failed.job
        if self.is_same_command or is_about_style or is_compiled_anyway:
            return Difference()
        if not self._interval.is_short:
            return Difference()
        if cause.kind is CauseKind.GLOB:
            return step.quotes_added_to(failed)
        if programs.looks(step.call) and cause.kind not in (CauseKind.FLAG, CauseKind.PROGRAM):
            return Difference()
        is_about_words = cause.kind in (CauseKind.FLAG, CauseKind.ERROR, CauseKind.SCRIPT)
        named = cause.scene.partition("\n")[0] if is_about_words else ""
        difference = step.differs_from(failed, named=named)
        if cause.kind in _DEPENDS_ON_FOLDER:
            return difference
        return replace(difference, adds=[e for e in difference.adds if e != f"cd {step.folder}"])

    def _had_its_own(self, cause: Cause, known: Sequence[Fix]) -> bool:
        """Its known edit or setup was applied, so the command changed for another of the causes."""
        own = (e for e in known if e.cause == cause.key and e.kind in (FixKind.EDIT, FixKind.SETUP))
        return len(self.open_causes) > 1 and any(map(self.applies, own))

    def _sets_environment(self, difference: Difference) -> bool:
        """An agent varies flags and runners in passing, but sets a variable on purpose."""
        return any(each in difference.adds for each in (*self.step.variables, *self.step.preludes))

    def _outweighs_the_edit(self, setup: Sequence[Step], cause: Cause) -> bool:
        """Files changed as well, but the setup wrote them, or the cause was not in them."""
        if self._interval.was_edited_by_hand and cause.kind is not CauseKind.GIT:
            return not cause.is_in_the_code and any(each.provides for each in setup)
        return not cause.is_in_the_code or any(programs.formats(each.call) for each in setup)

    def _edit(self, cause: Cause, known: Sequence[Fix]) -> dict[str, object]:
        changes = self._interval.changes
        assert changes, "only what changed is edited"
        lines = changes.lines or read_diff(changes.diff)
        if cause.is_a_finding:
            lines = answering_a_finding(lines, cause)
        else:
            cause = replace(cause, scene=self.failure.error)
        weights = weigh(lines, cause, edit_weights(self.store, self.check.project, cause, known))
        floor = TELLING_SHARE if cause.kind is CauseKind.LINT else 0
        answering = heaviest(lines, weights, DIFF_CHARS, floor=floor)
        files = [self._kept(file) for file in changes.files[:MAX_FILES]]
        return {"files": files, "diff": portable(write_diff(answering), self.root)}

    def _fix(self, cause: Cause, kind: FixKind, commands: Sequence[str], **rest: object) -> Fix:
        words = {k: list(map(self._kept, v)) for k, v in rest.items() if isinstance(v, list)}
        return Fix.model_validate(
            {
                "project": self.check.project,
                "failure_id": self.failure.id,
                "signature": self.failure.signature,
                "run_id": "",
                "kind": kind,
                "cause": cause.key,
                "family": cause.family,
                "job": self._failed.job,
                "commands": [self._kept(each) for each in commands[-MAX_COMMANDS:]],
            }
            | rest
            | words
        )

    def _kept(self, text: str) -> str:
        return portable(self.intake.keep("command", text), self.root)


def _is_wider(step: Step, failed: Step) -> bool:
    is_within = (any(old.startswith(new) for new in step.targets) for old in failed.targets)
    return bool(failed.targets) and all(is_within)


def _is_aimed_at(step: Step, error: str) -> bool:
    """Of `tests/test_a.py::test_b` the error must name the narrowest part."""
    narrowest = (re.split(r"[/:.]", re.sub(r"\.\w{1,3}$", "", each))[-1] for each in step.targets)
    named = [name in error for name in narrowest if len(name) > 2]
    return all(named or ["." in each and each in error for each in step.targets])
