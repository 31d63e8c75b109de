"""The dashboard on a loopback port: one page, its files, and a JSON call for each use case."""

import mimetypes
import os
import secrets
import sys
import threading
import webbrowser
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import uvicorn
from pydantic_core import from_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from reflexion.dashboard import lists, pages, success
from reflexion.dashboard.guard import STATIC, Guard
from reflexion.service.admin import decisions, delete, edit, lifecycle
from reflexion.service.admin.show import ShowRequest
from reflexion.service.base.arguments import (
    MAX_TEXT_BYTES,
    Arguments,
    Conflict,
    Result,
    ScopedRequest,
)
from reflexion.service.base.ports import listen
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.generate import Findings, GenerateRequest, generate
from reflexion.service.stats.totals import StatsRequest
from reflexion_store import InvalidInput, NotFound, ReflexionError

A = TypeVar("A", bound=Arguments)

FILES = Path(__file__).with_name("static")
TABS = ("/task", "/attempts", "/reflections", "/success", "/patterns")
VIEWS = ("/", *TABS, "/task/{id}", "/success/{figure}", "/reflections/{id:path}")
MAX_BODY_BYTES = 4 * MAX_TEXT_BYTES

LOOPBACK = "127.0.0.1"
GRACE_S = 2

TEXT_MODE = {"browsh", "elinks", "links", "links2", "lynx", "w3m", "www-browser"}
"""These would take over the terminal, and cannot run the page."""


class _OwnFindings(GenerateRequest):
    """With these given, no model is asked."""

    analysis: Findings


class Dashboard:
    """It listens from the moment that it is made, so its URL can be opened before `run`."""

    def __init__(self, workspace: Workspace, port: int = 0, *, is_sample: bool = False) -> None:
        self._socket = listen(LOOPBACK, port)
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://{LOOPBACK}:{port}/?token={token}"
        config = uvicorn.Config(
            Guard(create_app(workspace, is_sample=is_sample), token, port),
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
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def open_in_browser(url: str) -> None:
    # Without a display, even `xdg-open` falls back on a text-mode browser.
    hints = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform not in ("darwin", "win32") and not any(map(os.environ.get, hints)):
        return
    try:
        browser = webbrowser.get()
    except webbrowser.Error:
        return
    if Path(browser.name.partition(" ")[0]).name not in TEXT_MODE:
        # Opening waits for some browsers to exit.
        threading.Thread(target=browser.open, args=[url], daemon=True).start()


def create_app(workspace: Workspace, *, is_sample: bool) -> Starlette:
    # Windows' registry may call these plain text, which a browser refuses to run.
    mimetypes.add_type("text/javascript", ".js")

    def call(method: str, name: str, kind: type[A], use: Callable[[Workspace, A], Result]) -> Route:
        async def endpoint(request: Request) -> Response:
            arguments = kind.parse(await _arguments(request))
            result = await run_in_threadpool(use, workspace, arguments)
            return Response(result.model_dump_json(), media_type="application/json")

        return Route(f"/api/{name}", endpoint, methods=[method])

    return Starlette(
        routes=[
            *(Route(view, _page) for view in VIEWS),
            Mount(STATIC, StaticFiles(directory=FILES)),
            call("GET", "overview", ScopedRequest, partial(pages.overview, is_sample=is_sample)),
            call("GET", "task", pages.TaskRequest, pages.task_tab),
            call("GET", "attempts", pages.AttemptsRequest, pages.attempts_tab),
            call("GET", "reviews", pages.WorkRequest, pages.reviews_tab),
            call("GET", "tasks", pages.PageRequest, pages.tasks_tab),
            call("GET", "reflections", lists.ReflectionsRequest, lists.reflections_tab),
            # It changes nothing, but a pasted log does not fit in an address.
            call("POST", "search", lists.ReflectionsRequest, lists.reflections_tab),
            call("GET", "lessons", pages.PageRequest, lists.lessons_tab),
            call("GET", "fixes", pages.PageRequest, lists.fixes_tab),
            call("GET", "pending", pages.PageRequest, lists.pending_tab),
            call("GET", "story", ShowRequest, lists.story_tab),
            call("GET", "loss", delete.ForgetRequest, delete.loss),
            call("GET", "success", StatsRequest, success.success_tab),
            call("GET", "causes", StatsRequest, success.causes_tab),
            call("GET", "projects", StatsRequest, success.projects_tab),
            call("GET", "advice", success.AdviceRequest, success.advice_tab),
            call("GET", "patterns", pages.PatternsTabRequest, pages.patterns_tab),
            call("POST", "edit", edit.EditRequest, edit.edit),
            call("POST", "retire", lifecycle.StateRequest, lifecycle.retire),
            call("POST", "restore", lifecycle.StateRequest, lifecycle.restore),
            call("POST", "forget", delete.ForgetRequest, delete.forget),
            call("POST", "accept", decisions.AcceptRequest, decisions.accept),
            call("POST", "reject", decisions.DecisionRequest, decisions.reject),
            call("POST", "reopen", decisions.DecisionRequest, decisions.reopen),
            call("POST", "pin", lifecycle.PinRequest, lifecycle.pin),
            call("POST", "unpin", lifecycle.UnpinRequest, lifecycle.unpin),
            call("POST", "reflect", _OwnFindings, generate),
        ],
        exception_handlers={ReflexionError: _explain},
    )


async def _page(_: Request) -> Response:
    return FileResponse(FILES / "index.html")


async def _arguments(request: Request) -> Mapping[str, object]:
    if request.method != "POST":
        return {name: value for name, value in request.query_params.items() if name != "token"}
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise InvalidInput("The request is over the limit of 8 MB. Send less text.")
    try:
        arguments = from_json(body)
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise InvalidInput('The body must be a JSON object, such as {"id": "r_9f2c"}.')
    return arguments


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, Conflict):
        return JSONResponse({"message": str(error), "consent": error.consent}, 409)
    status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, InvalidInput) else 503
    return PlainTextResponse(str(error), status)
