"""`reflexion doctor`."""

from datetime import timedelta

import click
from rich.console import Console
from rich.table import Table

from reflexion.cli import options
from reflexion.cli.output import emit, plain, when
from reflexion.clients import claude_code, claude_desktop
from reflexion.hooks import log
from reflexion.service.doctor import Diagnosis, Examination, Health, doctor
from reflexion.service.workspace import Workspace
from reflexion_store.records import now

STYLES = {"ok": "green", "warning": "yellow", "error": "red"}
RECENT = timedelta(days=1)


@click.command("doctor")
@options.as_json
def doctor_command(as_json: bool) -> None:
    """Check the set-up, and download the embedding model."""
    more: list[tuple[str, Examination]] = [
        ("hook errors", _hook_errors),
        ("claude-code", lambda _: claude_code.examine()),
        ("claude-desktop", lambda _: claude_desktop.examine()),
    ]
    diagnosis = doctor(options.open_workspace(), more)
    emit(diagnosis, as_json, _draw)
    if not diagnosis.healthy:
        raise click.exceptions.Exit(1)


def _hook_errors(workspace: Workspace) -> tuple[Health, str]:
    if not (last := log.last_error()):
        return "ok", "none"
    moment, cause = last
    health: Health = "warning" if now() - moment < RECENT else "ok"
    return health, f"last at {when(moment)}: {cause} (from {log.log_file()})"


def _draw(out: Console, diagnosis: Diagnosis) -> None:
    table = Table.grid(padding=(0, 2))
    for is_label in (True, True, False):
        table.add_column(overflow="fold", no_wrap=is_label)
    for each in diagnosis.findings:
        table.add_row(plain(each.health, STYLES[each.health]), each.part, plain(each.detail))
    out.print(table)
