"""The fixes that apply to a failure, and how each is said."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from os.path import commonprefix
from pathlib import Path

from pydantic import Field

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import SCRIPT_RUNNERS, Difference, Step, culprit, steps_of
from reflexion.terminal.worktree.diff import (
    FEW_LINES,
    TELLING_SHARE,
    Weights,
    heaviest,
    read_diff,
    says_something,
    shared_words,
    weigh,
    words_added,
    write_diff,
)
from reflexion.text.causes import Cause, CauseKind, causes_of
from reflexion.text.shorten import clip
from reflexion.text.signature import is_generic, signature
from reflexion_store import Store, StoreError
from reflexion_store.records import Failure, Fix, FixKind, Model

MOST_OFFERED = 3
COMMAND_CHARS = 160
EXAMPLE_CHARS, SAME_ERROR_CHARS = 240, 500
"""Of an edit that was made for the same cause elsewhere, and of one for this very error."""
NEAREST_EDITS, UNRELATED_EDITS = 10, 40
NAME_BEGINNING = 6
AGREED = 1.5
"""The weight of a word that about a quarter of a cause's edits added, and no others did."""
CARRIED_AT_ONCE = 50

_NEVER_FLAKY = (CauseKind.LINT, CauseKind.FORMAT, CauseKind.VARIABLE, CauseKind.GIT)
_SHARED_BY_SUBCOMMANDS = (CauseKind.FOLDER, CauseKind.MODULE, CauseKind.COMPILE)
_TEMPORARY = re.compile(
    r"""(?<![\w./-])(?:/private)?/(?:(?:var/)?tmp|var/folders|dev/shm)/[^\s'"`;&|):]*+"""
)
_PROCESS_IDS = re.compile(
    r"\b((?:kill|taskkill|Stop-Process)\b(?: (?:-s \w+|[-/]\S++)){0,8}+)(?: %?\d++\b)++"
)


class FixView(Model):
    id: str
    kind: FixKind
    text: str
    worked: int
    failed: int
    cause: str = Field("", exclude=True)

    @classmethod
    def of(cls, fix: Fix, text: str | None = None) -> "FixView":
        text = text or describe_fix(fix)
        return cls(
            id=fix.id,
            kind=fix.kind,
            text=text,
            worked=fix.worked,
            failed=fix.failed,
            cause=fix.cause,
        )


def fixes_for(
    store: Store, project: str | None, error: str, line: str | None, also: Sequence[str] = ()
) -> list[FixView]:
    """Best first: one for each cause, then one of another kind. `line` is the failed command."""
    causes, signed = causes_of(error), signature(error)
    families = [each.family for cause in causes for each in (cause, *_other_spelling(cause))]
    known = store.fixes.akin(project, families, signed, also)
    steps = steps_of(line or "")
    by_cause = [
        _Search(store, project, cause, signed, steps).offers(known) for cause in causes if known
    ]
    ranked = [offers[rank] for rank in (0, 1) for offers in by_cause if len(offers) > rank]
    distinct: dict[str, FixView] = {}
    for each in ranked:
        distinct.setdefault(each.text, each)
    return list(distinct.values())[:MOST_OFFERED]


def describe_fix(fix: Fix, *, diff: str | None = None) -> str:
    """What to do, and then what it was that worked."""
    commands = [f"`{clip(each, COMMAND_CHARS)}`" for each in fix.commands]
    match fix.kind:
        case FixKind.COMMAND:
            # One of several lines holds that day's script or commit message, and is no example.
            is_told = not commands or fix.commands[-1] in fix.adds or "\n" in fix.commands[-1]
            example = "" if is_told else f" This worked: {commands[-1]}"
            text = f"{_describe_difference(fix)}.{example}"
        case FixKind.SETUP:
            text = _describe_setup(fix.commands[-3:])
        case FixKind.RETRY:
            reruns = f"{fix.worked} of {fix.worked + fix.failed}"
            text = f"Rerun it first: it is flaky, and {reruns} reruns passed with nothing changed."
        case FixKind.EDIT if fix.diff:
            text = f"Edit like this:\n{diff or fix.diff}"
        case _:
            text = f"Look at {', '.join(fix.files[:3])}: an edit there got past it."
    return portable(text)


