"""Codex: its server and its hooks, what their payloads mean, and its logs.

A hook is told no exit code, so that is read from the log, as it is for a past conversation.
"""

import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote

from reflexion.clients import common, edits, payloads
from reflexion.clients.edits import Edit, Json, JsonFile, TomlFile
from reflexion.clients.logs import UNKNOWN, first_row, hunks_of, interleaved, log_of, rows, time_of
from reflexion.clients.payloads import (
    INTERRUPTED,
    REMEMBER,
    BadPayload,
    Fields,
    command_in,
    parse,
    patched,
)
from reflexion.service.base.settings import OTHER_VARIABLES, PLUGIN_VARIABLE, Health, Settings
from reflexion.service.runs.command import located
from reflexion.service.sessions.events import (
    AboutToAct,
    BadLog,
    CommandEnded,
    ConversationStarted,
    FileEdited,
    Hunk,
    Log,
    Logged,
    PersonSpoke,
    RepositorySeen,
    SessionEvent,
    SubagentStarted,
)
from reflexion.text.clean import storable
from reflexion.text.regex import regex
from reflexion_store import ReflexionError

NAME, SERVER, PLUGIN = "codex", "reflexion", "reflexion@reflexion"
TOOLS = f"^(Bash|apply_patch|.*{REMEMBER})$"
MATCHERS = dict.fromkeys(("SessionStart", "SubagentStart", "UserPromptSubmit", "Interrupt"), "")
MATCHERS |= {"PreToolUse": TOOLS, "PostToolUse": TOOLS}

_OURS = {f"REFLEXION_{name.upper()}" for name in (*Settings.model_fields, *OTHER_VARIABLES)}
_PLACES = {f"XDG_{kind}_HOME" for kind in ("CACHE", "CONFIG", "DATA", "STATE")}
_LIBPQ = """
    PGHOST PGHOSTADDR PGPORT PGDATABASE PGUSER PGPASSWORD PGPASSFILE PGSERVICE PGSERVICEFILE
    PGSYSCONFDIR PGOPTIONS PGTARGETSESSIONATTRS PGREQUIREAUTH PGREQUIREPEER PGCHANNELBINDING
    PGSSLMODE PGSSLNEGOTIATION PGSSLCERT PGSSLCERTMODE PGSSLKEY PGSSLROOTCERT PGSSLCRL PGSSLCRLDIR
    PGSSLSNI PGSSLMINPROTOCOLVERSION PGGSSENCMODE PGKRBSRVNAME KRB5CCNAME KRB5_CONFIG"""
_MODEL_HUB = """
    HF_HOME HF_HUB_CACHE HF_HUB_OFFLINE HF_HUB_DISABLE_XET HF_ENDPOINT HF_TOKEN HF_TOKEN_PATH
    HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy no_proxy
    SSL_CERT_FILE SSL_CERT_DIR"""
VARIABLES = sorted(_OURS - {PLUGIN_VARIABLE} | {*_PLACES, *_LIBPQ.split(), *_MODEL_HUB.split()})
"""A hook inherits every variable, and a server only those named. The two must share a store."""

TAIL_BYTES = 2_000_000
ESCALATED = "require_escalated"
"""With this in a tool call, the commands that it starts run outside the sandbox."""

_TELLING_ITEMS = rb'"CommandExecution"|"FileChange"|"UserMessage"|'
_TOOL_CALL = regex(rb'"(?:custom_tool|function)_call"')


def install(*, allow: bool) -> tuple[list[Edit], str]:
    """Whatever the user added to our server's table stays."""
    config = _config()
    if _has_plugin():
        raise ReflexionError(
            f"Codex has Reflexion already, as a plugin. To replace that copy, run "
            f"`codex plugin remove {PLUGIN}` first."
        )
    if "url" in _server(config):
        raise ReflexionError(
            f"In {config.file}, `{SERVER}` is a remote server, and hooks need a local one. "
            "Rename that entry, and try again."
        )
    _add_server(config)
    _approve(config, allow=allow)
    summary = (
        'Start Codex. It will say "Hooks need review": trust those that run Reflexion. '
        "Until then nothing is captured, and `codex exec` does not say so."
    )
    return [*config.edits(), *_hook_edits(wanted=True)], summary


