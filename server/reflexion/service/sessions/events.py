"""What happens in a conversation, in no client's words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from reflexion.service.runs.command import Remark
from reflexion_store.records import now


@dataclass(frozen=True, kw_only=True)
class SessionEvent:
    folder: Path
    at: datetime = field(default_factory=now)


@dataclass(frozen=True, kw_only=True)
class ConversationStarted(SessionEvent):
    context_was_lost: bool = False


@dataclass(frozen=True, kw_only=True)
class SubagentStarted(SessionEvent):
    """The agent is a subagent, and has just been given its task."""

    type: str = ""
    """Such as `code-reviewer`, if a log tells. A hook's payload has it with every event."""


@dataclass(frozen=True, kw_only=True)
class PersonSpoke(SessionEvent):
    """The person typed a prompt, or gave words with a refusal."""

    text: str
    is_refusal: bool = False
    is_past: bool = False
    """The words were found in a log afterwards, when it is too late for a reminder."""


@dataclass(frozen=True, kw_only=True)
class CallRefused(SessionEvent):
    """The person stopped the agent. Their next turn is likely to say why."""


@dataclass(frozen=True, kw_only=True)
class AboutToRemember(SessionEvent):
    said: str


@dataclass(frozen=True, kw_only=True)
class RememberEnded(SessionEvent):
    """The agent's call of `reflexion_remember` has returned."""


@dataclass(frozen=True, kw_only=True)
class AboutToAct(SessionEvent):
    """The agent has asked to run a command line, or to edit files."""

    line: str = ""
    files: Sequence[Path] = ()
    can_hold: bool = True
    can_add_context: bool = True
    """A client that cannot at this moment reports the act again afterwards, with no `can_hold`."""
    is_batched: bool = False
    """A `BatchEnded` will follow."""


@dataclass(frozen=True, kw_only=True)
class BatchEnded(SessionEvent):
    """All the calls that the agent sent together have been answered."""


class Hunk(NamedTuple):
    """A passage of a file, or all of it, as it was and as it became."""

    before: str
    after: str
    line: int = 1
    """Where it began in the earlier file, if that is known."""


@dataclass(frozen=True, kw_only=True)
class FileEdited(SessionEvent):
    file: Path
    hunks: Sequence[Hunk] = ()
    """Only a log gives them. After a hook, the working tree is read."""


@dataclass(frozen=True, kw_only=True)
class CommandEnded(SessionEvent):
    """Or went to the background as `task_id`, by request or because it timed out."""

    line: str
    output: str = ""
    exit_code: int | None = None
    is_error: bool = False
    """The client called it an error, though it gave no exit code."""
    timed_out: bool = False
    duration_ms: int = 0
    task_id: str = ""
    is_unsandboxed: bool = False
    """The agent asked for it to run outside the client's sandbox."""
    call_id: str = ""
    """Where a client's logs may hold copies of a call, it is the same in each of them."""
    remarks: Callable[[], Sequence[Remark]] = field(default=tuple, compare=False)
    """What its agent said before it. After a hook this reads the log, so it is called rarely."""


@dataclass(frozen=True, kw_only=True)
class BackgroundEnded(SessionEvent):
    task_id: str
    exit_code: int
    output: Callable[[], str]
    """It is read only for a task that we saw begin."""


@dataclass(frozen=True, kw_only=True)
class RepositorySeen(SessionEvent):
    """What a log shows of the repository that a folder was in. Each part may be missing."""

    origin: str = ""
    upstream: str = ""
    """A URL that is its own, or that of the repository which it is a fork of."""
    branch: str = ""
    commits: Sequence[str] = ()
    worktree_of: Path | None = None


@dataclass(frozen=True, kw_only=True)
class RequestOpened(SessionEvent):
    """A log links its conversation to a pull request."""

    url: str


class Logged(NamedTuple):
    """An event of a log, under the ids that the client's hooks would have sent with it."""

    conversation: str
    subagent: str
    event: SessionEvent


UNREADABLE = "not readable"


class BadLog(Exception):
    """Why a log was not read to its end. Logs are counted by this text, so it names no file."""

    def __init__(self, cause: str, file: object = "") -> None:
        super().__init__(cause)
        self.file = str(file)


@dataclass(frozen=True, kw_only=True)
class Log:
    """One past conversation. Finding it is cheap, and reading it need not be."""

    name: str
    """The same on every run: its file, and its id where a file holds several."""
    changed_at: datetime
    size: int
    """In any unit. While this and `changed_at` stay the same, the log is not read again."""
    read: Callable[[], Iterable[Logged]]
    """Its events in order, each with its own time, and without any text that a hook added.

    The folder of the first is where the conversation began, and a command's is the one that its
    hook would have named. What comes before a `BadLog` or an `OSError` is still learned.
    """
