"""The MCP server as HTTP callers meet it: each request with its token's workspace."""

from functools import cached_property
from typing import Any

import mcp_types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import Server
from starlette.types import Scope

from reflexion.mcp.http.visits import Visit
from reflexion.mcp.server import Context, Handlers
from reflexion.mcp.tools import ASKS_A_MODEL, RUNS_COMMANDS, TERMINAL_EXEC, TOOLS, Tool
from reflexion.service.access.remote import RemoteWorkspace
from reflexion.service.workspace import Workspace

LOCAL_ARGUMENTS = ("check", "cwd", "timeoutMs")

_PROJECT = "A name or clone URL. Default: the token's."


class _RemoteTool(Tool):
    """A tool that does not offer a model what would only be refused."""

    @cached_property
    def definition(self) -> mcp_types.Tool:
        local = super().definition
        arguments: dict[str, Any] = local.input_schema["properties"]
        offered = {name: each for name, each in arguments.items() if name not in LOCAL_ARGUMENTS}
        offered["project"] = offered["project"] | {"description": _PROJECT}
        annotations = ASKS_A_MODEL if self.annotations is RUNS_COMMANDS else self.annotations
        schema = local.input_schema | {"properties": offered}
        return local.model_copy(update={"input_schema": schema, "annotations": annotations})


def workspace_for(workspace: Workspace, scope: Scope) -> RemoteWorkspace:
    token = Visit.of(scope).token
    assert token, "only an admitted request gets this far"
    return RemoteWorkspace(workspace, token)


def remote_server(workspace: Workspace) -> Server[object]:
    tools = {
        tool.name: _RemoteTool(**{name: getattr(tool, name) for name in Tool.__dataclass_fields__})
        for tool in TOOLS
        if tool is not TERMINAL_EXEC
    }
    server = Handlers(
        list(tools.values()), lambda context: workspace_for(workspace, _scope(context))
    ).server()

    async def note_call(ctx: Context, call_next: CallNext) -> HandlerResult:
        visit, name = Visit.of(_scope(ctx)), str((ctx.params or {}).get("name"))
        if ctx.method == "tools/call" and name in tools:
            visit.call = name
        elif ctx.method == "initialize" or server.get_request_handler(ctx.method):
            visit.call = ctx.method
        visit.failed = True
        result = await call_next(ctx)
        visit.failed = isinstance(result, dict) and bool(result.get("isError"))
        return result

    server.middleware.append(note_call)
    # No argument travels in a header. Unless it is told so, the SDK lists the tools at each call.
    server.get_tool_input_schema = lambda _: None
    return server


def _scope(context: Context) -> Scope:
    assert context.request, "the HTTP transport attaches its request"
    scope: Scope = context.request.scope
    return scope
