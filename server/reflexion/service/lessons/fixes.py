"""The fixes that apply to a failure today, and why the others are withheld."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path, PurePosixPath

from pydantic import Field

from reflexion.service.base.workspace import Project
from reflexion.service.lessons.fix_text import as_a_rule, describe_fix, own_words, tool_of
from reflexion.service.lessons.lesson import RETIRED, Lesson
from reflexion.service.lessons.terms import TABLE, part_at_fault
from reflexion.terminal.commands.calls import ASSIGNMENT
from reflexion.terminal.commands.difference import Difference, name_of, uses
from reflexion.terminal.commands.jobs import Step, culprit, is_named, is_path, steps_of
from reflexion.terminal.worktree.diff import read_diff
from reflexion.terminal.worktree.listing import read
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.shorten import SHORT_ID
from reflexion.text.signature import is_generic, signature
from reflexion_store import Store
from reflexion_store.records import Failure, Fix, FixKind, Model, State, Terms

MOST_OFFERED = 3
MOST_MISSES = 3
"""A fix that was followed in vain so often in a row is withheld until it works again."""
RERUNS_PER_PASS = 3
"""A rerun need not pass every time to be worth a try."""

_WHY_NOT = {
    Terms.SEEN_ONCE: "one conversation needed it, and it is offered once a second does",
    Terms.UNCLEAR: "nothing shows that it was the cure",
    Terms.ONE_OFF: "it is too long to quote, or has a value that may not hold again",
    Terms.UNKNOWN: "it runs a command that is not known to be harmless",
    Terms.UNSAFE: "it may delete, force or deploy something, or switch a check off",
    Terms.UNJUDGED: "it has not been judged yet",
}
_FOR_ONE_PART = (Terms.ONE_OFF, Terms.UNKNOWN, Terms.UNSAFE)
_PART_CHARS = 60
_OF_MANY_MISTAKES = (CauseKind.LINT, CauseKind.COMPILE, CauseKind.TEST, CauseKind.SYNTAX)
_OF_ANY_JOB = (CauseKind.PROGRAM, CauseKind.MODULE, CauseKind.FORMAT, CauseKind.MACHINE)
"""What readies the project for one of these causes does so for every job."""


class FixView(Model):
    id: str
    kind: FixKind
    text: str
    worked: int
    failed: int
    cause: str = Field("", exclude=True)

    @classmethod
    def of(cls, fix: Fix) -> "FixView":
        counts = {"worked": fix.worked, "failed": fix.failed}
        return cls(id=fix.id, kind=fix.kind, text=describe_fix(fix), cause=fix.cause, **counts)


class JudgedFix(Fix):
    """A stored fix, with its words and whether it is offered."""

    text: str
    offered: bool
    withheld: str | None = Field(description="Why it is not offered.")

    @classmethod
    def of(cls, fix: Fix, root: Path | None) -> "JudgedFix":
        reason = withheld(fix, root)
        return cls(**dict(fix), text=describe_fix(fix), offered=not reason, withheld=reason)


@dataclass(frozen=True, kw_only=True)
class FixLesson(Lesson):
    """Fixes that say the same sentence are twins, and are retired and edited together."""

    table = "fixes"

    fix: Fix
    root: Path | None

    @classmethod
    def of(cls, fix: Fix, project: Project | None) -> "FixLesson":
        root = project.root_for(fix.project) if project else None
        reason = withheld(fix, root)
        state = State.UNVERIFIED if reason else State.VERIFIED
        if fix.retired or _keeps_failing(fix):
            state = State.RETIRED if fix.retired else State.DISPUTED
        return cls(
            id=fix.id,
            project=fix.project,
            text=describe_fix(fix),
            state=state,
            withheld=reason,
            is_by_a_person=bool(fix.wording),
            fix=fix,
            root=root,
        )

    @property
    def rule(self) -> str:
        return as_a_rule(self.fix)

    @property
    def label(self) -> str:
        fix, tries = self.fix, self.fix.worked + self.fix.failed
        has_a_record = tries > 1 and fix.kind is not FixKind.RETRY and not fix.wording
        return f"fix {fix.id[:SHORT_ID]}" + f", worked {fix.worked} of {tries} times" * has_a_record

    def failures(self, store: Store) -> list[Failure]:
        return store.failures.among([self.fix.failure_id])

    def is_tested_by(self, store: Store, failure: Failure) -> bool:
        """A fix in its own words has a record of its own, of the runs that followed it."""
        return self.is_by_a_person

    def records(self, store: Store) -> dict[str, object]:
        return {"fix": JudgedFix.of(self.fix, self.root), "failures": self.failures(store)}

    def save_state(self, store: Store, state: State) -> None:
        by_state: dict[State, dict[str, object]] = {
            State.RETIRED: {"retired": True},
            State.DISPUTED: {"misses": MOST_MISSES},
        }
        changes = by_state.get(state, {"retired": False, "failed": 0, "misses": 0})
        for each in twins_of(store, self.fix):
            store.fixes.update(each, **changes)

    def editable(self) -> dict[str, object]:
        return {"lesson": self.text}

    def save_edit(
        self, store: Store, changes: Mapping[str, object], may_merge_into: Sequence[str] | None
    ) -> tuple[str, list[str]]:
        twins = twins_of(store, self.fix)
        for each in twins:
            store.fixes.update(
                each, wording=changes["lesson"], terms=Terms.WORDED, failed=0, misses=0
            )
        others = [each.id for each in twins if each.id != self.id]
        return self.id, [f"{each} said the same, and was edited too." for each in others]


def twins_of(store: Store, fix: Fix) -> list[Fix]:
    """The fix, and the project's others that code words alike. A rerun is of one failure only."""
    if fix.kind in (FixKind.RETRY, FixKind.EDIT) and not fix.diff:
        return [fix]
    alike = store.fixes.all(project=fix.project, kind=fix.kind, diff=fix.diff)
    return [each for each in alike if own_words(each) == own_words(fix)]