def as_a_rule(fix: Fix) -> str:
    """A fix as it is said before any failure."""
    cause = f" ({fix.cause})" if is_cause_named(fix) else ""
    if fix.kind is FixKind.COMMAND:
        is_a_script = _tool_of(fix) in SCRIPT_RUNNERS - {fix.job}
        job = f"the `{fix.job}` script" if is_a_script else f"`{fix.job}`"
        difference = _describe_difference(fix)
        return portable(f"For {job}, {difference[0].lower()}{difference[1:]}.")
    text = describe_fix(fix)
    return f"If `{fix.job}` fails{cause}, {text[0].lower()}{text[1:]}"


def is_cause_named(fix: Fix) -> bool:
    """A signature says nothing to a reader."""
    return not fix.cause.startswith("signature")


def _tool_of(fix: Fix) -> str:
    """The job of a package's script does not name its runner."""
    ran = (step.call.program for line in fix.commands for step in steps_of(line))
    return next((each for each in ran if each in SCRIPT_RUNNERS), fix.job.partition(" ")[0])


def _describe_setup(lines: Sequence[str]) -> str:
    """Its folder is named, since the agent's shell may be there already, where a `cd` fails."""
    steps = [step for line in lines for step in steps_of(line)]
    folders = {step.folder for step in steps}
    is_placed = len(folders) == 1 and folders != {"."} and len(steps) == len(lines)
    if is_placed:
        lines = [replace(step, folder=".").text for step in steps]
    ran = ", then ".join(f"`{clip(each, COMMAND_CHARS)}`" for each in lines)
    return f"First run {ran}" + (f" in `{folders.pop()}`." if is_placed else ".")


def _describe_difference(fix: Fix) -> str:
    def listed(words: Sequence[str]) -> str:
        return " and ".join(f"`{clip(each, 80)}`" for each in words[:3])

    if fix.adds == ["cd ."]:
        return "Run it from the project's root"
    if not fix.adds:
        return f"Leave out {listed(fix.drops)}"
    value = " with its real value" * any("[REDACTED]" in each for each in fix.adds[:3])
    return f"Use {listed(fix.adds)}{value}" + (f", not {listed(fix.drops)}" if fix.drops else "")


def portable(text: str, root: Path | None = None) -> str:
    """Without what holds only here and now: a checkout's place, a temporary path, a process id."""
    if root:
        place = re.escape(str(root))
        text = re.sub(rf"{place}/?(?![\w.-])", ".", re.sub(rf"{place}/(?=[\w.])", "", text))
    return _PROCESS_IDS.sub(r"\1 PID", _TEMPORARY.sub("TEMP_PATH", text))


def is_offered(fix: Fix) -> bool:
    """A rerun need not pass every time to be worth a try."""
    allowed = 3 * fix.worked if fix.kind is FixKind.RETRY else fix.worked
    return not fix.retired and (fix.failed < 2 or fix.failed <= allowed)


def is_applied(fix: Fix, steps: Sequence[Step]) -> bool:
    """Whether a command line does already what the fix says."""
    if fix.kind is FixKind.SETUP:
        wanted = {step.call.line for line in fix.commands for step in steps_of(line)}
        return wanted <= {portable(step.call.line) for step in steps}
    same_job = [step for step in steps if step.job == fix.job] or steps
    difference = Difference(fix.adds, fix.drops)
    return fix.kind is FixKind.COMMAND and any(step.has(difference) for step in same_job)


def awaits_carry_over(store: Store) -> bool:
    unnamed = partial(store.fixes.latest, 1, family="")
    return any(store.together(unnamed, partial(store.failures.newly_flaky, 1)))


def carry_over(store: Store) -> None:
    """Give older fixes their causes, and flaky failures their fixes. It can wait for a writer."""
    if not awaits_carry_over(store):
        return
    with suppress(StoreError), store.transaction():
        for fix in store.fixes.latest(CARRIED_AT_ONCE, family=""):
            failure = store.failures.get(fix.failure_id)
            named = _named(failure) if failure else {"family": fix.signature}
            store.fixes.update(fix, kind=_kind_of(fix, failure), **named)
        for failure in store.failures.newly_flaky(CARRIED_AT_ONCE):
            retry = _retry_of(store, failure)
            store.failures.update(failure, fix_id=retry.id if retry else "")


