"""`reflexion edit`, `retire`, `restore`, `forget` and `prune`."""

import os
import re
import sys
from collections.abc import Mapping
from functools import partial

import click
from rich.filesize import decimal

from reflexion.cli import options
from reflexion.cli.output import Screen, emit, one_line
from reflexion.service.admin.delete import Forgotten, Pruned, PruneRequest, forget, prune
from reflexion.service.admin.edit import Edited, EditRequest, edit, editable
from reflexion.service.admin.lifecycle import Moved, restore, retire
from reflexion_store import InvalidInput
from reflexion_store.records import RootCause

_INSTRUCTIONS = "Change the text under any heading, then save and close. Keep the headings."

why = click.option("--note", help="Why. It is kept in the reflection's story.")


@click.command("edit")
@click.argument("id")
@click.option("--lesson", "--text", help="The lesson's text.")
@click.option("--why-it-failed")
@click.option("--next-time-approach")
@click.option("--what-worked")
@click.option("--root-cause", metavar="CAUSE", help=f"One of: {', '.join(RootCause)}.")
@click.option("--confidence", type=float, help="From 0 to 1.")
@click.option("--before", multiple=True, help="As for `pin`. It replaces them all; '' clears.")
@click.option("--theme", help="An accepted lesson's theme.")
@click.option(
    "--global/--no-global", "is_global", default=None, help="Whether every project gets a lesson."
)
@options.project
@options.as_json
def edit_command(id: str, project: str | None, as_json: bool, **fields: object) -> None:
    """Correct a reflection or a lesson such as L001, or put a fix in your own words.

    With no field given, it opens in $EDITOR. An empty text clears a field.
    """
    workspace, subject = options.open_workspace(), {"id": id, "project": project}
    if not fields["before"]:
        fields["before"] = None
    elif fields["before"] == ("",):
        fields["before"] = []
    if all(value is None for value in fields.values()):
        request = _from_editor(subject, editable(workspace, EditRequest.parse(subject)))
    else:
        request = EditRequest.parse(subject | fields)
    emit(edit(workspace, request), as_json, _draw_edited)


def _from_editor(subject: Mapping[str, object], values: Mapping[str, object]) -> EditRequest:
    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise InvalidInput("There is nothing to change. Give a field, such as --lesson TEXT.")
    names = {f"## {name.replace('_', ' ').capitalize()}": name for name in values}
    lists = {name: "\n".join(each) for name, each in values.items() if isinstance(each, list)}
    sections = (f"{head}\n{lists.get(name, values[name])}\n" for head, name in names.items())
    form = "\n".join([f"<!-- {_INSTRUCTIONS} -->\n", *sections])
    while True:
        form = click.edit(form, extension=".md", require_save=False) or ""
        _, *parts = re.split(rf"(?m)^({'|'.join(names)})[ \t]*$", form)
        answers = {names[h]: text.strip() for h, text in zip(parts[::2], parts[1::2], strict=True)}
        lines = {name: re.findall(r".+", text) for name, text in answers.items() if name in lists}
        try:
            return EditRequest.parse({**subject, **answers, **lines})
        except InvalidInput as error:
            if not sys.stdin.isatty():
                raise
            Screen(stderr=True).wrap(error, "red")
            click.confirm("Go back to your edit?", default=True, abort=True, err=True)


def _draw_edited(out: Screen, edited: Edited) -> None:
    changed = ", ".join(edited.changed)
    out.print(f"Edited {edited.id}: {changed}." if changed else f"{edited.id} is unchanged.")


@click.command("retire")
@click.argument("id")
@why
@options.project
@options.result_of(retire)
def retire_command(out: Screen, moved: Moved) -> None:
    """Stop recalling a reflection, a fix or a lesson, but keep it."""
    out.print(f"{moved.id} is {moved.state}.")


@click.command("restore")
@click.argument("id")
@why
@options.project
@options.result_of(restore)
def restore_command(out: Screen, moved: Moved) -> None:
    """Recall a retired reflection, fix or lesson again."""
    out.print(f"{moved.id} is {moved.state}.")


@click.command("forget")
@click.argument("id")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.project
@options.as_json
def forget_command(yes: bool, as_json: bool, **arguments: object) -> None:
    """Delete a reflection, a failure, a fix or a lesson for good.

    Whatever only it links to goes with it. `retire` stops a reflection without deleting it.
    """
    forgotten = options.open_workspace().call(forget, arguments, None if yes else _confirm)
    emit(forgotten, as_json, _draw_forgotten)


@click.command("prune")
@click.option("--older-than", metavar="AGE", help="Remove what is older, such as 90d, 6mo or 1y.")
@click.option("--max-size", metavar="SIZE", help="Remove the oldest, down to such as 200MB.")
@click.option("--redact", is_flag=True, help="Also take secrets out of the records that stay.")
@click.option("--dry-run", is_flag=True, help="Only say what would be done.")
@click.option("--project", help="Only this project. Default: every project.")
@options.as_json
def prune_command(as_json: bool, **arguments: object) -> None:
    """Remove old records, and shrink the store.

    Verified reflections and accepted lessons stay, with all that they rest on. Without an age or
    a size, only what has expired is removed.
    """
    request = PruneRequest.parse(arguments)
    draw = partial(_draw_pruned, sought_secrets=request.redact)
    emit(prune(options.open_workspace(), request), as_json, draw)


def _confirm(preview: Forgotten) -> None:
    removed = _listed(preview.removed)
    if not sys.stdin.isatty():
        raise InvalidInput(f"This would delete {removed} for good. Add --yes to do that.")
    Screen(stderr=True).print(one_line(f"{preview.id}  {preview.text}", "bold"))
    click.confirm(f"Delete {removed} for good?", abort=True, err=True)


def _draw_forgotten(out: Screen, forgotten: Forgotten) -> None:
    out.say(f"Forgot {forgotten.id}: {_listed(forgotten.removed)}.")


def _draw_pruned(out: Screen, pruned: Pruned, *, sought_secrets: bool) -> None:
    removed = _listed({**pruned.removed, "expired records": pruned.expired})
    out.say(f"{'Would remove' if pruned.dry_run else 'Removed'} {removed}.")
    if pruned.redacted:
        verb = "Would redact" if pruned.dry_run else "Redacted"
        out.say(f"{verb} {_listed(pruned.redacted)}.")
    elif sought_secrets:
        out.print("Found no secret to redact.")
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
