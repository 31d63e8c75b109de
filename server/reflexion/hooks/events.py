"""Turns each event into what it means for the memory, and the memory's remarks into context."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reflexion.hooks import context
from reflexion.hooks.payloads import BadPayload, Fields, notifications, read_output
from reflexion.service.conversations.observer import Observer
from reflexion.service.conversations.outcomes import Reported
from reflexion.service.conversations.remarks import Remark, deliver
from reflexion.service.evidence.runs import Agent
from reflexion.service.workspace import Workspace

SHELL_TOOLS = ("Bash", "PowerShell")
EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
INTERRUPTED = 130
MAX_ID_CHARS = 200

_ENDING = re.compile(r"Exit code (-?\d{1,9})\n?(Command timed out after .*+\n?)?")
_DENIED = re.compile(r"(?i)permission to use|user (?:doesn't want|rejected|denied)|blocked by")


def context_for(payload: Fields, workspace: Workspace, searched: Workspace, deadline: float) -> str:
    """What to add to the agent's context, which is mostly nothing."""
    agent = Agent(
        role=workspace.role(None),
        conversation=payload.text("session_id")[:MAX_ID_CHARS] or workspace.conversation,
        subagent=payload.text("agent_id")[:MAX_ID_CHARS],
    )
    observer = Observer(workspace, agent, lambda: searched.store)
    folder = (workspace.cwd / payload.text("cwd")).resolve()
    remarks = [each for each in _observe(observer, payload, folder) if each]
    said = (deliver(each, deadline, quote=context.quoted, ask=context.asking) for each in remarks)
    return next(filter(None, said), "")


def _observe(observer: Observer, payload: Fields, folder: Path) -> Iterator[Remark | None]:
    match payload.text("hook_event_name"), payload.text("tool_name"):
        case "SessionStart", _:
            is_lost = payload.text("source") in ("clear", "compact")
            yield observer.began(folder, context_was_lost=is_lost)
        case "SubagentStart", _:
            observer.was_sent(folder)
        case "UserPromptSubmit", _:
            for each in notifications(payload.text("prompt")):
                yield observer.ended(each.task_id, each.exit_code, each.output)
        case "PostToolUse", tool if tool in EDITING_TOOLS:
            given = payload.fields("tool_input")
            if file := given.text("file_path") or given.text("notebook_path"):
                observer.edited((folder / file).resolve(), folder)
        case "PostToolUse", tool if tool in SHELL_TOOLS:
            yield _returned(observer, payload, _command(payload, folder))
        case "PostToolUseFailure", tool if tool in SHELL_TOOLS:
            yield _failed(observer, payload, _command(payload, folder))


def _command(payload: Fields, folder: Path) -> Reported:
    if not (command := payload.fields("tool_input").text("command").strip()):
        raise BadPayload("The payload has no `tool_input.command`.")
    return Reported(command=command, folder=folder, duration_ms=payload.number("duration_ms") or 0)


def _returned(observer: Observer, payload: Fields, command: Reported) -> Remark | None:
    """The tool returned, which is not to say that the command passed, or has even ended."""
    response = payload.fields("tool_response")
    if not response.values:  # Bare output says nothing of the exit code.
        return observer.ran(replace(command, output=payload.text("tool_response")))
    # Of a long output the payload has only the start, and the verdict is at the end.
    output = read_output(response.text("persistedOutputPath"))
    output = output or f"{response.text('stdout')}\n{response.text('stderr')}"
    if task_id := response.text("backgroundTaskId")[:MAX_ID_CHARS]:
        timed_out = response.number("timedOutAfterMs") is not None
        return observer.left_running(task_id, replace(command, output=output, timed_out=timed_out))
    if response.flag("interrupted"):
        return None
    exit_code = response.number("exit_code") or 0
    return observer.ran(replace(command, output=output, exit_code=exit_code))


def _failed(observer: Observer, payload: Fields, command: Reported) -> Remark | None:
    error = payload.text("error")
    ending = _ENDING.match(error)
    if payload.flag("is_interrupt") or (ending and int(ending[1]) == INTERRUPTED):
        return None
    if ending:
        output, exit_code, timed_out = error[ending.end() :], int(ending[1]), bool(ending[2])
        return observer.ran(
            replace(command, output=output, exit_code=exit_code, timed_out=timed_out)
        )
    if _DENIED.search(error, 0, 200):
        return None
    return observer.ran(replace(command, output=error, failed=True))
