"""Lets a request in: it is no web page's, and has a token that is within its rate."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import urlsplit

from anyio import CapacityLimiter, move_on_after, to_thread
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from reflexion.mcp.http.metrics import Visit
from reflexion.service.admin.tokens import authenticate
from reflexion.service.base.workspace import Workspace
from reflexion_store import InvalidInput, Store, StoreError

T = TypeVar("T")

LOOPBACK = ("localhost", "127.0.0.1", "::1")
LOOKUPS_AT_ONCE = 4
QUEUE_S = 10

_HOST = "This server does not go by that name. Its operator can add the name with --allow-host."
_ORIGIN = "Requests from another origin are refused."
_NO_TOKEN = (
    "Send a valid token as `Authorization: Bearer rfx_...`. `reflexion token create` makes one."
)


def public_names(given: Iterable[str], *, listening_on: str) -> frozenset[str]:
    """Names as an operator may write them: bare, with a port or as URLs, and several in one."""
    names = " ".join(given).replace(",", " ").split()
    try:
        ip_address(listening_on)
    except ValueError:
        names += [listening_on] * (listening_on not in LOOPBACK)
    return frozenset(map(_public_name, names))


@dataclass(frozen=True)
class HostGuard:
    app: ASGIApp
    names: frozenset[str]
    """The public names. Ports are not compared, since proxies and containers map them."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A health probe names the address that it dialled. No attacker's DNS can stand behind that.
        dialled = scope["server"][0].removeprefix("::ffff:")
        if _host_name(host) not in (*LOOPBACK, dialled, *self.names):
            return JSONResponse({"error": _HOST}, 421)
        for origin in headers.getlist("origin"):
            authority = origin.partition("://")[2]
            if authority.lower() != host.lower() and _host_name(authority) not in self.names:
                return JSONResponse({"error": _ORIGIN}, 403)
        return None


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
        self._threads = CapacityLimiter(LOOKUPS_AT_ONCE)

    async def look_up(self, read: Callable[[Store], T]) -> T:
        """Raises `StoreError` rather than let requests pile up behind a database that hangs."""
        with move_on_after(QUEUE_S):
            return await to_thread.run_sync(read, self._workspace.store, limiter=self._threads)
        raise StoreError(f"The database kept a request waiting for {QUEUE_S} s.")

    def guard(self, app: ASGIApp) -> ASGIApp:
        """The app is then reached only with a token. Until then, no body is read."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            await self._admit(scope)
            await app(scope, receive, send)

        return guarded

    async def _admit(self, scope: Scope) -> None:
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


def _host_name(authority: str) -> str | None:
    """The name or address in `host[:port]`, or None if the text is anything else."""
    try:
        parts = urlsplit(f"//{authority}")
        _ = parts.port  # Reading it checks it.
    except ValueError:
        return None
    return parts.hostname if parts.netloc == authority and "@" not in authority else None


def _public_name(given: str) -> str:
    authority = given.rpartition("://")[2].partition("/")[0]
    name = _host_name(authority) or _host_name(f"[{authority}]")
    if not name or "*" in name:
        raise InvalidInput(
            f"{given!r} is not a host's name. List each one, as in memory.example.com."
        )
    return name
