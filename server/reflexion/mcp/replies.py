"""Turns a result or an error into a tool's reply, which is never longer than a client will take."""

import json
from typing import Any

from mcp.types import CallToolResult, TextContent

from reflexion.service.budget import clip, json_size
from reflexion.service.messages import Result

MAX_REPLY = 30_000

_CUT = f"This reply was cut to {MAX_REPLY:,} characters. Ask for less, or use the CLI's --json."
_LIMITS = [(9000, 500), (4000, 100), (1000, 50), (300, 50), (120, 50), (120, 20), (80, 5)]
"""Ever tighter pairs of the longest text and the longest list."""


def reply(result: Result) -> CallToolResult:
    data = whole = result.model_dump(mode="json")
    for text_limit, list_limit in _LIMITS:
        if json_size(data) <= MAX_REPLY:
            break
        data = _trimmed(whole, text_limit, list_limit)
        data["notes"].append(_CUT)
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return CallToolResult(content=[TextContent(text=text)], structured_content=data)


def refusal(message: str) -> CallToolResult:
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
