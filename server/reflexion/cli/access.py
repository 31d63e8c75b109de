"""`reflexion project` and `token`: the names by which a project is reached, and by whom."""

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import columns, console, emit, plain, when
from reflexion.service.admin import projects, tokens
from reflexion.service.admin.projects import MergeRequest, ProjectList, Renamed, RenameRequest
from reflexion.service.admin.tokens import Created, CreateRequest, TokenRequest, TokenView

_COUNTED = ("failures", "reflections", "fixes", "lessons")


@click.group("project")
def project_group() -> None:
    """List, rename and merge projects."""


@project_group.command("list")
@options.as_json
def list_projects(as_json: bool) -> None:
    """List the projects, with their earlier names. This folder's has a star."""
    emit(projects.list_projects(options.open_workspace()), as_json, _draw_projects)


@project_group.command()
@click.argument("old")
@click.argument("new")
@options.as_json
def rename(as_json: bool, **arguments: object) -> None:
    """Give a project another name. The old one stays as an alias, and tokens follow.

    Each is a name, a clone URL or a checkout's path.
    """
    emit(
        projects.rename(options.open_workspace(), RenameRequest.parse(arguments)),
        as_json,
        _draw_renamed,
    )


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
    emit(
        projects.merge(options.open_workspace(), MergeRequest.parse(arguments)),
        as_json,
        _draw_renamed,
    )


def _draw_projects(out: Console, listed: ProjectList) -> None:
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


def _draw_renamed(out: Console, renamed: Renamed) -> None:
    lines = [f"{renamed.old} is now {renamed.project}."]
    for verb, counts in ("Moved", renamed.moved), ("Joined", renamed.joined):
        if counts:
            lines.append(f"{verb}: {', '.join(f'{kind} {n:,}' for kind, n in counts.items())}.")
    out.print(plain("\n".join(lines)), soft_wrap=True)


@click.group("token")
def token_group() -> None:
    """Manage the bearer tokens of `serve --http`."""


@token_group.command()
@click.argument("name")
@click.option("--project", help="A name, a clone URL or a checkout's path. Default: every project.")
@click.option("--read-only", is_flag=True, help="Allow only the tools that read.")
@options.as_json
def create(as_json: bool, **arguments: object) -> None:
    """Make a token, and print it this once."""
    emit(
        tokens.create(options.open_workspace(), CreateRequest.parse(arguments)),
        as_json,
        _draw_created,
    )


@token_group.command("list")
@options.as_json
def list_tokens(as_json: bool) -> None:
    """List the tokens, by name."""
    emit(tokens.list_tokens(options.open_workspace()), as_json, _draw_tokens)


@token_group.command()
@click.argument("name")
@options.as_json
def revoke(as_json: bool, **arguments: object) -> None:
    """End a token's access, at once and on every replica."""
    emit(
        tokens.revoke(options.open_workspace(), TokenRequest.parse(arguments)),
        as_json,
        _draw_revoked,
    )


def _draw_created(out: Console, created: Created) -> None:
    """The token is alone on stdout, so that a script can capture it."""
    click.echo(created.token)
    told = f"{created.name} can {_access(created)} {_reach(created)}."
    console(stderr=True).print(plain(f"{told} Keep the token now: it is not shown again.", "dim"))


def _draw_tokens(out: Console, listed: tokens.TokenList) -> None:
    if not listed.tokens:
        out.print("There is no token. `reflexion token create NAME` makes one.")
        return
    table = columns("name", "access", "created", "project", stretch="project")
    for each in listed.tokens:
        table.add_row(*map(plain, (each.name, _access(each), when(each.created_at), _reach(each))))
    out.print(table)


def _draw_revoked(out: Console, revoked: tokens.Revoked) -> None:
    out.print(plain(f"{revoked.name} is revoked."))


def _access(token: TokenView) -> str:
    return "only read" if token.read_only else "read and write"


def _reach(token: TokenView) -> str:
    return token.project or "every project"
