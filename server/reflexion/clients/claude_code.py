"""Claude Code: the plugin that sets it up, and what its hooks' payloads and its logs mean.

It loads a plugin that lies in its skills folder, with no marketplace and no network.
"""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import reflexion
from reflexion.clients import common, edits, payloads
from reflexion.clients.edits import Edit, JsonFile
from reflexion.clients.logs import first_row, hunks_of, interleaved, log_of, rows, time_of
from reflexion.clients.payloads import (
    END_CHARS,
    INTERRUPTED,
    MAX_ID_CHARS,
    REMEMBER,
    BadPayload,
    Fields,
    command_in,
    ends,
    parse,
)
from reflexion.service.base.settings import Health
from reflexion.service.runs.command import Remark
from reflexion.service.sessions.events import (
    AboutToAct,
    BackgroundEnded,
    BadLog,
    BatchEnded,
    CommandEnded,
    ConversationStarted,
    FileEdited,
    Hunk,
    Log,
    Logged,
    PersonSpoke,
    RepositorySeen,
    RequestOpened,
    SessionEvent,
    SubagentStarted,
)
from reflexion.text.regex import regex
from reflexion_store import ReflexionError

NAME = "claude-code"
SERVERS, HOOKS = ".mcp.json", "hooks/hooks.json"
FILES = (SERVERS, HOOKS, "skills/reflect/SKILL.md", "README.md", ".claude-plugin/plugin.json")
"""The first marks the folder as ours, and the last makes it a plugin."""

ALLOWED = [f"mcp__plugin_reflexion_reflexion__{tool}" for tool in edits.ALLOWED_TOOLS]

INSTALLED, FROM_MARKETPLACE = "reflexion@skills-dir", "reflexion@reflexion"

UNSANDBOXED = "dangerouslyDisableSandbox"
SHELL_TOOLS = ("Bash", "PowerShell")
EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")

_ENDING = regex(r"Exit code (-?\d{1,9})\n?(Command timed out after .*+\n?)?")
_DENIED = regex(r"(?i)permission to use|user (?:doesn't want|rejected|denied)|blocked by")
MAX_NOTIFICATIONS = 20
REMARKS_BYTES = 1_000_000

_PREFACES = ("summary", "file-history-snapshot")
"""The rows with no session's id that a log can begin with."""
_TELLING_ROW = regex(rb'"cwd"|<task-notification>|"pr-link"|"worktree-state"')
_PERSONS_ROW = regex(rb'"holdsPersonsWords"')
_REFUSED = regex(r"\AThe user doesn't want to proceed with .{0,300}?the user said:\s*+")
_TEXT_ROW = regex(rb'"type": ?"assistant"')
_EARLIEST = datetime.min.replace(tzinfo=UTC)
_UNIQUE_ID_CHARS = 20
"""A shorter id of a call is a counter, as some gateways give, and needs more to tell it apart."""
_IN_BACKGROUND = regex(r"Command .{0,100}?background.{0,20}?\bID: (\w++)")
_PERSISTED = regex(r"<persisted-output>\n.{0,100}?saved to: (.++)")
_MOVED_BACK = regex(r"(?m)^Shell cwd was reset to .*+")
_LINE_NUMBER = regex(r"(?m)^ *+\d++[\t→]")


def install(*, allow: bool) -> tuple[list[Edit], str]:
    folder = _plugin_folder()
    if not edits.is_ours(folder / SERVERS) and any(folder.glob("*")):
        raise ReflexionError(f"{folder} holds something else. Move it away, and try again.")
    settings = _settings()
    if settings.section("enabledPlugins", kind=dict).get(FROM_MARKETPLACE):
        raise ReflexionError(
            f"The plugin is installed already, from its marketplace. To replace that copy, run "
            f"`claude plugin uninstall {FROM_MARKETPLACE}` first."
        )
    summary = "Claude Code learns from its next conversation on."
    if allow:
        summary += (
            " It may call reflexion_generate, reflexion_query and reflexion_remember unasked."
        )
    return [*_plugin_edits(folder), *_permission_edits(allow=allow)], summary


def uninstall() -> list[Edit]:
    folder = _plugin_folder()
    names = reversed(FILES) if edits.is_ours(folder / SERVERS) else ()
    removals = edits.needed(Edit(folder / name, None, within=folder.parent) for name in names)
    return [*removals, *_permission_edits(allow=False)]


