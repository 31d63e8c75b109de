"""Serves one client over stdio, and leaves when that client does."""

import logging
import os
import signal
import sys
import threading
import time
from typing import NoReturn

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from reflexion import terminal
from reflexion.mcp.hook_tool import PLUGIN_INSTRUCTIONS, hook_tool
from reflexion.mcp.server import Handlers
from reflexion.mcp.tools import tools_for
from reflexion.service.settings import is_plugin
from reflexion.service.workspace import Workspace
from reflexion_store import ReflexionError

WARM_UP_AFTER_S = 0.5
"""Loading the embedding model competes for the interpreter, so the handshake goes first."""

logger = logging.getLogger(__name__)


def serve(workspace: Workspace) -> NoReturn:
    server = _server(workspace)
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: _leave())
    threading.Thread(target=_follow_parent, args=[os.getppid()], daemon=True).start()
    threading.Thread(target=_warm_up, args=[workspace], daemon=True).start()
    try:
        anyio.run(_run, server)
    except* OSError:
        pass  # The client closed its end while we were writing.
    _leave()


def _server(workspace: Workspace) -> Server[object]:
    tools = tools_for(workspace.settings)
    if not is_plugin():
        return Handlers(tools, lambda _: workspace).server()
    server = Handlers([*tools, hook_tool()], lambda _: workspace).server()
    server.instructions = PLUGIN_INSTRUCTIONS
    return server


async def _run(server: Server[object]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _warm_up(workspace: Workspace) -> None:
    time.sleep(WARM_UP_AFTER_S)
    try:
        workspace.store.search.warm_up()
    except ReflexionError as error:
        logger.warning("%s", error)  # Each tool call will say so too.


def _follow_parent(parent: int) -> None:
    """A killed client's other children can hold our stdin open, so its end may never come."""
    while os.getppid() == parent:
        time.sleep(1)
    _leave()


def _leave() -> NoReturn:
    """Exit without joining the threads, which may be waiting on a model for most of a minute.

    Nothing is lost: whatever was acknowledged is committed, and the rest rolls back.
    """
    terminal.stop_all()
    sys.stderr.flush()
    os._exit(0)
