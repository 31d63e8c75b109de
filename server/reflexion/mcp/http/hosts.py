"""Refuses what a web page could send: a foreign Host (DNS rebinding) or a foreign Origin."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from reflexion_store import InvalidInput

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_HOST = "This server does not go by that name. Its operator can add the name with --allow-host."
_ORIGIN = "Requests from another origin are refused."


def host_name(authority: str) -> str | None:
    """The name or address in `host[:port]`, or None if the text is anything else."""
    try:
        parts = urlsplit(f"//{authority}")
        _ = parts.port  # Reading it checks it.
    except ValueError:
        return None
    return parts.hostname if parts.netloc == authority and "@" not in authority else None


def public_names(given: Iterable[str], *, listening_on: str) -> frozenset[str]:
    """Names as an operator may write them: bare, with a port or as URLs, and several in one."""
    names = " ".join(given).replace(",", " ").split()
    try:
        ip_address(listening_on)
    except ValueError:
        names += [listening_on] * (listening_on not in LOOPBACK)
    return frozenset(map(_public_name, names))


def _public_name(given: str) -> str:
    authority = given.rpartition("://")[2].partition("/")[0]
    name = host_name(authority) or host_name(f"[{authority}]")
    if not name or "*" in name:
        raise InvalidInput(
            f"{given!r} is not a host's name. List each one, as in memory.example.com."
        )
    return name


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
        if host_name(host) not in (*LOOPBACK, dialled, *self.names):
            return JSONResponse({"error": _HOST}, 421)
        for origin in headers.getlist("origin"):
            authority = origin.partition("://")[2]
            if authority.lower() != host.lower() and host_name(authority) not in self.names:
                return JSONResponse({"error": _ORIGIN}, 403)
        return None