def examine() -> tuple[Health, str]:
    folder, settings = _plugin_folder(), _settings()
    enabled = settings.section("enabledPlugins", kind=dict)
    if enabled.get(FROM_MARKETPLACE):
        if not shutil.which("reflexion"):
            return "error", edits.NOT_ON_PATH
        where = "from its marketplace"
    elif not edits.is_ours(folder / SERVERS):
        return edits.not_set_up(NAME)
    elif found := edits.install_problem(NAME, edits.our_server(JsonFile(folder / SERVERS))):
        return found
    elif _plugin_edits(folder):
        cure = f"Run `reflexion install {NAME}`."
        return "warning", f"{folder} is from another version or installation. {cure}"
    elif enabled.get(INSTALLED) is False:
        return "warning", f"The plugin is disabled. Run `claude plugin enable {INSTALLED}`."
    else:
        where = f"in {folder}"
    if settings.data.get("disableAllHooks"):
        return "warning", f"Nothing is captured. Remove `disableAllHooks` from {settings.file}."
    return "ok", f"plugin {where}"


def has_old_hooks() -> bool:
    copies = list(_config_folder().glob(f"plugins/cache/reflexion/reflexion/*/{HOOKS}"))
    if not (copies and _settings().section("enabledPlugins", kind=dict).get(FROM_MARKETPLACE)):
        copies = [_plugin_folder() / HOOKS]
    return all(edits.lacks(each, "PreToolUse") for each in copies)


refusal = payloads.refusal


def _config_folder() -> Path:
    return edits.folder_from("CLAUDE_CONFIG_DIR", "~/.claude")


def _plugin_folder() -> Path:
    return _config_folder() / "skills" / "reflexion"


def _settings() -> JsonFile:
    return JsonFile(_config_folder() / "settings.json")


def _plugin_edits(folder: Path) -> list[Edit]:
    package = Path(reflexion.__file__).parent
    # A wheel carries the plugin inside the package. In a checkout it is at the root.
    source = package / "plugin" if (package / "plugin").is_dir() else package.parents[1] / "plugin"
    files = {name: (source / name).read_bytes() for name in FILES}
    for name in (SERVERS, HOOKS):
        files[name] = edits.json_bytes(json.loads(files[name], object_hook=_with_absolute_command))
    return edits.needed(Edit(folder / name, content) for name, content in files.items())


def _with_absolute_command(entry: dict[str, list[str]]) -> object:
    return entry | edits.launch(*entry["args"]) if "args" in entry else entry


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


def events(payload: Fields, folder: Path) -> Iterator[SessionEvent]:
    """What a hook's payload says has happened."""
    given = payload.fields("tool_input")
    path = given.text("file_path") or given.text("notebook_path")
    files = [(folder / path).resolve()] if path else []
    yield from common.events(payload, folder)
    match payload.text("hook_event_name"), payload.text("tool_name"):
        case "UserPromptSubmit", _:
            yield from _notifications(payload.text("prompt"), folder)
        case "PreToolUse", tool if tool.endswith(REMEMBER):
            yield from (replace(each, is_past=True) for _, each in _refusals(payload, folder))
        case "PreToolUse", tool if tool in (*SHELL_TOOLS, *EDITING_TOOLS):
            yield AboutToAct(
                folder=folder, line=given.text("command"), files=files, is_batched=True
            )
        case "PostToolBatch", _:
            yield BatchEnded(folder=folder)
            yield from _refused_in_batch(payload, folder)
        case "PostToolUse", tool if tool in EDITING_TOOLS:
            yield from (FileEdited(folder=folder, file=file) for file in files)
        case "PostToolUse", tool if tool in SHELL_TOOLS:
            yield from _returned(payload, _command(payload, folder))
        case "PostToolUseFailure", tool if tool in SHELL_TOOLS:
            yield from _failed(payload, _command(payload, folder))


def _command(payload: Fields, folder: Path) -> CommandEnded:
    duration_ms = payload.number("duration_ms") or 0
    command = CommandEnded(line=command_in(payload), folder=folder, duration_ms=duration_ms)
    is_unsandboxed = payload.fields("tool_input").flag(UNSANDBOXED)
    return replace(command, is_unsandboxed=is_unsandboxed, remarks=partial(_last_remarks, payload))


