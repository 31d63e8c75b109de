"""The web application. It keeps nothing between requests, so any replica can answer any."""

import logging
import signal
import socket
from dataclasses import dataclass
from ipaddress import ip_address

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from reflexion.mcp.http.auth import Admission, HostGuard, RateLimit
from reflexion.mcp.http.metrics import HEALTH, MCP, METRICS, Recorder, Traffic, log_as_json
from reflexion.mcp.http.remote import OUTAGE, remote_server, workspace_for
from reflexion.service.base.ports import listen
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.model import DEADLINE_S
from reflexion.service.stats.prometheus import CONTENT_TYPE, prometheus_text
from reflexion.service.stats.totals import StatsRequest, stats
from reflexion_store import StoreError

RETRY_AFTER_S = 2
GRACE_S = DEADLINE_S + 5
"""Enough for a call that has only just asked the model."""
KEEP_ALIVE_S = 75
"""Longer than load balancers keep an idle connection, so that none is closed under a request."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What a request may be."""

    hosts: frozenset[str]
    requests_per_minute: int
    request_mb: int


def create_app(workspace: Workspace, policy: Policy) -> Starlette:
    admission, traffic = Admission(workspace, RateLimit(policy.requests_per_minute)), Traffic()
    # Only a command's output is ever streamed, so plain JSON serves, through any proxy.
    transport = StreamableHTTPSessionManager(
        remote_server(workspace),
        stateless=True,
        json_response=True,
        max_request_body_size=policy.request_mb * 2**20,
    )

    async def health(request: Request) -> Response:
        await admission.look_up(lambda store: store.tokens.count())
        return JSONResponse({"status": "ok"})

    def metrics(request: Request) -> Response:
        caller = workspace_for(workspace, request.scope)
        figures = stats(caller, StatsRequest(scope="all"))
        text = prometheus_text(figures) + traffic.text(figures.project)
        return Response(text, media_type=CONTENT_TYPE)

    admitted = [Middleware(admission.guard)]
    app = Starlette(
        routes=[
            Route(MCP, StreamableHTTPASGIApp(transport), middleware=admitted),
            Route(METRICS, metrics, middleware=admitted),
            Route(HEALTH, health),
        ],
        middleware=[Middleware(Recorder, traffic.count), Middleware(HostGuard, policy.hosts)],
        exception_handlers={HTTPException: _refused, StoreError: _outage},
        lifespan=lambda _: transport.run(),
    )
    # Behind a proxy that ends TLS, a redirect would send the caller and its token to plain HTTP.
    app.router.redirect_slashes = False
    return app


def serve(workspace: Workspace, policy: Policy, *, host: str, port: int) -> None:
    """Raises `ReflexionError` if the database or the port cannot be had."""
    log_as_json()
    store = workspace.store
    config = uvicorn.Config(
        create_app(workspace, policy),
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=GRACE_S,
    )
    server = uvicorn.Server(config)
    # Once it has stopped, uvicorn raises the signal again. That must not end the process.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    with listen(host, port) as listener:
        if not store.tokens.count():
            logger.warning("Nobody can connect yet. `reflexion token create NAME` makes a token.")
        workspace.search.embed_later()
        _announce(listener, policy, store.db.location)
        server.run([listener])
    logger.info("stopped")


def _announce(listener: socket.socket, policy: Policy, store: str) -> None:
    address, port = listener.getsockname()[:2]
    if not (ip_address(address).is_loopback or policy.hosts):
        logger.warning("Callers that use a name will be refused. Add each with --allow-host.")
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}{MCP}"
    logger.info("listening", extra={"fields": {"url": url, "store": store}})


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _outage(request: Request, error: Exception) -> Response:
    """Never a 401, which would tell a client to throw a good token away."""
    logger.error("%s", error)
    return JSONResponse({"error": OUTAGE}, 503, {"Retry-After": str(RETRY_AFTER_S)})
