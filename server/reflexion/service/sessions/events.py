"""What happens in a conversation, in no client's words."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from reflexion_store.records import now


@dataclass(frozen=True, kw_only=True)
class Happening:
    folder: Path
    at: datetime = field(default_factory=now)


@dataclass(frozen=True, kw_only=True)
class ConversationStarted(Happening):
    context_was_lost: bool = False


@dataclass(frozen=True, kw_only=True)
class SubagentStarted(Happening):
    """The agent is a subagent, and has just been given its task."""


@dataclass(frozen=True, kw_only=True)
class FileEdited(Happening):
    file: Path


@dataclass(frozen=True, kw_only=True)
class CommandEnded(Happening):
    """Or went to the background as `task_id`, by request or because it timed out."""

    line: str
    output: str = ""
    exit_code: int | None = None
    is_error: bool = False
    """The client called it an error, though it gave no exit code."""
    timed_out: bool = False
    duration_ms: int = 0
    task_id: str = ""


@dataclass(frozen=True, kw_only=True)
class BackgroundEnded(Happening):
    task_id: str
    exit_code: int
    output: Callable[[], str]
    """It is read only for a task that we saw begin."""
