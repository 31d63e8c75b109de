"""`reflexion forget` and `reflexion prune`."""

import sys
from collections.abc import Mapping

import click
from rich.console import Console
from rich.filesize import decimal

from reflexion.cli import options
from reflexion.cli.output import console, emit, one_line, plain
from reflexion.service.upkeep.forgetting import ForgetRequest, Forgotten, forget
from reflexion.service.upkeep.pruning import Pruned, PruneRequest, prune
from reflexion_store import InvalidInput


@click.command("forget")
@click.argument("id")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.project
@options.as_json
def forget_command(yes: bool, as_json: bool, **arguments: object) -> None:
    """Delete a reflection, a failure or a lesson for good.

    Whatever only it links to goes with it. `retire` stops a reflection without deleting it.
    """
    workspace, request = options.open_workspace(), ForgetRequest.parse(arguments)
    forgotten = forget(workspace, request) if yes else forget(workspace, request, _confirm)
    emit(forgotten, as_json, _draw_forgotten)


@click.command("prune")
@click.option("--older-than", metavar="AGE", help="Remove what is older, such as 90d, 6mo or 1y.")
@click.option("--max-size", metavar="SIZE", help="Remove the oldest, down to such as 200MB.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@click.option("--project", help="Only this project. Default: every project.")
@options.as_json
def prune_command(as_json: bool, **arguments: object) -> None:
    """Remove old records, and shrink the store.

    Verified reflections and accepted lessons stay, with all that they rest on. Without an age or
    a size, only what has expired is removed.
    """
    emit(prune(options.open_workspace(), PruneRequest.parse(arguments)), as_json, _draw_pruned)


def _confirm(preview: Forgotten) -> None:
    removed = _listed(preview.removed)
    if not sys.stdin.isatty():
        raise InvalidInput(f"This would delete {removed} for good. Add --yes to do that.")
    console(stderr=True).print(one_line(f"{preview.id}  {preview.text}", "bold"))
    click.confirm(f"Delete {removed} for good?", abort=True, err=True)


def _draw_forgotten(out: Console, forgotten: Forgotten) -> None:
    out.print(plain(f"Forgot {forgotten.id}: {_listed(forgotten.removed)}."), soft_wrap=True)


def _draw_pruned(out: Console, pruned: Pruned) -> None:
    removed = _listed({**pruned.removed, "expired records": pruned.expired})
    out.print(f"{'Would remove' if pruned.dry_run else 'Removed'} {removed}.", soft_wrap=True)
    if pruned.bytes_after is not None:
        out.print(
            f"The store was {decimal(pruned.bytes_before)}, and is {decimal(pruned.bytes_after)}."
        )


def _listed(counts: Mapping[str, int]) -> str:
    """Occurrences are named only where they are not just those of the reflections."""
    is_implied = counts.get("occurrences") == counts.get("reflections")
    parts = [
        f"{count:,} {plural if count > 1 else plural.replace('fixes', 'fix').removesuffix('s')}"
        for plural, count in counts.items()
        if count and not (plural == "occurrences" and is_implied)
    ]
    return ", ".join(parts) or "nothing"
