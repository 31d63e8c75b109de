"""Asks Claude through the Messages API. This module holds the only retry policy."""

import asyncio
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.request import getproxies, proxy_bypass

import anthropic
import httpx2
import tenacity
from anthropic.types import MessageParam
from pydantic import BaseModel, ValidationError

from reflexion_prompts.models import Effort, ModelError, ModelOptions, Reply

MAX_ATTEMPTS = 3

# These predate adaptive thinking and `effort`, and answer 400 to both.
_OLDER_MODEL = re.compile(r"claude-(?:3|[a-z]+-4(?:-[015])?(?:-\d{8}|@|$))")
_BACKOFF = tenacity.wait_exponential_jitter(multiplier=0.5, max=8, jitter=0.5)

_STOP_PROBLEMS = {
    "max_tokens": "Claude's reply was cut off at max_tokens. Raise REFLEXION_MAX_TOKENS.",
    "refusal": "Claude refused to answer.",
}
_STATUS_ADVICE = {
    401: "Check ANTHROPIC_API_KEY.",
    402: "Check the account's billing.",
    403: "Check what ANTHROPIC_API_KEY is allowed to use.",
    404: "Check REFLEXION_MODEL and ANTHROPIC_BASE_URL.",
    429: "The rate limit was reached; try again later.",
}


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0


class _Message(BaseModel):
    """The SDK validates nothing: it hands back whatever came with status 200, even a login page."""

    content: list[_Block]
    stop_reason: str | None
    usage: _Usage


@dataclass(frozen=True)
class ClaudeApi:
    api_key: str = field(repr=False)
    model: str
    max_tokens: int
    effort: Effort

    def ask(self, turns: Sequence[str], *, timeout_s: float) -> Reply:
        # Only asyncio can end a request that keeps trickling in. It gets a thread of its own,
        # because the caller's may be running a loop already.
        pool = ThreadPoolExecutor(1)
        try:
            # The loop does not close before a stalled look-up of the host's name returns.
            return pool.submit(asyncio.run, self._ask(turns, timeout_s)).result(timeout_s)
        except TimeoutError:
            raise ModelError(f"Claude did not answer in time ({timeout_s:.0f} s).") from None
        except anthropic.APIError as error:
            raise ModelError(_explain(error)) from error
        finally:
            pool.shutdown(wait=False)

    async def _ask(self, turns: Sequence[str], timeout_s: float) -> Reply:
        messages: list[MessageParam] = [
            {"role": "assistant", "content": turn}
            if index % 2
            else {"role": "user", "content": turn}
            for index, turn in enumerate(turns)
        ]
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_is_transient),
            wait=_wait_s,
            stop=tenacity.stop_after_attempt(MAX_ATTEMPTS) | tenacity.stop_before_delay(timeout_s),
            reraise=True,
        )
        older = _OLDER_MODEL.search(self.model)
        client = self._client(timeout_s)

        async def send() -> bytes:
            response = await client.messages.with_raw_response.create(
                model=self.model,
                max_tokens=self.max_tokens,
                messages=messages,
                thinking=anthropic.omit if older else {"type": "adaptive"},
                output_config=anthropic.omit if older else {"effort": self.effort},
            )
            return await response.read()

        async with client, asyncio.timeout(timeout_s):
            return _reply(await retrying(send))

    def _client(self, timeout_s: float) -> anthropic.AsyncAnthropic:
        try:
            return anthropic.AsyncAnthropic(
                api_key=self.api_key, max_retries=0, timeout=timeout_s, http_client=_amid_socks()
            )
        except (httpx2.InvalidURL, ImportError, OSError, ValueError) as error:
            raise ModelError(
                f"Cannot set up a connection to the Claude API ({error}). Check "
                "ANTHROPIC_BASE_URL, SSL_CERT_FILE and the proxy variables."
            ) from error


def connect(options: ModelOptions) -> ClaudeApi:
    key = os.environ["ANTHROPIC_API_KEY"].strip()
    return ClaudeApi(key, options.model, options.max_tokens, options.effort)


def _amid_socks() -> httpx2.AsyncClient | None:
    """A client with only the proxy that the API's address needs, if any variable names SOCKS.

    The SDK's own sets up every proxy, and fails on one that it cannot speak and would not use.
    """
    proxies = getproxies()
    if not any(url.lower().startswith("socks") for url in proxies.values()):
        return None
    api = httpx2.URL(os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com")
    proxy = proxies.get(api.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(api.host) or proxy_bypass(api.netloc.decode()):
        return httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(), follow_redirects=True)
    scheme, _, address = proxy.rpartition("://")
    if scheme.lower().startswith("socks4"):
        raise ValueError("SOCKS 4 is not supported; name the proxy as socks5://")
    # Desktops export a SOCKS 5 proxy as `socks://`.
    scheme = "socks5" if scheme.lower() == "socks" else scheme or "http"
    transport = httpx2.AsyncHTTPTransport(proxy=f"{scheme}://{address}")
    return httpx2.AsyncClient(transport=transport, follow_redirects=True)


def _reply(body: bytes) -> Reply:
    try:
        message = _Message.model_validate_json(body)
    except ValidationError:
        raise ModelError(
            "The reply was not from the Messages API. Check ANTHROPIC_BASE_URL."
        ) from None
    stop = message.stop_reason
    problem = _STOP_PROBLEMS.get(str(stop), f"Claude stopped early ({stop}).")
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        input_tokens=message.usage.input_tokens,
        output_tokens=message.usage.output_tokens,
        problem=None if stop == "end_turn" else problem,
    )


def _is_transient(error: BaseException) -> bool:
    if not isinstance(error, anthropic.APIStatusError):
        return isinstance(error, anthropic.APIConnectionError)
    if verdict := error.response.headers.get("x-should-retry"):
        return verdict == "true"
    return error.status_code in (408, 409, 429) or error.status_code >= 500


def _wait_s(state: tenacity.RetryCallState) -> float:
    """As long as the API asks for, or else an exponential back-off."""
    error = state.outcome.exception() if state.outcome else None
    headers = error.response.headers if isinstance(error, anthropic.APIStatusError) else {}
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, TypeError):
        until = parsedate_to_datetime(headers["retry-after"])
        return max(0, (until - datetime.now(UTC)).total_seconds())
    return _BACKOFF(state)


def _explain(error: anthropic.APIError) -> str:
    if isinstance(error, anthropic.APITimeoutError):
        return "Claude did not answer in time."
    if not isinstance(error, anthropic.APIStatusError):
        return (
            "The Claude API could not be reached. "
            "Check the network, the proxy variables and ANTHROPIC_BASE_URL."
        )
    status = error.status_code
    advice = _STATUS_ADVICE.get(
        status, "Try again later." if status >= 500 else error.message[:300]
    )
    return f"The Claude API answered {status} ({error.type or 'error'}). {advice}"
