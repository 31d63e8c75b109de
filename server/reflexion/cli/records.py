"""`reflexion list` and `show`."""

import click
from rich.text import Text

from reflexion.cli import options
from reflexion.cli.output import STATE_STYLES, Screen, columns, counted, one_line, plain, when
from reflexion.service.admin.show import Listed, Story, list_records, show
from reflexion.service.lessons.files import LessonFile
from reflexion.service.lessons.fix_text import is_cause_named
from reflexion.service.lessons.fixes import JudgedFix
from reflexion.text.errors import focus
from reflexion.text.shorten import SHORT_ID, clip, shorten
from reflexion_store.records import (
    AcceptedLesson,
    ActKind,
    Applied,
    Episode,
    Event,
    EventKind,
    Failure,
    LinkType,
    Moment,
    Reflection,
    Showing,
    State,
)

APPLIED = {
    Applied.YES: "applied",
    Applied.NO: "not applied",
    Applied.UNKNOWN: "not seen to be applied",
}
DIFF_STYLES = {"+": "green", "-": "red"}


@click.command("list")
@click.option("--limit", type=int, help="Default: 20.")
@click.option("--offset", type=int, help="How many to skip, for the next page.")
@click.option("--state", type=click.Choice(list(map(str, State))), help="Only this state.")
@options.root_cause_filter
@click.option("--pending", is_flag=True, help="List the failures with no reflection instead.")
@click.option("--fixes", is_flag=True, help="List only fixes.")
@options.project
@options.role_filter
@options.scope
@options.result_of(list_records)
def list_command(out: Screen, listed: Listed) -> None:
    """List reflections, fixes and lessons, newest first, and the checkout's lesson files."""
    # A rule has a reflection behind it, for stats and patterns. To a person the two are one.
    rules = {name for each in listed.lessons if each.said for name in (each.source_id, each.text)}
    reflections = [each for each in listed.reflections if rules.isdisjoint((each.id, each.lesson))]
    if reflections:
        draw_reflections(out, reflections)
    elif listed.failures:
        table = columns("id", "when", "failure", stretch="failure")
        for each in listed.failures:
            told = filter(None, [each.command and clip(each.command, 24), focus(each.error)])
            table.add_row(each.id[:SHORT_ID], when(each.created_at), one_line(": ".join(told)))
        out.print(table)
    elif not (listed.fixes or listed.lessons or listed.files):
        out.print("Nothing to list. `--scope all` looks in every project.")
    _draw_more(out, len(listed.reflections or listed.failures), listed.total, "")
    follows = bool(reflections or listed.failures)
    for page, total, noun, draw in (
        (listed.fixes, listed.total_fixes, " fixes", _draw_fixes),
        (listed.lessons, listed.total_lessons, " lessons", _draw_lessons),
        (listed.files, listed.total_files, " files", _draw_files),
    ):
        if page:
            out.line(follows)
            draw(out, listed)
            _draw_more(out, len(page), total, noun)
            follows = True


def draw_reflections(out: Screen, reflections: list[Reflection]) -> None:
    table = columns("id", "role", "state", "seen", "lesson", stretch="lesson")
    for each in reflections:
        state = plain(each.state, STATE_STYLES.get(each.state, ""))
        table.add_row(
            each.id[:SHORT_ID],
            plain(each.role),
            state,
            str(each.occurrences),
            one_line(each.lesson),
        )
    out.print(table)


def _draw_more(out: Screen, shown: int, total: int, noun: str) -> None:
    if 0 < shown < total:
        out.wrap(f"{shown} of {total:,}{noun}. --limit and --offset show more.", "dim")


def _draw_lessons(out: Screen, listed: Listed) -> None:
    table = columns("id", "kind", "lesson", stretch="lesson")
    for each in listed.lessons:
        kind = "rule" if each.said else "pinned" if each.pinned else "accepted"
        kind += ", global" * each.is_global + ", holds" * bool(each.before)
        table.add_row(
            each.id,
            "retired" if each.retired else kind + ", disputed" * each.disputed,
            one_line(each.text),
        )
    out.print(table)


def _draw_files(out: Screen, listed: Listed) -> None:
    table = columns("file", "when", "lesson", stretch="lesson")
    for each in listed.files:
        answers = "pinned" if each.pinned else counted(len(each.errors), "error")
        answers = "before an act" if each.before and not each.errors else answers
        table.add_row(plain(each.id), answers, one_line(each.text))
    out.print(table)


def _draw_fixes(out: Screen, listed: Listed) -> None:
    table = columns("id", "kind", "worked", "cause", "fix", stretch="fix")
    for fix in listed.fixes:
        cause = fix.cause if is_cause_named(fix) else fix.job
        record = f"{fix.worked} of {fix.worked + fix.failed}"
        table.add_row(
            fix.id[:SHORT_ID], fix.kind, record, plain(clip(cause, 30)), one_line(fix.text)
        )
        if fix.withheld:
            table.add_row("", "", "", "", plain(f"Withheld: {fix.withheld}.", "yellow"))
    out.print(table)


