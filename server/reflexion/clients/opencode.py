"""OpenCode: the plugin that sets it up, what that plugin reports, and the database of its logs.

The plugin, `opencode.js`, adds the server too, so no settings are edited. It reports a tool's
call in the shape that the database has. Versions 1 and 2 share the plugin's folder and the
database's file, but name their tools and tables differently.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from reflexion.clients import edits, payloads
from reflexion.clients.edits import Edit
from reflexion.clients.logs import DAMAGED, UNKNOWN, hunks_of, interleaved, time_of
from reflexion.clients.payloads import INTERRUPTED, REMEMBER, BadPayload, Fields, parse, patched
from reflexion.service.base.settings import Health
from reflexion.service.runs.command import located
from reflexion.service.sessions.events import (
    AboutToAct,
    AboutToRemember,
    BadLog,
    CommandEnded,
    ConversationStarted,
    FileEdited,
    Hunk,
    Log,
    Logged,
    PersonSpoke,
    RememberEnded,
    SessionEvent,
    SubagentStarted,
)
from reflexion.text.regex import regex

NAME = "opencode"
_SETUP = regex(r"(?m)^const SETUP = (\{.*\})")
_NOTE = regex(r"\n\n<shell_metadata>\n([^<]*+)</shell_metadata>")
_NOTE_2 = regex(r"\n\n(?:Command exceeded timeout of |\[showing lines ).*+\Z")


def install(*, allow: bool) -> tuple[list[Edit], str]:
    edits.claim(_plugin())
    summary = (
        "Restart OpenCode, and it learns. It asks for no trust, and calls tools unasked. With any "
        "plugin, version 1 first fetches a package from npm, which takes a minute if offline."
    )
    return _plugin_edits(), summary


def uninstall() -> list[Edit]:
    return [Edit(_plugin(), None)] if edits.is_ours(_plugin()) else []


def examine() -> tuple[Health, str]:
    if not edits.is_ours(_plugin()):
        return edits.not_set_up(NAME)
    setup = _SETUP.search((edits.read(_plugin()) or b"").decode(errors="replace"))
    server = Fields({"setup": setup and setup[1]}).fields("setup").fields("server").values
    found = edits.install_problem(NAME, dict(server) or edits.hooked_server(), _plugin_edits())
    return found or ("ok", f"plugin in {_plugin()}")


def has_old_hooks() -> bool:
    return edits.lacks(_plugin(), "execute.before")


refusal = payloads.refusal


def _plugin() -> Path:
    return edits.folder_from("XDG_CONFIG_HOME", "~/.config") / NAME / "plugins" / "reflexion.js"


def _plugin_edits() -> list[Edit]:
    hook = edits.launch("hook", "--client", NAME)
    setup = {
        "server": edits.hooked_server(),
        "hook": [hook["command"], *hook["args"]],
        "limitMs": edits.HOOK_LIMIT_S * 1000,
    }
    script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    script = _SETUP.sub(lambda _: f"const SETUP = {json.dumps(setup)}", script)
    return edits.needed([Edit(_plugin(), script.encode())])


def events(payload: Fields, folder: Path) -> Iterator[SessionEvent]:
    """What our plugin says has happened."""
    given = payload.fields("state").fields("input")
    is_remembering = payload.text("tool").endswith(REMEMBER)
    match payload.text("hook_event_name"):
        case "session.started" if payload.text("agent_id"):
            yield SubagentStarted(folder=folder)
        case "session.started":  # A resumed conversation has lost its briefing too.
            yield ConversationStarted(folder=folder, context_was_lost=True)
        case "chat.message":
            yield PersonSpoke(folder=folder, text=payload.text("prompt"))
        case "tool.execute.before" if is_remembering:
            yield AboutToRemember(folder=folder, said=given.text("said"))
        case "tool.execute.after" if is_remembering:
            yield RememberEnded(folder=folder)
        case "tool.execute.before":
            yield replace(_act(given, folder), can_add_context=False)
        case "tool.execute.after":
            for event in _done(payload, folder):
                if isinstance(event, FileEdited):
                    event = FileEdited(folder=folder, file=event.file.resolve())
                yield event
            yield replace(_act(given, folder), can_hold=False)


def _act(given: Fields, folder: Path) -> AboutToAct:
    path = given.text("filePath") or given.text("path")
    files = [(folder / path).resolve()] if path else patched(given.text("patchText"), folder)
    place = Path(os.path.normpath(folder / given.text("workdir")))
    return AboutToAct(folder=place, line=given.text("command"), files=files)


def _done(call: Fields, folder: Path) -> Iterator[CommandEnded | FileEdited]:
    state = call.fields("state")
    given, facts = state.fields("input"), state.fields("metadata")
    path = given.text("filePath") or given.text("path")
    edited = partial(FileEdited, folder=folder, file=folder / path)
    match call.text("tool"):
        case "bash" | "shell" if given.text("command").strip():
            yield from _ended(state, folder)
        case "edit" if facts.text("diff"):
            yield edited(hunks=hunks_of(facts.text("diff")))
        case "write":
            yield edited(hunks=[Hunk("", given.text("content"))])
        case "edit" | "apply_patch" | "patch":
            for each in facts.each("files"):
                path = each.text("movePath") or each.text("filePath") or each.text("file")
                yield edited(file=folder / path, hunks=hunks_of(each.text("patch")))


def _ended(state: Fields, folder: Path) -> Iterator[CommandEnded]:
    given, facts, times = state.fields("input"), state.fields("metadata"), state.fields("time")
    exit_code = facts.number("exit")
    note = "" if exit_code is not None else "".join(_NOTE.findall(state.text("output")))
    timed_out = "exceeding timeout" in note or facts.flag("timeout")
    if exit_code == INTERRUPTED or "aborted" in note:
        return
    # Plugins add to the state's own `output`, and to its `content` after the first part.
    if parts := list(state.each("content")):
        if exit_code is None and not timed_out:  # It was stopped, or runs in the background.
            return
        output = _NOTE_2.sub("", parts[0].text("text"))
    else:
        output = _NOTE.sub("", facts.text("output"))
    line, folder = located(given.text("command").strip(), folder / given.text("workdir"))
    start, end = times.values.get("start"), times.values.get("end")
    yield CommandEnded(
        line=line,
        folder=Path(os.path.normpath(folder)),
        output="" if output == "(no output)" else output,
        exit_code=exit_code,
        timed_out=timed_out,
        duration_ms=max(0, end - start) if isinstance(start, int) and isinstance(end, int) else 0,
    )


class _Session(NamedTuple):
    id: str
    parent: str | None
    folder: str
    began_ms: int
    changed_ms: int
    parts: int
    table: str


_TABLES = {"session": "part", "session_v2": "session_message"}
"""For each version, the table of its sessions and that of their calls."""
_SESSIONS = """
    SELECT s.id, s.parent_id, s.directory, s.time_created,
           coalesce(max(p.time_updated), s.time_created), count(p.id), '{1}'
    FROM {0} s LEFT JOIN {1} p ON p.session_id = s.id GROUP BY s.id
