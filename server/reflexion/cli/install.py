"""`reflexion install` and `reflexion uninstall`."""

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import emit, plain
from reflexion.clients import claude_code, claude_desktop
from reflexion.clients.edits import Edit
from reflexion.service.messages import Result

client = click.argument("client", type=click.Choice(["claude-code", "claude-desktop"]))
dry_run = click.option("--dry-run", is_flag=True, help="List the files, and change none.")


class Changed(Result):
    written: list[str]
    removed: list[str]
    dry_run: bool
    summary: str


@click.command()
@client
@click.option("--no-allow", is_flag=True, help="Let Claude Code ask before each of our tools.")
@dry_run
@options.as_json
def install(client: str, no_allow: bool, dry_run: bool, as_json: bool) -> None:
    """Set a client up to use Reflexion.

    Its other settings stay, and a file that is changed is backed up first. Claude Code is allowed
    to call reflexion_generate and reflexion_query without asking.
    """
    if client == "claude-code":
        edits = claude_code.install(allow=not no_allow)
        summary = "Claude Code learns from its next conversation on."
        if not no_allow:
            summary += " It may call reflexion_generate and reflexion_query without asking."
    else:
        edits = claude_desktop.install()
        summary = "Quit Claude Desktop and open it again, and it has Reflexion's tools."
    summary = summary if edits else "It was set up already."
    _make(edits, f"{summary} `reflexion doctor` checks the set-up.", dry_run, as_json)


@click.command()
@client
@dry_run
@options.as_json
def uninstall(client: str, dry_run: bool, as_json: bool) -> None:
    """Take Reflexion out of a client. The lessons are kept."""
    edits = claude_code.uninstall() if client == "claude-code" else claude_desktop.uninstall()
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
    emit(changed, as_json, _draw)


def _draw(out: Console, changed: Changed) -> None:
    verbs = ("Would remove", "Would write") if changed.dry_run else ("Removed", "Wrote")
    for verb, files in zip(verbs, (changed.removed, changed.written), strict=True):
        for file in files:
            out.print(plain(f"{verb} {file}", "dim"), soft_wrap=True)
    out.print(plain(changed.summary))
