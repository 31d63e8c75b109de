"""The command line. A command's module is imported only when it is run, so each starts fast."""

import io
import logging
import os
import sys
from importlib import import_module

import click

from reflexion import __version__

SECTIONS = {
    "Most people need only these": {
        "setup": "install",
        "learn": "learn",
        "reflect": "reflect",
        "briefing": "pin",
        "stats": "stats",
        "serve": "dashboard",
    },
    "Set up": {"demo": "demo", "setup": "doctor uninstall"},
    "See what it knows": {"briefing": "briefing", "records": "list show", "query": "query"},
    "Teach it": {"reflect": "generate note", "briefing": "share"},
    "Correct it": {"edit": "edit retire restore forget", "briefing": "unpin"},
    "Make rules of patterns": {"patterns": "patterns suggest accept reject playbook"},
    "Scripts and loops": {"run": "run", "heal": "heal", "terminal": "terminal", "review": "review"},
    "Keep the store": {"transfer": "export import", "edit": "prune", "access": "project token"},
    "For clients": {"serve": "serve hook"},
}
"""The headings of `--help`, each with modules and the commands in them."""
COMMANDS = {
    name: module
    for section in SECTIONS.values()
    for module, names in section.items()
    for name in names.split()
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{COMMANDS[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            commands = (self.get_command(ctx, name) for name in " ".join(section.values()).split())
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{e.name:{width}}", e.get_short_help_str(200)) for e in commands if e]
                )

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
    from reflexion.service.sessions.heard import forget_old  # `--help` does without it.

    forget_old()
    level = os.environ.get("REFLEXION_LOG", "").upper()
    logging.basicConfig(level=logging.getLevelNamesMapping().get(level, logging.WARNING))
