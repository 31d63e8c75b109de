"""The routes: one page, its static files, and a JSON call for each use case."""

import mimetypes
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic_core import from_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from reflexion.dashboard.guard import STATIC
from reflexion.dashboard.surveyor import Surveyor
from reflexion.service.evidence.states import StateRequest, restore, retire
from reflexion.service.figures.stats import StatsRequest
from reflexion.service.lessons.decisions import AcceptRequest, DecisionRequest, accept, reject
from reflexion.service.messages import MAX_TEXT_BYTES, Arguments, Result, ScopedRequest
from reflexion.service.tabs.overview import overview
from reflexion.service.tabs.pages import PageRequest
from reflexion.service.tabs.patterns import PatternsRequest, PatternsTab, patterns_tab
from reflexion.service.tabs.reflections import ReflectionsRequest, pending_tab, reflections_tab
from reflexion.service.tabs.success import success_tab
from reflexion.service.tabs.work import AttemptsRequest, TaskRequest, attempts_tab, task_tab
from reflexion.service.upkeep.editing import EditRequest, edit
from reflexion.service.upkeep.forgetting import ForgetRequest, forget, loss
from reflexion.service.upkeep.stories import ShowRequest, show
from reflexion.service.workspace import Workspace
from reflexion_store import InvalidInput, NotFound, ReflexionError

A = TypeVar("A", bound=Arguments)

FILES = Path(__file__).with_name("static")
TABS = ("/task", "/attempts", "/reflections", "/success", "/patterns")
VIEWS = ("/", *TABS, "/task/{id}", "/reflections/{id}")
MAX_BODY_BYTES = 4 * MAX_TEXT_BYTES
MINING_FAILED = "Mining failed, and is tried again. `reflexion patterns` shows why."


def create_app(workspace: Workspace, surveyor: Surveyor, *, is_sample: bool) -> Starlette:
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
            call("GET", "overview", ScopedRequest, partial(overview, is_sample=is_sample)),
            call("GET", "task", TaskRequest, task_tab),
            call("GET", "attempts", AttemptsRequest, attempts_tab),
            call("GET", "reflections", ReflectionsRequest, reflections_tab),
            call("GET", "pending", PageRequest, pending_tab),
            call("GET", "story", ShowRequest, show),
            call("GET", "loss", ForgetRequest, loss),
            call("GET", "success", StatsRequest, success_tab),
            call("GET", "patterns", PatternsRequest, partial(_patterns, surveyor)),
            call("POST", "edit", EditRequest, edit),
            call("POST", "retire", StateRequest, retire),
            call("POST", "restore", StateRequest, restore),
            call("POST", "forget", ForgetRequest, forget),
            call("POST", "accept", AcceptRequest, accept),
            call("POST", "reject", DecisionRequest, reject),
        ],
        exception_handlers={ReflexionError: _explain},
    )


async def _page(_: Request) -> Response:
    return FileResponse(FILES / "index.html")


def _patterns(surveyor: Surveyor, workspace: Workspace, request: PatternsRequest) -> PatternsTab:
    project, tab = workspace.project(request.project), patterns_tab(workspace, request)
    scope, floor = project.within(request.scope), project.settings.min_confidence
    if tab.stale and not surveyor.refresh(scope, floor):
        return tab.model_copy(update={"notes": [MINING_FAILED]})
    return tab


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
    status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, InvalidInput) else 503
    return PlainTextResponse(str(error), status)
