"""A hook that is a process of its own. It pays for the service only if the event needs it."""

import gc
import os
import platform
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from reflexion.hooks.guard import LOCK_TIMEOUT_S, Output, output
from reflexion.hooks.payloads import BadPayload, Fields, parse

EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure")
MAX_PAYLOAD_BYTES = 32 * 2**20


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
    from reflexion.hooks.events import context_for
    from reflexion.service.workspace import Workspace

    start = os.environ.get("CLAUDE_PROJECT_DIR") or payload.text("cwd")
    workspace = Workspace(
        cwd=Path(start) if start else None,
        conversation=f"shell:{platform.node()}",
        lock_timeout_s=LOCK_TIMEOUT_S,
    )
    with closing(workspace):
        return context_for(payload, workspace, workspace, deadline)
