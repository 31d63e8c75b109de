"""What commands have in common: their options, their input and their workspace."""

import os
import platform
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, TypeVar

import click

from reflexion.service.base.arguments import Result
from reflexion.service.base.files import read_text
from reflexion.service.base.origins import notes_on_origin
from reflexion.service.base.workspace import Workspace
from reflexion_store.records import RootCause

if TYPE_CHECKING:
    from reflexion.cli.output import Screen

R = TypeVar("R", bound=Result)
Draw = Callable[["Screen", R], None]

HONEST_NO, INTERRUPTED = 3, 130

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
project = click.option("--project", help="A project's name or path. Default: this folder's.")
role = click.option("--role", help="Who is working, such as qa. Default: agent.")
role_filter = click.option("--role", help="Only this role.")
root_cause_filter = click.option(
    "--root-cause",
    type=click.Choice(list(map(str, RootCause))),
    metavar="NAME",
    help="Only this cause.",
)
scope = click.option("--scope", type=click.Choice(["project", "all"]), help="Default: project.")


def open_workspace(lock_timeout_s: float = 30) -> Workspace:
    """Open the command's workspace. One machine's shells count as one conversation."""
    from reflexion.service.runs.spool import catch_up  # `serve` starts without it.

    conversation = os.environ.get("CLAUDE_CODE_SESSION_ID") or f"shell:{platform.node()}"
    workspace = Workspace(conversation=conversation, lock_timeout_s=lock_timeout_s)
    context = click.get_current_context()
    context.call_on_close(workspace.close)
    catch_up(workspace)
    notes = workspace.notes_if_new(context.params.get("project")) + notes_on_origin(workspace)
    if notes:
        from reflexion.cli.output import say_first

        say_first(notes)
    return workspace


def result_of(use_case: Callable[..., R]) -> Callable[[Draw[R]], Callable[..., None]]:
    """Make a command, with `--json`, of a function that draws this use case's result.

    The command's arguments and options are the use case's request.
    """
    from reflexion.cli.output import emit  # `serve` starts without rich.

    def decorate(draw: Draw[R]) -> Callable[..., None]:
        @as_json
        @wraps(draw)
        def command(as_json: bool, **arguments: object) -> None:
            emit(open_workspace().call(use_case, arguments), as_json, draw)

        return command

    return decorate


def treat_termination_as_interrupt() -> None:
    """A command runs in a session of its own, so only our clean-up can end it."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)


def piped_text(given: str | None) -> str | None:
    """The text itself; or stdin's, if the text is `-`, or is missing while something is piped."""
    if given == "-" or (given is None and sys.stdin and not sys.stdin.isatty()):
        return read_text(sys.stdin.buffer, "The piped text") or None
    return given
