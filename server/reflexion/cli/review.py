"""`reflexion review`."""

from pathlib import Path
from typing import Any

import click

from reflexion.cli import options
from reflexion.cli.output import Screen, emit
from reflexion.service.base.files import read_document
from reflexion.service.gates.reports import reports_in, save_reflection_report, task_id_of
from reflexion.service.gates.review import Reviewed, ReviewRequest, review
from reflexion_store import InvalidInput
from reflexion_store.records import GateVerdict

FILE = click.Path(path_type=Path, allow_dash=True)
STDIN = Path("-")
STYLES = {GateVerdict.APPROVED: "green", GateVerdict.REVISE: "red"}


@click.command("review")
@click.option("--gate", required=True, help="Any name, such as pre-deploy or post-training.")
@click.option("--plan", required=True, type=FILE, help="The plan's file, or - for stdin.")
@click.option(
    "--max-reflect", "max_iterations", type=int, help="Revisions allowed; 0 skips. Default: 2."
)
@click.option(
    "--reports",
    type=click.Path(path_type=Path),
    help="A folder with earlier stages' reports. The gate's own is saved there.",
)
@click.option("--rubric", type=FILE, help="A file that says what to judge.")
@click.option("--task-id", help="Ties the rounds together. Default: the plan's file does.")
@click.option("--target-agent", help="Who should make the corrections.")
@click.option("--review", help="The review as XML or JSON, or - for stdin. No model is called.")
@options.project
@options.role
@options.as_json
def review_command(plan: Path, reports: Path | None, as_json: bool, **arguments: Any) -> None:
    """Review a plan before it is run.

    Exits 3 if it must be revised, or if no model could review it: then it prints the prompt to
    answer through --review. Otherwise it exits 0, and the work may go ahead.
    """
    gate, rubric, answer = arguments["gate"], arguments["rubric"], arguments["review"]
    if [str(plan), str(rubric), answer].count("-") > 1:
        raise InvalidInput("Only one of --plan, --rubric and --review can come from stdin.")
    workspace = options.open_workspace()
    arguments |= {
        "plan": _text_of(plan),
        "rubric": rubric and _text_of(rubric),
        "reports": reports and reports_in(reports, gate, but=plan.resolve()),
        "review": answer and options.piped_text(answer),
    }
    request = ReviewRequest.parse(arguments)
    if not request.task_id and plan != STDIN:
        task_id = task_id_of(workspace, request.project, gate, plan.resolve())
        request = request.model_copy(update={"task_id": task_id})
    reviewed = review(workspace, request)
    if reports:
        saved = f"The report is in {save_reflection_report(reviewed, reports)}."
        reviewed = reviewed.model_copy(update={"notes": [*reviewed.notes, saved]})
    emit(reviewed, as_json, _draw)
    if reviewed.verdict in (GateVerdict.REVISE, GateVerdict.NEEDS_REVIEW):
        raise click.exceptions.Exit(options.HONEST_NO)


def _text_of(file: Path) -> str:
    return options.piped_text("-") or "" if file == STDIN else read_document(file)


def _draw(out: Screen, reviewed: Reviewed) -> None:
    if reviewed.prompt:
        out.say(reviewed.prompt)
        out.heading("Needs a review. Run the same command again, with:")
        out.wrap(f"  --task-id {reviewed.task_id} --review - < reply.xml")
        return
    title = f"{reviewed.verdict.capitalize()}: {reviewed.gate}, round {reviewed.iteration}"
    out.wrap(title, f"bold {STYLES.get(reviewed.verdict, 'yellow')}")
    lessons = [("Lesson", lesson) for lesson in reviewed.lessons]
    out.grid(("Reasoning", reviewed.reasoning), *lessons, ("Task", reviewed.task_id))
    for number, each in enumerate(reviewed.corrections, 1):
        out.heading(f"Correction {number} ({each.priority})")
        out.grid(("Issue", each.issue), ("Change", each.recommendation), ("For", each.target_agent))
