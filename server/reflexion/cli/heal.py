"""`reflexion heal`."""

import os
import sys
from pathlib import Path

import click

from reflexion.cli import options
from reflexion.cli.output import Screen, counted, emit, plain
from reflexion.service.tasks.heal import Brief, Healed, Healer, HealRequest, Progress, Round, heal
from reflexion.service.tasks.start import load_genome
from reflexion.terminal import Stream
from reflexion.text.shorten import clip
from reflexion_store.records import Escalation

WAYS_ON = {
    Escalation.REDEFINE: "If the check asks for the wrong thing, heal with another --check.",
    Escalation.BREAK_DOWN: "Heal one part at a time, each with a narrower --check.",
    Escalation.ABANDON: "Leave it to a person. The attempts and lessons are kept.",
}


@click.command("heal")
@click.option(
    "--check",
    required=True,
    multiple=True,
    help="A command that exits 0 when all is well. Repeatable.",
)
@click.option("--fix", required=True, help="A command that reads its brief on stdin, and fixes.")
@click.option("--task", help="What the fixer is to achieve. Default: make the check pass.")
@click.option("--max-attempts", type=int, help="How often to run the fixer. Default: 3.")
@click.option("--allow-fewer-tests", is_flag=True, help="Let the fixer skip or delete tests.")
@click.option("--allow-test-changes", is_flag=True, help="Let the fixer change a failing test.")
@click.option("--genome", type=click.Path(path_type=Path), help="A JSON file that sets the loop.")
@click.option("--check-timeout", "check_timeout_s", type=float, help="In seconds. Default: 600.")
@click.option("--fix-timeout", "fix_timeout_s", type=float, help="In seconds. Default: 1200.")
@click.option("--cwd", help="Default: this folder.")
@click.option("--quiet", "-q", is_flag=True, help="Do not show what the two commands print.")
@options.project
@options.role
@options.as_json
def heal_command(
    fix: str, genome: Path | None, quiet: bool, as_json: bool, **arguments: object
) -> None:
    """Run a check, and have a fixer mend it, with a reflection between attempts.

    Progress goes to stderr. Exits 0 when every check passes, and 3 when the attempts are spent.
    """
    request, workspace = HealRequest.parse(arguments), options.open_workspace()
    out = Screen(stderr=True)
    options.treat_termination_as_interrupt()
    healed = heal(Healer(workspace, request, load_genome(genome), _Shown(out, quiet)), fix)
    out.end_line()
    emit(healed, as_json, _draw)
    if healed.verdict == "interrupted":
        # A normal exit would wait for the thread of a model call that nobody needs any more.
        sys.stdout.flush()
        os._exit(options.INTERRUPTED)
    if healed.verdict == "escalate":
        raise click.exceptions.Exit(options.HONEST_NO)


class _Shown(Progress):
    def __init__(self, out: Screen, quiet: bool) -> None:
        self._out, self._quiet = out, quiet

    def checking(self, check: str) -> None:
        self._step(f"check: {clip(' '.join(check.split()), 60)}")

    def warn(self, note: str) -> None:
        self._out.end_line()
        self._out.say(note, "bold yellow")

    def reflecting(self) -> None:
        self._step("reflect")

    def fixing(self, brief: Brief) -> None:
        self._step(f"fix {brief.attempt_number} of {brief.max_attempts}")

    def judged(self, round: Round) -> None:
        self._out.end_line()
        if round.failure_id:
            rows = [("Result", plain(round.reason, "red"))]
            if reflection := round.reflection:
                rows.append(("Lesson", plain(reflection.lesson, "bold")))
                rows.append(("Next", plain(reflection.next_time_approach)))
            self._out.grid(*(row for row in rows if row[1]))

    def output(self, stream: Stream, text: str) -> None:
        if not self._quiet:
            self._out.stream(plain(text).plain)

    def _step(self, title: str) -> None:
        self._out.end_line()
        self._out.rule(plain(title, "cyan"), align="left", style="dim")


def _draw(out: Screen, healed: Healed) -> None:
    attempts = counted(healed.attempts, "attempt")
    if healed.verdict == "success":
        told = f"Healed in {attempts}." if healed.task_id else "The check passes. Nothing to heal."
        out.wrap(told, "bold green")
    elif healed.verdict == "escalate":
        out.wrap(f"Gave up after {attempts}. {healed.history[-1].reason}", "bold red")
    else:
        out.wrap(f"Interrupted after {attempts}. The history is kept.", "bold yellow")
    ways_on = [(option, WAYS_ON[option]) for option in healed.options]
    out.grid(("Task", healed.task_id), ("Verified", ", ".join(healed.verified)), *ways_on)
