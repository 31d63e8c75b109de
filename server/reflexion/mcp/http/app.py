"""The web application. It keeps nothing between requests, so any replica can answer any."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from reflexion.mcp.http.admission import Admission, Admitted, RateLimit
from reflexion.mcp.http.hosts import HostGuard
from reflexion.mcp.http.protocol import remote_server, workspace_for
from reflexion.mcp.http.traffic import Traffic
from reflexion.mcp.http.visits import HEALTH, MCP, METRICS, Recorder
from reflexion.service.access.remote import OUTAGE
from reflexion.service.figures.prometheus import CONTENT_TYPE, prometheus_text
from reflexion.service.figures.stats import StatsRequest, stats
from reflexion.service.workspace import Workspace
from reflexion_store import StoreError

RETRY_AFTER_S = 2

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

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with transport.run():
            yield

    admitted = [Middleware(Admitted, admission)]
    app = Starlette(
        routes=[
            Route(MCP, StreamableHTTPASGIApp(transport), middleware=admitted),
            Route(METRICS, metrics, middleware=admitted),
            Route(HEALTH, health),
        ],
        middleware=[Middleware(Recorder, traffic.count), Middleware(HostGuard, policy.hosts)],
        exception_handlers={HTTPException: _refused, StoreError: _outage},
        lifespan=lifespan,
    )
    # Behind a proxy that ends TLS, a redirect would send the caller and its token to plain HTTP.
    app.router.redirect_slashes = False
    return app


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _outage(request: Request, error: Exception) -> Response:
    """Never a 401, which would tell a client to throw a good token away."""
    logger.error("%s", error)
    return JSONResponse({"error": OUTAGE}, 503, {"Retry-After": str(RETRY_AFTER_S)})
