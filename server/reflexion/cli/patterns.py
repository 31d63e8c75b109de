"""`reflexion patterns`, `accept` and `reject`."""

from typing import get_args

import click
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from reflexion.cli import options
from reflexion.cli.output import bar, counted, emit, plain
from reflexion.patterns import Method
from reflexion.service.lessons.decisions import (
    AcceptRequest,
    Decided,
    DecisionRequest,
    accept,
    find_pattern,
    reject,
)
from reflexion.service.lessons.mining import Pattern
from reflexion.service.lessons.patterns import Patterns, PatternsRequest, patterns
from reflexion_store.records import PatternStatus

BAND_STYLES = {"high": "green", "review": "yellow", "emerging": "dim"}


@click.command("patterns")
@click.option("--threshold", type=float, help="The least confidence to list. Default: 0.7.")
@click.option("--max", "--max-patterns", "max_patterns", type=int, help="Default: 10.")
@click.option("--min-cluster-size", type=int, help="Default: 3.")
@click.option("--recent-window", type=int, help="How many cycles count as recent. Default: 50.")
@click.option("--method", type=click.Choice(get_args(Method)), help="Default: keyword.")
@click.option(
    "--status", type=click.Choice(list(map(str, PatternStatus))), help="Default: all but rejected."
)
@options.project
@options.scope
@options.as_json
def patterns_command(as_json: bool, **arguments: object) -> None:
    """List the themes that recur across reflections and roles."""
    emit(patterns(options.open_workspace(), PatternsRequest.parse(arguments)), as_json, _draw_all)


@click.command("accept")
@click.argument("id")
@click.option("--text", help="Your own wording of the lesson.")
@click.option("--edit", "editing", is_flag=True, help="Reword the lesson in your editor.")
@click.option("--global", "is_global", is_flag=True, help="For every project, not only its own.")
@options.project
@options.as_json
def accept_command(editing: bool, as_json: bool, **arguments: object) -> None:
    """Make a pattern a lesson, which recall prefers and the playbook holds."""
    workspace, request = options.open_workspace(), AcceptRequest.parse(arguments)
    if editing:
        draft = request.text or find_pattern(workspace, request).suggested_lesson
        request = AcceptRequest.parse(arguments | {"text": click.edit(draft) or draft})
    emit(accept(workspace, request), as_json, draw_decided)


@click.command("reject")
@click.argument("id")
@options.project
@options.as_json
def reject_command(as_json: bool, **arguments: object) -> None:
    """Stop offering a pattern, however it grows."""
    emit(reject(options.open_workspace(), DecisionRequest.parse(arguments)), as_json, draw_decided)


def _draw_all(out: Console, found: Patterns) -> None:
    for pattern in found.patterns:
        draw_pattern(out, pattern)
        out.print()
    summary = (
        f"{counted(len(found.patterns), 'pattern')} in {counted(found.analyzed, 'reflection')}."
    )
    if found.below_threshold:
        summary += (
            f" {found.below_threshold} more below the threshold: lower --threshold to see them."
        )
    out.print(plain(summary, "dim"))


def draw_pattern(out: Console, pattern: Pattern) -> None:
    style = BAND_STYLES[pattern.band]
    # Cut rather than rounded, or 0.795 would read as 0.80 and yet not be `high`.
    score = f" {f'{pattern.confidence:.3f}'[:-1]} {pattern.band:8} "
    out.print(
        Text.assemble(
            bar(out, pattern.confidence, style, 10), (score, style), plain(pattern.theme, "bold")
        )
    )
    roles = ", ".join(f"{role} {count}" for role, count in pattern.role_distribution.items())
    facts = [pattern.id, counted(pattern.size, "reflection")]
    facts.append(f"cross-role ({roles})" if pattern.cross_role else roles)
    if pattern.status is not PatternStatus.CANDIDATE:
        accepted = pattern.status is PatternStatus.ACCEPTED
        facts.append(f"accepted as {pattern.lesson_id}" if accepted else "rejected")
    for line in plain(pattern.suggested_lesson), plain("; ".join(facts), "dim"):
        out.print(Padding(line, (0, 0, 0, 2), expand=False))


def draw_decided(out: Console, decided: Decided) -> None:
    if lesson := decided.lesson:
        reach = " for every project" * lesson.is_global
        out.print(plain(f"Accepted {decided.id} as {lesson.id}{reach}: {lesson.text}"))
    else:
        out.print(f"Rejected {decided.id}.")
