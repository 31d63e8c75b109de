"""What the models behind an HTTP API share: the deadline, the only retry policy, and the errors."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import cycle
from types import ModuleType
from typing import Any, ClassVar, Generic, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpx2
import tenacity
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from reflexion_prompts.models import Effort, ModelError

MAX_ATTEMPTS = 3
CUT_OFF = "The model's reply was cut off at max_tokens. Raise REFLEXION_MAX_TOKENS."
REFUSED = "The model refused to answer."

_BACKOFF = tenacity.wait_exponential_jitter(multiplier=0.5, max=8, jitter=0.5)

Client = TypeVar("Client")
Body = TypeVar("Body", bound=BaseModel)


class _Complaint(BaseModel):
    """Some gateways have sent status 200 by the time that the model behind them fails."""

    message: str = Field(validation_alias=AliasChoices(AliasPath("error", "message"), "error"))


@dataclass(frozen=True)
class Api(Generic[Client]):
    api_key: str = field(repr=False)
    model: str
    max_tokens: int
    effort: Effort

    sdk: ClassVar[ModuleType]
    """Both SDKs name their errors and their clients' options alike."""
    client_class: ClassVar[Callable[..., Any]]
    name: ClassVar[str]
    protocol: ClassVar[str]
    key_variable: ClassVar[str]
    url_variable: ClassVar[str]
    usual_url: ClassVar[str]

    @property
    def url(self) -> httpx2.URL:
        return httpx2.URL(os.environ.get(self.url_variable, "").strip() or self.usual_url)

    def _request(
        self, send: Callable[[Client], Awaitable[Any]], body: type[Body], timeout_s: float
    ) -> Body:
        """The SDKs validate nothing: they hand back whatever came with status 200."""
        # Only asyncio can end a request that keeps trickling in. It gets a thread of its own,
        # because the caller's may be running a loop already.
        pool = ThreadPoolExecutor(1)
        try:
            # The loop does not close before a stalled look-up of the host's name returns.
            answer = pool.submit(asyncio.run, self._retried(send, timeout_s)).result(timeout_s)
            return body.model_validate_json(answer)
        except (TimeoutError, self.sdk.APITimeoutError):
            raise ModelError(
                f"The {self.name} did not answer in time ({timeout_s:.0f} s)."
            ) from None
        except self.sdk.APIStatusError as error:
            raise ModelError(self._explain(error.status_code, error.type, error.message)) from error
        except self.sdk.APIError as error:
            raise ModelError(
                f"The {self.name} could not be reached. "
                f"Check {self.url_variable}, the network and the proxy variables."
            ) from error
        except ValidationError:
            raise ModelError(self._explain_body(answer)) from None
        finally:
            pool.shutdown(wait=False)

    async def _retried(self, send: Callable[[Client], Awaitable[Any]], timeout_s: float) -> bytes:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(self._is_transient),
            wait=self._wait_s,
            stop=tenacity.stop_after_attempt(MAX_ATTEMPTS) | tenacity.stop_before_delay(timeout_s),
            reraise=True,
        )
        client = self._connect(timeout_s)

        async def attempt() -> bytes:
            response: httpx2.Response = (await send(client)).http_response
            return await response.aread()

        async with client, asyncio.timeout(timeout_s):
            return await retrying(attempt)

    def _connect(self, timeout_s: float) -> Any:
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            raise ModelError(
                f"{self.key_variable} holds a character that no key has. Copy it anew."
            )
        try:
            if self.url.scheme not in ("http", "https"):
                raise ValueError("its address must begin with http:// or https://")
            return type(self).client_class(
                api_key=self.api_key,
                base_url=self.url,
                max_retries=0,
                timeout=timeout_s,
                http_client=_amid_socks(self.url),
            )
        except (httpx2.InvalidURL, ImportError, OSError, ValueError) as error:
            raise ModelError(
                f"Cannot set up a connection to the {self.name} ({error}). Check "
                f"{self.url_variable}, SSL_CERT_FILE and the proxy variables."
            ) from error

    def _is_transient(self, error: BaseException) -> bool:
        if not isinstance(error, self.sdk.APIStatusError):
            return isinstance(error, self.sdk.APIConnectionError)
        response: httpx2.Response = error.response
        if verdict := response.headers.get("x-should-retry"):
            return bool(verdict == "true")
        return response.status_code in (408, 409, 429) or response.status_code >= 500

    def _wait_s(self, state: tenacity.RetryCallState) -> float:
        """As long as the API asks for, or else an exponential back-off."""
        error: Any = state.outcome and state.outcome.exception()
        is_answer = isinstance(error, self.sdk.APIStatusError)
        headers: Mapping[str, str] = error.response.headers if is_answer else {}
        with suppress(KeyError, ValueError):
            return max(0, float(headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0, float(headers["retry-after"]))
        with suppress(KeyError, ValueError, TypeError):
            until = parsedate_to_datetime(headers["retry-after"])
            return max(0, (until - datetime.now(UTC)).total_seconds())
        return _BACKOFF(state)

    def _explain(self, status: int, kind: str | None, message: str) -> str:
        advice = {
            401: f"Check {self.key_variable}.",
            402: "Check the account's billing.",
            403: f"Check what {self.key_variable} is allowed to use.",
            404: f"Check REFLEXION_MODEL and {self.url_variable}.",
            429: "The rate limit was reached; try again later.",
        }.get(status, "Try again later." if status >= 500 else message[:300])
        return f"The {self.name} answered {status} ({kind or 'error'}). {advice}"

    def _explain_body(self, answer: bytes) -> str:
        try:
            said = _Complaint.model_validate_json(answer).message[:300]
        except ValidationError:
            return f"The reply was not from the {self.protocol} API. Check {self.url_variable}."
        return (
            f"The {self.name} answered with an error ({said}). "
            f"Try again later, or check REFLEXION_MODEL and {self.url_variable}."
        )


def messages_of(turns: Sequence[str]) -> list[Any]:
    roles = cycle(("user", "assistant"))
    return [{"role": next(roles), "content": turn} for turn in turns]


def _amid_socks(api: httpx2.URL) -> httpx2.AsyncClient | None:
    """A client with only the proxy that the API's address needs, if any variable names SOCKS.

    The SDK's own sets up every proxy, and fails on one that it cannot speak and would not use.
    """
    proxies = getproxies()
    if not any(url.lower().startswith("socks") for url in proxies.values()):
        return None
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
