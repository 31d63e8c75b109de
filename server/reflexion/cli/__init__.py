"""The command line. A command's module is imported only when it is run, so each starts fast."""

import io
import logging
import os
import sys
from importlib import import_module

import click

from reflexion import __version__

COMMANDS = {
    "serve": "serve",
    "demo": "demo",
    "install": "setup",
    "uninstall": "setup",
    "learn": "learn",
    "doctor": "setup",
    "dashboard": "serve",
    "generate": "reflect",
    "note": "reflect",
    "query": "query",
    "stats": "stats",
    "list": "records",
    "show": "records",
    "edit": "edit",
    "retire": "edit",
    "restore": "edit",
    "forget": "edit",
    "prune": "edit",
    "import": "transfer",
    "export": "transfer",
    "patterns": "patterns",
    "suggest": "patterns",
    "accept": "patterns",
    "reject": "patterns",
    "playbook": "patterns",
    "briefing": "briefing",
    "pin": "briefing",
    "unpin": "briefing",
    "share": "briefing",
    "terminal": "terminal",
    "run": "run",
    "heal": "heal",
    "review": "review",
    "project": "access",
    "token": "access",
    "hook": "serve",
}
"""Each command with its module, in the order of `--help`."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{COMMANDS[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # Click suggests only commands that are loaded.
            raise click.NoSuchCommand(error.command_name, possibilities=COMMANDS, ctx=ctx) from None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # Imported this late because `--help` and `--version` need no store.
            from reflexion_store import InvalidInput, ReflexionError

            if not isinstance(error, ReflexionError):
                raise
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, InvalidInput) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Stop LLM agents from making the same mistake twice.

    Exit codes: 0 success, 1 an error, 2 a wrong call, 3 an honest no.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A lesson may not fit the console's code page.
    level = os.environ.get("REFLEXION_LOG", "").upper()
    logging.basicConfig(level=logging.getLevelNamesMapping().get(level, logging.WARNING))