@click.command("show")
@click.argument("id")
@options.project
@options.result_of(show)
def show_command(out: Screen, story: Story) -> None:
    """Tell the story of a reflection, a failure, a fix or a lesson, or print a lesson file."""
    if story.file:
        _draw_file(out, story.file)
    if story.lesson:
        _draw_lesson(out, story.lesson, story.members)
    if story.fix:
        out.say(story.fix.text.partition("\n")[0], "bold")
        _draw_fix(out, story.fix)
    if story.reflection:
        _draw_reflection(out, story.reflection, story)
    for failure in story.failures:
        _draw_failure(out, failure)
    for episode in story.episodes:
        _draw_episode(out, episode)
    for fix in story.fixes:
        _draw_fix(out, fix)
    history = [(each.created_at, _happened(each)) for each in story.events]
    history += [(each.created_at, _came_of(each)) for each in story.showings]
    if history:
        out.heading("History")
        out.grid(*((when(at), what) for at, what in sorted(history)))


def _draw_file(out: Screen, file: LessonFile) -> None:
    out.say(file.text, "bold")
    occasions = [("When", e) for e in file.errors or ["a conversation starts"] * file.pinned]
    out.grid(("File", file.file), *occasions, *(("Before", each) for each in file.before))


def _draw_lesson(out: Screen, lesson: AcceptedLesson, members: list[Reflection]) -> None:
    state = ", retired" if lesson.retired else ", disputed" * lesson.disputed
    out.wrap(f"{lesson.id}{state}  {lesson.text}", "bold")
    reach = "every project" if lesson.is_global else lesson.project
    out.grid(
        ("Kind", "Your rule") if lesson.said else ("Theme", lesson.theme),
        ("For", reach),
        *(("Before", each) for each in lesson.before),
        ("You said", lesson.said),
        ("Said again", counted(lesson.said_again, "time") if lesson.said_again else None),
        ("Kept" if lesson.said else "Accepted", when(lesson.created_at)),
    )
    if members and not lesson.said:  # A rule's reflection only repeats it.
        out.heading("Drawn from")
        draw_reflections(out, members)


def _draw_reflection(out: Screen, reflection: Reflection, story: Story) -> None:
    out.wrap(reflection.lesson, "bold")
    record = (
        f"seen {counted(reflection.occurrences, 'time')}, "
        f"shown at a failure {counted(story.times_shown, 'time')}, "
        f"helped {counted(story.times_helped, 'time')}"
    )
    ties = [link for link in story.links if link.type in (LinkType.SUPERSEDES, LinkType.SUPPORTS)]
    out.grid(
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


def _draw_failure(out: Screen, failure: Failure) -> None:
    out.heading(f"Failure {failure.id}" + ", flaky" * failure.flaky)
    out.grid(
        ("When", f"{when(failure.created_at)}, cycle {failure.cycle}, as {failure.role}"),
        ("Task", failure.task),
        ("Error", shorten(failure.error, 700)),
        *(("Tried", attempt) for attempt in failure.previous_attempts),
        ("No lesson", failure.declined),
    )


def _draw_episode(out: Screen, episode: Episode) -> None:
    out.heading(f"What followed {episode.failure_id}")
    rows: list[tuple[str, Text]] = []
    for step in episode.steps:
        text = _diff(step.text) if step.kind is ActKind.EDITED else plain(step.text)
        rows.append((step.kind.capitalize(), text + plain(f"\n{step.error}".rstrip(), "dim")))
    ending = "That got past the error." if episode.passed else "No pass was seen."
    out.grid(*rows, ("End", ending))


def _diff(diff: str) -> Text:
    return Text("\n").join(plain(line, DIFF_STYLES.get(line[:1], "")) for line in diff.splitlines())


def _draw_fix(out: Screen, fix: JudgedFix) -> None:
    out.heading(f"Fix {fix.id} of {fix.failure_id}" + ", retired" * fix.retired)
    out.grid(
        ("When", when(fix.created_at)),
        (
            "Kind",
            f"{fix.kind}, which worked {counted(fix.worked, 'time')} and failed {fix.failed}",
        ),
        ("Offered", f"No: {fix.withheld}." if fix.withheld else "Yes, when its cause returns."),
        ("Cause", fix.cause if is_cause_named(fix) else None),
        ("Job", fix.job),
        *(("Ran", command) for command in fix.commands),
        ("Changed", ", ".join(fix.files)),
        ("Diff", _diff(fix.diff) or None),
    )


def _happened(event: Event) -> str:
    what = "helped" if event.kind is EventKind.HELPED else f"now {event.state}"
    return f"{what}: {event.cause}"


def _came_of(showing: Showing) -> str:
    if showing.moment in (Moment.BEFORE, Moment.ACT):
        return "held a call" if showing.moment is Moment.BEFORE else "told along with a call"
    if showing.moment is Moment.WRITING and not showing.failure_id:
        return "worded by the agent"
    if not showing.failure_id:
        return f"told at a {showing.moment}"
    how = "written for" if showing.moment is Moment.WRITING else "told at"
    outcome = "then passed" if showing.passed else "no pass seen"
    return f"{how} {showing.failure_id[:SHORT_ID]}: {APPLIED[showing.applied]}, {outcome}"
