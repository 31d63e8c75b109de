"""`reflexion terminal detect | exec | history | demo`."""

import shlex
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import click
from rich.console import Console

from reflexion.cli import options
from reflexion.cli.output import columns, console, emit, heading, one_line, plain, print_json, when
from reflexion.cli.tour import demo_settings
from reflexion.cli.zones import describe_cycle, heat_bar, run_in_zones
from reflexion.service.evidence.commands import ExecRequest, terminal_exec
from reflexion.service.evidence.history import History, HistoryRequest, history
from reflexion.service.evidence.shells import Shells, command_line, detect_shells
from reflexion.service.workspace import Workspace

PATIENCE_MS = 600_000
"""Longer than the tool's default, since a person can watch a command and interrupt it."""

DEMO_TESTS = """\
import unittest
from stock import restock

class Restock(unittest.TestCase):
    def test_adds(self): self.assertEqual(restock(2, 3), 5)
    def test_from_empty(self): self.assertEqual(restock(0, 3), 3)
    def test_has_a_ceiling(self): self.assertEqual(restock(99, 3), 100)
"""
DEMO_VERSIONS = ("have * more", "have + more", "min(have + more, 100)")


@click.group()
def terminal() -> None:
    """Run commands, and learn from how they went."""


@terminal.command()
@options.as_json
def detect(as_json: bool) -> None:
    """Show the shells that work here, and which one is used."""
    emit(detect_shells(), as_json, _draw_shells)


@terminal.command(
    "exec", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--cwd", help="Default: this folder.")
@click.option("--timeout-ms", type=int, default=PATIENCE_MS, show_default=True)
@click.option("--shell", help="bash, zsh, fish, pwsh or a path. Default: yours.")
@click.option("--task-id", help="Ties the commands of one task together.")
@options.project
@options.role
@options.as_json
def exec_command(command: tuple[str, ...], as_json: bool, **arguments: object) -> None:
    """Run COMMAND and exit as it did. A failure is stored, and shown its lessons."""
    if command == ("-h",):  # Elsewhere it is the command's own, as in `df -h`.
        click.echo(click.get_current_context().get_help())
        return
    line = command[0] if len(command) == 1 else shlex.join(command)
    workspace, request = options.open_workspace(), ExecRequest.parse(arguments | {"command": line})
    options.treat_termination_as_interrupt()
    if as_json:
        result = terminal_exec(workspace, request)
        print_json(result.model_dump(mode="json"))
    else:
        result = run_in_zones(console(), workspace, request)
    raise click.exceptions.Exit(result.exit_code)


@terminal.command("history")
@click.option("--limit", type=int, help="How many runs to look at. Default: 50.")
@click.option("--cycle", type=int, help="Only this cycle.")
@click.option("--task-id", help="Only this task.")
@options.project
@options.role_filter
@options.scope
@options.as_json
def history_command(as_json: bool, **arguments: object) -> None:
    """Show recent runs, each command's heat over time, and each cycle's summary."""
    emit(history(options.open_workspace(), HistoryRequest.parse(arguments)), as_json, _draw_history)


@terminal.command("demo")
def demo_command() -> None:
    """Watch a failing test suite warm up, in a throwaway folder and store."""
    out = console()
    with tempfile.TemporaryDirectory(prefix="reflexion-demo-") as temporary:
        folder = Path(temporary, "stock")
        folder.mkdir()
        (folder / "test_stock.py").write_text(DEMO_TESTS)
        request = ExecRequest(
            command=command_line(sys.executable, "-B", "-m", "unittest"), task_id="restock"
        )
        with closing(Workspace(cwd=folder, embeddings="off", **demo_settings(folder))) as workspace:
            for version in DEMO_VERSIONS:
                out.print(plain(f"\nrestock() returns {version}", "italic"))
                (folder / "stock.py").write_text(
                    f"def restock(have, more):\n    return {version}\n"
                )
                run_in_zones(out, workspace, request)
            out.print()
            _draw_history(out, history(workspace, HistoryRequest()))


def _draw_shells(out: Console, found: Shells) -> None:
    table = columns("shell", "path", "version", stretch="version")
    for shell in found.shells:
        name = plain(f"{shell.name} (used)", "bold") if shell.path == found.default else shell.name
        table.add_row(name, plain(shell.path), one_line(shell.version))
    out.print(table)


def _draw_history(out: Console, past: History) -> None:
    if not past.runs:
        out.print("No runs yet. Try `reflexion terminal exec 'pytest -q'`.")
        return
    runs = columns("when", "cycle", "exit", "heat", "command", stretch="command")
    for run in past.runs[::-1]:
        ending = plain(
            "timeout" if run.timed_out else run.exit_code, "red" if run.failure_id else ""
        )
        runs.add_row(
            when(run.created_at), str(run.cycle), ending, f"{run.heat:.2f}", one_line(run.command)
        )
    commands = columns("heat over time", "runs", "command", stretch="command")
    for each in past.commands:
        commands.add_row(heat_bar(out, each.heat, 10), str(each.runs), one_line(each.command))
    cycles = columns("heat", "cycle", "summary", stretch="summary")
    for cycle in past.cycles[::-1]:
        cycles.add_row(heat_bar(out, cycle.heat, 10), str(cycle.cycle), describe_cycle(cycle))
    for title, table in ("Runs", runs), ("Commands", commands), ("Cycles", cycles):
        heading(out, title)
        out.print(table)
