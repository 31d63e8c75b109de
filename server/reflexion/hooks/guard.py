"""Keeps a broken memory from breaking the agent: a hook is answered in time, whatever happens."""

import os
import queue
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reflexion.hooks import log
from reflexion.hooks.payloads import BadPayload

TIMEOUT_VARIABLE = "REFLEXION_HOOK_TIMEOUT_S"
TIMEOUT_S = 1.5
"""With the interpreter's start, this stays under 2 s."""
LOCK_TIMEOUT_S = 0.8

Output = dict[str, dict[str, str]]


def guarded(work: Callable[[float], Output]) -> Output | None:
    """The work's output; empty if it failed; None if it is still running, past its deadline."""
    timeout_s = _timeout_s()
    deadline = time.monotonic() + timeout_s
    outputs: queue.SimpleQueue[Output] = queue.SimpleQueue()
    threading.Thread(target=lambda: outputs.put(_logged(work, deadline)), daemon=True).start()
    try:
        return outputs.get(timeout=timeout_s)
    except queue.Empty:
        log.record(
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
        log.record(_cause(error))
        return {}


def _cause(error: Exception) -> str:
    from reflexion_store import ReflexionError
    from reflexion_store.redaction import redact, secrets_of

    cause = str(error)
    if not isinstance(error, ReflexionError | BadPayload):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {cause}"
    return redact(cause, known=secrets_of(os.environ))
