"""Serves the dashboard on a loopback port."""

import secrets
from contextlib import closing

import uvicorn

from reflexion.dashboard.app import create_app
from reflexion.dashboard.guard import Guard
from reflexion.dashboard.surveyor import Surveyor
from reflexion.service.access.ports import listen
from reflexion.service.workspace import Workspace

LOOPBACK = "127.0.0.1"
GRACE_S = 2


class Dashboard:
    """It listens from the moment that it is made, so its URL can be opened before `run`."""

    def __init__(self, workspace: Workspace, port: int = 0, *, is_sample: bool = False) -> None:
        self._socket = listen(LOOPBACK, port)
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://{LOOPBACK}:{port}/?token={token}"
        self._surveyor = Surveyor(workspace)
        config = uvicorn.Config(
            Guard(create_app(workspace, self._surveyor, is_sample=is_sample), token, port),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # A page's address holds the token.
            proxy_headers=False,
            timeout_graceful_shutdown=GRACE_S,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until `stop` is called or, on the main thread, a signal comes."""
        with self._socket, closing(self._surveyor):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
