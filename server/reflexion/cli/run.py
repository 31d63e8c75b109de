"""`reflexion run`. The service is loaded only when the program has ended, so it starts at once."""

import shlex
from contextlib import closing, suppress

import click

from reflexion.terminal import Execution
from reflexion.terminal.attached import exit_as
from reflexion.terminal.run import wrap

LOCK_TIMEOUT_S = 2
"""A failure that cannot be stored by then waits in the spool."""
ADVICE_CHARS = 2900


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- CMD...")
@click.option("--project", help="A project's name or path. Default: this folder's.")
@click.option("--role", help="Who is working, such as qa. Default: agent.")
@click.option("--task-id", help="Ties the commands of one task together.")
def run_command(argv: tuple[str, ...], **arguments: object) -> None:
    """Run a program as it is, and add advice on stderr if it fails.

    It keeps its own stdin, stdout, stderr and exit code, whatever becomes of the store.
    """
    execution, returncode = wrap(argv)
    try:
        said = "" if execution.cancelled else _advice(shlex.join(argv), arguments, execution)
    except Exception as error:  # noqa: BLE001 (no fault of ours may change the exit code)
        said = f"reflexion: this run was not recorded. {error}"
    with suppress(OSError):
        if said:
            click.echo(said, err=True)
    exit_as(returncode)


def _advice(line: str, arguments: dict[str, object], execution: Execution) -> str:
    """Record the run, and return its advice, quoted as a hook's is since an agent may read it."""
    from reflexion.cli import options
    from reflexion.service.advice.wording import Quote, block
    from reflexion.service.lessons.lesson import Lesson
    from reflexion.service.runs.execute import NOT_SAVED, ExecRequest, overhear

    request = ExecRequest.parse(arguments | {"command": line})
    with closing(options.open_workspace(LOCK_TIMEOUT_S)) as workspace:
        result = overhear(workspace, request, execution)
    quotes = [Quote(Lesson(id="", project="", text=text), text) for text in result.lessons]
    advice, _ = block(quotes, ADVICE_CHARS)
    faults = [f"reflexion: {note}" for note in result.notes if note.startswith(NOT_SAVED)]
    return "\n".join(filter(None, [advice, *faults]))
