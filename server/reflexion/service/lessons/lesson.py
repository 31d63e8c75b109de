"""A lesson: anything that an agent can be told, whichever source it comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import Field

from reflexion_store import Store
from reflexion_store.records import Failure, Fix, Model, RootCause, State

RETIRED = "it is retired"


class Match(Model):
    id: str
    task_id: str | None
    project: str
    relevance: float
    root_cause: RootCause
    confidence: float
    state: State
    occurrences: int
    file: str | None = Field(None, exclude_if=lambda file: not file)


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """Each source has a subclass, which alone knows how its records are stored and changed."""

    table: ClassVar[str] = ""
    """The store's table that holds it."""
    asked_by: ClassVar[Literal["user", "repository", ""]] = ""
    """Whose wish it is. A lesson that is nobody's is told as data."""

    id: str
    project: str
    text: str
    """What an agent is told at a failure."""
    approach: str = ""
    to_avoid: tuple[str, ...] = ()
    state: State = State.VERIFIED
    withheld: str | None = None
    """Why no agent is told it."""
    is_by_a_person: bool = False
    """Evidence and agents can dispute such a lesson, but only a person can retire it."""
    before: tuple[str, ...] = ()
    """The commands and paths before which it is told, in place of a briefing."""
    source_id: str = ""
    """For a pin, the lesson that it was made from."""
    fix: Fix | None = None
    """For a fix, the steps by which to see whether an agent followed it."""
    match: Match | None = None
    """How well it fits a query, if one found it."""

    @property
    def rule(self) -> str:
        """What an agent is told before any failure."""
        return self.text

    @property
    def label(self) -> str:
        """Follows its text, so that an agent can rate it."""
        return f"lesson {self.id}, {self.state}"

    @property
    def waits_for_its_act(self) -> bool:
        """It was written for an act, so words that it shares with a failure mean nothing."""
        return False

    @property
    def original(self) -> "Lesson":
        """The lesson whose words and state it has: itself, unless it is a pin that follows one."""
        return self

    def require_stored(self) -> None:
        """Raises for a lesson that no command can change."""

    def failures(self, store: Store) -> list[Failure]:
        """Those that it answers."""
        return []

    def is_tested_by(self, store: Store, failure: Failure) -> bool:
        """Whether what follows this failure is evidence for or against the lesson."""
        return True

    def records(self, store: Store) -> dict[str, object]:
        """What is stored of it, under the names that `show` gives."""
        raise NotImplementedError

    def save_state(self, store: Store, state: State) -> None:
        raise NotImplementedError

    def editable(self) -> dict[str, object]:
        """The fields that `edit` can change, with their values."""
        raise NotImplementedError

    def save_edit(
        self, store: Store, changes: Mapping[str, object], may_merge_into: Sequence[str] | None
    ) -> tuple[str, list[str]]:
        """Returns the id that it has now, and notes for the person."""
        raise NotImplementedError
