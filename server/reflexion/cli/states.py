"""`reflexion retire` and `reflexion restore`."""

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import emit
from reflexion.service.evidence.states import Moved, StateRequest, restore, retire

why = click.option("--note", help="Why. It is kept in the reflection's story.")


@click.command("retire")
@click.argument("id")
@why
@options.project
@options.as_json
def retire_command(as_json: bool, **arguments: object) -> None:
    """Stop recalling a reflection, but keep it."""
    emit(retire(options.open_workspace(), StateRequest.parse(arguments)), as_json, _draw)


@click.command("restore")
@click.argument("id")
@why
@options.project
@options.as_json
def restore_command(as_json: bool, **arguments: object) -> None:
    """Recall a retired reflection again."""
    emit(restore(options.open_workspace(), StateRequest.parse(arguments)), as_json, _draw)


def _draw(out: Console, moved: Moved) -> None:
    out.print(f"{moved.id} is {moved.state}.")
