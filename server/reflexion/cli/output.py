"""Prints results: as JSON for programs, or drawn for people.

Stored text always passes through `plain`, so that it is never read as markup or as escape codes.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import click
from rich.console import Console, ConsoleOptions, ConsoleRenderable, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from reflexion.service.base.arguments import Result
from reflexion.text.clean import printable

R = TypeVar("R", bound=Result)

PIPE_WIDTH = 120
_SAID_FIRST = f"{__name__}.said_first"
STATE_STYLES = {"verified": "green", "disputed": "yellow", "retired": "dim"}


class Screen(Console):
    """Under NO_COLOR or in a pipe there is no escape code at all, not even for bold."""

    def __init__(self, *, stderr: bool = False) -> None:
        is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
        super().__init__(
            stderr=stderr,
            color_system="auto" if is_terminal and not os.environ.get("NO_COLOR") else None,
            width=None if is_terminal or "COLUMNS" in os.environ else PIPE_WIDTH,
            markup=False,
            highlight=False,
            emoji=False,
        )
        self._line_is_open = False

    def print(self, *objects: Any, **options: Any) -> None:
        parts = (_Trimmed(each) if isinstance(each, Table | Padding) else each for each in objects)
        super().print(*parts, **options)

    def say(self, text: object, style: str = "") -> None:
        """No line is broken, so that it can be copied or searched for."""
        self.print(plain(text, style), soft_wrap=True)

    def wrap(self, text: object, style: str = "") -> None:
        """Lines are broken between words."""
        self.print(plain(text, style))

    def stream(self, text: str) -> None:
        """Pass on what a command prints, with its colours only where ours would be shown."""
        self.file.write(text if self.color_system else plain(text).plain)
        self.file.flush()
        self._line_is_open = not text.endswith("\n")

    def end_line(self) -> None:
        """After a stream, which may have stopped in the middle of a line."""
        if self._line_is_open:
            self.line()
        self._line_is_open = False

    def indent(self, text: Text, by: int = 2) -> None:
        self.print(Padding(text, (0, 0, 0, by), expand=False))

    def heading(self, text: str) -> None:
        self.line()
        self.wrap(text, "bold")

    def grid(self, *rows: tuple[str, object]) -> None:
        """Labels with their values. A row with nothing to say is left out."""
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        for label, value in rows:
            if value not in (None, ""):
                table.add_row(plain(label), value if isinstance(value, Text) else plain(value))
        self.print(table)


@dataclass(frozen=True)
class _Trimmed:
    """Rich fills a table's lines with spaces, which then end up in files and pasted text."""

    block: ConsoleRenderable

    def __rich_console__(self, out: Console, options: ConsoleOptions) -> RenderResult:
        for segments in out.render_lines(self.block, options, pad=False):
            line = Text.assemble(*((each.text, each.style or "") for each in segments))
            line.rstrip()
            yield line


def say_first(notes: list[str]) -> None:
    """Print notes on stderr before the command does its work. Its JSON will have them too."""
    click.get_current_context().meta[_SAID_FIRST] = notes
    for note in notes:
        Screen(stderr=True).say(f"Note: {note}", "yellow")


def emit(result: R, as_json: bool, draw: Callable[[Screen, R], None]) -> None:
    said = click.get_current_context().meta.get(_SAID_FIRST, [])
    notes = [note for note in result.notes if note not in said]
    if as_json:
        print_json(result.model_copy(update={"notes": [*said, *notes]}).model_dump(mode="json"))
        return
    out = Screen()
    draw(out, result)
    for note in notes:
        out.say(f"Note: {note}", "dim")


def print_json(data: object) -> None:
    is_utf8 = (sys.stdout.encoding or "").lower().startswith("utf")
    click.echo(json.dumps(data, indent=2, ensure_ascii=not is_utf8))


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)).replace("\r", ""), style)


def one_line(text: str, style: str = "") -> Text:
    line = plain(" ".join(text.split()), style)
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def bar(out: Screen, share: float, style: str = "cyan", width: int = 20) -> Text:
    full, empty = ("█", "░") if out.encoding.startswith("utf") else ("#", ".")
    filled = max(round(share * width), share > 0)
    return Text.assemble((full * filled, style), (empty * (width - filled), "dim"))


def columns(*headers: str, stretch: str | None = None) -> Table:
    """A table in which only the `stretch` column gives way to a narrow terminal."""
    table = Table(box=None, pad_edge=False, header_style="dim", expand=stretch is not None)
    for header in headers:
        table.add_column(header, no_wrap=header != stretch, ratio=1 if header == stretch else None)
    return table


@contextmanager
def progress_bar(first_stage: str, unit: str = "") -> Iterator[Callable[[str, int, int], None]]:
    """A bar at a terminal. Tell it a stage's name, how much of that is done, and of how much."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    out = Screen(stderr=True)
    parts = ("{task.description}", BarColumn(), MofNCompleteColumn(), unit, TimeRemainingColumn())
    with Progress(*parts, console=out, transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(first_stage, total=None)

        def advance(stage: str, done: int, total: int) -> None:
            if progress.tasks[0].description != stage:
                progress.reset(task, description=stage)
            progress.update(task, completed=done, total=total)

        yield advance


def when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def counted(count: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("x") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"