def withheld(fix: Fix, root: Path | None) -> str | None:
    """Why no agent is told the fix. `root` is its project's checkout, if that is at hand."""
    if fix.retired:
        return RETIRED
    if fix.terms is Terms.WORDED:
        return None
    if reason := _WHY_NOT.get(fix.terms):
        part = part_at_fault(fix) if fix.terms in _FOR_ONE_PART else ""
        if part and len(part) <= _PART_CHARS:
            return f"{reason}, because of `{part}`"
        return f"{reason}, because of what begins `{part[:_PART_CHARS]}`" if part else reason
    if _keeps_failing(fix):
        return "agents followed it and failed"
    if fix.terms is Terms.IF_UNDONE:
        is_undone = root and _is_undone(fix, root)
        return None if is_undone else "an edit is offered only where it has been undone"
    if root and fix.checkout not in ("", str(root)):
        return "it names the path of another checkout"
    gone = next((each for each in fix.needs if root and not is_there(each, root)), None)
    return gone and f"{gone.replace('#', ' no longer has ') if '#' in gone else f'{gone} is gone'}"


def _keeps_failing(fix: Fix) -> bool:
    allowed = fix.worked * (RERUNS_PER_PASS if fix.kind is FixKind.RETRY else 1)
    return fix.misses >= MOST_MISSES or fix.failed > max(allowed, 1)


def is_there(need: str, root: Path) -> bool:
    """Whether a checkout has a file, or has the script that `FILE#NAME` names."""
    path, _, script = need.partition("#")
    if not script:
        return os.path.lexists(root / path)
    text = (read(root, path) or b"").decode(errors="replace")
    return bool(re.search(rf'(?m)"{re.escape(script)}" *:|^{re.escape(script)}\b[^=\n]*:', text))


