"""`reflexion import` and `reflexion export`."""

import os
import sys
from pathlib import Path

import click

from reflexion.cli import options
from reflexion.cli.output import Screen, counted, emit, progress_bar
from reflexion.service.transfer import commands
from reflexion.service.transfer.commands import Exported, Imported
from reflexion_store import ReflexionError


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option("--project", help="Put everything into this project. Default: each row's, or this.")
@click.option("--role", help="The role of rows that name none. Default: agent.")
@options.as_json
def import_command(file: Path, as_json: bool, **arguments: object) -> None:
    """Read a backup, a rotation.json, or rows of JSON, JSON Lines or CSV.

    A row needs a `lesson` or an `error`. Text is redacted, no model is called, and importing
    again adds nothing. FILE may be `-`, for stdin.
    """
    workspace, stdin = options.open_workspace(), sys.stdin.buffer if str(file) == "-" else None
    file, cores = Path("stdin") if stdin else file, os.cpu_count() or 1
    with progress_bar("Reading") as progress:
        imported = workspace.call(
            commands.import_file, arguments, file, progress, stdin, cores=cores
        )
    emit(imported, as_json, _draw_imported)


@click.command("export")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path), default="-")
@click.option(
    "--trajectories", is_flag=True, help="One row for each failure, with reflection and outcome."
)
@click.option("--project", help="Only this project. Default: every project.")
@options.as_json
def export_command(file: Path, as_json: bool, **arguments: object) -> None:
    """Write a complete backup, as JSON Lines, to FILE or to stdout."""
    workspace = options.open_workspace()

    def draw(out: Screen, exported: Exported) -> None:
        rows = counted(exported.rows, "row" if arguments["trajectories"] else "record")
        out.say(f"Wrote {rows} to {file}.")

    if str(file) != "-":
        emit(workspace.call(commands.export_file, arguments, file), as_json, draw)
        return
    try:
        exported = workspace.call(commands.export_stream, arguments, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # As under `| head`. Click ends quietly on it.
        raise
    except OSError as error:
        raise ReflexionError(
            f"Cannot write the export: {error.strerror}. It is incomplete; export elsewhere."
        ) from error
    for note in exported.notes:
        Screen(stderr=True).say(f"Note: {note}", "dim")


def _draw_imported(out: Screen, imported: Imported) -> None:
    waiting = f" ({imported.pending:,} with no reflection)" if imported.pending else ""
    news = (
        (imported.reflections, counted(imported.reflections, "new reflection")),
        (imported.merged, f"{imported.merged:,} merged"),
        (imported.failures, counted(imported.failures, "failure") + waiting),
        (imported.fixes, counted(imported.fixes, "fix")),
        (imported.lessons, counted(imported.lessons, "accepted lesson")),
        (imported.known, f"{imported.known:,} already there"),
    )
    told = ", ".join(text for count, text in news if count) or "no reflection or failure"
    out.say(f"Read {counted(imported.rows, 'row')}: {told}.")
