"""`reflexion briefing`, `pin`, `unpin` and `share`."""

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import emit, plain
from reflexion.service.admin.lifecycle import Pinned, PinRequest, UnpinRequest, pin, unpin
from reflexion.service.admin.share import Shared, ShareRequest, share
from reflexion.service.advice.briefing import Briefing, briefing
from reflexion.service.base.arguments import Request


@click.command("briefing")
@options.project
@options.as_json
def briefing_command(as_json: bool, **arguments: object) -> None:
    """Print what the next conversation will be told at its start."""
    emit(briefing(options.open_workspace(), Request.parse(arguments)), as_json, _draw_briefing)


@click.command("pin")
@click.argument("text", metavar="TEXT|ID")
@click.option(
    "--before",
    multiple=True,
    metavar="COMMAND|GLOB",
    help="Tell it before this act instead, such as 'git push' or 'src/**/*.gen.ts'. Repeatable.",
)
@click.option("--global", "is_global", is_flag=True, help="Keep it for every project.")
@options.project
@options.as_json
def pin_command(text: str, as_json: bool, **arguments: object) -> None:
    """Make a lesson that every briefing holds, from words, a reflection, a fix or a lesson."""
    request = PinRequest.parse({"text": options.piped_text(text), **arguments})
    emit(pin(options.open_workspace(), request), as_json, _draw_pinned)


@click.command("unpin")
@click.argument("id")
@options.project
@options.as_json
def unpin_command(as_json: bool, **arguments: object) -> None:
    """Undo a pin. ID is the lesson's, or that of what it was made from.

    A lesson that `pin` made is retired, and `restore` brings it back.
    """
    emit(unpin(options.open_workspace(), UnpinRequest.parse(arguments)), as_json, _draw_pinned)


@click.command("share")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@options.project
@options.as_json
def share_command(as_json: bool, **arguments: object) -> None:
    """Write lessons, reflections or fixes to .reflexion/lessons/, for you to commit."""
    emit(share(options.open_workspace(), ShareRequest.parse(arguments)), as_json, _draw_shared)


def _draw_shared(out: Console, shared: Shared) -> None:
    for file in dict.fromkeys(each.file for each in shared.files):
        out.print(plain(file), soft_wrap=True)
    out.print(plain("Review and commit, and every clone recalls it.", "dim"))


def _draw_briefing(out: Console, told: Briefing) -> None:
    nothing = "The next conversation is told nothing. `reflexion pin TEXT` adds a lesson."
    out.print(plain(told.text or nothing), soft_wrap=True)
    if pinned := [*(each.id for each in told.pinned), *(each.id for each in told.files)]:
        out.print(plain(f"Pinned: {', '.join(pinned)}", "dim"))
    if told.held:
        out.print(plain(f"Told before an act instead: {', '.join(told.held)}", "dim"))


def _draw_pinned(out: Console, pinned: Pinned) -> None:
    lesson = pinned.lesson
    out.print(
        plain(f"{'Pinned' if lesson.pinned else 'Unpinned'} {lesson.id}: {lesson.text}"),
        soft_wrap=True,
    )
