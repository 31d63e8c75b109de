"""`reflexion token`."""

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import columns, console, emit, plain, when
from reflexion.service.admin import tokens
from reflexion.service.admin.tokens import Created, CreateRequest, TokenRequest, TokenView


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
    emit(tokens.create(options.open_workspace(), CreateRequest.parse(arguments)), as_json, _created)


@token_group.command("list")
@options.as_json
def list_command(as_json: bool) -> None:
    """List the tokens, by name."""
    emit(tokens.list_tokens(options.open_workspace()), as_json, _listed)


@token_group.command()
@click.argument("name")
@options.as_json
def revoke(as_json: bool, **arguments: object) -> None:
    """End a token's access, at once and on every replica."""
    emit(tokens.revoke(options.open_workspace(), TokenRequest.parse(arguments)), as_json, _revoked)


def _created(out: Console, created: Created) -> None:
    """The token is alone on stdout, so that a script can capture it."""
    click.echo(created.token)
    told = f"{created.name} can {_access(created)} {_reach(created)}."
    console(stderr=True).print(plain(f"{told} Keep the token now: it is not shown again.", "dim"))


def _listed(out: Console, listed: tokens.TokenList) -> None:
    if not listed.tokens:
        out.print("There is no token. `reflexion token create NAME` makes one.")
        return
    table = columns("name", "access", "created", "project", stretch="project")
    for each in listed.tokens:
        table.add_row(*map(plain, (each.name, _access(each), when(each.created_at), _reach(each))))
    out.print(table)


def _revoked(out: Console, revoked: tokens.Revoked) -> None:
    out.print(plain(f"{revoked.name} is revoked."))


def _access(token: TokenView) -> str:
    return "only read" if token.read_only else "read and write"


def _reach(token: TokenView) -> str:
    return token.project or "every project"
