"""Serves one client over stdio, and leaves when that client does."""

import asyncio
import json
import logging
import os
import re
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NoReturn, cast

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from reflexion.loading import load
from reflexion.mcp.hooks import PLUGIN_INSTRUCTIONS, HookSocket, hook_tool, impatient_workspace
from reflexion.mcp.server import Handlers
from reflexion.mcp.tools import tools_for
from reflexion.service.base.arguments import OWN_SECRETS
from reflexion.service.base.settings import is_plugin
from reflexion.service.base.workspace import Workspace
from reflexion.text.redact import secrets_of
from reflexion_store import ReflexionError

WARM_UP_AFTER_S = 0.5
"""Loading the use cases competes for the interpreter, so the handshake goes first."""
CLOSING_S = 1

MAX_MESSAGE_MB = 32
TOO_LARGE = (
    f"The request is over the limit of {MAX_MESSAGE_MB} MB. "
    "A text can be 2 MB at most: send the part that holds the error."
)

_CHUNK_BYTES = 2**20
_EDGE_BYTES = 1000
_ID = rb'"id"\s*:\s*(-?[1-9]\d{0,19}|0|"[ !#-\[\]-~]{0,200}")'
# Before the first nested object or after the last, an id is the request's and not an argument.
_ID_FIRST = re.compile(rb"\s*\{[^{]*?" + _ID)
_ID_LAST = re.compile(_ID + rb"[^}]{0,200}\}\s*\Z")

logger = logging.getLogger(__name__)


def serve(workspace: Workspace) -> NoReturn:
    workspace.is_lasting = True
    impatient = impatient_workspace()
    hooks = HookSocket(impatient, workspace)
    server, leave = _server(workspace, impatient), partial(_leave, hooks, workspace, impatient)
    threading.Thread(target=hooks.listen, daemon=True).start()
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: leave())
    threading.Thread(target=_follow_parent, args=[os.getppid(), leave], daemon=True).start()
    threading.Thread(target=_warm_up, args=[workspace], daemon=True).start()
    OWN_SECRETS.set(secrets_of(os.environ))
    try:
        anyio.run(_run, server)
    except* OSError:
        pass  # The client closed its end while we were writing.
    leave()


def _server(workspace: Workspace, impatient: Workspace) -> Server[object]:
    tools = tools_for(workspace.settings)
    if not is_plugin():
        return Handlers(tools, lambda _: workspace).server()
    server = Handlers([*tools, hook_tool(impatient)], lambda _: workspace).server()
    server.instructions = PLUGIN_INSTRUCTIONS
    return server


async def _run(server: Server[object]) -> None:
    """The SDK would hand each read, write and flush to a thread, which takes a tenth of a call."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Queue[str | SessionMessage | None]()

    def read(stream: BinaryIO) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            with suppress(OSError):
                for line in _lines_of(stream):
                    loop.call_soon_threadsafe(arrived.put_nowait, line)
            loop.call_soon_threadsafe(arrived.put_nowait, None)

    async def requests() -> AsyncIterator[str]:
        while line := await arrived.get():
            if isinstance(line, str):
                yield line
            else:
                await outgoing.send(line)

    threading.Thread(target=read, args=[_claim_stdin()], daemon=True).start()
    # The SDK only iterates over the one, and writes to the other.
    files = cast("list[anyio.AsyncFile[str]]", [requests(), _Stdout()])
    async with stdio_server(*files) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Stdout:
    """The client's pipe. From now on, whatever else prints goes to stderr.

    A write blocks while the client does not read. Its requests are still read, so it is not stuck.
    """

    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    async def write(self, text: str) -> None:
        self._pipe.write(text.encode())

    async def flush(self) -> None:
        self._pipe.flush()


def _warm_up(workspace: Workspace) -> None:
    """What any call needs. The search and its model are heavy, and wait until they are used."""
    time.sleep(WARM_UP_AFTER_S)
    for module in ("reflexion.service.sessions.session", "reflexion.mcp.schemas"):
        load(module)
    try:
        logger.debug("The store is %s.", workspace.store.db.location)
    except ReflexionError as error:
        logger.warning("%s", error)  # Each tool call will say so too.


def _follow_parent(parent: int, leave: Callable[[], NoReturn]) -> None:
    """A killed client's other children can hold our stdin open, so its end may never come."""
    while os.getppid() == parent:
        time.sleep(1)
    leave()


def _leave(hooks: HookSocket, *workspaces: Workspace) -> NoReturn:
    """Exit without joining the threads, which may be waiting on a model for most of a minute.

    Nothing is lost: whatever was acknowledged is committed, and the rest rolls back.
    """
    import psutil

    from reflexion.service.lessons import surveyor
    from reflexion.terminal.process import stop_all

    hooks.close()
    stop_all()
    for child in psutil.Process().children(recursive=True):  # Such as `claude -p`, which bills.
        with suppress(psutil.Error):
            if surveyor.__name__ not in child.cmdline():  # Its result is for the next server.
                child.kill()
    # Closing moves the last writes out of SQLite's -wal file, which a person's copy would miss.
    for workspace in workspaces:
        closing = threading.Thread(target=workspace.close, daemon=True)
        closing.start()
        closing.join(CLOSING_S)
    sys.stderr.flush()
    os._exit(0)


def _claim_stdin() -> BinaryIO:
    """The client's pipe. From now on, whatever else reads stdin finds it empty."""
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return os.fdopen(pipe, "rb", _CHUNK_BYTES)


def _lines_of(stream: BinaryIO) -> Iterator[str | SessionMessage]:
    """Each line, or in place of one that is too long, its refusal."""
    limit = MAX_MESSAGE_MB * 2**20
    while line := stream.readline(limit + 1):
        if len(line) <= limit:
            yield line.decode(errors="replace")
        else:
            head, tail, line = line[:_EDGE_BYTES], line[-_EDGE_BYTES:], b""
            yield from _passed_over(stream, head, tail)


def _passed_over(stream: BinaryIO, head: bytes, tail: bytes) -> Iterator[SessionMessage]:
    """Reads to the end of the line, and refuses the request as soon as its id is known."""
    logger.warning(TOO_LARGE)
    if first := _ID_FIRST.match(head):
        yield _refusal(first[1])
    while not tail.endswith(b"\n") and (more := stream.readline(_CHUNK_BYTES)):
        tail = tail[-_EDGE_BYTES:] + more[-_EDGE_BYTES:]
    if not first and (last := _ID_LAST.search(tail)):
        yield _refusal(last[1])


def _refusal(request_id: bytes) -> SessionMessage:
    error = types.ErrorData(code=types.INVALID_REQUEST, message=TOO_LARGE)
    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=json.loads(request_id), error=error))
