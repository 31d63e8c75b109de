"""`reflexion terminal detect | exec | plan | history | demo`."""

import shlex
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import click
from rich.text import Text

from reflexion.cli import options, output
from reflexion.cli.demo import demo_settings
from reflexion.cli.output import Screen, columns, counted, emit, one_line, plain
from reflexion.cli.reflect import reflecting_command
from reflexion.service.base.workspace import Workspace
from reflexion.service.runs import execute
from reflexion.service.runs.execute import ExecRequest, Executed, working_folder
from reflexion.service.runs.history import CycleSummary, History, HistoryRequest, history
from reflexion.service.runs.plan import PATIENCE_MS, Plan, PlannedCheck, PlanRequest, plan
from reflexion.terminal import Heat, SignalType
from reflexion_store import StoreError

DEMO_TESTS = """\
import unittest
from stock import restock

class Restock(unittest.TestCase):
    def test_adds(self): self.assertEqual(restock(2, 3), 5)
    def test_from_empty(self): self.assertEqual(restock(0, 3), 3)
    def test_has_a_ceiling(self): self.assertEqual(restock(99, 3), 100)
"""
DEMO_CODE = "def restock(have, more):\n    return {}\n"
DEMO_VERSIONS = ("have * more", "have + more", "min(have + more, 100)")

TIER_STYLES = {
    "hot": "bright_red",
    "warm": "yellow",
    "neutral": "white",
    "cool": "cyan",
    "cold": "blue",
}


@click.group()
def terminal() -> None:
    """Run commands, and learn from how they went."""


@terminal.command()
@options.as_json
def detect(as_json: bool) -> None:
    """Show the shells that work here, and which one is used."""
    emit(execute.detect_shells(), as_json, _draw_shells)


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
        result = execute.terminal_exec(workspace, request)
        output.print_json(result.model_dump(mode="json"))
    else:
        result = _run_in_zones(Screen(), workspace, request)
    raise click.exceptions.Exit(result.exit_code)


@terminal.command("plan")
@click.argument("commands", nargs=-1, metavar="[CMD]...")
@click.option("--run", is_flag=True, help="Run the named ones, up to the first failure.")
@click.option("--cwd", help="Default: this folder.")
@click.option("--timeout-ms", type=int, help=f"For each command. Default: {PATIENCE_MS}.")
@options.project
@options.role
@options.as_json
def plan_command(as_json: bool, **arguments: object) -> None:
    """Put checks in the order that finds a failure soonest.

    Quote each CMD. With none, it takes the project's usual checks. With --run, it exits 3 if one
    fails.
    """
    workspace, request = options.open_workspace(), PlanRequest.parse(arguments)
    options.treat_termination_as_interrupt()
    out = Screen(stderr=True)

    def announce(check: PlannedCheck) -> None:
        out.say(f"$ {check.command}", "bold")

    planned = plan(workspace, request, announce, lambda _, text: out.stream(text))
    emit(planned, as_json, _draw_plan)
    if results := [each.result for each in planned.checks if planned.failed and each.result]:
        raise click.exceptions.Exit(
            options.HONEST_NO if results[-1].failed else options.INTERRUPTED
        )


@terminal.command("history")
@click.option("--limit", type=int, help="How many runs to look at. Default: 50.")
@click.option("--cycle", type=int, help="Only this cycle.")
@click.option("--task-id", help="Only this task.")
@options.project
@options.role_filter
@options.scope
@options.result_of(history)
def history_command(out: Screen, past: History) -> None:
    """Show recent runs, each command's heat over time, and each cycle's summary."""
    _draw_history(out, past)


@terminal.command("demo")
def demo_command() -> None:
    """Watch a failing test suite warm up, in a throwaway folder and store."""
    out = Screen()
    with tempfile.TemporaryDirectory(prefix="reflexion-demo-") as temporary:
        folder = Path(temporary, "stock")
        folder.mkdir()
        (folder / "test_stock.py").write_text(DEMO_TESTS)
        command = execute.command_line(sys.executable, "-B", "-m", "unittest")
        request = ExecRequest(command=command, task_id="restock")
        with closing(Workspace(cwd=folder, embeddings="off", **demo_settings(folder))) as workspace:
            for version in DEMO_VERSIONS:
                out.wrap(f"\nrestock() returns {version}", "italic")
                (folder / "stock.py").write_text(DEMO_CODE.format(version))
                _run_in_zones(out, workspace, request)
            out.print()
            _draw_history(out, history(workspace, HistoryRequest()))


def _draw_shells(out: Screen, found: execute.Shells) -> None:
    table = columns("shell", "path", "version", stretch="version")
    for shell in found.shells:
        name = plain(f"{shell.name} (used)", "bold") if shell.path == found.default else shell.name
        table.add_row(name, plain(shell.path), one_line(shell.version))
    out.print(table)


def _draw_plan(out: Screen, planned: Plan) -> None:
    if not planned.checks:
        out.print("No check has run yet. Name some: `reflexion terminal plan 'pytest -q' mypy`.")
        return
    results = [each.result for each in planned.checks if each.result]
    headers = ["fails", "takes", "heat", "runs", "changed", *(["result"] if results else [])]
    table = columns(*headers, "command", stretch="command")
    for check in planned.checks:
        ending = plain("passed", "green") if check.result else plain("not run", "dim")
        if check.result and check.command == planned.failed:
            ending = plain("failed" if check.result.failed else "stopped", "red")
        table.add_row(
            f"{check.fail_chance:.0%}",
            "?" if check.duration_ms is None else f"{check.duration_ms / 1000:.1f} s",
            _heat_bar(out, check.heat, 5),
            str(check.runs),
            "?" if check.changed_files is None else counted(check.changed_files, "file"),
            *([ending] if results else []),
            one_line(check.command),
        )
    out.print(table)
    if planned.failed:
        out.grid(*_advice(results[-1]))


