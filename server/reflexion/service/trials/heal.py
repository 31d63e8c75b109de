"""`heal`: drives a healer with a fixer, which is a command or a function."""

import inspect
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio

from reflexion import terminal
from reflexion.service.cancellation import in_thread
from reflexion.service.evidence import commands
from reflexion.service.evidence.agents import agent_for
from reflexion.service.evidence.watch import note_change
from reflexion.service.intake import Intake
from reflexion.service.trials.checks import Cancelled
from reflexion.service.trials.healer import Healer
from reflexion.service.trials.healing import Brief, Healed
from reflexion_store import InvalidInput, ReflexionError
from reflexion_store.records import Change

Fixer = Callable[[Brief], str | None]
"""Changes something, and may say what."""
AsyncFixer = Callable[[Brief], Awaitable[str | None]]

NOT_RUN = (126, 127)
"""A shell's exit codes for a program that it cannot run or find."""


def heal(healer: Healer, fix: Fixer | str) -> Healed:
    """An interrupt ends the loop, and the result holds the history up to there."""
    fixer = _as_function(healer, fix)
    if inspect.iscoroutinefunction(fixer):
        raise InvalidInput("The fixer is an async function. Await `aheal` instead.")
    with suppress(KeyboardInterrupt, Cancelled):
        brief = healer.begin()
        while brief:
            brief = healer.after(_as_text(fixer(brief)))
    return healer.result()


async def aheal(healer: Healer, fix: Fixer | AsyncFixer | str) -> Healed:
    fixer = _as_function(healer, fix)
    brief = await in_thread(healer.begin)
    while brief:
        account: object = await in_thread(partial(fixer, brief))
        if inspect.isawaitable(account):
            pending, account = account, _timed_out(healer)
            with anyio.move_on_after(healer.request.fix_timeout_s):
                account = await pending
        brief = await in_thread(partial(healer.after, _as_text(account)))
    return await in_thread(healer.result)


def _as_function(healer: Healer, fix: Fixer | AsyncFixer | str) -> Callable[[Brief], object]:
    if callable(fix):
        return fix
    if not isinstance(fix, str) or not fix.strip():
        raise InvalidInput("`fix` must be a command that reads its brief on stdin, or a function.")
    return partial(_run_fixer, healer, fix)


def _run_fixer(healer: Healer, command: str, brief: Brief) -> str:
    """The fixer is the user's own agent and needs its key, so it gets the whole environment."""
    workspace = healer.workspace
    execution = commands.run(
        workspace,
        command,
        healer.folder,
        timeout_s=healer.request.fix_timeout_s,
        stdin=f"{brief.prompt}\n",
        on_output=healer.observer.output,
        environment=dict(os.environ),
    )
    intake = Intake(command, execution.stderr)
    if execution.cancelled:
        raise Cancelled("The fixer was cancelled.")
    if execution.exit_code in NOT_RUN:
        said = intake.clean(execution.stderr).strip()[-300:]
        raise ReflexionError(f"The fix command could not be run ({said}). Check it, and PATH.")
    if terminal.can_change(command):  # It may have installed something, which no file shows.
        change = Change(
            project=healer.project.name,
            agent=agent_for(workspace, healer.project, healer.request.role).name,
            path=str(healer.folder),
            command=intake.keep("command", command),
        )
        note_change(workspace.store, change)
    if execution.timed_out:
        return f"{_timed_out(healer)}\n{execution.stdout}"
    if execution.exit_code:
        return f"The fixer exited {execution.exit_code}.\n{execution.stdout}\n{execution.stderr}"
    return execution.stdout


def _timed_out(healer: Healer) -> str:
    return f"The fixer timed out after {healer.request.fix_timeout_s:g} s."


def _as_text(account: object) -> str:
    """A function may end with a call whose value means nothing, such as `write_text`."""
    return account if isinstance(account, str) else ""