def fixes_for(
    store: Store,
    projects: Sequence[str],
    root_for: Callable[[str], Path | None],
    error: str,
    line: str | None,
) -> list[Fix]:
    """The best fix for each cause of the error. `line` is the failed command, if it is known."""
    causes, signed, steps = causes_of(error), signature(error), steps_of(line or "")
    keys = [each.key for cause in causes for each in (cause, *_other_spelling(cause))]
    known = store.fixes.for_causes(projects, keys, sorted({e.job for e in steps}), signed)
    known = [fix for fix in known if fix.wording or not is_applied(fix, steps)]
    chosen: list[Fix] = []
    for cause in causes:
        search = _Search(cause, error, signed, steps, root_for)
        fitting = [fix for fix in known if search.closeness(fix)]
        fitting.sort(key=lambda fix: (search.closeness(fix), *standing(fix)), reverse=True)
        best = next((fix for fix in fitting if not withheld(fix, root_for(fix.project))), None)
        chosen += [still_to_do(suited_to(steps, best), root_for(best.project))] if best else []
    return list(consistent(chosen, across_jobs=True))[:MOST_OFFERED]


def suited_to(steps: Sequence[Step], fix: Fix) -> Fix:
    """The fix in words that suit a failed command, which may not be the one it was found for."""
    cause = Cause.of_key(fix.cause)
    if not (step := culprit(steps, cause)):
        return fix
    if path := _installed_off_the_path(fix, step):
        return fix.model_copy(update={"adds": [path], "drops": [cause.name]})
    if step.job != fix.job and _says_where_it_lies(fix):
        return fix.model_copy(update={"job": step.job, "commands": [step.text]})
    if _launches_its_program(fix, step):
        adds, drops = ([e.replace(fix.job, step.job) for e in w] for w in (fix.adds, fix.drops))
        return fix.model_copy(update={"job": step.job, "adds": adds, "drops": drops})
    return fix


def _installed_off_the_path(fix: Fix, step: Step) -> str:
    """Where `.venv/bin/pip` puts the missing program, if this command only gave its name."""
    name = step.launcher[0]
    if fix.cause != Cause(CauseKind.PROGRAM, name).key or step.preludes or not only_installs(fix):
        return ""
    installers = (e.launcher[0] for e in setup_of(fix) if e.folder == step.folder == ".")
    folders = [each.rpartition("/")[0] for each in installers if "/bin/" in each]
    return f"{folders[-1]}/{name}" if folders else ""


def _says_where_it_lies(fix: Fix) -> bool:
    """Whether it only sets the path to a missing module, which holds for every job."""
    are_paths = all(TABLE.has("search_path", e) and ASSIGNMENT.match(e) for e in fix.adds)
    is_a_setting = fix.kind is FixKind.COMMAND and fix.adds and not fix.drops
    return bool(fix.cause.startswith(CauseKind.MODULE) and is_a_setting and are_paths)


def _launches_its_program(fix: Fix, step: Step) -> bool:
    """Whether it says how to start the missing program, whichever subcommand is then run."""
    cause = Cause.of_key(fix.cause)
    is_its_own = all(job.startswith(f"{cause.name} ") for job in (fix.job, step.job))
    is_a_launcher = fix.adds and all(each.endswith(fix.job) for each in fix.adds)
    return bool(cause.kind is CauseKind.PROGRAM and is_its_own and is_a_launcher)


def still_to_do(fix: Fix, root: Path | None) -> Fix:
    """Without its install, if it then runs the missing program by a path that is there today."""
    cause, subjects = Cause.of_key(fix.cause), _subjects(fix)
    if not (root and fix.kind is FixKind.SETUP and cause.kind is CauseKind.PROGRAM):
        return fix
    path = subjects.get("launcher", "").partition(" ")[0]
    if path.endswith(f"/{cause.name}") and "folder" not in subjects and is_there(path, root):
        return fix.model_copy(update={"kind": FixKind.COMMAND, "commands": []})
    return fix


def standing(fix: Fix) -> tuple[bool, int, bool, int, datetime]:
    """Sorts fixes from worst to best: by a person's word, by whether they work, and by record."""
    says_what_to_use = bool(fix.adds or not fix.drops)
    return (
        bool(fix.wording),
        -fix.misses,
        says_what_to_use,
        fix.worked - fix.failed,
        fix.needed_at or fix.created_at,
    )


