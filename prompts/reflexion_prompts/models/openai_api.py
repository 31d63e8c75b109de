"""Asks any server that speaks OpenAI's chat completions, such as llama.cpp, Ollama or vLLM."""

import os
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import openai
from pydantic import BaseModel, Field

from reflexion_prompts.models import ModelError, ModelOptions, NoModel, Reply
from reflexion_prompts.models.api import CUT_OFF, REFUSED, Api, messages_of

NO_KEY = "no-key"
"""The SDK insists on a key, and a local server ignores it."""

# These refuse `max_tokens` for their newer models. Others ignore its new name, and never stop.
_OPENAI_HOSTS = (".openai.com", ".azure.com")
# Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
_THINKING = re.compile(r"\A\s*+(?:<think>.*?(?:</think>|\Z)|(?!<).*?</think>)", re.DOTALL)
# Servers have many words for a reply that simply ended, so only the bad ends are named.
_STOP_PROBLEMS = {
    "length": f"{CUT_OFF} If the server's context is what ran out, raise that.",
    "content_filter": REFUSED,
    **dict.fromkeys(("abort", "error"), "The server broke off its reply. Try again later."),
}


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        content = self.content or ""
        return content if isinstance(content, str) else "".join(part.text for part in content)


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Offered(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Offered] | None


class OpenAiApi(Api[openai.AsyncOpenAI]):
    sdk: ClassVar = openai
    client_class = openai.AsyncOpenAI
    name = "model server"
    protocol = "chat completions"
    key_variable = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"
    usual_url = "https://api.openai.com/v1"

    def models(self, *, timeout_s: float) -> list[str]:
        """None are known of a server that answers and has no list."""
        try:
            listed = self._request(lambda c: c.models.with_raw_response.list(), _Models, timeout_s)
        except ModelError as error:
            if isinstance(error.__cause__, openai.NotFoundError | openai.PermissionDeniedError):
                return []
            raise
        return [each.id for each in listed.data or []]

    def ask(self, turns: Sequence[str], *, timeout_s: float) -> Reply:
        async def send(client: openai.AsyncOpenAI) -> Any:
            is_openai = self.url.host.endswith(_OPENAI_HOSTS)
            return await client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=messages_of(turns),
                max_tokens=openai.omit if is_openai else self.max_tokens,
                max_completion_tokens=self.max_tokens if is_openai else openai.omit,
            )

        completion = self._request(send, _Completion, timeout_s)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        stop = str(choice.finish_reason)
        return Reply(
            text=_THINKING.sub("", choice.message.text),
            input_tokens=usage.prompt_tokens or 0,
            output_tokens=usage.completion_tokens or 0,
            problem=REFUSED if choice.message.refusal else _STOP_PROBLEMS.get(stop),
        )


def connect(options: ModelOptions) -> OpenAiApi:
    key = os.environ.get(OpenAiApi.key_variable, "").strip()
    if not (key or os.environ.get(OpenAiApi.url_variable, "").strip()):
        raise NoModel(
            "The backend is `openai`, but no server is named. Set OPENAI_BASE_URL, such as "
            "http://localhost:11434/v1 for Ollama, or OPENAI_API_KEY for OpenAI's own."
        )
    if not options.is_named:
        raise NoModel(
            "The backend is `openai`, but no model is named. "
            "Set REFLEXION_MODEL to one that the server has."
        )
    return OpenAiApi(key or NO_KEY, options.model, options.max_tokens, options.effort)
