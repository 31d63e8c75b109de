"""`reflexion project` and `token`: the names by which a project is reached, and by whom."""

import click

from reflexion.cli import options
from reflexion.cli.output import Screen, columns, plain, when
from reflexion.service.admin import projects, tokens
from reflexion.service.admin.projects import ProjectList, Renamed
from reflexion.service.admin.tokens import Created, Revoked, TokenList, TokenView

_COUNTED = ("failures", "reflections", "fixes", "lessons")


@click.group("project")
def project_group() -> None:
    """List, rename and merge projects."""


@project_group.command("list")
@options.result_of(projects.list_projects)
def list_projects(out: Screen, listed: ProjectList) -> None:
    """List the projects, with their earlier names. This folder's has a star."""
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


@project_group.command()
@click.argument("old")
@click.argument("new")
@options.result_of(projects.rename)
def rename(out: Screen, renamed: Renamed) -> None:
    """Give a project another name. The old one stays as an alias, and tokens follow.

    Each is a name, a clone URL or a checkout's path.
    """
    _draw_renamed(out, renamed)


@project_group.command()
@click.argument("source", metavar="FROM")
@click.argument("into")
@click.option(
    "--keep-tokens", is_flag=True, help="Let FROM's tokens reach INTO. Default: revoke them."
)
@options.result_of(projects.merge)
def merge(out: Screen, merged: Renamed) -> None:
    """Move every record of one project into another, for good. FROM stays as an alias.

    Reflections, fixes and lessons that say the same are joined.
    """
    _draw_renamed(out, merged)


def _draw_renamed(out: Screen, renamed: Renamed) -> None:
    lines = [f"{renamed.old} is now {renamed.project}."]
    for verb, counts in ("Moved", renamed.moved), ("Joined", renamed.joined):
        if counts:
            lines.append(f"{verb}: {', '.join(f'{kind} {n:,}' for kind, n in counts.items())}.")
    out.say("\n".join(lines))


@click.group("token")
def token_group() -> None:
    """Manage the bearer tokens of `serve --http`."""


@token_group.command()
@click.argument("name")
@click.option("--project", help="A name, a clone URL or a checkout's path. Default: every project.")
@click.option("--read-only", is_flag=True, help="Allow only the tools that read.")
@options.result_of(tokens.create)
def create(out: Screen, created: Created) -> None:
    """Make a token, and print it this once."""
    click.echo(created.token)  # It is alone on stdout, so that a script can capture it.
    told = f"{created.name} can {_access(created)} {_reach(created)}."
    Screen(stderr=True).wrap(f"{told} Keep the token now: it is not shown again.", "dim")


@token_group.command("list")
@options.result_of(tokens.list_tokens)
def list_tokens(out: Screen, listed: TokenList) -> None:
    """List the tokens, by name."""
    if not listed.tokens:
        out.print("There is no token. `reflexion token create NAME` makes one.")
        return
    table = columns("name", "access", "created", "project", stretch="project")
    for each in listed.tokens:
        table.add_row(*map(plain, (each.name, _access(each), when(each.created_at), _reach(each))))
    out.print(table)


@token_group.command()
@click.argument("name")
@options.result_of(tokens.revoke)
def revoke(out: Screen, revoked: Revoked) -> None:
    """End a token's access, at once and on every replica."""
    out.wrap(f"{revoked.name} is revoked.")


def _access(token: TokenView) -> str:
    return "only read" if token.read_only else "read and write"


def _reach(token: TokenView) -> str:
    return token.project or "every project"