"""
_CALLS = """SELECT CAST(data AS BLOB) FROM {} WHERE session_id = ? AND data LIKE '%"tool"%'"""


def log_files() -> list[Path]:
    folder = edits.folder_from("XDG_DATA_HOME", "~/.local/share") / NAME
    chosen = folder / os.environ.get("OPENCODE_DB", "")  # It may be absolute.
    return sorted({*folder.glob("opencode*.db"), *filter(Path.is_file, [chosen])})


def logs(file: Path) -> list[Log] | None:
    with file.open("rb") as stream:
        if stream.read(16) != b"SQLite format 3\0":
            return None
    try:
        sessions = _sessions(file)
    except BadLog:
        return None
    families: dict[str, list[_Session]] = {}
    roots: dict[str | None, str] = {}
    # A parent is older than its subagents.
    for each in sorted(sessions, key=lambda each: each.began_ms):
        roots[each.id] = roots.get(each.parent, each.id)
        families.setdefault(roots[each.id], []).append(each)
    return [
        Log(
            name=f"{file}#{root}",
            changed_at=time_of(max(each.changed_ms for each in family)),
            size=sum(each.parts for each in family),
            read=partial(_read, file, family),
        )
        for root, family in families.items()
    ]


def _sessions(file: Path) -> Iterable[_Session]:
    """Version 2 copies the sessions of version 1. Either may have gone on with one since."""
    names = {name for (name,) in _query(file, "SELECT name FROM sqlite_master")}
    if not (tables := [pair for pair in _TABLES.items() if names.issuperset(pair)]):
        raise BadLog(UNKNOWN)
    found = [_Session(*row) for pair in tables for row in _query(file, _SESSIONS.format(*pair))]
    return {e.id: e for e in sorted(found, key=lambda each: each.changed_ms)}.values()


def _calls_in(row: Fields) -> Iterator[Fields]:
    """Version 1 has a row for each call. Those in a message of version 2 are given its shape."""
    if row.text("tool"):
        yield row
    for part in row.each("content"):
        times = part.fields("time").values
        time = {"start": times.get("ran"), "end": times.get("completed")}
        yield Fields(
            {"tool": part.text("name"), "state": {**part.fields("state").values, "time": time}}
        )


def _read(file: Path, family: list[_Session]) -> Iterator[Logged]:
    return interleaved(_events_of(file, each, family[0].id) for each in family)


def _events_of(file: Path, session: _Session, conversation: str) -> Iterator[Logged]:
    subagent, folder = session.id * (session.id != conversation), Path(session.folder)
    started = SubagentStarted if subagent else ConversationStarted
    found: list[SessionEvent] = [started(folder=folder, at=time_of(session.began_ms))]
    is_damaged = False
    for (data,) in _query(file, _CALLS.format(session.table), session.id):
        try:
            for call in _calls_in(parse(data)):
                if (state := call.fields("state")).text("status") == "completed":
                    at = time_of(state.fields("time").values.get("end"))
                    # A fork begins with a copy of its original's calls.
                    found += [replace(e, at=at) for e in _done(call, folder) if at >= found[0].at]
        except (BadPayload, BadLog):
            is_damaged = True
    for event in sorted(found, key=lambda each: each.at):
        yield Logged(conversation, subagent, event)
    if is_damaged:
        raise BadLog(DAMAGED)


def _query(file: Path, sql: str, *values: str) -> Iterator[Any]:
    """Even to read, SQLite would create or change the two files beside a database in WAL mode."""
    file = file.resolve()
    is_in_use = all(Path(f"{file}-{ending}").exists() for ending in ("wal", "shm"))
    address = f"{file.as_uri()}?mode=ro&{'readonly_shm' if is_in_use else 'immutable'}=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            yield from database.execute(sql, values)
    except sqlite3.Error as error:
        raise BadLog(DAMAGED) from error
