"""A later run of a job that failed: whether it got past a cause, and by what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath

from reflexion.service.base.arguments import Intake
from reflexion.service.memory.fixes import edit_weights, is_applied, portable
from reflexion.service.runs.command import Command, placed
from reflexion.terminal import Changes, SignalType, Verdict
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import Difference, Step, culprit, steps_of
from reflexion.terminal.commands.syntax import unquote
from reflexion.terminal.worktree.answers import answering_a_finding, heaviest, weigh, words_added
from reflexion.terminal.worktree.diff import read_diff, write_diff
from reflexion.terminal.worktree.names import is_lock, is_prose
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion_store import Store
from reflexion_store.records import Change, Check, Failure, Fix, FixKind

SOON, SOON_RUNS = timedelta(minutes=30), 8
"""Later than either, another way of running a job is likely to be other work."""
MAX_COMMANDS, MAX_FILES = 5, 20
DIFF_CHARS = 900
DELEGATE = "delegate"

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
        if not outcome.failed:  # Its verdict is hidden, but a job that printed something started.
            return (
                cause.stage == 0
                and outcome.verdict is not Verdict.NO
                and bool(self.command.output.strip())
            )
        if outcome.timed_out or (
            self.causes[0].kind is CauseKind.SIGNATURE and cause.is_in_the_code
        ):
            return False
        reached = min(each.stage for each in self.causes)
        # A program stops at its first exception, so another one may just as well be an earlier one.
        if cause.kind in _FOUND_ONE_BY_ONE:
            return reached > cause.stage and cause.kind is not CauseKind.SIGNATURE
        is_akin = any(each.kind is cause.kind for each in self.causes)
        return reached >= cause.stage and not (is_akin and cause.stage == 0)

    def doubt(self, tests: int | None) -> str | None:
        """Why what got past a cause cannot be told from this run."""
        is_comparable = self.step.targets == self._failed.targets and self.command.outcome.passed
        if is_comparable and tests is not None and tests < self.check.tests:
            return f"Only {tests} of the {self.check.tests} tests ran."
        if self.command.in_background and self.command.began_at < self.check.created_at:
            return "The run that passed began before the failure."
        if self.is_same_command and any(map(self._intrudes, self._since)):
            return "Another agent was changing the same folder."
        return None

    def fix_for(self, cause: Cause, known: Sequence[Fix]) -> Fix | None:
        """The likeliest of what differed between the two runs. `known` are the cause's fixes."""
        difference, setup = (
            self._difference(cause),
            [e for e in self._between if self._sets_up(e, cause)],
        )
        is_edited = self._is_edited(cause, known)
        is_deliberate = any(
            each in difference.adds for each in (*self.step.variables, *self.step.preludes)
        )
        was_formatted = (
            any(programs.formats(each.call) for each in setup) and not self._was_edited_by_hand
        )
        if (
            difference
            and not (is_edited and cause.is_in_the_code and not is_deliberate)
            and not any(e.provides for e in setup)
        ):
            shown = [] if self.step.is_inline else [self.step.text]
            return self._fix(
                cause, FixKind.COMMAND, shown, adds=difference.adds, drops=difference.drops
            )
        is_readied = not cause.is_in_the_code and (
            any(e.provides for e in setup) or not self._was_edited_by_hand
        )
        if setup and (was_formatted or is_readied or not is_edited):
            return self._fix(cause, FixKind.SETUP, [each.text for each in setup])
        others = [each.text for each in self._between if each.sets_up or _is_unknown(each)]
        if is_edited:
            return self._fix(cause, FixKind.EDIT, others, **self._edit(cause, known))
        if unknown := [each.text for each in self._between if _is_unknown(each)]:
            return self._fix(cause, FixKind.SETUP, unknown[-1:])
        was_flaky = any(fix.kind is FixKind.RETRY for fix in known)
        is_untouched = self._changes and not (
            (self._between or self._changes.files) and not was_flaky
        )
        return self._fix(cause, FixKind.RETRY, []) if is_untouched and self._is_same_line else None

    def applies(self, fix: Fix) -> bool:
        """Whether the agent did, since the failure, what a fix says."""
        if fix.kind is FixKind.EDIT:
            wanted = words_added(read_diff(fix.diff))
            return bool(wanted and self._changes and wanted <= words_added(self._changes.lines))
        if fix.kind is FixKind.RETRY:
            return (
                self._is_same_line
                and not self._between
                and bool(self._changes and not self._changes.files)
            )
        steps = self._between if fix.kind is FixKind.SETUP else [self.step]
        return is_applied(fix, steps) and not is_applied(fix, self._failed_steps)

    @cached_property
    def _failed_steps(self) -> Sequence[Step]:
        return steps_of(placed(self.check.command, Path(self.check.folder), self.root))

    @cached_property
    def _failed(self) -> Step:
        return culprit(self._failed_steps, causes_of(self.failure.error)[0]) or self.step

    @property
    def _is_same_line(self) -> bool:
        return self.is_same_command and len(self.steps) <= len(self._failed_steps)

    def _covers(self, cause: Cause) -> bool:
        """Whether it ran what had failed, rather than some other part of the project."""
        step, failed = self.step, self._failed
        if step.evades(failed):
            return False
        here, there = PurePosixPath(step.folder), PurePosixPath(failed.folder)
        if not there.is_relative_to(here) and not (
            here.is_relative_to(there) and cause.kind in _DEPENDS_ON_FOLDER
        ):
            return False
        did_not_start = cause.stage == 0 or self.check.job != failed.job
        if did_not_start or step.targets == failed.targets or not step.targets:
            return True
        if step.is_inline:
            return cause.kind is CauseKind.MODULE and cause.name in step.text
        is_wider = failed.targets and all(
            any(old.startswith(new) for new in step.targets) for old in failed.targets
        )
        # Of `tests/test_a.py::test_b` the error must name the narrowest part.
        narrowest = (
            re.split(r"[/:.]", re.sub(r"\.\w{1,3}$", "", each))[-1] for each in step.targets
        )
        named = [name in self.failure.error for name in narrowest if len(name) > 2]
        is_reworded = any(each in failed.arguments for each in self._difference(cause).drops)
        return bool(is_wider or (named and all(named)) or is_reworded)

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
        if (
            self.is_same_command
            or not self._is_soon
            or cause.kind in (CauseKind.LINT, CauseKind.FORMAT)
        ):
            return Difference()
        if cause.kind is CauseKind.GLOB:
            quoted = [
                w
                for w in step.arguments
                if w not in failed.arguments and unquote(w) in failed.arguments
            ]
            return Difference(quoted, [unquote(each) for each in quoted])
        if programs.looks(step.call) and cause.kind not in (CauseKind.FLAG, CauseKind.PROGRAM):
            return Difference()
        is_about_words = cause.kind in (CauseKind.FLAG, CauseKind.ERROR, CauseKind.SCRIPT)
        difference = step.differs_from(
            failed, named=cause.scene.partition("\n")[0] * is_about_words
        )
        if cause.kind not in _DEPENDS_ON_FOLDER:
            return Difference(
                [e for e in difference.adds if e != f"cd {step.folder}"], difference.drops
            )
        return difference

    @cached_property
    def _is_soon(self) -> bool:
        runs = self.store.runs.count(project=self.check.project, since=self.check.created_at)
        return runs <= SOON_RUNS and self.command.ended_at - self.check.created_at <= SOON

    @cached_property
    def _since(self) -> list[Change]:
        changes = self.store.changes.all(project=self.check.project, since=self.check.created_at)
        # What was done while it ran in the background cannot have made it pass.
        until = self.command.began_at if self.command.in_background else self.command.ended_at
        return [e for e in changes if e.command != self.check.command and e.created_at <= until]

    @cached_property
    def _team(self) -> set[str]:
        """The agent, and those that it sent to work after it had seen the failure."""
        agent, since = self.check.agent, self.check.created_at
        sent = self.store.memos.all(conversation=agent, kind=DELEGATE, since=since)
        return {agent, *(memo.subject for memo in sent)}

    def _intrudes(self, change: Change) -> bool:
        path, folder = Path(change.path), self.command.folder
        is_near = path.is_relative_to(folder) or folder.is_relative_to(path)
        return is_near and change.agent not in self._team

    @cached_property
    def _between(self) -> list[Step]:
        """What the agent ran since the failure, that may have changed something."""
        own = (each for each in self._since if each.command and each.agent in self._team)
        steps = [s for e in own for s in steps_of(placed(e.command or "", Path(e.path), self.root))]
        steps += self.steps[: self.steps.index(self.step)]
        steps += [self.step] * (programs.formats(self.step.call) and not self.is_same_command)
        had = {each.text for each in self._failed_steps}
        new = {
            e.text: e
            for e in steps
            if e.text not in had and (e.sets_up or e.call.writes_file or not programs.looks(e.call))
        }
        return [each for each in new.values() if each.sets_up or each.job != self.step.job]

    def _sets_up(self, step: Step, cause: Cause) -> bool:
        if programs.formats(step.call):
            return cause.kind in (
                CauseKind.FORMAT,
                CauseKind.LINT,
                CauseKind.SIGNATURE,
                CauseKind.ERROR,
            )
        if programs.builds(step.call) and cause.kind in (CauseKind.LINT, CauseKind.COMPILE):
            return False  # It was run to see whether an edit compiles.
        is_beside_it = cause.kind is CauseKind.SYNTAX or (
            step.provides and cause.kind is CauseKind.VARIABLE
        )
        return step.sets_up and not is_beside_it

    @cached_property
    def _was_edited_by_hand(self) -> bool:
        by_tool = any(not each.command and each.agent in self._team for each in self._since)
        return by_tool or any(map(_edits_a_file, self._between))

    @cached_property
    def _changes(self) -> Changes | None:
        edited = [each.path for each in self._since if not each.command]
        about = " ".join([self.failure.error, self.check.command, *edited])
        # What the run wrote itself, such as a report, is not what made it pass.
        until = None if self.steps.index(self.step) else self.command.began_at.timestamp()
        tree, snapshot = self.command.tree, self.check.snapshot
        found = tree.changes(snapshot, redact=self.intake.clean, until=until, about=about)
        return found or (Changes(edited, "") if edited else None)

    def _is_edited(self, cause: Cause, known: Sequence[Fix]) -> bool:
        """Prose mends only an error that names it, and so does any edit to a flaky check."""
        files = self._changes.files if self._changes else []
        about = f"{self.failure.error} {self.check.command}"
        if any(PurePosixPath(file).name in about for file in files):
            return True
        was_flaky = any(fix.kind is FixKind.RETRY for fix in known)
        return not was_flaky and any(not (is_prose(file) or is_lock(file)) for file in files)

    def _edit(self, cause: Cause, known: Sequence[Fix]) -> dict[str, object]:
        assert self._changes, "only what changed is edited"
        lines = self._changes.lines or read_diff(self._changes.diff)
        scene = (
            cause.scene if cause.kind in (CauseKind.LINT, CauseKind.COMPILE) else self.failure.error
        )
        if cause.kind in (CauseKind.LINT, CauseKind.COMPILE):
            lines = answering_a_finding(lines, cause)
        shared = edit_weights(self.store, self.check.project, cause, known)
        weights = weigh(lines, Cause(cause.kind, cause.name, scene), shared)
        answering = heaviest(lines, weights, DIFF_CHARS, floor=0.6 * (cause.kind is CauseKind.LINT))
        files = [self._kept(file) for file in self._changes.files[:MAX_FILES]]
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


def _edits_a_file(step: Step) -> bool:
    is_editor = programs.shows_text(step.call) or step.job in ("perl", "patch", "git apply")
    return is_editor or step.is_inline or (step.call.writes_file and not step.sets_up)


def _is_unknown(step: Step) -> bool:
    """A program of the project's own, which may have started a service or loaded its data."""
    is_known = step.sets_up or step.purpose or _edits_a_file(step) or programs.checks(step.call)
    return not is_known and programs.can_report(step.call)
