"""What the service needs of a model, however it is reached."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Literal, Protocol

Effort = Literal["low", "medium", "high", "xhigh", "max"]


class ModelError(Exception):
    """The model gave no reply. The message says why, and what to do."""


class NoModel(ModelError):
    """No model can be asked at present, whatever the question."""


@dataclass(frozen=True)
class ModelOptions:
    model: str
    max_tokens: int
    effort: Effort


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int
    output_tokens: int
    problem: str | None = None
    """Why the text must not be used, such as a refusal. Its tokens were spent all the same."""


class Backend(Protocol):
    @property
    def model(self) -> str: ...

    def ask(self, turns: Sequence[str], *, timeout_s: float) -> Reply:
        """Continue a conversation. Its turns alternate, and the first and last are the user's."""


BACKENDS = {
    "api": ("claude_api", "ANTHROPIC_API_KEY"),
    "claude-cli": ("claude_cli", None),
}
"""Each backend's module, and the variable without which its SDK is not worth a second to load."""


def connect(name: str, options: ModelOptions) -> Backend:
    """Raises `NoModel` if its key or its program is missing."""
    module, variable = BACKENDS[name]
    if variable and not os.environ.get(variable, "").strip():
        raise NoModel(f"{variable} is not set, so no model was asked.")
    backend: Backend = import_module(f"{__name__}.{module}").connect(options)
    return backend
