"""`reflexion show`."""

import click
from rich.console import Console
from rich.text import Text

from reflexion.cli import options
from reflexion.cli.listing import draw_reflections
from reflexion.cli.output import (
    STATE_STYLES,
    counted,
    emit,
    grid,
    heading,
    plain,
    when,
)
from reflexion.service.upkeep.stories import (
    ShowRequest,
    Story,
    show,
)
from reflexion_store.records import (
    Event,
    EventKind,
    Failure,
    Fix,
    Lesson,
    LinkType,
    Reflection,
)
from reflexion_store.search import shorten

DIFF_STYLES = {"+": "green", "-": "red"}


@click.command("show")
@click.argument("id")
@options.project
@options.as_json
def show_command(as_json: bool, **arguments: object) -> None:
    """Tell the story of a reflection, a failure or a lesson."""
    emit(show(options.open_workspace(), ShowRequest.parse(arguments)), as_json, _draw_story)


def _draw_story(out: Console, story: Story) -> None:
    if story.lesson:
        _draw_lesson(out, story.lesson, story.members)
    if story.reflection:
        _draw_reflection(out, story.reflection, story)
    for failure in story.failures:
        _draw_failure(out, failure)
    for fix in story.fixes:
        _draw_fix(out, fix)
    if story.events:
        heading(out, "History")
        out.print(grid(*((when(each.created_at), _told(each)) for each in story.events[::-1])))


def _draw_lesson(out: Console, lesson: Lesson, members: list[Reflection]) -> None:
    out.print(plain(f"{lesson.id}  {lesson.text}", "bold"))
    reach = "every project" if lesson.is_global else lesson.project
    out.print(grid(("Theme", lesson.theme), ("For", reach), ("Accepted", when(lesson.created_at))))
    heading(out, "Drawn from")
    draw_reflections(out, members)


def _draw_reflection(out: Console, reflection: Reflection, story: Story) -> None:
    out.print(plain(reflection.lesson, "bold"))
    record = (
        f"seen {counted(reflection.occurrences, 'time')}, "
        f"shown for the same error {counted(story.times_shown, 'time')}, "
        f"helped {counted(story.times_helped, 'time')}"
    )
    ties = [link for link in story.links if link.type in (LinkType.SUPERSEDES, LinkType.SUPPORTS)]
    out.print(
        grid(
            ("Reflection", f"{reflection.id}, {reflection.outcome}, in {reflection.project}"),
            ("State", plain(reflection.state, STATE_STYLES.get(reflection.state, ""))),
            ("Why it failed", reflection.why_it_failed),
            ("Next time", reflection.next_time_approach),
            ("What worked", reflection.what_worked),
            ("Root cause", f"{reflection.root_cause}, confidence {reflection.confidence}"),
            (
                "Written",
                f"{when(reflection.created_at)} by {reflection.model}, as {reflection.role}",
            ),
            ("Record", record),
            *(("Link", f"{link.from_id} {link.type} {link.to_id}") for link in ties),
        )
    )


def _draw_failure(out: Console, failure: Failure) -> None:
    heading(out, f"Failure {failure.id}" + ", flaky" * failure.flaky)
    out.print(
        grid(
            ("When", f"{when(failure.created_at)}, cycle {failure.cycle}, as {failure.role}"),
            ("Task", failure.task),
            ("Error", shorten(failure.error, 700)),
            *(("Tried", attempt) for attempt in failure.previous_attempts),
        )
    )


def _draw_fix(out: Console, fix: Fix) -> None:
    heading(out, f"Fix of {fix.failure_id}")
    diff = Text("\n").join(
        plain(line, DIFF_STYLES.get(line[:1], "")) for line in fix.diff.splitlines()
    )
    out.print(
        grid(
            ("When", when(fix.created_at)),
            *(("Ran", command) for command in fix.commands),
            ("Changed", ", ".join(fix.files)),
            ("Diff", diff or None),
        )
    )


def _told(event: Event) -> str:
    match event.kind:
        case EventKind.SHOWN:
            return f"shown for {event.failure_id}"
        case EventKind.HELPED:
            return f"helped: {event.cause}"
        case EventKind.MOVED:
            return f"now {event.state}: {event.cause}"
