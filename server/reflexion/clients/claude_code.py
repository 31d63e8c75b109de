"""Claude Code: the plugin that sets it up, and what its hooks' payloads mean.

It loads a plugin that lies in its skills folder, with no marketplace and no network.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import reflexion
from reflexion.clients.edits import Edit, JsonFile, fault_of, launch, needed, read
from reflexion.clients.payloads import END_CHARS, MAX_ID_CHARS, BadPayload, Fields, ends
from reflexion.service.admin.doctor import Health
from reflexion.service.base.settings import PLUGIN_VARIABLE
from reflexion.service.sessions.events import (
    BackgroundEnded,
    CommandEnded,
    ConversationStarted,
    FileEdited,
    Happening,
    SubagentStarted,
)
from reflexion_store import ReflexionError

SERVERS, HOOKS = ".mcp.json", "hooks/hooks.json"
FILES = (SERVERS, HOOKS, "skills/reflect/SKILL.md", "README.md", ".claude-plugin/plugin.json")
"""The first marks the folder as ours, and the last makes it a plugin."""

ALLOWED = [f"mcp__plugin_reflexion_reflexion__reflexion_{tool}" for tool in ("generate", "query")]
"""These two only add to the memory and read it. The other tools still ask."""

INSTALLED, FROM_MARKETPLACE = "reflexion@skills-dir", "reflexion@reflexion"
REINSTALL = "Run `reflexion install claude-code`."

SHELL_TOOLS = ("Bash", "PowerShell")
EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
INTERRUPTED = 130

_ENDING = re.compile(r"Exit code (-?\d{1,9})\n?(Command timed out after .*+\n?)?")
_DENIED = re.compile(r"(?i)permission to use|user (?:doesn't want|rejected|denied)|blocked by")
MAX_NOTIFICATIONS = 20


def install(*, allow: bool) -> tuple[list[Edit], str]:
    folder = _plugin_folder()
    if not _is_ours(folder) and any(folder.glob("*")):
        raise ReflexionError(f"{folder} holds something else. Move it away, and try again.")
    settings = _settings()
    if settings.section("enabledPlugins", kind=dict).get(FROM_MARKETPLACE):
        raise ReflexionError(
            f"The plugin is installed already, from its marketplace. To replace that copy, run "
            f"`claude plugin uninstall {FROM_MARKETPLACE}` first."
        )
    summary = "Claude Code learns from its next conversation on."
    if allow:
        summary += " It may call reflexion_generate and reflexion_query without asking."
    return [*_plugin_edits(folder), *_permission_edits(allow=allow)], summary


def uninstall() -> list[Edit]:
    folder = _plugin_folder()
    names = reversed(FILES) if _is_ours(folder) else ()
    removals = needed(Edit(folder / name, None, within=folder.parent) for name in names)
    return [*removals, *_permission_edits(allow=False)]


def examine() -> tuple[Health, str]:
    folder, settings = _plugin_folder(), _settings()
    enabled = settings.section("enabledPlugins", kind=dict)
    if enabled.get(FROM_MARKETPLACE):
        if not shutil.which("reflexion"):
            return "error", "The plugin runs `reflexion`, which is not on PATH. Add its folder."
        where = "from its marketplace"
    elif not _is_ours(folder):
        return "ok", "not set up: `reflexion install claude-code` does that"
    elif fault := fault_of(
        JsonFile(folder / SERVERS).section("mcpServers", "reflexion", kind=dict)
    ):
        return "error", f"{fault}. {REINSTALL}"
    elif _plugin_edits(folder):
        return "warning", f"{folder} is from another version or installation. {REINSTALL}"
    elif enabled.get(INSTALLED) is False:
        return "warning", f"The plugin is disabled. Run `claude plugin enable {INSTALLED}`."
    else:
        where = f"in {folder}"
    if settings.data.get("disableAllHooks"):
        return "warning", f"Nothing is captured. Remove `disableAllHooks` from {settings.file}."
    return "ok", f"plugin {where}"


def _config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


def _plugin_folder() -> Path:
    return _config_folder() / "skills" / "reflexion"


def _settings() -> JsonFile:
    return JsonFile(_config_folder() / "settings.json")


def _is_ours(folder: Path) -> bool:
    return PLUGIN_VARIABLE.encode() in (read(folder / SERVERS) or b"")


def _plugin_edits(folder: Path) -> list[Edit]:
    package = Path(reflexion.__file__).parent
    # A wheel carries the plugin inside the package. In a checkout it is at the root.
    source = package / "plugin" if (package / "plugin").is_dir() else package.parents[1] / "plugin"
    files = {name: (source / name).read_bytes() for name in FILES}
    for name in (SERVERS, HOOKS):
        pinned = json.loads(files[name], object_hook=_with_absolute_command)
        files[name] = f"{json.dumps(pinned, indent=2)}\n".encode()
    return needed(Edit(folder / name, content) for name, content in files.items())


def _with_absolute_command(entry: dict[str, list[str]]) -> object:
    return entry | launch(*entry["args"]) if "command" in entry else entry


def _permission_edits(*, allow: bool) -> list[Edit]:
    settings = _settings()
    rules = settings.section("permissions", "allow", kind=list)
    if allow:
        rules += [rule for rule in ALLOWED if rule not in rules]
    elif any(rule in rules for rule in ALLOWED):
        rules[:] = [rule for rule in rules if rule not in ALLOWED]
        settings.drop_if_empty("permissions", "allow")
    else:
        return []
    return settings.edits()


def events(payload: Fields, folder: Path) -> Iterator[Happening]:
    """What a hook's payload says has happened."""
    match payload.text("hook_event_name"), payload.text("tool_name"):
        case "SessionStart", _:
            is_lost = payload.text("source") in ("clear", "compact")
            yield ConversationStarted(folder=folder, context_was_lost=is_lost)
        case "SubagentStart", _:
            yield SubagentStarted(folder=folder)
        case "UserPromptSubmit", _:
            yield from _notifications(payload.text("prompt"), folder)
        case "PostToolUse", tool if tool in EDITING_TOOLS:
            given = payload.fields("tool_input")
            if file := given.text("file_path") or given.text("notebook_path"):
                yield FileEdited(folder=folder, file=(folder / file).resolve())
        case "PostToolUse", tool if tool in SHELL_TOOLS:
            yield from _returned(payload, _command(payload, folder))
        case "PostToolUseFailure", tool if tool in SHELL_TOOLS:
            yield from _failed(payload, _command(payload, folder))