def edit_weights(store: Store, project: str | None, cause: Cause, alike: Sequence[Fix]) -> Weights:
    """The words that tell the edits for this cause's family from the project's other edits."""
    edits = [fix for fix in alike if fix.diff and fix.family == cause.family]
    if len(edits) < 2:
        return {}
    others = store.fixes.latest(UNRELATED_EDITS, project=project, kind=FixKind.EDIT)
    own = {fix.run_id for fix in edits}
    unrelated = [fix for fix in others if fix.family != cause.family and fix.run_id not in own]
    return shared_words(
        *([words_added(read_diff(f.diff)) for f in fs] for fs in (edits, unrelated))
    )


class _Match(IntEnum):
    """What a fix has in common with a failure. It counts toward the fix's rank."""

    NOTHING = 0
    FAMILY = 1
    CAUSE = 2
    ERROR = 3


@dataclass(frozen=True)
class _Search:
    """For one cause of a failure."""

    store: Store
    project: str | None
    cause: Cause
    signature: str
    steps: Sequence[Step]

    def offers(self, known: Sequence[Fix]) -> list[FixView]:
        """The best, and then the best of another kind, if that has worked more than once."""
        usable = [fix for fix in known if is_offered(fix) and not is_applied(fix, self.steps)]
        scored = [
            (match + _record(fix), FixView.of(fix))
            for fix in usable
            if fix.kind is not FixKind.EDIT and (match := self._match(fix))
        ]
        ranked = [view for _, view in sorted([*scored, *self._edits(usable)], key=lambda e: -e[0])]
        others = [each for each in ranked if each.kind is not ranked[0].kind and each.worked > 1]
        return [*ranked[:1], *others[:1]]

    def _match(self, fix: Fix) -> _Match:
        cause = self.cause
        is_same_job = fix.job in {step.job for step in self.steps}
        if self.steps and not is_same_job and not self._suits_other_jobs(fix):
            return _Match.NOTHING
        # Where the error says little, only the job ties a fix to it, and no edit is tied so.
        by_job = _Match.CAUSE if is_same_job and not fix.files else _Match.NOTHING
        if fix.signature == self.signature and fix.cause in (cause.key, ""):
            if is_generic(fix.signature):
                return by_job
            if not cause.is_worded_alike_everywhere:
                return _Match.ERROR
        if fix.cause == cause.key:
            return by_job if cause.is_vague else _Match.CAUSE
        if fix.cause in (each.key for each in _other_spelling(cause)):
            return by_job
        is_akin = fix.family == cause.family and is_same_job and self._suits_other_names(fix)
        return _Match.FAMILY if is_akin else _Match.NOTHING

    def _suits_other_jobs(self, fix: Fix) -> bool:
        if fix.kind is not FixKind.COMMAND:
            return fix.kind is not FixKind.RETRY
        # `cargo build` needs the folder and the features that `cargo test` does.
        is_same_tool = _tool_of(fix) in {step.call.program for step in self.steps}
        if is_same_tool and self.cause.kind in _SHARED_BY_SUBCOMMANDS:
            return True
        return bool(fix.adds) and not any(each.startswith(("cd ", "-")) for each in fix.adds)

    def _suits_other_names(self, fix: Fix) -> bool:
        """Another runner, or the install of a whole project, brings whatever is missing."""
        ran = [step for line in fix.commands for step in steps_of(line)]
        if fix.kind is FixKind.SETUP:
            words = [word for step in ran for word in step.arguments]
            return all(programs.installs(e.call) for e in ran) and all(w[0] == "-" for w in words)
        is_another_tool = any(step.job != fix.job for step in ran)
        is_replaceable = any(step.uses(each) for step in self.steps for each in fix.drops)
        return bool(fix.adds) and is_replaceable and not is_another_tool

    def _edits(self, usable: Sequence[Fix]) -> Iterator[tuple[float, FixView]]:
        """One that was made elsewhere must be small, name the cause, or agree with others."""
        cause, edits = self.cause, [fix for fix in usable if fix.kind is FixKind.EDIT]
        nearest = [] if cause.is_vague else _nearest(cause, edits)
        shared = edit_weights(self.store, self.project, cause, nearest)
        for fix in edits:
            match, lines = self._match(fix), read_diff(fix.diff)
            is_same_error = match is _Match.ERROR
            added = words_added(lines)
            agrees = fix in nearest and any(shared.get(word, 0) >= AGREED for word in added)
            is_pointed = len(lines) <= FEW_LINES or cause.name.rpartition("/")[2] in fix.diff
            is_fitting = is_same_error or agrees or (match and is_pointed and lines)
            if not is_fitting or (lines and not says_something(lines)):
                continue
            weights = weigh(lines, Cause(cause.kind, cause.name), shared)
            shown = _excerpt(fix, weights, is_same_error=is_same_error)
            # The lines of this very error outrank an example, however well that fits.
            fit = 1.5 * (is_same_error and bool(lines)) + min(max(weights, default=0) / 6, 1.4)
            yield fit + _record(fix), FixView.of(fix, describe_fix(fix, diff=shown))