def uninstall() -> list[Edit]:
    config, removals = _config(), _hook_edits(wanted=False)
    if "command" not in _server(config):
        return removals
    del config.data["mcp_servers"][SERVER]
    config.drop_if_empty("mcp_servers")
    return [*removals, *config.edits()]


def examine() -> tuple[Health, str]:
    config = _config()
    server, has_hooks = dict(_server(config)), bool(_hook_edits(wanted=False))
    if _has_plugin():
        if not shutil.which("reflexion"):
            return "error", edits.NOT_ON_PATH
        if has_hooks:
            return "warning", f"Each hook runs twice. Run `codex plugin remove {PLUGIN}`."
        where, trusted = "plugin from its marketplace", f"{PLUGIN}:"
    elif not has_hooks and "command" not in server:
        return edits.not_set_up(NAME)
    else:
        _add_server(config)
        missing = [*config.edits(), *_hook_edits(wanted=True)]
        if found := edits.install_problem(NAME, server or _server(config), missing):
            return found
        where, trusted = f"server and hooks in {_home()}", ""
    if server.get("enabled") is False:
        return "warning", f"The server is disabled. Remove its `enabled` from {config.file}."
    if server.get("env", {}).get("REFLEXION_DB") not in (None, os.environ.get("REFLEXION_DB")):
        return "warning", (
            f"Hooks do not see the REFLEXION_DB in {config.file}, and use another store. "
            "Set it in your shell, or set `db` in Reflexion's own settings."
        )
    if config.section("features", kind=dict).get("hooks") is False:
        return "warning", f"Nothing is captured. Remove `features.hooks` from {config.file}."
    if not _is_trusted(config, trusted):
        return "warning", "Nothing is captured until you trust the hooks. Start Codex, and it asks."
    return "ok", where


def _home() -> Path:
    return edits.folder_from("CODEX_HOME", "~/.codex")


def _config() -> TomlFile:
    return TomlFile(_home() / "config.toml")


def _server(config: TomlFile) -> Json:
    return config.section("mcp_servers", SERVER, kind=dict)


def _has_plugin() -> bool:
    plugin = _config().section("plugins", PLUGIN, kind=dict)
    return bool(plugin.get("enabled"))


def _add_server(config: TomlFile) -> None:
    entry = edits.hooked_server()
    variables = VARIABLES + ["PYTHONPATH"] * ("-P" in entry["args"])
    environment = entry.pop("env")
    _server(config).update(entry)
    for key, names in (("env_vars", variables), ("disabled_tools", ["reflexion_hook"])):
        listed = config.section("mcp_servers", SERVER, key, kind=list)
        listed += [name for name in names if name not in listed]
    config.section("mcp_servers", SERVER, "env", kind=dict).update(environment)


def _approve(config: TomlFile, *, allow: bool) -> None:
    """Codex does not ask before `reflexion_query`, which only reads."""
    for name in ("reflexion_generate", REMEMBER):
        tool = config.section(*(path := ("mcp_servers", SERVER, "tools", name)), kind=dict)
        if allow:
            tool.setdefault("approval_mode", "approve")
        elif tool.get("approval_mode") == "approve":
            del tool["approval_mode"]
        config.drop_if_empty(*path)


def _hook_edits(*, wanted: bool) -> list[Edit]:
    """Codex trusts a hook by its position, so ours go last, and then stay where they are."""
    file = JsonFile(_home() / "hooks.json")
    ours, has_changed = edits.command_hook(NAME, edits.HOOK_LIMIT_S), wanted
    for event, matcher in MATCHERS.items():
        groups = file.section("hooks", event, kind=list)
        found = [(groups[group], groups[group]["hooks"][n]) for group, n in _positions(groups)]
        if wanted and not found:
            groups.append(({"matcher": matcher} if matcher else {}) | {"hooks": [ours]})
        for group, hook in found:
            has_changed = True
            if wanted:
                hook["command"] = ours["command"]
                if group.get("matcher") == "^(Bash|apply_patch)$" and group["hooks"] == [hook]:
                    group["matcher"] = matcher
            elif group["hooks"] == [hook]:
                groups.remove(group)
            else:
                group["hooks"].remove(hook)
        file.drop_if_empty("hooks", event)
    return file.edits() if has_changed else []


