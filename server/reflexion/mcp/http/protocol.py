"""The MCP server as HTTP callers meet it: each request with its token's workspace."""

from mcp import types
from mcp.server.lowlevel import Server
from starlette.types import Scope

from reflexion.mcp.http.visits import Visit
from reflexion.mcp.server import Context, Handlers
from reflexion.mcp.tool import Tool
from reflexion.mcp.tools import tools_for
from reflexion.service.access.remote import RemoteWorkspace, remote_settings
from reflexion.service.workspace import Workspace

_PROJECT = "A name or clone URL. Default: the token's."


class _NotingHandlers(Handlers):
    """They tell the visit which tool was called, and how that went."""

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        visit = Visit.of(_scope(context))
        visit.tool = next((tool.name for tool in self.tools if tool.name == params.name), None)
        answer = await super().call_tool(context, params)
        visit.failed = answer.is_error
        return answer


def workspace_for(workspace: Workspace, scope: Scope) -> RemoteWorkspace:
    token = Visit.of(scope).token
    assert token, "only an admitted request gets this far"
    return RemoteWorkspace(workspace, token)


def remote_server(workspace: Workspace) -> Server[object]:
    tools = [_with_remote_project(tool) for tool in tools_for(remote_settings(workspace))]
    handlers = _NotingHandlers(tools, lambda context: workspace_for(workspace, _scope(context)))
    server = handlers.server()
    # No argument travels in a header. Unless it is told so, the SDK lists the tools at each call.
    server.get_tool_input_schema = lambda _: None
    return server


def _with_remote_project(tool: Tool) -> Tool:
    project = tool.arguments["project"] | {"description": _PROJECT}
    return tool.offering(tool.arguments | {"project": project})


def _scope(context: Context) -> Scope:
    assert context.request, "the HTTP transport attaches its request"
    scope: Scope = context.request.scope
    return scope
