"""`reflexion install`, `uninstall` and `doctor`."""

import sys
from contextlib import suppress
from datetime import timedelta

import click
from rich.table import Table

from reflexion import hook
from reflexion.cli import options
from reflexion.cli.output import Screen, emit, plain, when
from reflexion.clients import CLIENTS, can_hold, client_named, hooked_client, logging_clients
from reflexion.clients.edits import Edit
from reflexion.service.admin.doctor import Diagnosis, Examination, doctor
from reflexion.service.base.arguments import Result
from reflexion.service.base.settings import Health
from reflexion.service.base.workspace import Workspace
from reflexion_store.records import now

client = click.argument("client", type=click.Choice(list(CLIENTS)))
dry_run = click.option("--dry-run", is_flag=True, help="List the files, and change none.")

STYLES = {"ok": "green", "warning": "yellow", "error": "red"}
RECENT = timedelta(days=1)


class Changed(Result):
    written: list[str]
    removed: list[str]
    dry_run: bool
    summary: str


@click.command()
@client
@click.option("--no-allow", is_flag=True, help="Let the client ask before each of our tools.")
@dry_run
@options.as_json
def install(client: str, no_allow: bool, dry_run: bool, as_json: bool) -> None:
    """Set a client up to use Reflexion.

    Its other settings stay, and a file that is changed is backed up first. The client is allowed
    to call reflexion_generate, reflexion_query and reflexion_remember without asking. At a
    terminal, it then offers to learn from the client's past sessions.
    """
    edits, summary = client_named(client).install(allow=not no_allow)
    summary = summary if edits else "It was set up already."
    summary += " `reflexion doctor` checks the set-up."
    has_past = client in (clients := logging_clients()) and any(clients[client].log_files())
    may_ask = has_past and not (dry_run or as_json) and _is_at_a_terminal()
    if client in clients and not may_ask:
        summary += f" `reflexion learn --client {client}` learns from its past sessions."
    _make(edits, summary, dry_run, as_json)
    if may_ask:
        _offer_to_learn(client)


def _is_at_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def _offer_to_learn(client: str) -> None:
    """The set-up is done by now, so no answer makes it fail."""
    with suppress(click.Abort):
        if click.confirm("Learn from its past sessions now? No model is called.", default=True):
            from reflexion.cli.learn import learn_command

            click.get_current_context().invoke(learn_command, client=client)
            return
    click.echo(f"`reflexion learn --client {client}` does that at any time.")


@click.command()
@client
@dry_run
@options.as_json
def uninstall(client: str, dry_run: bool, as_json: bool) -> None:
    """Take Reflexion out of a client. The lessons are kept."""
    edits = client_named(client).uninstall()
    summary = "Removed. The lessons are kept." if edits else "It was not set up."
    _make(edits, summary, dry_run, as_json)


def _make(edits: list[Edit], summary: str, dry_run: bool, as_json: bool) -> None:
    if not dry_run:
        for edit in edits:
            edit.apply()
    changed = Changed(
        written=[str(edit.file) for edit in edits if edit.content is not None],
        removed=[str(edit.file) for edit in edits if edit.content is None],
        dry_run=dry_run,
        summary="A dry run: nothing was changed." if dry_run and edits else summary,
    )
    emit(changed, as_json, _draw_changed)


def _draw_changed(out: Screen, changed: Changed) -> None:
    verbs = ("Would remove", "Would write") if changed.dry_run else ("Removed", "Wrote")
    for verb, files in zip(verbs, (changed.removed, changed.written), strict=True):
        for file in files:
            out.say(f"{verb} {file}", "dim")
    out.wrap(changed.summary)


@click.command("doctor")
@options.as_json
def doctor_command(as_json: bool) -> None:
    """Check the set-up, and download the embedding model."""
    more = [("hook errors", _hook_errors), *((name, _examination(name)) for name in CLIENTS)]
    diagnosis = doctor(options.open_workspace(), more)
    emit(diagnosis, as_json, _draw_diagnosis)
    if not diagnosis.healthy:
        raise click.exceptions.Exit(1)


def _examination(client: str) -> Examination:
    def examine(_: Workspace) -> tuple[Health, str]:
        health, detail = client_named(client).examine()
        if health == "error" or not hooked_client(client) or can_hold(client):
            return health, detail
        cure = "Update the plugin, and trust its new hooks." if health == "ok" else detail
        return "warning", f"Its hooks are too old to hear a rule or to hold a call. {cure}"

    return examine


def _hook_errors(workspace: Workspace) -> tuple[Health, str]:
    if not (last := hook.last_error()):
        return "ok", "none"
    moment, cause = last
    health: Health = "warning" if now() - moment < RECENT else "ok"
    return health, f"last at {when(moment)}: {cause} (from {hook.log_file()})"


def _draw_diagnosis(out: Screen, diagnosis: Diagnosis) -> None:
    table = Table.grid(padding=(0, 2))
    for is_label in (True, True, False):
        table.add_column(overflow="fold", no_wrap=is_label)
    for each in diagnosis.findings:
        table.add_row(plain(each.health, STYLES[each.health]), each.part, plain(each.detail))
    out.print(table)