def consistent(fixes: Iterable[Fix], *, across_jobs: bool = False) -> Iterator[Fix]:
    """Without each fix that repeats or contradicts an earlier one."""
    told: list[Fix] = []
    for fix in fixes:
        rivals = (each for each in told if across_jobs or each.job == fix.job)
        if not any(describe_fix(e) == describe_fix(fix) or _contradict(e, fix) for e in rivals):
            told.append(fix)
            yield fix


def is_applied(fix: Fix, steps: Sequence[Step]) -> bool:
    """Whether a command line does already what the fix says."""
    if fix.kind not in (FixKind.COMMAND, FixKind.SETUP) or fix.cause.startswith(CauseKind.GLOB):
        return False
    difference = Difference(fix.adds, fix.drops)
    same_job = [step for step in steps if step.job == fix.job] or steps
    is_run_so = not difference or any(map(difference.is_applied_in, same_job))
    wanted = {step.call.line for step in setup_of(fix)}
    return is_run_so and wanted <= {step.call.line for step in steps}


def is_spelled_out(fix: Fix, text: str) -> bool:
    """Whoever follows a written lesson learns a fix that tells them to type the same."""
    typed = [*fix.adds, *(step.typed for step in setup_of(fix))]
    return bool(typed) and not fix.wording and all(f"`{each}`" in text for each in typed)


def setup_of(fix: Fix) -> list[Step]:
    """The commands that it says to run before the job."""
    lines = fix.commands if fix.kind is FixKind.SETUP else ()
    return [step for line in lines for step in steps_of(line)]


def only_installs(fix: Fix) -> bool:
    return suits_any_job(fix) and all(each.does("installs") for each in setup_of(fix))


def only_leads_to_root(fix: Fix) -> bool:
    """Whether a path was given from the project's root, in a subfolder. That holds for any path."""
    is_about_a_path = fix.cause.startswith(f"{CauseKind.FILE}:")
    return is_about_a_path and (fix.kind, fix.adds, fix.drops) == (FixKind.COMMAND, ["cd ."], [])


def suits_any_job(fix: Fix) -> bool:
    """Whether it only readies the project. A variable stays with the job that it was used for."""
    steps = setup_of(fix)
    has_settings = any(e.variables or e.preludes or e.does("preludes") for e in steps)
    is_only_setup = bool(steps) and not (fix.adds or fix.drops or has_settings)
    return is_only_setup and fix.cause.partition(":")[0] in _OF_ANY_JOB


