"""`reflexion briefing`, `pin`, `unpin` and `share`."""

import click

from reflexion.cli import options
from reflexion.cli.output import Screen, emit
from reflexion.service.admin.lifecycle import Pinned, pin, unpin
from reflexion.service.admin.share import Shared, share
from reflexion.service.advice.briefing import Briefing, briefing


@click.command("briefing")
@options.project
@options.result_of(briefing)
def briefing_command(out: Screen, told: Briefing) -> None:
    """Print what the next conversation will be told at its start."""
    nothing = "The next conversation is told nothing. `reflexion pin TEXT` adds a lesson."
    nothing = "The next conversation is told nothing at its start." if told.held else nothing
    out.say(told.text or nothing)
    ids = [*(each.id for each in told.pinned), *(each.id for each in told.files)]
    if pinned := [each for each in ids if each not in told.held]:
        out.wrap(f"Pinned: {', '.join(pinned)}", "dim")
    if told.held:
        out.wrap(f"Told before an act instead: {', '.join(told.held)}", "dim")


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
    arguments["text"] = options.piped_text(text)
    emit(options.open_workspace().call(pin, arguments), as_json, _draw_pinned)


@click.command("unpin")
@click.argument("id")
@options.project
@options.result_of(unpin)
def unpin_command(out: Screen, unpinned: Pinned) -> None:
    """Undo a pin. ID is the lesson's, or that of what it was made from.

    A lesson that `pin` made is retired, and `restore` brings it back.
    """
    _draw_pinned(out, unpinned)


@click.command("share")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@options.project
@options.result_of(share)
def share_command(out: Screen, shared: Shared) -> None:
    """Write lessons, reflections or fixes to .reflexion/lessons/, for you to commit."""
    for file in dict.fromkeys(each.file for each in shared.files):
        out.say(file)
    out.wrap("Review and commit, and every clone recalls it.", "dim")


def _draw_pinned(out: Screen, pinned: Pinned) -> None:
    lesson, done = pinned.lesson, "Pinned" if pinned.lesson.pinned else "Unpinned"
    out.say(f"{done} {lesson.id}: {lesson.text}")
