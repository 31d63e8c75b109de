"""`reflexion doctor`."""

import click
from rich.console import Console
from rich.table import Table

from reflexion.cli import options
from reflexion.cli.output import emit, plain
from reflexion.service.doctor import Diagnosis, doctor

STYLES = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command("doctor")
@options.as_json
def doctor_command(as_json: bool) -> None:
    """Check the set-up, and download the embedding model."""
    diagnosis = doctor(options.open_workspace())
    emit(diagnosis, as_json, _draw)
    if not diagnosis.healthy:
        raise click.exceptions.Exit(1)


def _draw(out: Console, diagnosis: Diagnosis) -> None:
    table = Table.grid(padding=(0, 2))
    for _ in range(3):
        table.add_column(overflow="fold")
    for each in diagnosis.findings:
        table.add_row(plain(each.health, STYLES[each.health]), each.part, plain(each.detail))
    out.print(table)
