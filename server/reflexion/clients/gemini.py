"""Gemini CLI: the extension that sets it up, what its hooks' payloads mean, and its logs.

An extension is a folder of our own, so `settings.json`, which may hold comments, is not edited.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reflexion import __version__
from reflexion.clients import common, edits
from reflexion.clients.edits import Edit, JsonFile
from reflexion.clients.logs import first_row, hunks_of, interleaved, log_of, rows, time_of
from reflexion.clients.payloads import INTERRUPTED, REMEMBER, Fields, command_in
from reflexion.service.base.settings import Health
from reflexion.service.runs.command import located
from reflexion.service.sessions.events import (
    AboutToAct,
    BadLog,
    CommandEnded,
    ConversationStarted,
    FileEdited,
    Log,
    Logged,
    PersonSpoke,
    SessionEvent,
)
from reflexion.text.clean import storable
from reflexion.text.regex import regex

NAME = "gemini"
MANIFEST = "extensions/reflexion/gemini-extension.json"
HOOKS = "extensions/reflexion/hooks/hooks.json"
POLICY = "policies/reflexion.toml"
POLICY_MARK = "# Written by `reflexion install gemini`."

SHELL_TOOL, EDITING_TOOLS = "run_shell_command", ("replace", "write_file")

_HOOKS_OFF = regex(rb'(?m)^[^/\n]*?"hooksConfig"\s*+:\s*+\{[^{}]*?"enabled"\s*+:\s*+false')
_ADDED = regex(r"\n{0,2}<hook_context>[^<]*+</hook_context>")  # Inside, `<` is escaped.
_WRAPPING = regex(
    r"\A(?:Output too large\..*+\n)?(?:<untrusted_context[^>\n]*+>\n)?|\n</untrusted_context>\Z"
)
_ENDING = regex(
    r"(?:\nExit Code: (-?\d{1,10}))?(?:\nSignal: (\w++))?(?:\nBackground PIDs: .*+)?"
    r"\nProcess Group PGID: \d++\Z"
)
_TIMED_OUT = "Command was automatically cancelled"
_IN_BACKGROUND = regex(r"Command (?:moved to|is running in) background\D{0,9}(\d{1,10})")


def install(*, allow: bool) -> tuple[list[Edit], str]:
    edits.claim(_home() / MANIFEST)
    summary = (
        "Gemini CLI learns from its next conversation on. In a new folder it asks whether you "
        "trust it, and only then starts hooks and servers."
    )
    return [*_extension_edits(), *_policy_edits(allow=allow)], summary


def uninstall() -> list[Edit]:
    names = (HOOKS, MANIFEST) if edits.is_ours(_home() / MANIFEST) else ()
    removals = (Edit(_home() / name, None, within=_home() / "extensions") for name in names)
    return [*edits.needed(removals), *_policy_edits(allow=False)]


def examine() -> tuple[Health, str]:
    manifest = _home() / MANIFEST
    if not edits.is_ours(manifest):
        return edits.not_set_up(NAME)
    if found := edits.install_problem(
        NAME, edits.our_server(JsonFile(manifest)), _extension_edits()
    ):
        return found
    choices = JsonFile(_home() / "extensions" / "extension-enablement.json")
    if f"!{Path.home().as_posix()}/*" in choices.section("reflexion", "overrides", kind=list):
        return "warning", "The extension is disabled. Run `gemini extensions enable reflexion`."
    if _HOOKS_OFF.search(edits.read(settings := _home() / "settings.json") or b""):
        return "warning", f"Nothing is captured. Remove `hooksConfig.enabled` from {settings}."
    return "ok", f"extension in {manifest.parent}"


def has_old_hooks() -> bool:
    return edits.lacks(_home() / HOOKS, "BeforeTool")


def refusal(reason: str) -> dict[str, str | dict[str, str]]:
    return {"decision": "deny", "reason": reason}


def _home() -> Path:
    return edits.folder_from("GEMINI_CLI_HOME", "~") / ".gemini"


def _extension_edits() -> list[Edit]:
    server = edits.hooked_server() | {"excludeTools": ["reflexion_hook"]}
    manifest = {"name": "reflexion", "version": __version__, "mcpServers": {"reflexion": server}}
    run = {"hooks": [{"name": "reflexion"} | edits.command_hook(NAME, edits.HOOK_LIMIT_S * 1000)]}
    tools = "|".join([SHELL_TOOL, *EDITING_TOOLS, f".*{REMEMBER}"])
    of_tools = [{"matcher": f"^({tools})$"} | run]
    of_turns = {"SessionStart": [run], "BeforeAgent": [run]}
    hooks = {**of_turns, "BeforeTool": of_tools, "AfterTool": of_tools}
    files = {MANIFEST: manifest, HOOKS: {"hooks": hooks}}
    return edits.needed(Edit(_home() / n, edits.json_bytes(data)) for n, data in files.items())


def _policy_edits(*, allow: bool) -> list[Edit]:
    """Write or remove the rules that allow our tools, which a run with no terminal needs."""
    file = _home() / POLICY
    if not allow:
        return [Edit(file, None)] if edits.is_ours(file, POLICY_MARK) else []
    edits.claim(file, POLICY_MARK)
    rule = '[[rule]]\nmcpName = "reflexion"\ntoolName = "{}"\ndecision = "allow"\npriority = 100\n'
    text = "\n".join([POLICY_MARK, *map(rule.format, edits.ALLOWED_TOOLS)])
    return edits.needed([Edit(file, text.encode())])


def events(payload: Fields, folder: Path) -> Iterator[SessionEvent]:
    """What a hook's payload says has happened."""
    tool, given = payload.text("tool_name"), payload.fields("tool_input")
    response = payload.fields("tool_response")
    files = [(folder / given.text("file_path")).resolve()] if tool in EDITING_TOOLS else []
    place = Path(os.path.normpath(folder / given.text("dir_path")))
    act = AboutToAct(folder=place, line=given.text("command"), files=files)
    yield from common.events(payload, folder)
    match payload.text("hook_event_name"):
        case "BeforeAgent":
            yield PersonSpoke(folder=folder, text=_ADDED.sub("", payload.text("prompt")))
        case "BeforeTool" if not tool.endswith(REMEMBER):
            yield replace(act, can_add_context=False)
        case "AfterTool" if tool == SHELL_TOOL:
            told, shown = response.text("llmContent"), _last_line(response, "returnDisplay")
            yield from _ended(command_in(payload), told, shown, folder / given.text("dir_path"))
            yield replace(act, can_hold=False)
        case "AfterTool" if tool in EDITING_TOOLS and not response.values.get("error"):
            yield FileEdited(folder=folder, file=files[0])
            yield replace(act, can_hold=False)


