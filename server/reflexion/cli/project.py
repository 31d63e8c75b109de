"""`reflexion project`."""

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import columns, emit, plain, when
from reflexion.service.admin import projects
from reflexion.service.admin.projects import MergeRequest, ProjectList, Renamed, RenameRequest

_COUNTED = ("failures", "reflections", "fixes", "lessons")


@click.group("project")
def project_group() -> None:
    """List, rename and merge projects."""


@project_group.command("list")
@options.as_json
def list_command(as_json: bool) -> None:
    """List the projects, with their earlier names. This folder's has a star."""
    emit(projects.list_projects(options.open_workspace()), as_json, _listed)


@project_group.command()
@click.argument("old")
@click.argument("new")
@options.as_json
def rename(as_json: bool, **arguments: object) -> None:
    """Give a project another name. The old one stays as an alias, and tokens follow.

    Each is a name, a clone URL or a checkout's path.
    """
    emit(projects.rename(options.open_workspace(), RenameRequest.parse(arguments)), as_json, _moved)


@project_group.command()
@click.argument("source", metavar="FROM")
@click.argument("into")
@click.option(
    "--keep-tokens", is_flag=True, help="Let FROM's tokens reach INTO. Default: revoke them."
)
@options.as_json
def merge(as_json: bool, **arguments: object) -> None:
    """Move every record of one project into another, for good. FROM stays as an alias.

    Reflections, fixes and lessons that say the same are joined.
    """
    emit(projects.merge(options.open_workspace(), MergeRequest.parse(arguments)), as_json, _moved)


def _listed(out: Console, listed: ProjectList) -> None:
    if not listed.projects:
        out.print("There is no project yet. The first failure makes one.")
        return
    table = columns(*_COUNTED, "last written")
    table.add_column("project", overflow="fold")
    for each in listed.projects:
        names = [each.name + " *" * each.is_current, *(f"  was {name}" for name in each.aliases)]
        counts = [f"{getattr(each, kind):,}" for kind in _COUNTED]
        last = when(each.last_written_at) if each.last_written_at else ""
        table.add_row(*map(plain, (*counts, last, "\n".join(names))))
    out.print(table)


def _moved(out: Console, renamed: Renamed) -> None:
    lines = [f"{renamed.old} is now {renamed.project}."]
    for verb, counts in ("Moved", renamed.moved), ("Joined", renamed.joined):
        if counts:
            lines.append(f"{verb}: {', '.join(f'{kind} {n:,}' for kind, n in counts.items())}.")
    out.print(plain("\n".join(lines)), soft_wrap=True)
