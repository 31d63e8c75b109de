"""What the service needs of a model, however it is reached."""

import os
from collections.abc import Sequence
from importlib import import_module
from typing import Literal, NamedTuple, Protocol, runtime_checkable

Effort = Literal["low", "medium", "high", "xhigh", "max"]


class ModelError(Exception):
    """The model gave no reply. The message says why, and what to do."""


class NoModel(ModelError):
    """No model can be asked at present, whatever the question."""


class ModelOptions(NamedTuple):
    model: str
    max_tokens: int
    effort: Effort
    is_named: bool = True
    """False while `model` is the default, which only Claude's backends have."""


class Reply(NamedTuple):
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


@runtime_checkable
class Catalogue(Protocol):
    """A backend whose server says, at no cost, which models it has."""

    def models(self, *, timeout_s: float) -> list[str]: ...


BACKENDS = {
    "api": ("claude_api", "ANTHROPIC_API_KEY"),
    "claude-cli": ("claude_cli", None),
    "openai": ("openai_api", None),
}
"""Each backend's module, and the variable without which its SDK is not worth a second to load."""


def connect(name: str, options: ModelOptions) -> Backend:
    """Raises `NoModel` if its key, its SDK or its program is missing."""
    module, variable = BACKENDS[name]
    if variable and not os.environ.get(variable, "").strip():
        raise NoModel(f"{variable} is not set, so no model was asked.")
    try:
        backend: Backend = import_module(f"{__name__}.{module}").connect(options)
    except ModuleNotFoundError as error:
        if error.name != name:  # An optional SDK and its extra have their backend's name.
            raise
        raise NoModel(
            f"The backend is `{name}`, but its SDK is missing. "
            f"Install reflexion-mcp[{name}]: in a clone, `pipx install --force '.[{name}]'`."
        ) from None
    return backend
