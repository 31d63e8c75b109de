"""Lets in only the holder of the printed URL, and only from the dashboard's own page."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STATIC = "/static"
"""The package's own scripts and styles, which hold no data and so need no token."""

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    """The token is never a cookie, which a browser would send to every other local port too."""

    app: ASGIApp
    token: str
    port: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = self._refusal(HTTPConnection(scope)) or self.app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        host = request.headers.get("host", "").lower()
        if host not in self._hosts:
            return PlainTextResponse("The dashboard answers only at 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("The dashboard answers only its own page.", 403)
        if request.scope["path"].startswith(f"{STATIC}/") or self._has_token(request):
            return None
        advice = "The token is missing or wrong. Open the URL that `reflexion dashboard` printed."
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})

    @property
    def _hosts(self) -> list[str]:
        port = "" if self.port == 80 else f":{self.port}"
        return [f"127.0.0.1{port}", f"localhost{port}"]

    def _has_token(self, request: HTTPConnection) -> bool:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = bearer or request.query_params.get("token", "")
        return secrets.compare_digest(given.encode(errors="replace"), self.token.encode())
