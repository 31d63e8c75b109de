"""Lets a request in: it needs a token that exists, and that is within its rate."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import anyio.to_thread
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from reflexion.mcp.http.visits import Visit
from reflexion.service.access.tokens import authenticate
from reflexion.service.workspace import Workspace
from reflexion_store import Store, StoreError

T = TypeVar("T")

LOOKUPS_AT_ONCE = 4
QUEUE_S = 10

_NO_TOKEN = (
    "Send a valid token as `Authorization: Bearer rfx_...`. `reflexion token create` makes one."
)


class RateLimit:
    """A bucket for each key, which holds a minute's requests and refills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._full_at: dict[str, float] = {}

    def take(self, key: str) -> float:
        """Zero if a request may go ahead, which uses it up. Else the seconds until one may."""
        now, cost_s = self._clock(), 60 / self.per_minute
        refill_s = max(self._full_at.get(key, now) - now, 0)
        if (wait_s := refill_s + cost_s - 60) > 1e-6:
            return wait_s
        self._full_at[key] = now + refill_s + cost_s
        return 0


class Admission:
    def __init__(self, workspace: Workspace, rate: RateLimit) -> None:
        self._workspace = workspace
        self._rate = rate
        # Threads of its own, so that calls that wait for a model hold up nobody's admission.
        self._threads = anyio.CapacityLimiter(LOOKUPS_AT_ONCE)

    async def look_up(self, read: Callable[[Store], T]) -> T:
        """Raises `StoreError` rather than let requests pile up behind a database that hangs."""
        with anyio.move_on_after(QUEUE_S):
            return await anyio.to_thread.run_sync(
                read, self._workspace.store, limiter=self._threads
            )
        raise StoreError(f"The database kept a request waiting for {QUEUE_S} s.")

    async def admit(self, scope: Scope) -> None:
        """Puts the token on the visit, or raises `HTTPException` or `StoreError`."""
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        token = None
        if scheme.lower() == "bearer":
            token = await self.look_up(lambda store: authenticate(store, secret.strip()))
        if token is None:
            raise HTTPException(401, _NO_TOKEN, {"WWW-Authenticate": 'Bearer realm="reflexion"'})
        Visit.of(scope).token = token
        if wait_s := math.ceil(self._rate.take(token.id)):
            message = f"This token is over {self._rate.per_minute:,} requests a minute."
            raise HTTPException(429, f"{message} Wait {wait_s} s.", {"Retry-After": str(wait_s)})


@dataclass(frozen=True)
class Admitted:
    """An app that is reached only with a token. Until then, no body is read."""

    app: ASGIApp
    admission: Admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.admission.admit(scope)
        await self.app(scope, receive, send)
