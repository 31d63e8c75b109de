"""`terminal_exec`: runs a command, reads its output, and learns from how it went."""

import os
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import Field, JsonValue

from reflexion import terminal
from reflexion.service.advice import ledger
from reflexion.service.advice.recall import Advice, for_failure, from_files
from reflexion.service.base.agent import Agent
from reflexion.service.base.arguments import FilledText, Label, Result, WritingRequest
from reflexion.service.base.workspace import SWITCHED_OFF, Project, Workspace, cancel_event
from reflexion.service.lessons.fixes import FixView
from reflexion.service.lessons.lesson import Match
from reflexion.service.runs.command import Command, agent_for, located
from reflexion.service.runs.record import Recorded, signal_json
from reflexion.service.runs.spool import capture
from reflexion.terminal import Execution, Heat, Stream, TerminalError, worktree
from reflexion.terminal.shells import available_shells, shell_version
from reflexion.text.shorten import clip
from reflexion_store import InvalidInput, ReflexionError, StoreError
from reflexion_store.records import Model, now

MAX_TIMEOUT_MS = 3_600_000
APPROACH_CHARS = 350
NOT_SAVED = "This run may not be saved until the store is back."

OnOutput = Callable[[Stream, str], None]


class ExecRequest(WritingRequest):
    command: FilledText
    cwd: FilledText | None = None
    timeout_ms: int = Field(30_000, ge=1, le=MAX_TIMEOUT_MS)
    shell: Label | None = None
    task_id: Label | None = None


class Executed(Result):
    stdout: str
    stderr: str
    exit_code: int
    duration_ms: int
    timed_out: bool
    truncated: bool
    signals: list[dict[str, JsonValue]] = Field(
        description="Each has `type` and `tool`, and by type `count`, `percent` and `delta`, "
        "or `name`, `value` and `unit`."
    )
    heat: Heat
    failed: bool = Field(description="Also when a pipe hid the exit code of failed tests.")
    cycle: int | None = None
    failure_id: str | None = None
    lessons: list[str] = Field([], description="What applies to this failure, then its fixes.")
    matches: list[Match] = Field([], description="The reflections behind `lessons`.")
    fixes: list[FixView] = Field([], description="What got past its causes before, best first.")
    approaches: list[str] = Field([], description="What worked, or what to try.")
    fixed: str | None = Field(None, description="The failure whose fix this pass proved.")
    verified: list[str] = Field([], description="The reflections that this pass verified.")


def terminal_exec(
    workspace: Workspace,
    request: ExecRequest,
    on_output: OnOutput | None = None,
    *,
    is_check: bool = False,
) -> Executed:
    folder = working_folder(workspace, request.cwd)
    project = workspace.project(request.project, folder=folder)
    execution = run(
        workspace,
        request.command,
        folder,
        timeout_s=request.timeout_ms / 1000,
        shell=request.shell,
        on_output=on_output,
    )
    if is_check and not execution.cancelled:
        outcome = execution.outcome.of_a_check()
        execution = replace(execution, outcome=outcome, failed=outcome.failed)
    return learn_from(workspace, project, request, folder, execution)


def overhear(workspace: Workspace, request: ExecRequest, execution: Execution) -> Executed:
    """For a command that its caller has run, in the workspace's folder."""
    folder = working_folder(workspace, None)
    project = workspace.project(request.project, folder=folder)
    result = learn_from(workspace, project, request, folder, execution)
    if project.settings.enabled:
        workspace.expire()
    return result


def learn_from(
    workspace: Workspace, project: Project, request: ExecRequest, folder: Path, execution: Execution
) -> Executed:
    """The caller shows all the advice in the result."""
    result = _result(execution)
    if execution.cancelled:
        return _noted(result, "The command was cancelled.")
    if not project.settings.enabled:
        return _noted(result, SWITCHED_OFF)
    command, advice = command_of(request.command, folder, execution), Advice()
    agent = Agent(
        role=workspace.role(request.role),
        conversation=workspace.conversation,
        task_id=request.task_id,
    )
    try:
        agent = agent_for(workspace, project, request.role, request.task_id)
        if execution.failed:
            advice = for_failure(workspace, project, command.error, command.placed(project.root))
    except StoreError:  # Recording meets the same fault, and says so.
        advice = from_files(project, command.error) if execution.failed else advice
    result = _advised(result, advice)
    try:
        recorded = capture(workspace, project, agent, command)
        if recorded.failure:
            said = ledger.in_a_result(advice.lessons)
            ledger.write(workspace.store, project, agent, said, recorded.failure)
    except StoreError as error:  # The command has run, so its output must reach the caller.
        return _noted(result, f"{NOT_SAVED} {error}")
    return _noted(_learned(result, recorded), *project.notes)


