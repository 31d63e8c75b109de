"""Streams a command's output to the client as progress."""

from collections import deque
from itertools import count

import anyio
from mcp.server.session import ServerSession

from reflexion.terminal import Stream

INTERVAL_S = 0.1
MESSAGE_LIMIT = 2000


class Progress:
    """The command's thread writes, and the event loop relays. Of a flood, the latest is kept."""

    def __init__(self, session: ServerSession) -> None:
        self._session = session
        self._pieces: deque[str] = deque(maxlen=200)
        self._steps = count(1)

    def write(self, stream: Stream, text: str) -> None:
        self._pieces.append(text[-MESSAGE_LIMIT:])

    async def relay(self) -> None:
        while True:
            await anyio.sleep(INTERVAL_S)
            await self.flush()

    async def flush(self) -> None:
        if text := "".join(self._pieces.popleft() for _ in range(len(self._pieces))):
            await self._session.report_progress(next(self._steps), message=text[-MESSAGE_LIMIT:])
