"""A client's hook: answered in time whatever happens, so a broken memory breaks no agent.

Only the standard library is imported up front, so that the deadline covers the rest.
"""

import json
import os
import platform
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reflexion.clients import can_hold, hooked_client, start_folder
from reflexion.clients.payloads import MAX_ID_CHARS, BadPayload, Fields, parse
from reflexion.loading import load
from reflexion.relay import MAX_PAYLOAD_BYTES, TIMEOUT_VARIABLE, client_in, timeout_s

if TYPE_CHECKING:
    from reflexion.service.base.workspace import Workspace

LOCK_TIMEOUT_S = 0.8
MAX_LOG_BYTES = 64_000
MAX_LINE_CHARS = 500

Output = dict[str, str | dict[str, str]]
Send = Callable[[Output], bool]
"""Hands the client a hook's output. False if it has had one, or has stopped waiting."""


def main(arguments: Sequence[str] = (), data: bytes | None = None) -> None:
    """Answer in this process. `data` is the payload, if it has been read from stdin already."""

    def work(send: Send) -> None:
        payload = parse(sys.stdin.buffer.read(MAX_PAYLOAD_BYTES) if data is None else data)
        _respond_alone(client_in(arguments), payload, send)

    if output := guarded(work):
        with suppress(OSError):
            print(json.dumps(output), flush=True)


def respond(
    client: str, payload: Fields, workspace: "Workspace", searched: "Workspace", send: Send
) -> None:
    """Tell the agent what applies, which is mostly nothing, and learn from what happened."""
    load("reflexion.service.sessions.session")
    from reflexion.service.sessions.heard import forget_old
    from reflexion.service.sessions.session import Session

    if not (event := payload.text("hook_event_name")):
        raise BadPayload("The payload has no `hook_event_name`.")
    if not (hooked := hooked_client(client)):
        raise BadPayload(
            f"No client with hooks is named {client[:40]!r}. Run `reflexion install` again."
        )
    agent = workspace.agent(
        conversation=payload.text("session_id")[:MAX_ID_CHARS] or f"shell:{platform.node()}",
        subagent=payload.text("agent_id")[:MAX_ID_CHARS],
        subagent_type=payload.text("agent_type")[:MAX_ID_CHARS],
    )

    def say(text: str, notice: str) -> bool:
        context = {"hookEventName": event, "additionalContext": text}
        output: Output = {"hookSpecificOutput": context} if text else {}
        return send(output | {"systemMessage": notice} if notice else output)

    def refuse(reason: str) -> bool:
        return send(hooked.refusal(reason))

    forget_old()
    session = Session(workspace, agent, searched, say, refuse, partial(can_hold, client))
    for session_event in hooked.events(payload, (workspace.cwd / payload.text("cwd")).resolve()):
        session.notice(session_event)


def guarded(work: Callable[[Send], None], *, writing_share: float = 1) -> Output:
    """Run a hook's work under the time limit. Returns its output.

    After it has sent its output, it is waited for only `writing_share` of the limit.
    """
    limit_s, began = timeout_s(), time.monotonic()
    outputs: list[Output] = []
    spoke = threading.Event()
    turn = threading.Lock()  # The first to take it decides: the work speaks, or it is too late.

    def send(output: Output) -> bool:
        if is_heard := turn.acquire(blocking=False):
            outputs.append(output)
            spoke.set()
        return is_heard

    def logged() -> None:
        try:
            work(send)
        except Exception as error:  # noqa: BLE001 (no fault of ours may reach the agent)
            log(_cause(error))
        finally:
            send({})

    thread = threading.Thread(target=logged, daemon=True)
    thread.start()
    if not spoke.wait(limit_s) and turn.acquire(blocking=False):
        log_delay(limit_s)
        return {}
    spoke.wait()
    thread.join(max(0, min(limit_s * writing_share, began + limit_s - time.monotonic())))
    return outputs[0]


def log_delay(limit_s: float) -> None:
    log(
        f"A hook got no answer within {limit_s:g} s, and let the agent go on. If the "
        f"machine, the repository or the database is just slow, raise {TIMEOUT_VARIABLE}."
    )


def log_file() -> Path:
    """Why hooks failed. It is a file, since the store may be the very thing that is broken."""
    import platformdirs

    return platformdirs.user_log_path("reflexion", appauthor=False) / "hooks.log"


def log(cause: str) -> None:
    """Add a line to the log of hooks. The cause must hold no secret."""
    from logging import makeLogRecord
    from logging.handlers import RotatingFileHandler

    when = datetime.now(UTC).isoformat(timespec="seconds")
    with suppress(OSError, RuntimeError):  # With no home, or a full disk, there is nobody to tell.
        file = log_file()
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        line = f"{when} {' '.join(cause.split())[:MAX_LINE_CHARS]}"
        handler = RotatingFileHandler(file, "a", MAX_LOG_BYTES, 1, "utf-8", errors="replace")
        with closing(handler):
            handler.emit(makeLogRecord({"msg": line}))
        file.chmod(0o600)


def last_error() -> tuple[datetime, str] | None:
    try:
        lines = log_file().read_text(encoding="utf-8", errors="replace").splitlines()
        when, _, cause = lines[-1].partition(" ")
        return datetime.fromisoformat(when), cause
    except (OSError, IndexError, ValueError):
        return None


def _respond_alone(client: str, payload: Fields, send: Send) -> None:
    from reflexion.service.base.workspace import Workspace

    start = start_folder(client, payload, os.environ)
    with closing(
        Workspace(cwd=Path(start) if start else None, lock_timeout_s=LOCK_TIMEOUT_S)
    ) as workspace:
        respond(client, payload, workspace, workspace, send)


def _cause(error: Exception) -> str:
    from reflexion.text.redact import redact, secrets_of
    from reflexion_store import ReflexionError

    cause = str(error)
    if not isinstance(error, ReflexionError | BadPayload):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {cause}"
    return redact(cause, known=secrets_of(os.environ))
