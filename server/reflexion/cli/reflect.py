"""`reflexion reflect`, `reflexion generate` and `reflexion note`."""

import sys
from typing import Any

import click

from reflexion.cli import options
from reflexion.cli.output import Screen, columns, counted, emit, plain, print_json
from reflexion.service.base.arguments import ScopedRequest
from reflexion.service.lessons.generate import ANSWER_THE_PROMPT, Generated, generate
from reflexion.service.lessons.reflect import (
    Plan,
    Reflected,
    ReflectRequest,
    generate_pending,
    reflect,
)
from reflexion.service.lessons.waiting import Waiting
from reflexion.text.shorten import clip


@click.command("reflect")
@click.option("--limit", type=int, help="Ask about at most so many causes. Default: 20.")
@click.option("--backend", metavar="NAME", help="Use this backend, such as claude-cli.")
@click.option("--dry-run", is_flag=True, help="List the causes, and ask no model.")
@click.option("--yes", is_flag=True, help="Do not ask before the calls are made.")
@options.project
@options.scope
@options.as_json
def reflect_command(as_json: bool, yes: bool, **arguments: object) -> None:
    """Have a model write lessons on the failures that cost the most.

    It takes the causes that came back or cost a long struggle, and makes one call for each.
    """
    request, out = ReflectRequest.parse(arguments), Screen(stderr=as_json)
    numbers = list[str]()

    def confirm(plan: Plan) -> None:
        numbers.extend(f"{n}/{len(plan.causes)}" for n in range(len(plan.causes), 0, -1))
        _draw_plan(out, plan, with_causes=request.dry_run)
        if not (yes or request.dry_run):
            if not (sys.stdin and sys.stdin.isatty()):
                raise click.UsageError("Nobody is there to confirm. Add --yes to make the calls.")
            click.confirm("Go on?", default=True, abort=True, err=True)

    def progress(cause: Waiting, result: Generated) -> None:
        out.say(f"{numbers.pop()}  {clip(cause.cause, 90)}", "cyan")
        written = result.reflection and f"{result.reflection.id}: {result.reflection.lesson}"
        out.wrap(f"  {written or result.notes[0]}", "" if written else "dim")

    options.treat_termination_as_interrupt()
    reflected = reflect(options.open_workspace(), request, confirm, progress)
    emit(reflected, as_json, _draw_reflected)
    if reflected.interrupted:
        raise click.exceptions.Exit(options.INTERRUPTED)
    if reflected.asked > reflected.stored + reflected.declined:
        raise click.exceptions.Exit(options.HONEST_NO)


def _draw_plan(out: Screen, plan: Plan, *, with_causes: bool) -> None:
    calls = counted(len(plan.causes), "call")
    waiting = f"the costliest of {counted(plan.waiting, 'waiting cause')}"
    out.wrap(f"This takes {calls} to {plan.model or 'a model'}, for {waiting}.")
    if with_causes:
        table = columns("Commands", "Sessions", "Cause", stretch="Cause")
        for each in plan.causes:
            table.add_row(f"{each.commands:,}", f"{each.sessions:,}", plain(each.cause))
        out.print(table)


def _draw_reflected(out: Screen, done: Reflected) -> None:
    if done.asked:
        out.print(f"Stored {counted(done.stored, 'lesson')}, and declined {done.declined}.")
        out.print(f"{counted(done.remaining, 'cause')} left.")
    elif not done.remaining:
        out.print("No cause waits for a lesson. `reflexion learn` finds some in past sessions.")
    if done.interrupted:
        out.wrap("Stopped. `reflexion reflect` goes on from here.", "yellow")


