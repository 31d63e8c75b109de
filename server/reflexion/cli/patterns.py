"""`reflexion patterns`, `suggest`, `accept`, `reject` and `playbook`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click
from rich.text import Text

from reflexion.cli import options
from reflexion.cli.output import Screen, bar, counted, emit, plain
from reflexion.cli.records import draw_reflections
from reflexion.patterns import Method
from reflexion.service.admin.decisions import AcceptRequest, Decided, accept, find_pattern, reject
from reflexion.service.advice.playbook import DEFAULT_BUDGET, Playbook, playbook, write_playbook
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.patterns import Pattern, Patterns, patterns, suggestions
from reflexion_store.records import PatternStatus

BAND_STYLES = {"high": "green", "review": "yellow", "emerging": "dim"}
MEMBERS_SHOWN = 5


class _FloatOrAuto(click.types.FloatParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value  # The request reads it, so that every door refuses in the same words.


_threshold = partial(click.option, "--threshold", type=_FloatOrAuto(), metavar="FLOAT|auto")


@click.command("patterns")
@_threshold(help="The least confidence to list; auto follows your decisions. Default: 0.7.")
@click.option("--max", "--max-patterns", "max_patterns", type=int, help="Default: 10.")
@click.option("--min-cluster-size", type=int, help="Default: 3.")
@click.option("--recent-window", type=int, help="How many cycles count as recent. Default: 50.")
@click.option("--method", type=click.Choice(get_args(Method)), help="Default: keyword.")
@click.option(
    "--status", type=click.Choice(list(map(str, PatternStatus))), help="Default: all but rejected."
)
@options.project
@options.scope
@options.result_of(patterns)
def patterns_command(out: Screen, found: Patterns) -> None:
    """List the themes that recur across reflections and roles."""
    for pattern in found.patterns:
        _draw_pattern(out, pattern)
        out.print()
    listed, below = counted(len(found.patterns), "pattern"), found.below_threshold
    summary = f"{listed} in {counted(found.analyzed, 'reflection')}."
    if below:
        summary += f" {below} more below the threshold: lower --threshold to see them."
    out.wrap(summary, "dim")


@click.command("accept")
@click.argument("id")
@click.option("--text", help="Your own wording of the lesson.")
@click.option("--edit", "editing", is_flag=True, help="Reword the lesson in your editor.")
@click.option(
    "--global",
    "is_global",
    flag_value=True,
    default=None,
    help="For every project, not only its own.",
)
@options.project
@options.as_json
def accept_command(editing: bool, as_json: bool, **arguments: object) -> None:
    """Make a pattern a lesson, which recall prefers and the playbook holds."""
    workspace, request = options.open_workspace(), AcceptRequest.parse(arguments)
    if editing:
        draft = request.text or find_pattern(workspace, request).suggested_lesson
        request = AcceptRequest.parse(arguments | {"text": click.edit(draft) or draft})
    emit(accept(workspace, request), as_json, _draw_decided)


@click.command("reject")
@click.argument("id")
@options.project
@options.result_of(reject)
def reject_command(out: Screen, decided: Decided) -> None:
    """Stop offering a pattern, however it grows."""
    _draw_decided(out, decided)


@click.command()
@click.argument("id", required=False)
@click.option("--all", "everything", is_flag=True, help="Print every candidate, and ask nothing.")
@_threshold(default="auto", help="Default: auto, which starts at 0.5 and follows your decisions.")
@options.project
@options.scope
@options.as_json
def suggest(id: str | None, everything: bool, as_json: bool, **arguments: object) -> None:
    """Review suggested lessons: one, all, or one by one at a terminal."""
    workspace = options.open_workspace()
    if id:
        pattern = workspace.call(find_pattern, {"id": id, "project": arguments["project"]})
        found = Patterns(analyzed=pattern.size, threshold=0, below_threshold=0, patterns=[pattern])
    else:
        wanted = arguments | {"status": PatternStatus.CANDIDATE, "max_patterns": sys.maxsize}
        found = workspace.call(suggestions, wanted)

    if found.patterns and sys.stdin.isatty() and not (id or everything or as_json):
        _review(workspace, found)
        return

    def draw(out: Screen, found: Patterns) -> None:
        for pattern in found.patterns:
            _draw_with_members(out, workspace, pattern)
        if found.patterns:
            out.wrap("Decide with `reflexion accept ID` or `reflexion reject ID`.", "dim")

    emit(found, as_json, draw)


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
    workspace = options.open_workspace()

    def draw(out: Screen, book: Playbook) -> None:
        verdict = "Updated" if book.changed else "Up to date"
        news = f"{verdict}: {file}, {counted(book.lessons, 'lesson')}."
        out.say(news if file else book.text)

    if file:
        emit(workspace.call(write_playbook, arguments, file), as_json, draw)
    else:
        emit(workspace.call(playbook, arguments), as_json, draw)


def _review(workspace: Workspace, found: Patterns) -> None:
    out, candidates = Screen(), found.patterns
    out.wrap(" ".join(found.notes), "dim")
    for number, pattern in enumerate(candidates, 1):
        out.rule(f"{number} of {len(candidates)}", align="left", style="dim")
        _draw_with_members(out, workspace, pattern)
        question = "[a]ccept, [e]dit and accept, accept [g]lobally, [r]eject, [s]kip, [q]uit"
        choice = click.prompt(question, "s", type=click.Choice("aegrsq"), show_choices=False)
        if choice == "q":
            return
        if choice == "r":
            _draw_decided(out, workspace.call(reject, {"id": pattern.id}))
        elif choice != "s":
            given = {"id": pattern.id, "is_global": choice == "g" or None}
            if choice == "e":
                given["text"] = click.prompt("Lesson", pattern.suggested_lesson, show_default=False)
            _draw_decided(out, workspace.call(accept, given))


def _draw_with_members(out: Screen, workspace: Workspace, pattern: Pattern) -> None:
    _draw_pattern(out, pattern)
    out.print()
    draw_reflections(out, workspace.store.reflections.among(pattern.reflection_ids[:MEMBERS_SHOWN]))
    out.print()


def _draw_pattern(out: Screen, pattern: Pattern) -> None:
    style = BAND_STYLES[pattern.band]
    # Cut rather than rounded, or 0.795 would read as 0.80 and yet not be `high`.
    score = f" {f'{pattern.confidence:.3f}'[:-1]} {pattern.band:8} "
    gauge = bar(out, pattern.confidence, style, 10)
    out.print(Text.assemble(gauge, (score, style), plain(pattern.theme, "bold")))
    roles = ", ".join(f"{role} {count}" for role, count in pattern.role_distribution.items())
    facts = [pattern.id, counted(pattern.size, "reflection")]
    facts.append(f"cross-role ({roles})" if pattern.cross_role else roles)
    if pattern.status is not PatternStatus.CANDIDATE:
        accepted = pattern.status is PatternStatus.ACCEPTED
        facts.append(f"accepted as {pattern.lesson_id}" if accepted else "rejected")
    for line in plain(pattern.suggested_lesson), plain("; ".join(facts), "dim"):
        out.indent(line)


def _draw_decided(out: Screen, decided: Decided) -> None:
    if lesson := decided.lesson:
        reach = " for every project" * lesson.is_global
        out.wrap(f"Accepted {decided.id} as {lesson.id}{reach}: {lesson.text}")
    else:
        out.print(f"Rejected {decided.id}.")
