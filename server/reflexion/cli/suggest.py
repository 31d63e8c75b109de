"""`reflexion suggest`."""

import sys

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.listing import draw_reflections
from reflexion.cli.output import console, emit, plain
from reflexion.cli.patterns import draw_decided, draw_pattern
from reflexion.service.lessons.decisions import (
    AcceptRequest,
    DecisionRequest,
    accept,
    find_pattern,
    reject,
)
from reflexion.service.lessons.mining import Pattern
from reflexion.service.lessons.patterns import Patterns, PatternsRequest, patterns
from reflexion.service.workspace import Workspace
from reflexion_store.records import PatternStatus

REVIEW_FROM = 0.5
MEMBERS_SHOWN = 5


@click.command()
@click.argument("id", required=False)
@click.option("--all", "everything", is_flag=True, help="Print every candidate, and ask nothing.")
@click.option("--threshold", type=float, default=REVIEW_FROM, show_default=True)
@options.project
@options.scope
@options.as_json
def suggest(id: str | None, everything: bool, as_json: bool, **arguments: object) -> None:
    """Review suggested lessons: one, all, or one by one at a terminal."""
    workspace = options.open_workspace()
    if id:
        request = DecisionRequest.parse({"id": id, "project": arguments["project"]})
        pattern = find_pattern(workspace, request)
        found = Patterns(analyzed=pattern.size, below_threshold=0, patterns=[pattern])
    else:
        wanted = arguments | {"status": PatternStatus.CANDIDATE, "max_patterns": sys.maxsize}
        found = patterns(workspace, PatternsRequest.parse(wanted))

    if found.patterns and sys.stdin.isatty() and not (id or everything or as_json):
        _review(workspace, found.patterns)
        return

    def draw(out: Console, found: Patterns) -> None:
        for pattern in found.patterns:
            _draw_with_members(out, workspace, pattern)
        if found.patterns:
            out.print(plain("Decide with `reflexion accept ID` or `reflexion reject ID`.", "dim"))

    emit(found, as_json, draw)


def _review(workspace: Workspace, candidates: list[Pattern]) -> None:
    out = console()
    for number, pattern in enumerate(candidates, 1):
        out.rule(f"{number} of {len(candidates)}", align="left", style="dim")
        _draw_with_members(out, workspace, pattern)
        question = "[a]ccept, [e]dit and accept, accept [g]lobally, [r]eject, [s]kip, [q]uit"
        choice = click.prompt(question, "s", type=click.Choice("aegrsq"), show_choices=False)
        if choice == "q":
            return
        if choice == "r":
            draw_decided(out, reject(workspace, DecisionRequest(id=pattern.id)))
        elif choice != "s":
            text = (
                click.prompt("Lesson", pattern.suggested_lesson, show_default=False)
                if choice == "e"
                else None
            )
            request = AcceptRequest.parse(
                {"id": pattern.id, "text": text, "is_global": choice == "g"}
            )
            draw_decided(out, accept(workspace, request))


def _draw_with_members(out: Console, workspace: Workspace, pattern: Pattern) -> None:
    draw_pattern(out, pattern)
    out.print()
    draw_reflections(out, workspace.store.reflections.among(pattern.reflection_ids[:MEMBERS_SHOWN]))
    out.print()
