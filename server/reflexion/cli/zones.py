"""Draws a command's run in five zones: header, command, output, heat and summary."""

from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

from reflexion.cli.generate import reflecting_command
from reflexion.cli.output import bar, counted, grid, plain
from reflexion.service.evidence.commands import (
    ExecRequest,
    Executed,
    require_terminal,
    terminal_exec,
    working_folder,
)
from reflexion.service.evidence.history import CycleSummary, HistoryRequest, history
from reflexion.service.workspace import Workspace
from reflexion.terminal import Heat, SignalType, Stream
from reflexion_store import StoreError

TIER_STYLES = {
    "hot": "bright_red",
    "warm": "yellow",
    "neutral": "white",
    "cool": "cyan",
    "cold": "blue",
}


def run_in_zones(out: Console, workspace: Workspace, request: ExecRequest) -> Executed:
    require_terminal(workspace)
    _rule(out, _header(workspace, request))
    out.print(plain(f"$ {request.command}", "bold"))
    _rule(out, "output")
    line_is_open = False

    def stream(_: Stream, text: str) -> None:
        nonlocal line_is_open
        out.file.write(text if out.color_system else plain(text).plain)
        out.file.flush()
        line_is_open = not text.endswith("\n")

    result = terminal_exec(workspace, request, stream)
    if line_is_open:
        out.print()
    _rule(out, "heat")
    out.print(heat_bar(out, result.heat))
    _rule(out, "summary")
    _draw_summary(out, workspace, request, result)
    return result


def heat_bar(out: Console, heat: Heat, width: int = 20) -> Text:
    style = TIER_STYLES[heat.tier]
    return Text.assemble(
        bar(out, heat.score, style, width), f" {heat.score:.2f} ", (heat.tier, style)
    )


def describe_cycle(cycle: CycleSummary) -> str:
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
    out: Console, workspace: Workspace, request: ExecRequest, result: Executed
) -> None:
    ending = "timed out" if result.timed_out else f"exit {result.exit_code}"
    recalled, cycles = len(result.matches), []
    if result.cycle is not None:
        project = workspace.project(request.project, folder=working_folder(workspace, request.cwd))
        cycles = history(workspace, HistoryRequest(project=project.name, cycle=result.cycle)).cycles
    out.print(
        grid(
            ("Result", f"{ending} after {result.duration_ms / 1000:.2f} s"),
            ("Signals", ", ".join(map(_describe_signal, result.signals))),
            *((f"Cycle {cycle.cycle}", describe_cycle(cycle)) for cycle in cycles),
            ("Failure", result.failure_id),
            *(("Lesson", plain(lesson, "bold")) for lesson in result.lessons[:recalled]),
            *(("Last fix", fix) for fix in result.lessons[recalled:]),
            *(("Note", note) for note in result.notes),
        )
    )
    if result.fixed and not result.verified:
        out.print(f"\n  {reflecting_command(result.fixed)}", soft_wrap=True)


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


def _rule(out: Console, title: str) -> None:
    out.rule(plain(title, "dim"), align="left", style="dim")
