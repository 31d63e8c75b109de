"""`reflexion query`."""

from functools import partial

import click
from rich.text import Text

from reflexion.cli import options
from reflexion.cli.output import STATE_STYLES, Screen, bar, counted, emit, one_line, plain
from reflexion.service.advice.recall import Explained, Recalled, explain, query
from reflexion.service.lessons.ranked import QueryRequest


@click.command("query")
@click.argument("text", required=False)
@click.option("--top-k", type=int, help="How many lessons at most. Default: 3.")
@click.option("--high-confidence-only", is_flag=True, help="Verified, or confidence from 0.8.")
@click.option("--min-relevance", type=float, help="0 gives the nearest lessons, however far.")
@options.root_cause_filter
@click.option("--explain", "explaining", is_flag=True, help="Why each candidate matched or not.")
@options.project
@options.role_filter
@options.scope
@options.as_json
def query_command(text: str | None, explaining: bool, as_json: bool, **arguments: object) -> None:
    """Recall the lessons and fixes that apply to an error, given as TEXT or on stdin."""
    request = QueryRequest.parse(arguments | {"query": options.piped_text(text)})
    workspace = options.open_workspace()
    if explaining:
        emit(explain(workspace, request), as_json, _draw_explained)
    else:
        everywhere = workspace.project(request.project).within(request.scope) is None
        emit(query(workspace, request), as_json, partial(draw_recalled, name_projects=everywhere))


def draw_recalled(out: Screen, recalled: Recalled, *, name_projects: bool = False) -> None:
    if not (recalled.matches or recalled.suggested_approaches):
        out.print("No lesson applies.")
    for match, lesson in zip(recalled.matches, recalled.applicable_lessons, strict=True):
        facts = [match.id, f"relevance {match.relevance:.2f}", str(match.root_cause)]
        facts.append(f"seen {counted(match.occurrences, 'time')}")
        if match.file:
            facts = [match.file, f"relevance {match.relevance:.2f}"]
        elif name_projects:
            facts.append(match.project)
        state = plain(match.state, STATE_STYLES.get(match.state, "dim"))
        out.say(lesson, "bold")
        out.print(Text.assemble(plain(f"  {', '.join(facts)}, ", "dim"), state), soft_wrap=True)
    for fix in recalled.fixes:
        record = f"worked {fix.worked} of {counted(fix.worked + fix.failed, 'time')}"
        out.say(fix.text, "" if "\n" in fix.text else "bold")
        out.wrap(f"  {fix.id}, {fix.kind}, {record}", "dim")
    said = [*recalled.applicable_lessons, *(fix.text for fix in recalled.fixes)]
    for title, items in (
        ("Try", [each for each in recalled.suggested_approaches if each not in said]),
        ("Avoid", recalled.approaches_to_avoid),
    ):
        if items:
            out.heading(title)
        for item in items:
            out.say("- " + item.replace("\n", "\n  "))


def _draw_explained(out: Screen, explained: Explained) -> None:
    mode = "words and meaning" if explained.semantic else "words only"
    threshold = f"{explained.threshold:.2f}"
    out.grid(("Focus", explained.focus), ("Compared", mode), ("Threshold", threshold))
    if not explained.candidates:
        out.print("\nNo stored failure is a candidate.")
    for each in explained.candidates:
        verdict, style = ("matched", "green") if each.matched else ("held back", "yellow")
        score = bar(out, each.relevance, style, 10)
        out.print(
            Text.assemble("\n", score, f" {each.relevance:.2f} ", (verdict, style), f" {each.id}")
        )
        out.indent(one_line(each.lesson, "bold"))
        for reason in each.reasons:
            out.wrap(f"  {reason}", "dim")
