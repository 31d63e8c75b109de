"""Asks Claude through the Messages API."""

import os
import re
from collections.abc import Sequence
from typing import ClassVar

import anthropic
from pydantic import BaseModel

from reflexion_prompts.models import ModelOptions, Reply
from reflexion_prompts.models.api import CUT_OFF, REFUSED, Api, messages_of

# These predate adaptive thinking and `effort`, and answer 400 to both.
_OLDER_MODEL = re.compile(r"claude-(?:3|[a-z]+-4(?:-[015])?(?:-\d{8}|@|$))")
_STOP_PROBLEMS = {"end_turn": None, "max_tokens": CUT_OFF, "refusal": REFUSED}


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0


class _Message(BaseModel):
    content: list[_Block]
    stop_reason: str | None
    usage: _Usage


class ClaudeApi(Api[anthropic.AsyncAnthropic]):
    sdk: ClassVar = anthropic
    client_class = anthropic.AsyncAnthropic
    name = "Claude API"
    protocol = "Messages"
    key_variable = "ANTHROPIC_API_KEY"
    url_variable = "ANTHROPIC_BASE_URL"
    usual_url = "https://api.anthropic.com"

    def ask(self, turns: Sequence[str], *, timeout_s: float) -> Reply:
        older = _OLDER_MODEL.search(self.model)
        message = self._request(
            lambda client: client.messages.with_raw_response.create(
                model=self.model,
                max_tokens=self.max_tokens,
                messages=messages_of(turns),
                thinking=anthropic.omit if older else {"type": "adaptive"},
                output_config=anthropic.omit if older else {"effort": self.effort},
            ),
            _Message,
            timeout_s,
        )
        stop = message.stop_reason
        return Reply(
            text="".join(block.text for block in message.content if block.type == "text"),
            input_tokens=message.usage.input_tokens,
            output_tokens=message.usage.output_tokens,
            problem=_STOP_PROBLEMS.get(str(stop), f"Claude stopped early ({stop})."),
        )


def connect(options: ModelOptions) -> ClaudeApi:
    key = os.environ[ClaudeApi.key_variable].strip()
    return ClaudeApi(key, options.model, options.max_tokens, options.effort)
