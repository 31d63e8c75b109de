"""Patterns among reflections, and the lessons that people accept from them."""

from enum import StrEnum

from pydantic import JsonValue

from reflexion_store.records.base import Record


class PatternStatus(StrEnum):
    CANDIDATE = "candidate"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class Decision(Record):
    """A pattern's identity and status. It is recognised by its members, however it has grown."""

    status: PatternStatus = PatternStatus.CANDIDATE
    reflection_ids: list[str]
    lesson_id: str | None = None
    confidence: float | None = None
    """As it was last mined before the decision, which is what the person judged."""


class Lesson(Record):
    """A rule that a person accepted. Its id is `L001`, `L002` and so on."""

    text: str
    theme: str
    keywords: list[str] = []
    roles: list[str] = []
    is_global: bool = False
    pinned: bool = False
    """Every briefing holds it."""
    source_id: str | None = None
    """If `pin` made it: the reflection or the fix that it came from, or empty for given words."""
    retired: bool = False
    """It is kept, but no agent is told it."""


class Survey(Record):
    """The last mining of a scope, kept so that readers need not wait for another."""

    occurrences: int
    patterns: list[dict[str, JsonValue]]
