"""What is known of a request. Each layer adds its part, for the log and the metrics."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reflexion_store.records import Token

MCP, HEALTH, METRICS = PATHS = ("/mcp", "/healthz", "/metrics")

logger = logging.getLogger(__name__)


@dataclass
class Visit:
    """It holds no text of the caller's choosing, since that could be a secret."""

    path: str
    client: str | None
    token: Token | None = None
    tool: str | None = None
    failed: bool = False
    """The tool answered with an error, which MCP sends with status 200."""
    status: int = 500
    duration_s: float = 0

    @classmethod
    def of(cls, scope: Scope) -> "Visit":
        visit: Visit = scope["visit"]
        return visit

    def log(self) -> None:
        fields = {
            "path": self.path,
            "status": self.status,
            "durationMs": round(self.duration_s * 1000, 1),
            "client": self.client,
            "tokenName": self.token and self.token.name,
            "tool": self.tool,
            "failed": self.failed or None,
        }
        is_routine = self.path == HEALTH and self.status == 200
        level = logging.DEBUG if is_routine else logging.INFO
        logger.log(level, "request", extra={"fields": fields})


@dataclass(frozen=True)
class Recorder:
    app: ASGIApp
    count: Callable[[Visit], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began = time.perf_counter()
        visit = scope["visit"] = Visit(
            path=scope["path"] if scope["path"] in PATHS else "other",
            client=scope["client"][0] if scope.get("client") else None,
        )

        async def watch(message: Message) -> None:
            visit.status = message.get("status", visit.status)
            await send(message)

        try:
            await self.app(scope, receive, watch)
        finally:
            visit.duration_s = time.perf_counter() - began
            visit.log()
            self.count(visit)
