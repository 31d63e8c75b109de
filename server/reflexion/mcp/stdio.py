"""Serves one client over stdio, and leaves when that client does."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn, cast

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from reflexion import terminal
from reflexion.mcp.hook_tool import PLUGIN_INSTRUCTIONS, hook_tool, impatient_workspace
from reflexion.mcp.lines import Oversized, claim_stdin, lines_of
from reflexion.mcp.server import Handlers
from reflexion.mcp.tools import tools_for
from reflexion.service.settings import is_plugin
from reflexion.service.workspace import Workspace
from reflexion_store import ReflexionError

WARM_UP_AFTER_S = 0.5
"""Loading the embedding model competes for the interpreter, so the handshake goes first."""
CLOSING_S = 1

logger = logging.getLogger(__name__)


def serve(workspace: Workspace) -> NoReturn:
    impatient = impatient_workspace() if is_plugin() else None
    server, leave = _server(workspace, impatient), partial(_leave, workspace, impatient)
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: leave())
    threading.Thread(target=_follow_parent, args=[os.getppid(), leave], daemon=True).start()
    threading.Thread(target=_warm_up, args=[workspace], daemon=True).start()
    try:
        anyio.run(_run, server)
    except* OSError:
        pass  # The client closed its end while we were writing.
    leave()


def _server(workspace: Workspace, impatient: Workspace | None) -> Server[object]:
    tools = tools_for(workspace.settings)
    if impatient is None:
        return Handlers(tools, lambda _: workspace).server()
    server = Handlers([*tools, hook_tool(impatient)], lambda _: workspace).server()
    server.instructions = PLUGIN_INSTRUCTIONS
    return server


async def _run(server: Server[object]) -> None:
    lines = lines_of(claim_stdin())
    passing, passed = anyio.create_memory_object_stream[str]()
    stdin = cast("anyio.AsyncFile[str]", passed)  # The SDK only iterates over it.
    async with stdio_server(stdin) as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
        with passing:
            while line := await anyio.to_thread.run_sync(next, lines, None, abandon_on_cancel=True):
                if isinstance(line, Oversized):
                    await outgoing.send(SessionMessage(line.refusal()))
                else:
                    await passing.send(line)


def _warm_up(workspace: Workspace) -> None:
    time.sleep(WARM_UP_AFTER_S)
    try:
        workspace.store.search.warm_up()
    except ReflexionError as error:
        logger.warning("%s", error)  # Each tool call will say so too.


def _follow_parent(parent: int, leave: Callable[[], NoReturn]) -> None:
    """A killed client's other children can hold our stdin open, so its end may never come."""
    while os.getppid() == parent:
        time.sleep(1)
    leave()


def _leave(*workspaces: Workspace | None) -> NoReturn:
    """Exit without joining the threads, which may be waiting on a model for most of a minute.

    Nothing is lost: whatever was acknowledged is committed, and the rest rolls back.
    """
    import psutil

    terminal.stop_all()
    for child in psutil.Process().children(recursive=True):  # Such as `claude -p`, which bills.
        with suppress(psutil.Error):
            child.kill()
    # Closing moves the last writes out of SQLite's -wal file, which a person's copy would miss.
    for workspace in filter(None, workspaces):
        closing = threading.Thread(target=workspace.close, daemon=True)
        closing.start()
        closing.join(CLOSING_S)
    sys.stderr.flush()
    os._exit(0)