def _last_remarks(payload: Fields) -> list[Remark]:
    """What a hook's agent has said lately, from the end of its log."""
    return [each for row in _last_rows(payload, _TEXT_ROW) for each in _remarks_in(row)]


def _last_rows(payload: Fields, holding: re.Pattern[bytes]) -> Iterator[Fields]:
    log = Path(payload.text("transcript_path"))
    with suppress(OSError, ValueError):
        if subagent := Path(payload.text("agent_id")).name:
            log = log.with_suffix("") / "subagents" / f"agent-{subagent}.jsonl"
        if log.is_file():
            with log.open("rb") as stream:
                stream.seek(max(0, log.stat().st_size - REMARKS_BYTES))
                for line in filter(holding.search, stream):
                    with suppress(BadPayload, BadLog):
                        time_of((row := parse(line)).values.get("timestamp"))
                        yield row


def _refusals(payload: Fields, folder: Path) -> Iterator[tuple[str, PersonSpoke]]:
    """Each refused call's id, with the person's words. Only the log tells them from an output."""
    for row in _last_rows(payload, _PERSONS_ROW):
        at = time_of(row.values.get("timestamp"))
        for block in row.fields("message").each("content") if row.flag("holdsPersonsWords") else ():
            words = _REFUSED.sub("", _shown(block))
            spoke = PersonSpoke(folder=folder, at=at, text=words, is_refusal=True)
            yield block.text("tool_use_id"), spoke


def _refused_in_batch(payload: Fields, folder: Path) -> Iterator[SessionEvent]:
    calls = {
        e.text("tool_use_id"): e.text("tool_response") for e in payload.sent_list("tool_calls")
    }
    if spoken := [each for call_id, each in _refusals(payload, folder) if call_id in calls]:
        yield from spoken
    elif any(map(_REFUSED.match, calls.values())):  # The log may not have the row yet.
        yield PersonSpoke(folder=folder, text="", is_refusal=True)


def _remarks_in(row: Fields) -> list[Remark]:
    blocks = row.fields("message").each("content") if row.text("type") == "assistant" else []
    texts = [block.text("text") for block in blocks if block.text("type") == "text"]
    return [Remark(time_of(row.values.get("timestamp")), text) for text in texts]


def _returned(payload: Fields, command: CommandEnded) -> Iterator[CommandEnded]:
    """The tool returned, which is not to say that the command passed, or has even ended."""
    response = payload.fields("tool_response")
    if not response.values:  # Bare output says nothing of the exit code.
        yield replace(command, output=payload.text("tool_response"))
        return
    # Of a long output the payload has only the start, and the verdict is at the end.
    output = read_output(response.text("persistedOutputPath"))
    output = output or f"{response.text('stdout')}\n{response.text('stderr')}"
    output = _MOVED_BACK.sub("", output)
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
        if file and Path(file).is_file():
            with Path(file).open("rb") as stream:
                data = stream.read(2 * END_CHARS)
                stream.seek(max(len(data), Path(file).stat().st_size - 2 * END_CHARS))
                text = ends((data + stream.read(2 * END_CHARS)).decode(errors="replace"))
            return re.sub(r"\n\[exited with code \d++\]\s*+\Z", "", f"\n{text}").strip()
    return ""


def notes_on_logs() -> list[str]:
    with suppress(ReflexionError):
        if "cleanupPeriodDays" not in (settings := _settings()).data and any(log_files()):
            return [
                "Claude Code deletes its logs after 30 days. What was learned stays. To keep the "
                f"logs longer, set `cleanupPeriodDays` in {settings.file}."
            ]
    return []


def log_files() -> Iterator[Path]:
    return (_config_folder() / "projects").glob("*/*.jsonl")


def logs(file: Path) -> list[Log] | None:
    """The logs of the subagents of `ID.jsonl` are under `ID/subagents`."""
    if file.suffix.lower() != ".jsonl":
        return None
    if "subagents" in file.parts:
        owners = (f"{each.parent}.jsonl" for each in file.parents if each.name == "subagents")
        if any(map(os.path.isfile, owners)):
            return []
    first = first_row(file)
    if not ((first.text("sessionId") and first.text("type")) or first.text("type") in _PREFACES):
        return None
    folder = file.with_suffix("") / "subagents"
    files = [file, *(sorted(folder.rglob("agent-*.jsonl")) if folder.is_dir() else ())]
    apart = {each.stem.removeprefix("agent-") for each in files[1:]}
    return [log_of(files, lambda: interleaved(_Transcript(apart).read(each) for each in files))]