def _positions(groups: list[object]) -> Iterator[tuple[int, int]]:
    """Where our hooks are: the number of each one's group, and its number within that."""
    for number, group in enumerate(groups):
        hooks = group.get("hooks") if isinstance(group, dict) else None
        for n, hook in enumerate(hooks if isinstance(hooks, list) else []):
            command = Fields(hook).text("command") if isinstance(hook, dict) else ""
            if command.endswith(f"reflexion hook --client {NAME}"):
                yield number, n


def has_old_hooks() -> bool:
    """Codex skips a new hook until the user has trusted it."""
    config, plugin = _config(), f"{PLUGIN}:" * _has_plugin()
    is_missing = not plugin and edits.lacks(_home() / "hooks.json", "PreToolUse")
    return is_missing or (_is_trusted(config, plugin) and not _is_trusted(config, plugin, "Pre"))


refusal = payloads.refusal


def _is_trusted(config: TomlFile, plugin: str, when: str = "Post") -> bool:
    """Whether our hook after a tool, or before one, was ever trusted. Only Codex knows its hash."""
    file, event = JsonFile(_home() / "hooks.json"), f":{when.lower()}_tool_use:"
    found = _positions(file.section("hooks", f"{when}ToolUse", kind=list))
    names = (file.file, _home().resolve() / file.file.name)
    keys = [f"{name}{event}{group}:{n}" for group, n in found for name in names]
    states = Fields(config.section("hooks", "state", kind=dict))
    return any(
        states.fields(key).text("trusted_hash") and states.fields(key).values.get("enabled", True)
        for key in states.values
        if (key.startswith(plugin) and event in key if plugin else key in keys)
    )


def began_in(payload: Fields) -> str:
    """The folder in which the conversation began. A payload's `cwd` is that of its command."""
    with suppress(OSError, BadLog):
        if (log := Path(payload.text("transcript_path"))).is_file():
            return _header(log).text("cwd") or payload.text("cwd")
    return payload.text("cwd")


def events(payload: Fields, folder: Path) -> Iterator[SessionEvent]:
    """What a hook's payload says has happened."""
    given = payload.fields("tool_input")
    yield from common.events(payload, folder)
    match payload.text("hook_event_name"), payload.text("tool_name"):
        case "PreToolUse", "Bash":
            yield AboutToAct(folder=folder, line=given.text("command"))
        case "PreToolUse", "apply_patch":
            yield AboutToAct(folder=folder, files=patched(given.text("command"), folder))
        case "PostToolUse", "apply_patch":
            for file in patched(given.text("command"), folder):
                yield FileEdited(folder=folder, file=file)
        case "PostToolUse", "Bash":
            line = command_in(payload)
            # With no log, the command is judged by its words.
            item = _item_of(payload) or Fields({"aggregated_output": payload.text("tool_response")})
            yield from _ended(line, folder, item)


def _item_of(payload: Fields) -> Fields | None:
    """What the log says of a hook's command. Another thread of Codex may still be writing it."""
    log, call = Path(payload.text("transcript_path")), payload.text("tool_use_id")
    for wait_s in (0, 0.02, 0.05, 0.1) if call and os.path.isfile(log) else ():  # noqa: PTH113
        time.sleep(wait_s)
        with suppress(OSError, BadPayload), log.open("rb") as stream:
            stream.seek(max(0, log.stat().st_size - TAIL_BYTES))
            lines = stream.readlines()
            for number, line in reversed(list(enumerate(lines))):
                if call.encode() in line and b'"item_completed"' in line:
                    item = parse(line).fields("payload").fields("item")
                    if item.text("id") == call:
                        asked = next(filter(_TOOL_CALL.search, reversed(lines[:number])), b"")
                        return Fields({**item.values, ESCALATED: ESCALATED.encode() in asked})
    return None


def _ended(line: str, folder: Path, item: Fields) -> Iterator[CommandEnded]:
    exit_code, took = item.number("exit_code"), item.fields("duration")
    # -1 is for a command that Codex ended itself, as it does a server when the conversation ends.
    if exit_code not in (INTERRUPTED, -1) and item.text("status") != "declined":
        line, folder = located(line.strip(), folder)
        yield CommandEnded(
            line=line,
            folder=folder,
            output=item.text("aggregated_output"),
            exit_code=exit_code,
            is_unsandboxed=item.flag(ESCALATED),
            duration_ms=(took.number("secs") or 0) * 1000 + (took.number("nanos") or 0) // 10**6,
        )


