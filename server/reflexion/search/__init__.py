"""Recall: the lesson that applies to a query, or silence.

The names here are light to import. The engine is `reflexion.search.engine.Search`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

HIGH_CONFIDENCE = 0.8


class Document(NamedTuple):
    """One occurrence of a subject, which is a reflection or an accepted lesson."""

    id: str
    subject_id: str
    project: str | None
    """None is global: it passes every project filter."""
    role: str
    root_cause: str
    confidence: float
    state: str
    task: str
    error: str
    lesson: str
    signature: str | None


class Filter(NamedTuple):
    """Which documents may match. None allows any value. A retired one never matches."""

    project: str | None = None
    root_cause: str | None = None
    role: str | None = None
    min_confidence: float = 0.0
    high_confidence_only: bool = False
    """Only what is verified, or has a confidence from 0.8."""
    also: tuple[str, ...] = ()
    """Other projects, which are searched with `project`."""


@dataclass(frozen=True)
class Hit:
    subject_id: str
    document_id: str
    relevance: float
    """The estimated chance that the lesson applies."""
    explain: Callable[[], list[str]] = field(compare=False, repr=False)

    @property
    def reasons(self) -> list[str]:
        """Short phrases that say why it matched, or why it was held back. Few callers ask."""
        return self.explain()


class Found(NamedTuple):
    hits: list[Hit]
    """One per subject, best first."""
    held_back: list[Hit]
    """The nearest of those below the threshold."""
    semantic: bool
    notes: list[str]
    threshold: float
    is_outdated: bool = False
    """Some candidates were indexed by an earlier release."""


class SearchStatus(NamedTuple):
    model: str | None
    """None where embeddings are off."""
    ready: bool
    """The model is on this machine and loads."""
    problem: str | None
    """Why it is not ready, and what to do."""
    documents: int
    vectors: int
    """Documents that have a vector of this model."""
    other_vectors: int
    """Documents whose vector is another model's, and is not used."""