def _type_of(log: Path) -> str:
    """A subagent's log has a small file beside it, which names its type."""
    with suppress(OSError, BadLog):
        if (described := log.with_suffix(".meta.json")).is_file():
            return first_row(described).text("agentType")
    return ""


class _Transcript:
    """One file's rows, as the payloads that its hooks were given."""

    def __init__(self, apart: Set[str]) -> None:
        self._apart = apart
        """The subagents that have a file of their own."""
        self._calls: dict[str, tuple[Fields, datetime]] = {}
        self._ended: set[str] = set()
        self._texts: dict[str, str] = {}
        self._resolved = cache(lambda folder, path: Path(folder, path).resolve())
        self._agents: set[tuple[str, str]] = set()
        self._remarks: dict[str, list[Remark]] = defaultdict(list)
        """What each agent has said since its last command."""

    def read(self, file: Path) -> Iterator[Logged]:
        folder, subagent_type = None, _type_of(file)
        for row in rows(file, _TELLING_ROW):
            if cwd := row.text("cwd"):  # Another system's path must not be taken as relative.
                folder = self._resolved("/", cwd)
            agent = row.text("sessionId")[:MAX_ID_CHARS], row.text("agentId")[:MAX_ID_CHARS]
            yield from (Logged(*agent, each) for each in self._clues(row, folder))
            if not (folder and agent[0]):
                continue
            if (data := row.fields("data")).text("type") == "agent_progress":
                subagent = data.text("agentId") or row.text("parentToolUseID")
                agent = agent[0], subagent[:MAX_ID_CHARS]
                if subagent in self._apart:
                    continue
                if call := self._calls.get(row.text("parentToolUseID")):
                    subagent_type = call[0].fields("input").text("subagent_type")
                row = Fields({**row.values, **data.fields("message").values})
            self._remarks[agent[1]] += _remarks_in(row)
            for event in self._events(row, folder, agent):
                if isinstance(event, SubagentStarted):
                    event = replace(event, type=subagent_type[:MAX_ID_CHARS])
                elif isinstance(event, CommandEnded):
                    event = replace(event, remarks=self._remarks.pop(agent[1], []).copy)
                yield Logged(*agent, event)

    def _clues(self, row: Fields, folder: Path | None) -> Iterator[SessionEvent]:
        """What a row shows of the repository. Such a row need not have a time."""
        state = row.fields("worktreeSession")
        if (path := state.text("worktreePath")) and (main := state.text("originalCwd")):
            worktree, of = self._resolved("/", path), self._resolved("/", main)
            yield RepositorySeen(folder=worktree, at=_EARLIEST, worktree_of=of)
        elif folder and (url := row.text("prUrl")):
            yield RequestOpened(folder=folder, at=_EARLIEST, url=url)
        elif folder and not self._agents and (branch := row.text("gitBranch")) not in ("", "HEAD"):
            yield RepositorySeen(folder=folder, at=_EARLIEST, branch=branch)

    def _events(self, row: Fields, folder: Path, agent: tuple[str, str]) -> Iterator[SessionEvent]:
        if (kind := row.text("type")) not in ("user", "assistant", "queue-operation"):
            return
        at, message = time_of(row.values.get("timestamp")), row.fields("message")
        if agent not in self._agents:
            self._agents.add(agent)
            yield (SubagentStarted if agent[1] else ConversationStarted)(folder=folder, at=at)
        if kind != "assistant" and (prompt := message.text("content") or row.text("content")):
            yield from (replace(each, at=at) for each in _notifications(prompt, folder))
        if kind == "user" and not agent[1] and (typed := _typed(row)):
            yield PersonSpoke(folder=folder, at=at, text=typed, is_past=True)
        for block in message.each("content"):
            if block.text("type") == "tool_use":
                self._calls[block.text("id")] = block, at
            elif call := self._calls.pop(block.text("tool_use_id"), None):
                yield from self._result(call, block, row.fields("toolUseResult"), folder, at)

    def _result(
        self, call: tuple[Fields, datetime], block: Fields, told: Fields, folder: Path, at: datetime
    ) -> Iterator[SessionEvent]:
        """`told` is what the tool returned. A subagent's log has only what the model was shown."""
        tool, given = call[0].text("name"), call[0].fields("input")
        path = given.text("file_path") or given.text("notebook_path")
        if len(call_id := call[0].text("id")) < _UNIQUE_ID_CHARS:
            call_id = f"{call_id} {at} {folder} {given.values} {block.flag('is_error')}"
        if call_id in self._ended:  # A resumed conversation may write its rows again.
            return
        self._ended.add(call_id)
        if tool in SHELL_TOOLS and (line := given.text("command").strip()):
            duration_ms = max(0, int((at - call[1]).total_seconds() * 1000))
            command = CommandEnded(
                line=line, folder=folder, at=at, duration_ms=duration_ms, call_id=call_id
            )
            command = replace(command, is_unsandboxed=given.flag(UNSANDBOXED))
            if not block.flag("is_error"):
                response = told.values or _response(_shown(block))
                yield from _returned(Fields({"tool_response": response}), command)
            elif _ENDING.match(error := _shown(block)):  # Without a code, it never ran.
                is_interrupt = "[Request interrupted by user" in error
                yield from _failed(Fields({"error": error, "is_interrupt": is_interrupt}), command)
        elif block.flag("is_error"):
            return
        elif tool in EDITING_TOOLS and path:
            hunks = _patch(told) or list(self._hunks(path, given, told))
            yield FileEdited(folder=folder, at=at, file=self._resolved(folder, path), hunks=hunks)
        elif tool == "Read" and not told.values:
            self._texts[path] = _LINE_NUMBER.sub("", _shown(block))
        elif (code := (task := told.fields("task")).number("exitCode")) is not None:
            task_id, output = task.text("task_id"), partial(task.text, "output")
            yield BackgroundEnded(
                folder=folder, at=at, task_id=task_id, exit_code=code, output=output
            )

    def _hunks(self, path: str, given: Fields, told: Fields) -> Iterator[Hunk]:
        """An edit's hunks, in whole lines if possible, since a secret is known by its label."""
        text = told.text("originalFile") or self._texts.get(path, "")
        if "content" in given.values:
            self._texts[path] = given.text("content")
            yield Hunk(text, given.text("content"))
        for edit in given.each("edits") or [given]:
            old, new = edit.text("old_string"), edit.text("new_string") or edit.text("new_source")
            if old and old in text:
                head, _, tail = text.partition(old)
                left, right = head.rpartition("\n")[2], tail.partition("\n")[0]
                yield Hunk(left + old + right, left + new + right, 1 + head.count("\n"))
                text = self._texts[path] = head + new + tail
            elif re.search(r"[\s=(]", old + new):
                yield Hunk(old, new)