@dataclass(frozen=True)
class _Search:
    """For one cause of a failure."""

    cause: Cause
    error: str
    signature: str
    steps: Sequence[Step]
    root_for: Callable[[str], Path | None]

    def closeness(self, fix: Fix) -> int:
        """2 for a fix of this cause, 1 for one of a like cause, and 0 if it does not apply."""
        cause, is_same_job = self.cause, fix.job in {step.job for step in self.steps}
        is_same_error = fix.signature == self.signature and fix.cause == cause.key
        if not self.steps:  # Where the error says little, only the job ties a fix to it.
            is_same_job = not is_generic(self.signature) and (is_same_error or not cause.is_vague)
        if fix.kind is FixKind.EDIT and not fix.wording:
            # A linter words its finding alike in every file.
            is_here = any(PurePosixPath(each).name in self.error for each in fix.files)
            return 2 * (is_same_job and is_same_error and (is_here or not cause.is_a_finding))
        if fix.cause == cause.key:
            return 2 * (is_same_job or (bool(self.steps) and self._suits_this_job(fix)))
        if not (self.steps and is_same_job):
            return 0
        if only_leads_to_root(fix):
            return int(cause.kind is CauseKind.FILE and self._is_at_the_root(fix))
        if cause.kind is CauseKind.SIGNATURE:
            return int(self._may_hide_the_cause_of(fix))
        is_respelled = fix.cause in (each.key for each in _other_spelling(cause))
        return int(is_respelled or (fix.family == cause.family and self._suits_this_name(fix)))

    def _suits_this_job(self, fix: Fix) -> bool:
        """Whether a fix that was found for another job can be followed here."""
        step = culprit(self.steps, self.cause)
        if _says_where_it_lies(fix) or (step and _launches_its_program(fix, step)):
            return True
        if fix.kind is not FixKind.COMMAND:
            return suits_any_job(fix)
        if self.cause.kind is CauseKind.FOLDER and _subjects(fix).keys() == {"folder"}:
            # `cargo build` needs the folder that `cargo test` does.
            return tool_of(fix) in {step.call.program for step in self.steps}
        is_about_the_launch = _subjects(fix).keys() <= {"launcher"} and self.cause.stage < 3
        return self.cause.kind is CauseKind.GLOB or (is_about_the_launch and self._has_old_way(fix))

    def _suits_this_name(self, fix: Fix) -> bool:
        is_missing = self.cause.kind in (CauseKind.MODULE, CauseKind.PROGRAM)
        return is_missing and self._brings_any_module(fix)

    def _brings_any_module(self, fix: Fix) -> bool:
        """Another runner, or the install of a whole project, brings whatever module is missing."""
        if fix.kind is FixKind.SETUP:
            return all(each.installs_the_project for each in setup_of(fix))
        is_another_tool = any(e.job != fix.job for line in fix.commands for e in steps_of(line))
        return _subjects(fix).keys() == {"launcher"} and self._has_old_way(fix) > is_another_tool

    def _may_hide_the_cause_of(self, fix: Fix) -> bool:
        """Whether tests did not load, and were run in a way that is known to lack their modules."""
        if fix.family not in (CauseKind.MODULE, CauseKind.PROGRAM) or not self._has_old_way(fix):
            return False
        return TABLE.has("not_loaded", self.error) and self._brings_any_module(fix)

    def _is_at_the_root(self, fix: Fix) -> bool:
        """Whether the path that was not found is there, seen from the project's root."""
        root, words = self.root_for(fix.project), (e for s in self.steps for e in s.call.arguments)
        missing = [each for each in words if is_path(each) and is_named(each, self.error)]
        return bool(root and missing and all(is_there(each, root) for each in missing))

    def _has_old_way(self, fix: Fix) -> bool:
        launchers = [each for each in fix.drops if not each.startswith("-")]
        return any(uses(step, each) for step in self.steps for each in launchers)


def _subjects(fix: Fix) -> dict[str, str]:
    """What the fix sets, such as the folder, the launcher or a variable, and to what."""

    def subject(words: str) -> str:
        if words.startswith("cd "):
            return "folder"
        if words.startswith(("source ", ". ")):
            return "sourced"
        is_setting = words.startswith(("-", "export ")) or ASSIGNMENT.match(words)
        return name_of(words) if is_setting else "launcher"

    return {subject(each): each.removeprefix("export ") for each in fix.adds}


def _contradict(one: Fix, other: Fix) -> bool:
    ours, theirs = _subjects(one), _subjects(other)
    differ = any(ours[each] != theirs[each] for each in ours.keys() & theirs.keys())
    return differ or bool({*one.adds} & {*other.drops} or {*other.adds} & {*one.drops})


def _is_undone(fix: Fix, root: Path) -> bool:
    """Whether the lines that an edit added are gone from its files."""
    # Many mistakes share a finding's or a test's words, so there the old lines must be back too.
    is_vague = fix.cause.partition(":")[0] in _OF_MANY_MISTAKES
    lines = [each for each in read_diff(fix.diff) if re.search(r"\w", each.text)]
    for path, own in groupby(lines, lambda each: each.path):
        signed = [(each.text[0], each.text[1:]) for each in own]
        added, removed = ({text for s, text in signed if s == sign} for sign in "+-")
        is_inside = Path(os.path.realpath(root / path)).is_relative_to(root)
        content = read(root, path) if is_inside else None
        if content is None and (removed or not is_inside or os.path.lexists(root / path)):
            return False
        today = set((content or b"").decode(errors="replace").splitlines())
        if added & today or (is_vague and removed - today):
            return False
    return bool(lines)


def _other_spelling(cause: Cause) -> list[Cause]:
    """One missing tool is a program to `pytest`, and a module to `python -m pytest`."""
    other = {CauseKind.PROGRAM: CauseKind.MODULE, CauseKind.MODULE: CauseKind.PROGRAM}
    return [Cause(other[cause.kind], cause.name)] if cause.kind in other else []
