"""`reflexion edit`."""

import os
import re
import sys
from collections.abc import Mapping

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import console, emit, plain
from reflexion.service.upkeep.editing import Edited, EditRequest, edit, editable
from reflexion_store import InvalidInput
from reflexion_store.records import RootCause

_INSTRUCTIONS = "Change the text under any heading, then save and close. Keep the headings."


@click.command("edit")
@click.argument("id")
@click.option("--lesson", "--text", help="The lesson's text.")
@click.option("--why-it-failed")
@click.option("--next-time-approach")
@click.option("--what-worked")
@click.option("--root-cause", metavar="CAUSE", help=f"One of: {', '.join(RootCause)}.")
@click.option("--confidence", type=float, help="From 0 to 1.")
@click.option("--theme", help="An accepted lesson's theme.")
@click.option(
    "--global/--no-global", "is_global", default=None, help="Whether every project gets a lesson."
)
@options.project
@options.as_json
def edit_command(id: str, project: str | None, as_json: bool, **fields: object) -> None:
    """Correct a reflection, or an accepted lesson such as L001.

    With no field given, it opens in $EDITOR. An empty text clears a field.
    """
    workspace, subject = options.open_workspace(), {"id": id, "project": project}
    if all(value is None for value in fields.values()):
        request = _from_editor(subject, editable(workspace, EditRequest.parse(subject)))
    else:
        request = EditRequest.parse(subject | fields)
    emit(edit(workspace, request), as_json, _draw)


def _from_editor(subject: Mapping[str, object], values: Mapping[str, object]) -> EditRequest:
    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise InvalidInput("There is nothing to change. Give a field, such as --lesson TEXT.")
    names = {f"## {name.replace('_', ' ').capitalize()}": name for name in values}
    sections = (f"{heading}\n{values[name]}\n" for heading, name in names.items())
    form = "\n".join([f"<!-- {_INSTRUCTIONS} -->\n", *sections])
    while True:
        form = click.edit(form, extension=".md", require_save=False) or ""
        _, *parts = re.split(rf"(?m)^({'|'.join(names)})[ \t]*$", form)
        answers = zip(parts[::2], parts[1::2], strict=True)
        try:
            return EditRequest.parse({**subject, **{names[h]: text.strip() for h, text in answers}})
        except InvalidInput as error:
            if not sys.stdin.isatty():
                raise
            console(stderr=True).print(plain(error, "red"))
            click.confirm("Go back to your edit?", default=True, abort=True, err=True)


def _draw(out: Console, edited: Edited) -> None:
    changed = ", ".join(edited.changed)
    out.print(f"Edited {edited.id}: {changed}." if changed else f"{edited.id} is unchanged.")
