"""Makes a fix of what differed between a failure and the run that got past it."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from reflexion.service.lessons.fixes import is_there
from reflexion.service.lessons.terms import (
    Judge,
    Part,
    Sort,
    is_unsafe_text,
    sort_of,
    terms_of_edit,
)
from reflexion.service.runs.rerun import Rerun
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import unquote
from reflexion.terminal.commands.difference import (
    Difference,
    difference_between,
    name_of,
    quotes_added,
)
from reflexion.terminal.commands.jobs import Step, culprit, is_path, is_script_runner, steps_of
from reflexion.terminal.commands.table import PROGRAMS
from reflexion.terminal.worktree.diff import short_diff, write_diff
from reflexion.terminal.worktree.names import is_artefact
from reflexion.text.causes import Cause, CauseKind
from reflexion_store.records import Fix, FixKind, Terms

MAX_COMMANDS, MAX_FILES = 5, 20

_SCRIPTS_ARE_IN = {"make": "Makefile", "just": "justfile"}


@dataclass(frozen=True)
class Cure:
    """Of one cause that a rerun got past."""

    rerun: Rerun
    cause: Cause

    def fix(self) -> Fix | None:
        """None if nothing is known to have changed, and nothing proves the job flaky."""
        rerun, judge = self.rerun, self._judge
        answering = [each for each in self._ran if judge.answers(judge.of_step(each)[-1])]
        changed = [each for each in self._parts([], self._difference) if judge.answers(each)]
        # An agent varies runners and options in passing, but sets a variable on purpose.
        is_on_purpose = any(e.sort in (Sort.VARIABLE, Sort.SEARCH_PATH) for e in changed)
        is_formatted = answering and self.cause.kind is CauseKind.FORMAT
        is_by_edit = rerun.may_be_mended_by_the_edit(self.cause)
        if (answering or changed) and (is_on_purpose or is_formatted or not is_by_edit):
            return self._of_commands(self._whole_setup(answering))
        if rerun.was_edited:
            return self._of_edit()
        if self._ran or self._difference or self._new_operands:
            return self._of_commands(self._ran)
        return self._fix(FixKind.RETRY, Terms.OFFERED) if self._is_flaky else None

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.rerun.failed.job, self.cause, self.rerun.failure.error)

    @cached_property
    def _ran(self) -> list[Step]:
        """Without an install of what the job missed only later, or a venv for other work."""
        rerun = self.rerun
        later = [each for each in rerun.missed_later if each not in self.cause.name.lower()]

        def is_for_later(step: Step) -> bool:
            packages = [each for each in step.arguments if not each.startswith("-")]
            return bool(packages) and all(any(e in p.lower() for e in later) for p in packages)

        def is_unused(step: Step) -> bool:
            others = " ".join(e.text for e in (*rerun.ran, rerun.step) if e != step)
            return step.job == "venv" and not any(each in others for each in step.targets)

        ran = (each for each in rerun.ran if not is_unused(each))
        return [each for each in ran if not (each.does("installs") and is_for_later(each))]

    @property
    def _new_operands(self) -> list[str]:
        """Such as another file to link. A check that is given more only checks more."""
        step, failed = self.rerun.step, self.rerun.failed
        is_work = not (step.purpose or programs.checks(step.call) or programs.looks(step.call))
        if not (is_work and failed.targets and failed.targets < step.targets):
            return []
        known = {*failed.arguments, *" ".join(self._difference.adds).split()}
        words = (each for each in step.arguments if each not in known)
        return [each for each in words if posixpath.normpath(unquote(each)) in step.targets]

    @property
    def _is_flaky(self) -> bool:
        rerun = self.rerun
        is_proof = rerun.command.outcome.passed and rerun.is_same_line and rerun.was_idle
        is_proof &= not rerun.command.in_background  # It may be the very run that timed out.
        is_a_test = self.cause.kind is CauseKind.TEST or (
            self.cause.kind is CauseKind.SIGNATURE and rerun.check.tests
        )
        can_come_and_go = is_a_test or self._judge.is_transient
        return bool(is_proof and can_come_and_go and not programs.looks(rerun.step.call))

    @cached_property
    def _whole_difference(self) -> Difference:
        """From the first way that failed, where what was added since may be needed too."""
        rerun, step = self.rerun, self.rerun.step
        if self.cause.kind is CauseKind.GLOB:
            return quotes_added(rerun.failed, step)
        if programs.formats(step.call):
            return Difference()
        last = difference_between(rerun.failed, step)
        first = culprit(steps_of(rerun.failure.command or ""), self.cause)
        if not first or first.job != rerun.failed.job:
            return last
        whole = difference_between(first._replace(folder=rerun.failed.folder), step)
        earlier = Difference([each for each in whole.adds if each not in last.adds], whole.drops)
        parts = self._parts([], earlier)[: len(earlier.adds)]
        return whole if parts and all(map(self._judge.answers, parts)) else last

    @cached_property
    def _difference(self) -> Difference:
        """Without the options that had nothing to do with the cause."""
        whole, judge = self._whole_difference, self._judge
        adds, drops = [e for e in whole.adds if not self._answers_another(e)], list(whole.drops)
        options = [each for each in adds if each.startswith("-")]
        unknown = [each for each in drops if judge.is_unknown(each)]
        is_replaced = len(options) == len(unknown) and self.rerun.is_short
        if (unknown and not is_replaced) or self.cause.kind is CauseKind.PROGRAM:
            # Another tool may find its work only by a path that it is given.
            is_another_tool = self.rerun.step.job != self.rerun.failed.job
            paths = [
                e for e in options if is_another_tool and PROGRAMS.has("path_option", name_of(e))
            ]
            adds = [each for each in adds if each not in options or each in paths]
        if adds or unknown or self.rerun.ran:
            launchers = [each for each in drops if judge.is_launcher(each)]
            drops = [*launchers, *map(name_of, unknown)]
        return Difference(adds, drops)

    def _answers_another(self, words: str) -> bool:
        """Whether these added words are the fix of another of the failure's causes."""
        judges = (
            replace(self._judge, cause=e, error=e.scene.partition("\n")[0])
            for e in self.rerun.open_causes
        )
        answered = [e.cause for e in judges if e.answers(e.of_difference(Difference([words]))[0])]
        return bool(answered) and self.cause not in answered

    def _whole_setup(self, answering: Sequence[Step]) -> list[Step]:
        """The steps that answer the cause, with those that they may have rested on."""
        rerun = self.rerun
        installs = [e for e in answering if e.does("installs") and not e.installs_the_project]
        fitting = [e for e in installs if self.cause.name.lower() in e.typed.lower()]
        # Beside an install that names what was missing, other packages were other work.
        others = [e for e in installs if e not in fitting and e.job in {f.job for f in fitting}]
        setup = [
            each
            for each in self._ran
            if (each in answering and each not in others)
            or each.does("preludes")
            or (answering and _removes_what_tools_make(each))
        ]
        is_provided = any(sort_of(each) in (Sort.INSTALL, Sort.BUILD) for each in setup)
        later = {each.job for each in setup}
        earlier = {e.job: e for e in rerun.installed_earlier if e.job not in later}
        return [*earlier.values(), *setup] if is_provided else setup

    def _of_commands(self, setup: Sequence[Step]) -> Fix:
        rerun, difference = self.rerun, self._difference
        terms = self._judge.terms(self._parts(setup, difference), is_alone=self._is_alone(setup))
        is_in_time = rerun.is_short or not difference or self.cause.stage == 0
        if terms is Terms.OFFERED and not is_in_time:
            terms = Terms.UNCLEAR
        # Other operands may be other work, so they are only kept with a fix that is unclear anyway.
        operands = self._new_operands if terms is Terms.UNCLEAR else []
        # git does the same in any folder of its checkout.
        placed = (e._replace(folder=".") if e.does("fetches") else e for e in setup)
        texts = [each.text for each in placed][-MAX_COMMANDS:]
        fix = self._fix(
            FixKind.SETUP if setup else FixKind.COMMAND,
            terms,
            commands=texts or [rerun.step.text],
            adds=[*difference.adds, *operands],
            drops=difference.drops,
        )
        if not (root := rerun.root):
            return fix
        needs = [each for each in dict.fromkeys(self._named(setup)) if is_there(each, root)]
        is_bound = any(str(root) in each for each in (*texts, *difference.adds))
        return fix.model_copy(update={"needs": needs, "checkout": str(root) * is_bound})

    def _is_alone(self, setup: Sequence[Step]) -> bool:
        """Whether these steps and the difference were all that changed."""
        rerun, step, failed = self.rerun, self.rerun.step, self.rerun.failed
        if self.cause.kind is CauseKind.FLAG and self._difference and not setup:
            return True  # Nothing else makes an unknown option known.
        # That a check covered what had failed is known already.
        is_a_check = step.purpose or programs.checks(step.call)
        is_same_work = is_a_check or step.targets == failed.targets or step.folder != failed.folder
        is_all = self._difference == self._whole_difference and {*rerun.ran} <= {*setup}
        is_unedited = rerun.changes is not None and not rerun.was_edited
        return bool(is_same_work and is_all and is_unedited and rerun.is_short)

    def _of_edit(self) -> Fix:
        rerun = self.rerun
        lines, files = rerun.edited_lines, rerun.edited_files
        # Only an edit to the list of packages needs an install after it.
        lists_packages = any(PROGRAMS.has("manifest", each) for each in files)
        setup = [each for each in rerun.ran if each.installs_the_project and lists_packages]
        terms = terms_of_edit(lines, files)
        parts = self._parts(setup, self._difference)
        # A command that only sends or fetches does not fail on what is in the files.
        reads_files = not self.rerun.failed.does("chores") or self.cause.is_a_finding
        is_doubtful = any(e.sort is not Sort.OPTION for e in parts[len(setup) :]) or not reads_files
        if any(each.is_unsafe for each in parts):
            terms = Terms.UNSAFE
        elif terms is Terms.IF_UNDONE and is_doubtful:
            terms = Terms.UNCLEAR
        return self._fix(
            FixKind.EDIT,
            terms,
            commands=[each.text for each in setup[-MAX_COMMANDS:]],
            files=files[:MAX_FILES],
            diff=write_diff(lines) if terms is Terms.IF_UNDONE else short_diff(lines),
        )

    def _parts(self, setup: Sequence[Step], difference: Difference) -> list[Part]:
        of_setup = (part for step in setup for part in self._judge.of_step(step))
        return [*of_setup, *self._judge.of_difference(difference)]

    def _named(self, setup: Sequence[Step]) -> Iterator[str]:
        """The files and scripts that the fix needs, but for those that its own steps make."""
        for number, step in enumerate(setup):
            words = [*step.launcher, *step.preludes, *step.arguments]
            if step.job == "venv" or sort_of(step) in (Sort.NEW_FILE, Sort.BUILD):
                words = [*step.launcher, *step.preludes]
            yield from (e for e in _paths(step, words) if not (number and _is_made(e)))
            yield from _script(step)
        step, adds = self.rerun.step, self._difference.adds
        named = _paths(step, [each for each in adds if not each.startswith("cd ")])
        yield from (each for each in named if not (setup and _is_made(each)))
        if step.job != self.rerun.failed.job:
            yield from _script(step)

    def _fix(self, kind: FixKind, terms: Terms, diff: str = "", **texts: Sequence[str]) -> Fix:
        rerun, keep = self.rerun, self.rerun.command.intake.keep
        return Fix(
            project=rerun.check.project,
            failure_id=rerun.failure.id,
            signature=rerun.failure.signature,
            run_id="",
            kind=kind,
            terms=terms,
            cause=self.cause.key,
            family=self.cause.family,
            job=rerun.failed.job,
            diff=diff,
        ).model_copy(update={k: [keep("command", e) for e in v] for k, v in texts.items()})


def _paths(step: Step, texts: Sequence[str]) -> Iterator[str]:
    """The step's folder and the paths in these texts, from the project's root."""
    words = (unquote(word).rpartition("=")[2] for text in texts for word in text.split())
    paths = (Path(step.folder, each).as_posix() for each in ["", *filter(is_path, words)])
    return (each for each in map(posixpath.normpath, paths) if each != "." and "#" not in each)


def _script(step: Step) -> Iterator[str]:
    """The script or target that the step runs, as `FILE#NAME`."""
    program = step.call.program
    file = "package.json" if is_script_runner(program) else _SCRIPTS_ARE_IN.get(program)
    if file and step.job != program:
        yield f"{posixpath.normpath(f'{step.folder}/{file}')}#{step.job.rpartition(' ')[2]}"


def _is_made(path: str) -> bool:
    return is_artefact(f"{path}/", tracked=False)


def _removes_what_tools_make(step: Step) -> bool:
    """The install or the build after it may have worked only because of that."""
    removed = [unquote(each) for each in step.arguments if not each.startswith("-")]
    is_output = any(_is_made(each.rstrip("/")) or "lock" in each for each in removed)
    return (is_unsafe_text(step.job) and is_output) or "clean" in step.typed.split()
