"""Runs the application until it is told to stop, and then finishes the calls that it has taken."""

import logging
import signal
import socket
from ipaddress import ip_address

import uvicorn

from reflexion.mcp.http.app import Policy, create_app
from reflexion.mcp.http.logs import log_as_json
from reflexion.mcp.http.visits import MCP
from reflexion.service.access.ports import listen
from reflexion.service.reflections.consulting import DEADLINE_S
from reflexion.service.workspace import Workspace

GRACE_S = DEADLINE_S + 5
"""Enough for a call that has only just asked the model."""
KEEP_ALIVE_S = 75
"""Longer than load balancers keep an idle connection, so that none is closed under a request."""

logger = logging.getLogger(__name__)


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
        store.search.warm_up()
        _announce(listener, policy, store.db.location)
        server.run([listener])
    logger.info("stopped")


def _announce(listener: socket.socket, policy: Policy, store: str) -> None:
    address, port = listener.getsockname()[:2]
    if not (ip_address(address).is_loopback or policy.hosts):
        logger.warning("Callers that use a name will be refused. Add each with --allow-host.")
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}{MCP}"
    logger.info("listening", extra={"fields": {"url": url, "store": store}})
