"""What the service needs of a model, however it is reached."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


class ModelError(Exception):
    """The model gave no reply. The message says why, and what to do."""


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
