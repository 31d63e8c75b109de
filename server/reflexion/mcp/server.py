"""The MCP server, on any transport.

It is built on the SDK's low-level `Server`, because the high-level one drops unknown arguments
without a word, and a misspelt filter must be an error.
"""

import json
import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, TypeVar

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.session import ServerSession
from mcp.shared.exceptions import MCPError
from mcp.types import CallToolResult, TextContent

from reflexion import __version__
from reflexion.mcp import resources
from reflexion.mcp.tools import INSTRUCTIONS, Tool
from reflexion.service.base.arguments import Result
from reflexion.service.base.workspace import Workspace, in_thread
from reflexion.text.shorten import clip, json_size
from reflexion_store import ReflexionError

T = TypeVar("T")
Context = ServerRequestContext[object]

SLOW_CALLS_AT_ONCE = 32
"""Of anyio's 40 threads, the rest stay free for quick calls."""

MAX_REPLY = 30_000
PROGRESS_EVERY_S, MAX_PROGRESS = 0.1, 2000

_CUT = f"This reply was cut to {MAX_REPLY:,} characters. Ask for less, or use the CLI's --json."
_LIMITS = [(9000, 500), (4000, 100), (1000, 50), (300, 50), (120, 50), (120, 20), (80, 5)]
"""Ever tighter pairs of the longest text and the longest list."""

logger = logging.getLogger(__name__)


class Relay:
    """The command's thread writes, and the event loop relays. Of a flood, the latest is kept."""

    def __init__(self, session: ServerSession) -> None:
        self._session = session
        self._pieces: deque[str] = deque(maxlen=200)
        self._steps = count(1)

    def write(self, stream: str, text: str) -> None:
        self._pieces.append(text[-MAX_PROGRESS:])

    async def relay(self) -> None:
        while True:
            await anyio.sleep(PROGRESS_EVERY_S)
            await self.flush()

    async def flush(self) -> None:
        if text := "".join(self._pieces.popleft() for _ in range(len(self._pieces))):
            await self._session.report_progress(next(self._steps), message=text[-MAX_PROGRESS:])


@dataclass(frozen=True)
class Handlers:
    tools: Sequence[Tool]
    workspace_of: Callable[[Context], Workspace]
    _slow_calls: anyio.Semaphore = field(
        init=False, default_factory=partial(anyio.Semaphore, SLOW_CALLS_AT_ONCE, fast_acquire=True)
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
    ) -> CallToolResult:
        tools = self._tools(context)
        tool = next((tool for tool in tools if tool.name == params.name), None)
        if tool is None:
            where = "for a read-only token" if self.workspace_of(context).read_only else "here"
            names = ", ".join(tool.name for tool in tools)
            return _refusal(f"There is no tool {params.name[:100]} {where}. The tools are {names}.")
        progress = Relay(context.session)
        work = partial(self._answer, context, tool, params, progress)
        if not tool.may_be_slow:
            return await in_thread(work)
        if not tool.runs_commands:
            async with self._slow_calls:
                return await in_thread(work)
        async with self._slow_calls, anyio.create_task_group() as tasks:
            tasks.start_soon(progress.relay)
            answer = await in_thread(work)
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
        return types.ListPromptsResult(prompts=resources.PROMPTS)

    async def get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        fill = partial(resources.fill, params.name, params.arguments or {})
        text = await self._or_protocol_error(context, fill)
        message = types.PromptMessage(role="user", content=TextContent(text=text))
        return types.GetPromptResult(messages=[message])

    def _tools(self, context: Context) -> Sequence[Tool]:
        if self.workspace_of(context).read_only:
            return [tool for tool in self.tools if tool.only_reads]
        return self.tools

    def _answer(
        self, context: Context, tool: Tool, params: types.CallToolRequestParams, progress: Relay
    ) -> CallToolResult:
        workspace = self.workspace_of(context)
        try:
            return reply(tool.run(workspace, params.arguments or {}, progress.write))
        except ReflexionError as error:
            return _refusal(workspace.explain(error))
        except Exception as error:
            logger.exception("%s failed", tool.name)
            return _refusal(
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


def reply(result: Result) -> CallToolResult:
    data = whole = result.model_dump(mode="json")
    for text_limit, list_limit in _LIMITS:
        if json_size(data) <= MAX_REPLY:
            break
        data = _trimmed(whole, text_limit, list_limit)
        data["notes"].append(_CUT)
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return CallToolResult(content=[TextContent(text=text)], structured_content=data)


def _refusal(message: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=clip(message, 2000))], is_error=True)


def _trimmed(value: Any, text_limit: int, list_limit: int) -> Any:
    match value:
        case str() if len(value) > text_limit:
            half = text_limit // 2
            return f"{value[:half]} […] {value[-half:]}"
        case list():
            return [_trimmed(item, text_limit, list_limit) for item in value[:list_limit]]
        case dict():
            items = list(value.items())[: max(list_limit, 50)]
            return {key: _trimmed(item, text_limit, list_limit) for key, item in items}
    return value
