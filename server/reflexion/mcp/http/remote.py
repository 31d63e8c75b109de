"""The server as a caller on another machine meets it. All that confines such a caller is here."""

import logging
from functools import cache
from pathlib import Path

from mcp import types
from mcp.server.lowlevel import Server
from starlette.types import Scope

from reflexion.mcp.http.metrics import Visit
from reflexion.mcp.server import Context, Handlers
from reflexion.mcp.tools import Tool, tools_for
from reflexion.search.engine import Search
from reflexion.service.base.identity import by_name
from reflexion.service.base.naming import Naming, look_up
from reflexion.service.base.settings import Settings, config_file
from reflexion.service.base.workspace import (
    DEFAULT_PROJECT,
    EVERY_PROJECT,
    Project,
    Workspace,
    require_short,
)
from reflexion_store import InvalidInput, ReflexionError, Store, StoreError
from reflexion_store.records import Token
from reflexion_store.tables.table import R, Table

OUTAGE = "The server cannot use its database at present. Try again shortly."
_PROJECT = "A name or clone URL. Default: the token's."

logger = logging.getLogger(__name__)


class RemoteWorkspace(Workspace):
    """The server's store, as far as a token may see it. It has no folder and no terminal."""

    is_remote = True

    def __init__(self, server: Workspace, token: Token) -> None:
        self.token = token
        self.settings = _remote_settings(server)
        self.conversation = f"token:{token.name}"
        self.read_only = token.read_only
        self._server = server
        self._only = None if token.project == EVERY_PROJECT else token.project

    @property
    def store(self) -> Store:
        return self._server.store

    @property
    def search(self) -> Search:
        return self._server.search

    def project(
        self, named: str | None = None, *, folder: Path | None = None, hurried: bool = False
    ) -> Project:
        """A name is only ever a name, even one that looks like a path on this machine."""
        require_short(named)
        if (only := self._only) is None:
            named = named or self.settings.project
            naming = cache(lambda: self._naming(named) if named else Naming(DEFAULT_PROJECT))
            return Project(naming, self.settings, [], is_known=bool(named), is_remote=True)
        if named and not self._is_own(named):
            raise InvalidInput(f"This token is for {only} alone. Leave `project` out.")
        # A rename moves the token itself. No alias is followed from it, and no other name is read.
        return Project(
            lambda: Naming(only), self.settings, [], is_known=True, is_remote=True, is_confined=True
        )

    def _naming(self, named: str) -> Naming:
        return look_up(self.store, by_name(named))[0]

    def _is_own(self, named: str) -> bool:
        place = by_name(named)
        is_spelt_so = self._only in (named, place.name, *place.former)
        return is_spelt_so or self._naming(named).name == self._only

    def resolve(self, table: Table[R], prefix: str, named: str | None) -> R:
        return super().resolve(table, prefix, named or self._only)

    def explain(self, error: ReflexionError) -> str:
        if isinstance(error, StoreError):
            logger.error("%s", error)
            return OUTAGE
        return str(error).replace(str(config_file().parent), "<the server's config folder>")

    def close(self) -> None:
        """The store is the server's to close."""


def remote_server(workspace: Workspace) -> Server[object]:
    tools = [_with_remote_project(tool) for tool in tools_for(_remote_settings(workspace))]
    handlers = _NotingHandlers(tools, lambda context: workspace_for(workspace, _scope(context)))
    server = handlers.server()
    # No argument travels in a header. Unless it is told so, the SDK lists the tools at each call.
    server.get_tool_input_schema = lambda _: None
    return server


def workspace_for(workspace: Workspace, scope: Scope) -> RemoteWorkspace:
    token = Visit.of(scope).token
    assert token, "only an admitted request gets this far"
    return RemoteWorkspace(workspace, token)


class _NotingHandlers(Handlers):
    """Handlers that note in the visit which tool was called, and how that went."""

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        visit = Visit.of(_scope(context))
        visit.tool = next((tool.name for tool in self.tools if tool.name == params.name), None)
        answer = await super().call_tool(context, params)
        visit.failed = answer.is_error
        return answer


def _remote_settings(server: Workspace) -> Settings:
    return server.settings.model_copy(update={"terminal": False})


def _with_remote_project(tool: Tool) -> Tool:
    project = tool.arguments["project"] | {"description": _PROJECT}
    return tool.offering(tool.arguments | {"project": project})


def _scope(context: Context) -> Scope:
    assert context.request, "the HTTP transport attaches its request"
    scope: Scope = context.request.scope
    return scope