def _draw_history(out: Screen, past: History) -> None:
    if not past.runs:
        out.print("No runs yet. Try `reflexion terminal exec 'pytest -q'`.")
        return
    runs = columns("when", "cycle", "exit", "heat", "command", stretch="command")
    for run in past.runs[::-1]:
        when, style = output.when(run.created_at), "red" if run.failure_id else ""
        ending = plain("timeout" if run.timed_out else run.exit_code, style)
        runs.add_row(when, str(run.cycle), ending, f"{run.heat:.2f}", one_line(run.command))
    commands = columns("heat over time", "runs", "command", stretch="command")
    for each in past.commands:
        commands.add_row(_heat_bar(out, each.heat, 10), str(each.runs), one_line(each.command))
    cycles = columns("heat", "cycle", "summary", stretch="summary")
    for cycle in past.cycles[::-1]:
        cycles.add_row(_heat_bar(out, cycle.heat, 10), str(cycle.cycle), _describe_cycle(cycle))
    for title, table in ("Runs", runs), ("Commands", commands), ("Cycles", cycles):
        out.heading(title)
        out.print(table)


def _run_in_zones(out: Screen, workspace: Workspace, request: ExecRequest) -> Executed:
    execute.require_terminal(workspace)
    _rule(out, _header(workspace, request))
    out.wrap(f"$ {request.command}", "bold")
    _rule(out, "output")
    result = execute.terminal_exec(workspace, request, lambda _, text: out.stream(text))
    out.end_line()
    _rule(out, "heat")
    out.print(_heat_bar(out, result.heat))
    _rule(out, "summary")
    _draw_summary(out, workspace, request, result)
    return result


def _heat_bar(out: Screen, heat: Heat, width: int = 20) -> Text:
    style = TIER_STYLES[heat.tier]
    bar = output.bar(out, heat.score, style, width)
    return Text.assemble(bar, f" {heat.score:.2f} ", (heat.tier, style))


def _describe_cycle(cycle: CycleSummary) -> str:
    parts = [f"{counted(cycle.commands, 'command')} ({cycle.failed_commands} failed)"]
    if cycle.tests_passed or cycle.tests_failed:
        parts.append(f"tests: {cycle.tests_passed} passed, {cycle.tests_failed} failed")
    if cycle.coverage_change is not None:
        parts.append(f"coverage {cycle.coverage_change:+g}%")
    return "; ".join(parts)


def _header(workspace: Workspace, request: ExecRequest) -> str:
    project = workspace.project(request.project, folder=working_folder(workspace, request.cwd))
    try:
        cycle = str(workspace.store.cycles.current(project.name, request.task_id))
    except StoreError:  # The command runs all the same, and its summary says what is wrong.
        cycle = "unknown"
    return f"reflexion: role {workspace.role(request.role)}, cycle {cycle}"


def _draw_summary(
    out: Screen, workspace: Workspace, request: ExecRequest, result: Executed
) -> None:
    ending = "timed out" if result.timed_out else f"exit {result.exit_code}"
    cycles = []
    if result.cycle is not None:
        project = workspace.project(request.project, folder=working_folder(workspace, request.cwd))
        cycles = history(workspace, HistoryRequest(project=project.name, cycle=result.cycle)).cycles
    out.grid(
        ("Result", f"{ending} after {result.duration_ms / 1000:.2f} s"),
        ("Signals", ", ".join(map(_describe_signal, result.signals))),
        *((f"Cycle {cycle.cycle}", _describe_cycle(cycle)) for cycle in cycles),
        *_advice(result),
    )
    if result.fixed and not result.verified:
        out.say(f"\n  {reflecting_command(result.fixed)}")


def _advice(result: Executed) -> list[tuple[str, object]]:
    recalled = len(result.matches)
    return [
        ("Failure", result.failure_id),
        *(("Lesson", plain(lesson, "bold")) for lesson in result.lessons[:recalled]),
        *(("Fix", fix) for fix in result.lessons[recalled:]),
        *(("Note", note) for note in result.notes),
    ]


def _describe_signal(signal: Mapping[str, object]) -> str:
    wordings = {
        SignalType.TEST_PASS: "{count} passed" if signal.get("count") else "tests passed",
        SignalType.TEST_FAIL: "{count} failed",
        SignalType.LINT_ERROR: "lint errors: {count}",
        SignalType.BUILD_SUCCESS: "build succeeded",
        SignalType.BUILD_FAILURE: "build failed",
        SignalType.COVERAGE_DELTA: "coverage {percent}%"
        + " {delta:+g}" * bool(signal.get("delta")),
        SignalType.PERF_METRIC: "{name} {value} {unit}",
    }
    return f"{wordings[SignalType(str(signal['type']))]} ({{tool}})".format_map(signal)


def _rule(out: Screen, title: str) -> None:
    out.rule(plain(title, "dim"), align="left", style="dim")
