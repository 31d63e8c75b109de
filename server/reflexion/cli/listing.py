"""`reflexion list`."""

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import (
    STATE_STYLES,
    columns,
    emit,
    one_line,
    plain,
    when,
)
from reflexion.service.budget import clip
from reflexion.service.upkeep.stories import (
    Listed,
    ListRequest,
    list_records,
)
from reflexion_store.records import (
    Reflection,
    State,
)
from reflexion_store.search import focus

SHORT_ID = 10


@click.command("list")
@click.option("--limit", type=int, help="Default: 20.")
@click.option("--offset", type=int, help="How many to skip, for the next page.")
@click.option("--state", type=click.Choice(list(map(str, State))), help="Only this state.")
@options.root_cause_filter
@click.option("--pending", is_flag=True, help="List the failures with no reflection instead.")
@options.project
@options.role_filter
@options.scope
@options.as_json
def list_command(as_json: bool, **arguments: object) -> None:
    """List reflections, newest first."""
    emit(list_records(options.open_workspace(), ListRequest.parse(arguments)), as_json, _draw_list)


def draw_reflections(out: Console, reflections: list[Reflection]) -> None:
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


def _draw_list(out: Console, listed: Listed) -> None:
    if listed.reflections:
        draw_reflections(out, listed.reflections)
    elif listed.failures:
        table = columns("id", "when", "failure", stretch="failure")
        for each in listed.failures:
            told = filter(None, [each.command and clip(each.command, 24), focus(each.error)])
            table.add_row(each.id[:SHORT_ID], when(each.created_at), one_line(": ".join(told)))
        out.print(table)
    else:
        out.print("Nothing to list. `--scope all` looks in every project.")
    if 0 < (shown := len(listed.reflections or listed.failures)) < listed.total:
        out.print(plain(f"{shown} of {listed.total:,}. --limit and --offset show more.", "dim"))
