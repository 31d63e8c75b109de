"""A client's hook: answered in time whatever happens, so a broken memory breaks no agent.

Only the standard library is imported up front, so that the deadline covers the rest.
"""

import atexit
import gc
import json
import os
import platform
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from reflexion.clients.payloads import BadPayload, Fields, parse

TIMEOUT_VARIABLE = "REFLEXION_HOOK_TIMEOUT_S"
TIMEOUT_S = 1.5
"""With the interpreter's start, this stays under 2 s."""
LOCK_TIMEOUT_S = 0.8

Output = dict[str, dict[str, str]]

EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure")
MAX_PAYLOAD_BYTES = 32 * 2**20

MAX_LOG_BYTES = 64_000
MAX_LINE_CHARS = 500


def main() -> None:
    atexit.register(gc.freeze)  # The agent should not wait while our garbage is collected.
    said = guarded(lambda deadline: answer(sys.stdin.buffer, deadline))
    if said is None:
        os._exit(0)  # An orderly exit would wait for whatever is stuck.
    if said:
        with suppress(OSError):
            print(json.dumps(said), flush=True)


def guarded(work: Callable[[float], Output]) -> Output | None:
    """The work's output; empty if it failed; None if it is still running, past its deadline."""
    timeout_s = _timeout_s()
    deadline = time.monotonic() + timeout_s
    outputs: queue.SimpleQueue[Output] = queue.SimpleQueue()
    threading.Thread(target=lambda: outputs.put(_logged(work, deadline)), daemon=True).start()
    try:
        return outputs.get(timeout=timeout_s)
    except queue.Empty:
        log(
            f"A hook got no answer within {timeout_s:g} s, and let the agent go on. If the "
            f"machine, the repository or the database is just slow, raise {TIMEOUT_VARIABLE}."
        )
        return None


def output(event: str, context: str) -> Output:
    said = {"hookEventName": event, "additionalContext": context}
    return {"hookSpecificOutput": said} if context else {}


def _timeout_s() -> float:
    """Not one of the settings, since reading those is part of what is timed."""
    with suppress(ValueError):
        if 0 < (timeout_s := float(os.environ.get(TIMEOUT_VARIABLE, ""))) <= 60:
            return timeout_s
    return TIMEOUT_S


def _logged(work: Callable[[float], Output], deadline: float) -> Output:
    try:
        return work(deadline)
    except Exception as error:  # noqa: BLE001 (no fault of ours may reach the agent)
        log(_cause(error))
        return {}


def _cause(error: Exception) -> str:
    from reflexion.text.redact import redact, secrets_of
    from reflexion_store import ReflexionError

    cause = str(error)
    if not isinstance(error, ReflexionError | BadPayload):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {cause}"
    return redact(cause, known=secrets_of(os.environ))


def answer(stdin: BinaryIO, deadline: float) -> Output:
    payload = parse(stdin.read(MAX_PAYLOAD_BYTES))
    if not (event := payload.text("hook_event_name")):
        raise BadPayload("The payload has no `hook_event_name`.")
    if event not in EVENTS:
        return {}
    # Most of the time goes to imports, and collecting among what they make is wasted.
    gc.disable()
    try:
        return output(event, _context(payload, deadline))
    finally:
        gc.freeze()  # With `unfreeze`, it counts as old, so that no collection is due at once.
        gc.enable()
        gc.unfreeze()


def _context(payload: Fields, deadline: float) -> str:
    from reflexion.clients.claude_code import context_for
    from reflexion.service.base.workspace import Workspace

    start = os.environ.get("CLAUDE_PROJECT_DIR") or payload.text("cwd")
    workspace = Workspace(
        cwd=Path(start) if start else None,
        conversation=f"shell:{platform.node()}",
        lock_timeout_s=LOCK_TIMEOUT_S,
    )
    with closing(workspace):
        return context_for(payload, workspace, workspace, deadline)


def log_file() -> Path:
    """Why hooks failed. It is a file, since the store may be the very thing that is broken."""
    import platformdirs

    return platformdirs.user_log_path("reflexion", appauthor=False) / "hooks.log"


def log(cause: str) -> None:
    """Add a line, which must hold no secret. A full file replaces the one before it."""
    when = datetime.now(UTC).isoformat(timespec="seconds")
    with suppress(OSError, RuntimeError):  # With no home, or a full disk, there is nobody to tell.
        file = log_file()
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if file.exists() and file.stat().st_size > MAX_LOG_BYTES:
            file.replace(file.with_suffix(".log.1"))
        file.touch(mode=0o600)
        with file.open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{when} {' '.join(cause.split())[:MAX_LINE_CHARS]}\n")


def last_error() -> tuple[datetime, str] | None:
    try:
        lines = log_file().read_text(encoding="utf-8", errors="replace").splitlines()
        when, _, cause = lines[-1].partition(" ")
        return datetime.fromisoformat(when), cause
    except (OSError, IndexError, ValueError):
        return None