@click.command("generate")
@click.option("--task", help="What was being done.")
@click.option("--error", help="The failing output. Default: stdin.")
@click.option("--failure-id", help="A stored failure, instead of --task and --error.")
@click.option("--what-worked", help="Instead of --error: note a success.")
@click.option("--task-id", help="Ties the attempts at one task together.")
@click.option("--stack-trace", help="The trace, if the error does not hold it.")
@click.option("--code", help="The code that failed.")
@click.option(
    "--previous-attempts",
    "--attempt",
    multiple=True,
    help="Something that was tried and failed. Repeat it, or give a JSON list.",
)
@click.option("--cycle", type=int, help="Default: the task's, else the next.")
@click.option("--analysis", help="The findings as XML or JSON, or - for stdin. No model is called.")
@click.option("--lesson", help="Instead of --analysis: only its lesson.")
@click.option("--pending", is_flag=True, help="Reflect on every failure that still waits.")
@options.project
@options.role
@options.as_json
def generate_command(as_json: bool, pending: bool, lesson: str | None, **arguments: Any) -> None:
    """Store a failure and reflect on it.

    With no model, no --analysis and no --lesson, it prints the prompt to answer, and exits 3.
    """
    analysis, attempts = arguments["analysis"], arguments["previous_attempts"]
    if analysis is not None and lesson is not None:
        raise click.UsageError("Give --analysis or --lesson, not both.")
    if pending:
        results = _pending(ScopedRequest.parse({"project": arguments["project"]}), as_json)
    else:
        if not (arguments["failure_id"] or arguments["what_worked"] or analysis == "-"):
            arguments["error"] = options.piped_text(arguments["error"])
        reply = analysis and options.piped_text(analysis)
        arguments["analysis"] = reply if lesson is None else {"lesson": lesson}
        arguments["previous_attempts"] = attempts[0] if len(attempts) == 1 else attempts
        results = [options.open_workspace().call(generate, arguments)]
        if as_json or not results[0].prompt:
            emit(results[0], as_json, draw_generated)
        else:
            _draw_waiting(Screen(), results[0], with_prompt=not analysis)
    if any(result.status == "needs_analysis" for result in results):
        raise click.exceptions.Exit(options.HONEST_NO)


@click.command()
@click.argument("text")
@click.option("--task", help="What was being done. Default: the text.")
@click.option("--task-id", help="Ties the work on one task together.")
@click.option("--cycle", type=int, help="Default: the task's, else the next.")
@options.project
@options.role
@options.as_json
def note(text: str, task: str | None, as_json: bool, **arguments: object) -> None:
    """Store what worked, as a reflection on a success."""
    what_worked = options.piped_text(text) or ""
    arguments |= {"what_worked": what_worked, "task": task or what_worked}
    emit(options.open_workspace().call(generate, arguments), as_json, draw_generated)


def reflecting_command(failure_id: str, answer: str = '--lesson "..."') -> str:
    return f"reflexion generate --failure-id {failure_id} {answer}"


def draw_generated(out: Screen, result: Generated) -> None:
    reflection = result.reflection
    if reflection is None:
        if result.prompt:
            _draw_waiting(out, result, with_prompt=True)
        else:
            out.wrap(f"Declined: {result.failure_id}", "bold")
        return
    status = result.status.replace("_", " ").capitalize() + " from the cache" * result.cached
    out.wrap(f"{status}: {reflection.id}", "bold")
    is_failure, seen = result.failure_id is not None, reflection.occurrences
    out.grid(
        ("Lesson", reflection.lesson),
        ("Why it failed", reflection.why_it_failed),
        ("Next time", reflection.next_time_approach),
        ("Root cause", reflection.root_cause if is_failure else None),
        ("Confidence", reflection.confidence),
        ("Seen", counted(seen, "time") if seen > 1 else None),
    )


def _draw_waiting(out: Screen, result: Generated, *, with_prompt: bool) -> None:
    if with_prompt:
        out.say(f"{result.prompt}\n")
    for note in result.notes:
        if note != ANSWER_THE_PROMPT:
            out.say(note)
    out.wrap(f"Saved {result.failure_id}, which needs an analysis. Give one of:", "bold")
    for answer in ('--lesson "..."', "--analysis - < reply.xml"):
        out.say(f"  {reflecting_command(str(result.failure_id), answer)}")


def _pending(request: ScopedRequest, as_json: bool) -> list[Generated]:
    out, results, last = Screen(), [], ""
    for result in generate_pending(options.open_workspace(), request):
        results.append(result)
        if not as_json:
            said = result.reflection.lesson if result.reflection else result.notes[0]
            news, last = said if said != last else "", said
            line = f"{result.failure_id}  {result.status}  {news}"
            out.say(line.rstrip())
    if as_json:
        print_json([result.model_dump(mode="json") for result in results])
    elif not results:
        out.print("No failure is waiting.")
    return results
