"""`reflexion playbook`."""

from pathlib import Path

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import counted, emit, plain
from reflexion.service.lessons.playbook import (
    DEFAULT_BUDGET,
    Playbook,
    PlaybookRequest,
    playbook,
    write_playbook,
)


@click.command("playbook")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option(
    "--budget", type=int, help=f"The section's size in characters. Default: {DEFAULT_BUDGET}."
)
@options.project
@options.as_json
def playbook_command(file: Path | None, as_json: bool, **arguments: object) -> None:
    """Keep the proven lessons in a marked section of FILE, such as CLAUDE.md.

    Nothing outside the markers is touched. Without FILE, the section is printed.
    """
    workspace, request = options.open_workspace(), PlaybookRequest.parse(arguments)

    def draw(out: Console, book: Playbook) -> None:
        verdict = "Updated" if book.changed else "Up to date"
        news = f"{verdict}: {file}, {counted(book.lessons, 'lesson')}."
        out.print(plain(news if file else book.text), soft_wrap=True)

    emit(
        write_playbook(workspace, request, file) if file else playbook(workspace, request),
        as_json,
        draw,
    )