def log_files() -> list[Path]:
    _families.cache_clear()
    places = ("sessions/*/*/*", "archived_sessions")
    return sorted(file for place in places for file in _home().glob(f"{place}/rollout-*"))


def logs(file: Path) -> list[Log] | None:
    if not _header(file).text("id"):
        return None
    if not _is_original(file):
        return []
    is_dated = len(file.parents) > 3 and all(each.name.isdigit() for each in file.parents[:3])
    place = (file.parents[3], "*/*/*/") if is_dated else (file.parent, "")
    files = _families(*place).get(file, [file])
    return [log_of(files, lambda: interleaved(map(_read, files)))] if files[0] == file else []


def _is_original(file: Path) -> bool:
    """While Codex packs or unpacks a log, both forms of it are there."""
    return file.suffix != ".zst" or not file.with_suffix("").exists()


def _header(file: Path) -> Fields:
    row = first_row(file)
    return row.fields("payload") if row.text("type") == "session_meta" else Fields({})


def _ids(header: Fields) -> tuple[str, str]:
    """The ids of the conversation and the subagent, as hooks give them."""
    own, parent = header.text("id"), header.text("parent_thread_id")
    return (header.text("session_id") or parent, own) if parent else (own, "")


@cache
def _families(root: Path, days: str) -> dict[Path, list[Path]]:
    """For each file, those of its conversation. A subagent's may be under a later day."""
    families: dict[str, list[Path]] = {}
    for file in sorted(filter(_is_original, root.glob(f"{days}rollout-*.jsonl*"))):
        with suppress(OSError, BadLog):
            conversation, subagent = _ids(_header(file))
            family = families.setdefault(conversation or str(file), [])
            family.insert(len(family) if subagent else 0, file)
    return {file: family for family in families.values() for file in family}


def _read(file: Path) -> Iterator[Logged]:
    header = _header(file)
    if not header.text("cwd"):
        raise BadLog(UNKNOWN)
    if header.text("history_mode") != "paginated":
        raise BadLog("from before Codex's paginated history")
    (conversation, subagent), folder = _ids(header), Path(header.text("cwd"))
    logged = partial(Logged, conversation, subagent)
    started = SubagentStarted if subagent else ConversationStarted
    at, git = time_of(header.text("timestamp")), header.fields("git")
    yield logged(started(folder=folder, at=at))
    if git.values:
        origin, branch = git.text("repository_url"), git.text("branch")
        commits = git.text("commit_hash").split()
        yield logged(
            RepositorySeen(folder=folder, at=at, origin=origin, branch=branch, commits=commits)
        )
    is_escalated = False
    for row in rows(file, re.compile(_TELLING_ITEMS + _TOOL_CALL.pattern)):
        said = row.fields("payload")
        if asked := said.text("input") or said.text("arguments"):
            is_escalated = ESCALATED in asked
        # A fork may begin with a copy of what another thread did.
        if said.text("type") == "item_completed" and said.text("thread_id") == header.text("id"):
            at = time_of(said.values.get("completed_at_ms") or row.text("timestamp"))
            for event in _done(
                Fields({**said.fields("item").values, ESCALATED: is_escalated}), folder
            ):
                yield logged(replace(event, at=at))


def _done(item: Fields, folder: Path) -> Iterator[SessionEvent]:
    match item.text("type"), item.values.get("command"):
        case "CommandExecution", [*words] if words:
            is_script = len(words) > 2 and words[-2] in ("-c", "-lc", "-Command", "/c")
            line = storable(str(words[-1]) if is_script else shlex.join(map(str, words)))
            yield from _ended(line, folder / _path_in(item.text("cwd")), item)
        case "UserMessage", _:
            typed = "\n".join(each.text("text") for each in item.each("content"))
            yield PersonSpoke(folder=folder, text=typed, is_past=True)
        case "FileChange", _ if item.text("status") == "completed":
            changes = item.fields("changes")
            for name in changes.values:
                change = changes.fields(name)
                whole = {
                    "add": [Hunk("", change.text("content"))],
                    "delete": [Hunk(change.text("content"), "")],
                }
                hunks = whole.get(change.text("type")) or hunks_of(change.text("unified_diff"))
                file = folder / (change.text("move_path") or storable(name))
                yield FileEdited(folder=folder, file=file, hunks=hunks)


def _path_in(url: str) -> str:
    path = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
    return re.sub(r"^/(?=[A-Za-z]:/)", "", storable(path))
