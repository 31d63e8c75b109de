"""`reflexion learn`."""

import gc
from collections import Counter
from functools import partial
from pathlib import Path

import click

from reflexion.cli import options
from reflexion.cli.output import Screen, counted, emit, plain, progress_bar
from reflexion.clients import claude_code
from reflexion.clients.logs import find_logs
from reflexion.service.admin.learn import Learned, LearnRequest, learn
from reflexion.service.lessons.waiting import note_on_waiting

MOST_PROJECTS, MOST_NAMES = 10, 3


@click.command("learn")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option("--client", metavar="NAME", help="Only this client's logs, such as claude-code.")
@click.option("--project", metavar="NAME", help="File all these logs under this project.")
@click.option("--since", metavar="SPAN", help="Only sessions active in this time, such as 90d.")
@click.option("--dry-run", is_flag=True, help="Show what would be learned, and store nothing.")
@options.as_json
def learn_command(paths: tuple[Path, ...], as_json: bool, **arguments: object) -> None:
    """Learn from the logs of your agents' past sessions.

    It reads each client's usual place, or the files and folders given. It calls no model and runs
    nothing from a log. Running it again adds only what is new.
    """
    request = LearnRequest.parse(arguments)
    workspace, found = options.open_workspace(), find_logs(paths, request.client)
    options.treat_termination_as_interrupt()
    gc.freeze()  # What the imports made stays to the end, so collecting among it is wasted.
    with progress_bar("Learning", "logs") as advance:
        learned = learn(workspace, request, found, partial(advance, "Learning"))
    if not paths and request.client in (None, claude_code.NAME):
        learned = learned.model_copy(update={"notes": claude_code.notes_on_logs()})
    emit(learned, as_json, _draw)
    if learned.interrupted:
        raise click.exceptions.Exit(options.INTERRUPTED)


def _draw(out: Screen, learned: Learned) -> None:
    out.say(_summary(learned))
    if learned.fixes:
        some = f"{learned.offered:,} can be offered to agents. The others are withheld:"
        out.print(some if learned.withheld else "All can be offered to agents.")
    for reason, count in learned.withheld.items():
        out.say(f"{count:7,}  {reason}", "dim")
    for into, count in Counter(learned.merged.values()).items():
        verb = "Would merge" if learned.dry_run else "Merged"
        out.say(f"{verb} {counted(count, 'project')} into {into}.")
    _draw_skipped(out, learned)
    telling = [each for each in learned.projects if each.recurrences]
    for project in telling[:MOST_PROJECTS]:
        sessions = counted(project.sessions, "session")
        out.heading(f"{project.project}: {sessions}, {counted(project.failures, 'failure')}")
        for each in project.recurrences:
            cost = f"in {each.sessions} sessions, {counted(each.commands, 'command')} spent again"
            line = plain(each.cause, "cyan") + plain(f"  {cost}", "dim")
            out.indent(line)
            out.indent(plain(each.fix or each.why_no_fix), 4)
    if (more := len(telling) - MOST_PROJECTS) > 0:
        out.wrap(f"\nAnd {counted(more, 'more project')}, which --json lists.", "dim")
    if learned.fixes and not learned.dry_run:
        out.wrap("\nIn a project, `reflexion list --fixes` shows all of its fixes.", "dim")
    _draw_stated(out, learned)
    if learned.waiting_causes and not learned.dry_run:
        note = note_on_waiting(learned.waiting_causes, everywhere=True)
        out.say(f"\n{note}", "bold")
    if learned.interrupted:
        out.wrap("Stopped. `reflexion learn` goes on from here.", "yellow")


def _draw_stated(out: Screen, learned: Learned) -> None:
    if not learned.stated:
        return
    out.heading("You said these, and they sound like standing rules")
    for project in dict.fromkeys(each.project for each in learned.stated):
        out.say(f"  {project}", "cyan")
        for each in (each for each in learned.stated if each.project == project):
            out.say(f"    {each.text}")
    out.say('None was stored. To keep one, run `reflexion pin "THE RULE"` in its project.', "dim")


def _draw_skipped(out: Screen, learned: Learned) -> None:
    for cause, names in learned.skipped_logs.items():
        logs = counted(len(names), "log")
        out.wrap(f"Skipped, wholly or in part: {logs} {cause}.", "yellow")
        for name in names[:MOST_NAMES]:
            out.say(f"  {name}", "dim")
        if names[MOST_NAMES:]:
            out.wrap(f"  and {len(names) - MOST_NAMES:,} more, which --json lists", "dim")


def _summary(learned: Learned) -> str:
    if not learned.sessions:
        return "Nothing new was found. For logs in another place, run `reflexion learn PATH`."
    fixes = counted(learned.fixes, "fix")
    return (
        f"{'Would learn' if learned.dry_run else 'Learned'} {fixes} from "
        f"{counted(learned.failures, 'failure')}, in {counted(learned.sessions, 'session')} "
        f"with {counted(learned.commands, 'command')}."
    )
