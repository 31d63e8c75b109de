"""The MCP server, on any transport.

It is built on the SDK's low-level `Server`, because the high-level one drops unknown arguments
without a word, and a misspelt filter must be an error.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from reflexion import __version__
from reflexion.mcp import prompts, resources
from reflexion.mcp.progress import Progress
from reflexion.mcp.replies import refusal, reply
from reflexion.mcp.tool import Tool
from reflexion.mcp.tools import INSTRUCTIONS
from reflexion.service.cancellation import in_thread
from reflexion.service.workspace import Workspace
from reflexion_store import ReflexionError

T = TypeVar("T")
Context = ServerRequestContext[object]

SLOW_CALLS_AT_ONCE = 32
"""Of anyio's 40 threads, the rest stay free for quick calls, and for stdio, which reads in one."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handlers:
    tools: Sequence[Tool]
    workspace_of: Callable[[Context], Workspace]
    _slow_calls: anyio.Semaphore = field(
        init=False, default_factory=partial(anyio.Semaphore, SLOW_CALLS_AT_ONCE)
    )

    def server(self) -> Server[object]:
        return Server[object](
            "reflexion",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            on_list_resources=self.list_resources,
            on_list_resource_templates=self.list_resource_templates,
            on_read_resource=self.read_resource,
            on_list_prompts=self.list_prompts,
            on_get_prompt=self.get_prompt,
        )

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.definition for tool in self._tools(context)])

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tools = self._tools(context)
        tool = next((tool for tool in tools if tool.name == params.name), None)
        if tool is None:
            where = "for a read-only token" if self.workspace_of(context).read_only else "here"
            names = ", ".join(tool.name for tool in tools)
            return refusal(f"There is no tool {params.name[:100]} {where}. The tools are {names}.")
        progress = Progress(context.session)
        turn = self._slow_calls if tool.may_be_slow else nullcontext()
        async with turn, anyio.create_task_group() as tasks:
            tasks.start_soon(progress.relay)
            answer = await in_thread(partial(self._answer, context, tool, params, progress))
            tasks.cancel_scope.cancel()
        await progress.flush()
        return answer

    async def list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[resources.PLAYBOOK])

    async def list_resource_templates(
        self, context: Context, params: object
    ) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.REFLECTION])

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        read = partial(resources.read, self.workspace_of(context), params.uri)
        return types.ReadResourceResult(contents=[await self._or_protocol_error(context, read)])

    async def list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[prompt for prompt, _ in prompts.PROMPTS])

    async def get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        fill = partial(prompts.fill, params.name, params.arguments or {})
        text = await self._or_protocol_error(context, fill)
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(messages=[message])

    def _tools(self, context: Context) -> Sequence[Tool]:
        if self.workspace_of(context).read_only:
            return [tool for tool in self.tools if tool.only_reads]
        return self.tools

    def _answer(
        self, context: Context, tool: Tool, params: types.CallToolRequestParams, progress: Progress
    ) -> types.CallToolResult:
        workspace = self.workspace_of(context)
        try:
            return reply(tool.run(workspace, params.arguments or {}, progress.write))
        except ReflexionError as error:
            return refusal(workspace.explain(error))
        except Exception as error:
            logger.exception("%s failed", tool.name)
            return refusal(
                f"{tool.name} hit a bug in Reflexion ({type(error).__name__}). The server's stderr "
                "has the trace; `reflexion list --pending` shows the failures that were saved."
            )

    async def _or_protocol_error(self, context: Context, work: Callable[[], T]) -> T:
        try:
            return await in_thread(work)
        except ReflexionError as error:
            message = self.workspace_of(context).explain(error)
            raise MCPError(code=types.INVALID_PARAMS, message=message) from None
        except Exception:  # Some of the SDK's transports would hand the client this one's text.
            logger.exception("%s failed", context.method)
            message = "Reflexion hit a bug. The server's stderr has the trace."
            raise MCPError(code=types.INTERNAL_ERROR, message=message) from None