def _ended(line: str, told: str, last_shown: str, folder: Path) -> Iterator[CommandEnded]:
    """A command, read from what the model was told. A denied or cancelled one gives nothing."""
    told = _WRAPPING.sub("", _ADDED.sub("", told))
    line, folder = located(line, folder)
    command = CommandEnded(line=line, folder=Path(os.path.normpath(folder)))
    if background := _IN_BACKGROUND.match(told):
        yield replace(command, task_id=background[1])
    elif told.startswith(_TIMED_OUT):
        yield replace(command, output=told.partition("\n")[2], timed_out=True)
    elif told.startswith("Output: ") and (ending := _ENDING.search(told, max(0, len(told) - 2000))):
        output = told[: ending.start()].removeprefix("Output: ")
        code, signal = int(ending[1] or 0), ending[2] or ""
        if last_shown == f"Exit Code: {code}" and not output.endswith(last_shown):
            output, code = f"{output}\n{last_shown}", 0  # The command printed that line itself.
        if signal.isdigit():
            code = code or 128 + int(signal[:3])
        if code != INTERRUPTED:
            output = "" if output == "(empty)" else output
            yield replace(command, output=output, exit_code=code, is_error=bool(signal))


def _last_line(fields: Fields, name: str) -> str:
    """The last line that the user was shown. A terminal gives lines as lists of styled pieces."""
    shown, text = fields.values.get(name), fields.text(name)
    if isinstance(shown, list):
        lines = (Fields({"pieces": line}).each("pieces") for line in shown)
        text = "\n".join("".join(piece.text("text") for piece in line) for line in lines)
    return text.rstrip().rpartition("\n")[2]


def log_files() -> list[Path]:
    """Under macOS's sandbox, Gemini CLI may write only to the cache."""
    homes = (_home(), _home().parent / ".cache" / ".gemini")
    return sorted(file for home in homes for file in home.glob("tmp/*/chats/session-*"))


def logs(file: Path) -> list[Log] | None:
    header = first_row(file)
    if not (header.text("projectHash") and (conversation := header.text("sessionId"))):
        return None
    if header.text("kind") == "subagent":
        return []
    files = [file, *sorted((file.parent / Path(conversation).name).glob("*.jsonl"))]

    def read() -> Iterator[Logged]:
        folder = _project_of(file)
        began = ConversationStarted(folder=folder, at=time_of(header.text("startTime")))
        yield Logged(conversation, "", began)
        # To its hooks, too, a subagent is its parent.
        yield from interleaved(_calls(each, conversation, folder) for each in files)

    return [log_of(files, read)]


def _project_of(file: Path) -> Path:
    marker = file.absolute().parent.parent / ".project_root"
    if not (root := marker.is_file() and marker.read_text("utf-8", "replace").strip()):
        raise BadLog("without the `.project_root` that names its folder")
    return Path(storable(root))


def _calls(file: Path, conversation: str, folder: Path) -> Iterator[Logged]:
    """A message is written again whenever it changes, so a call is taken when it first ends."""
    seen = set()
    for row in rows(file, re.compile(rb'"toolCalls"')):
        for call in row.each("toolCalls"):
            key = (row.text("id"), call.text("id"))
            if call.each("result") and key not in seen:
                seen.add(key)
                for event in _done(call, folder):
                    at = time_of(call.text("timestamp"))
                    yield Logged(conversation, "", replace(event, at=at))


def _done(call: Fields, folder: Path) -> Iterator[SessionEvent]:
    tool, given = call.text("name"), call.fields("args")
    if tool == SHELL_TOOL and (line := given.text("command").strip()):
        told = call.each("result")[0].fields("functionResponse").fields("response").text("output")
        shown = _last_line(call, "resultDisplay")
        yield from _ended(line, told, shown, folder / given.text("dir_path"))
    elif tool in EDITING_TOOLS and call.text("status") == "success":
        hunks = hunks_of(call.fields("resultDisplay").text("fileDiff"))
        yield FileEdited(folder=folder, file=folder / given.text("file_path"), hunks=hunks)
