"""Keeps each offered fix's record: an agent that follows it and fails counts against it."""

from collections.abc import Sequence

from reflexion.service.lessons.fixes import MOST_MISSES, is_applied, setup_of
from reflexion.service.runs.command import Command
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.jobs import Step, culprit
from reflexion.text.causes import Cause, CauseKind
from reflexion_store import Store
from reflexion_store.records import Fix

_VERDICTS = (CauseKind.TEST, CauseKind.LINT, CauseKind.FORMAT, CauseKind.COMPILE, CauseKind.SYNTAX)
"""A job that gives one of these has run as it should, and found fault with the code."""


def note_following(
    store: Store, project: str, command: Command, steps: Sequence[Step], causes: Sequence[Cause]
) -> None:
    """`causes` are those of the command, if it failed. It may have been briefed, and met none."""
    if causes:
        steps = [each for each in [culprit(steps, causes[0])] if each]
    steps = [each for each in steps if not programs.looks(each.call)]
    names = sorted({each.job.partition(" ")[0] for each in steps})
    for fix in store.fixes.to_run(project, names) if names else ():
        if not any(_is_followed(fix, each) for each in steps):
            continue
        if not causes:
            store.fixes.update(fix, misses=0, used_at=command.ended_at)
        elif _is_not_found(fix, causes[0]):
            store.fixes.update(fix, misses=MOST_MISSES)
        elif not (causes[0].kind in _VERDICTS or (command.tally.tests and causes[0].stage > 2)):
            store.fixes.update(fix, misses=fix.misses + 1)


def _is_followed(fix: Fix, step: Step) -> bool:
    if setup := setup_of(fix):
        return any((e.call.line, e.folder) == (step.call.line, step.folder) for e in setup)
    # Nearly every run leaves an option out, or is in the project's root.
    is_telling = any(each != "cd ." for each in fix.adds)
    is_its_job = step.job == fix.job or any(each.endswith(step.job) for each in fix.adds)
    return is_telling and is_its_job and is_applied(fix, [step])


def _is_not_found(fix: Fix, cause: Cause) -> bool:
    """Whether what is missing is a program, a script or a file that the fix says to run."""
    if cause.kind not in (CauseKind.PROGRAM, CauseKind.SCRIPT, CauseKind.FILE):
        return False
    said = [*fix.adds, *(e for step in setup_of(fix) for e in (*step.launcher, *step.preludes))]
    names = {word.rpartition("/")[2] for each in said for word in each.split()}
    return cause.name.rpartition("/")[2] in names - {fix.job}