def run(
    workspace: Workspace,
    command: str,
    folder: Path,
    *,
    timeout_s: float,
    shell: str | None = None,
    stdin: str | None = None,
    on_output: OnOutput | None = None,
    environment: dict[str, str] | None = None,
) -> Execution:
    """The only way in which the service starts a command."""
    require_terminal(workspace)
    workspace.expire()
    try:
        return terminal.execute(
            command,
            cwd=folder,
            shell=terminal.find_shell(shell),
            timeout_s=timeout_s,
            env=environment or _without_own_secrets(workspace),
            stdin=stdin,
            on_output=on_output,
            cancel=cancel_event(),
        )
    except TerminalError as error:
        raise InvalidInput(str(error)) from error


def require_terminal(workspace: Workspace) -> None:
    if not workspace.settings.terminal:
        raise ReflexionError("Running commands is switched off. Set REFLEXION_TERMINAL=on for it.")


def working_folder(workspace: Workspace, cwd: str | None) -> Path:
    try:
        folder = (workspace.cwd / Path(cwd or ".").expanduser()).resolve()
        if folder.is_dir():
            return folder
    except (OSError, RuntimeError):
        pass
    raise InvalidInput(f"`cwd` {str(cwd)[:500]} is not a folder. Give one that exists.")


def command_of(line: str, folder: Path, execution: Execution) -> Command:
    line, folder = located(line, folder)
    return Command(
        line=line,
        folder=folder,
        output=f"{execution.stdout}\n{execution.stderr}",
        outcome=execution.outcome,
        ended_at=now(),
        duration_ms=execution.duration_ms,
        tree=worktree,
    )


def _without_own_secrets(workspace: Workspace) -> dict[str, str]:
    """The model's key and the database's password are ours. A command has no need of them."""
    own = {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}
    if workspace.settings.backend == "openai":  # Otherwise it is the project's own.
        own.add("OPENAI_API_KEY")
    if "://" in os.environ.get("REFLEXION_DB", ""):
        own.add("REFLEXION_DB")
    return {name: value for name, value in os.environ.items() if name not in own}


def _result(execution: Execution) -> Executed:
    timed_out = "It was ended at its time-out. `timeoutMs` (--timeout-ms) raises that."
    return Executed(
        stdout=execution.stdout,
        stderr=execution.stderr,
        exit_code=execution.exit_code,
        duration_ms=execution.duration_ms,
        timed_out=execution.timed_out,
        truncated=execution.truncated,
        signals=list(map(signal_json, execution.signals)),
        heat=execution.heat,
        failed=execution.failed,
        notes=[timed_out] if execution.timed_out else [],
    )


def _advised(result: Executed, advice: Advice) -> Executed:
    approaches = [
        clip(each.approach, APPROACH_CHARS) for each in advice.lessons[:1] if each.approach
    ]
    told = {"lessons": advice.texts(), "fixes": advice.fixes, "matches": advice.matches}
    return result.model_copy(update=told | {"approaches": approaches})


def _learned(result: Executed, recorded: Recorded) -> Executed:
    run, failure = recorded.run, recorded.failure
    learned: dict[str, object] = {"cycle": run.cycle, "signals": run.signals} if run else {}
    if resolution := recorded.resolution:
        result = _noted(result, resolution.summary())
        learned |= {
            "fixed": resolution.fix and resolution.failure_id,
            "verified": resolution.verified,
        }
    return result.model_copy(update=learned | {"failure_id": failure and failure.id})


def _noted(result: Executed, *notes: str) -> Executed:
    return result.model_copy(update={"notes": [*result.notes, *notes]})


class ShellView(Model):
    name: str
    path: str
    version: str


class Shells(Result):
    default: str
    shells: list[ShellView]


def detect_shells() -> Shells:
    try:
        default = terminal.find_shell()
    except terminal.TerminalError as error:
        raise ReflexionError(str(error)) from error
    working, notes = [], []
    others = [shell for shell in available_shells() if shell.name != default.name]
    for shell in (default, *others):
        try:
            version = shell_version(shell)
            working.append(ShellView(name=shell.name, path=str(shell.path), version=version))
        except terminal.TerminalError as error:
            notes.append(str(error))
    return Shells(default=str(default.path), shells=working, notes=notes)


def command_line(*words: str) -> str:
    """A program and its arguments, quoted for the default shell."""
    if terminal.find_shell().name in ("pwsh", "powershell"):
        return "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words)
    return shlex.join(words)