def _excerpt(fix: Fix, weights: Sequence[float], *, is_same_error: bool) -> str:
    lines = read_diff(fix.diff)
    room, floor = (SAME_ERROR_CHARS, 0) if is_same_error else (EXAMPLE_CHARS, TELLING_SHARE)
    if len(fix.diff) <= room and (is_same_error or len(lines) <= FEW_LINES):
        return fix.diff
    return write_diff(heaviest(lines, weights, room, floor=floor))


def _record(fix: Fix) -> float:
    return fix.worked / (fix.worked + fix.failed + 1)


def _nearest(cause: Cause, edits: Sequence[Fix]) -> list[Fix]:
    """Those for this cause, or for a name that begins alike, as `shop_cart` and `shop_item` do."""
    fixed_words = len(commonprefix([cause.family, cause.key]))  # noqa: RUF071 (these are no paths)
    beginning = cause.key[: fixed_words + NAME_BEGINNING] if cause.is_in_the_code else cause.key
    kin = [e for e in edits if e.family == cause.family and e.cause.startswith(beginning)]
    one_per_run = {fix.run_id: fix for fix in kin}.values()
    return sorted(one_per_run, key=lambda fix: fix.cause != cause.key)[:NEAREST_EDITS]


def _other_spelling(cause: Cause) -> list[Cause]:
    """One missing tool is a program to `pytest`, and a module to `python -m pytest`."""
    other = {CauseKind.PROGRAM: CauseKind.MODULE, CauseKind.MODULE: CauseKind.PROGRAM}
    return [Cause(other[cause.kind], cause.name)] if cause.kind in other else []


def _kind_of(fix: Fix, failure: Failure | None) -> FixKind:
    """Release 0.1.0 kept commands and a diff side by side, also where those wrote the files."""
    is_in_the_code = failure is None or causes_of(failure.error)[0].is_in_the_code
    ran = [step for line in fix.commands for step in steps_of(line)]
    is_set_up = any(programs.formats(e.call) if is_in_the_code else e.sets_up for e in ran)
    return FixKind.SETUP if is_set_up or not fix.files else FixKind.EDIT


def _named(failure: Failure) -> dict[str, str]:
    cause = causes_of(failure.error)[0]
    step = culprit(steps_of(failure.command or ""), cause)
    return {"cause": cause.key, "family": cause.family, "job": step.job if step else ""}


def _retry_of(store: Store, failure: Failure) -> Fix | None:
    """What a compiler or a linter found does not go by itself: something changed unseen."""
    cause, named = causes_of(failure.error)[0], _named(failure)
    is_a_look = all(programs.looks(step.call) for step in steps_of(failure.command or ""))
    if cause.stage < 3 or cause.kind in _NEVER_FLAKY or is_a_look:
        return None
    if known := store.fixes.newest(project=failure.project, kind=FixKind.RETRY, **named):
        return store.fixes.update(known, worked=known.worked + 1)
    first_seen = {"failure_id": failure.id, "signature": failure.signature, "run_id": ""}
    fix = Fix.model_validate(
        {"project": failure.project, "kind": FixKind.RETRY} | first_seen | named
    )
    store.fixes.add(fix)
    return fix
