"""`reflexion import` and `reflexion export`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from rich import progress as bars
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import console, counted, emit, plain
from reflexion.service.base.arguments import WritingRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.transfer import commands
from reflexion.service.transfer.commands import Exported, ExportRequest, Imported, OnProgress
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
    with _progress_bar() as progress:
        request = WritingRequest.parse(arguments)
        stdin = sys.stdin.buffer if str(file) == "-" else None
        file = Path("stdin") if stdin else file
        imported = commands.import_file(
            options.open_workspace(), request, file, progress, stdin, cores=os.cpu_count() or 1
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
    workspace, request = options.open_workspace(), ExportRequest.parse(arguments)
    if str(file) == "-":
        for note in _export_to_stdout(workspace, request).notes:
            console(stderr=True).print(plain(f"Note: {note}", "dim"), soft_wrap=True)
        return

    def draw(out: Console, exported: Exported) -> None:
        rows = counted(exported.rows, "row" if request.trajectories else "record")
        out.print(plain(f"Wrote {rows} to {file}."), soft_wrap=True)

    emit(commands.export_file(workspace, request, file), as_json, draw)


def _export_to_stdout(workspace: Workspace, request: ExportRequest) -> Exported:
    try:
        exported = commands.export_stream(workspace, request, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # As under `| head`. Click ends quietly on it.
        raise
    except OSError as error:
        raise ReflexionError(
            f"Cannot write the export: {error.strerror}. It is incomplete; export elsewhere."
        ) from error
    return exported


@contextmanager
def _progress_bar() -> Iterator[OnProgress]:
    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    bar = bars.Progress(
        "{task.description}",
        *columns,
        console=console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task("Reading", total=None)

    def advance(stage: str, done: int, total: int) -> None:
        if bar.tasks[0].description != stage:
            bar.reset(task, description=stage)
        bar.update(task, completed=done, total=total)

    with bar:
        yield advance


def _draw_imported(out: Console, imported: Imported) -> None:
    waiting = f" ({imported.pending:,} with no reflection)" if imported.pending else ""
    news = (
        (imported.reflections, counted(imported.reflections, "new reflection")),
        (imported.merged, f"{imported.merged:,} merged"),
        (imported.failures, counted(imported.failures, "failure") + waiting),
        (imported.fixes, f"{imported.fixes:,} fix{'es' * (imported.fixes > 1)}"),
        (imported.lessons, counted(imported.lessons, "accepted lesson")),
        (imported.known, f"{imported.known:,} already there"),
    )
    told = ", ".join(text for count, text in news if count) or "no reflection or failure"
    out.print(f"Read {counted(imported.rows, 'row')}: {told}.", soft_wrap=True)