def _typed(row: Fields) -> str:
    """The person's words. The client also writes summaries, skills and results as the user's."""
    is_added = any(map(row.flag, ("isMeta", "isCompactSummary", "isSidechain")))
    if is_added or row.fields("origin").text("kind") not in ("", "human"):
        return ""
    if row.flag("holdsPersonsWords"):
        return "\n".join(_REFUSED.sub("", _shown(e)) for e in row.fields("message").each("content"))
    return _shown(row.fields("message"))


def _shown(result: Fields) -> str:
    """What the model was shown, without what hooks and the client added."""
    text = result.text("content") or "\n".join(e.text("text") for e in result.each("content"))
    return text.partition("<system-reminder>")[0].rstrip()


def _response(shown: str) -> dict[str, object]:
    if task := _IN_BACKGROUND.match(shown):
        timed_out = {"timedOutAfterMs": 0} if "timeout" in task[0] or "timed" in task[0] else {}
        return {"backgroundTaskId": task[1], **timed_out}
    saved = _PERSISTED.match(shown)
    output = "" if shown.endswith("completed with no output)") else shown
    return {"stdout": output, "persistedOutputPath": saved and saved[1]}


def _patch(told: Fields) -> list[Hunk]:
    return hunks_of(
        "".join(
            f"@@ -{each.number('oldStart') or 1}\n" + "".join(f"{line}\n" for line in lines)
            for each in told.each("structuredPatch")
            if isinstance(lines := each.values.get("lines"), list)
        )
    )