def _command(payload: Fields, folder: Path) -> CommandEnded:
    if not (line := payload.fields("tool_input").text("command").strip()):
        raise BadPayload("The payload has no `tool_input.command`.")
    return CommandEnded(line=line, folder=folder, duration_ms=payload.number("duration_ms") or 0)


def _returned(payload: Fields, command: CommandEnded) -> Iterator[CommandEnded]:
    """The tool returned, which is not to say that the command passed, or has even ended."""
    response = payload.fields("tool_response")
    if not response.values:  # Bare output says nothing of the exit code.
        yield replace(command, output=payload.text("tool_response"))
        return
    # Of a long output the payload has only the start, and the verdict is at the end.
    output = read_output(response.text("persistedOutputPath"))
    output = output or f"{response.text('stdout')}\n{response.text('stderr')}"
    if task_id := response.text("backgroundTaskId")[:MAX_ID_CHARS]:
        timed_out = response.number("timedOutAfterMs") is not None
        yield replace(command, output=output, timed_out=timed_out, task_id=task_id)
    elif not response.flag("interrupted"):
        yield replace(command, output=output, exit_code=response.number("exit_code") or 0)


def _failed(payload: Fields, command: CommandEnded) -> Iterator[CommandEnded]:
    error = payload.text("error")
    ending = _ENDING.match(error)
    if payload.flag("is_interrupt") or (ending and int(ending[1]) == INTERRUPTED):
        return
    if ending:
        output, exit_code, timed_out = error[ending.end() :], int(ending[1]), bool(ending[2])
        yield replace(command, output=output, exit_code=exit_code, timed_out=timed_out)
    elif not _DENIED.search(error, 0, 200):
        yield replace(command, output=error, is_error=True)


def _notifications(prompt: str, folder: Path) -> Iterator[BackgroundEnded]:
    """A background command's end arrives as if the user had typed it.

    A command that was killed, and a subagent's task, have no exit code and are left out.
    """
    for block in prompt.split("<task-notification>")[1 : 1 + MAX_NOTIFICATIONS]:
        tags = dict(re.findall(r"<(task-id|status|output-file)>([^<]*+)</\1>", block))
        code = re.search(r"exit code (\d{1,3})\)?</summary>", block)
        if code and "task-id" in tags and tags.get("status") in ("completed", "failed"):
            output = partial(read_output, tags.get("output-file", ""))
            yield BackgroundEnded(
                folder=folder, task_id=tags["task-id"], exit_code=int(code[1]), output=output
            )


def read_output(file: str) -> str:
    """Both ends of the output that a client saved, or nothing if the file is gone."""
    with suppress(OSError):
        if Path(file).is_file():
            with Path(file).open("rb") as stream:
                data = stream.read(2 * END_CHARS)
                stream.seek(max(len(data), Path(file).stat().st_size - 2 * END_CHARS))
                text = ends((data + stream.read(2 * END_CHARS)).decode(errors="replace"))
            return re.sub(r"\n\[exited with code \d++\]\s*+\Z", "", f"\n{text}").strip()
    return ""
