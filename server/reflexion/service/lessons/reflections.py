"""Keeps an analysis: as a new reflection, or as one more occurrence of a lesson that is known."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field

from reflexion.service.lessons import index
from reflexion.text.signature import lesson_key
from reflexion_store import Store
from reflexion_store.records import (
    Analysis,
    Failure,
    LinkType,
    Model,
    Occurrence,
    Outcome,
    Reflection,
    RootCause,
    State,
)

if TYPE_CHECKING:
    from reflexion.search.entries import Digest

MAX_TAGS = 20

LINKS_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a lesson was drawn: from a failure, or from a task that went well."""

    project: str
    role: str
    cycle: int
    task: str
    task_id: str | None
    failure: Failure | None = None
    outcome: Outcome = Outcome.FAILURE
    what_worked: str = ""

    @classmethod
    def of(cls, failure: Failure) -> "Origin":
        return cls(
            project=failure.project,
            role=failure.role,
            cycle=failure.cycle,
            task=failure.task,
            task_id=failure.task_id,
            failure=failure,
        )

    def occurrence(self, reflection_id: str, *, cached: bool = False) -> Occurrence:
        return Occurrence(
            project=self.project,
            reflection_id=reflection_id,
            failure_id=self.failure and self.failure.id,
            role=self.role,
            cycle=self.cycle,
            task_id=self.task_id,
            task=self.task,
            outcome=self.outcome,
            cached=cached,
        )

    def tags(self) -> list[str]:
        """A failure outside any named task is a task of its own."""
        task_id = self.task_id or (self.failure and self.failure.id)
        return [f"task:{task_id}"] if task_id else []


def draft_reflection(analysis: Analysis, origin: Origin, *, model: str) -> Reflection:
    return Reflection(
        **analysis.model_dump(include=set(Analysis.model_fields)),
        project=origin.project,
        role=origin.role,
        cycle=origin.cycle,
        outcome=origin.outcome,
        what_worked=origin.what_worked,
        model=model,
        tags=["reflexion", f"root_cause:{analysis.root_cause}", *origin.tags()],
        lesson_key=lesson_key(analysis.lesson),
    )


def learn(
    store: Store,
    analysis: Analysis,
    origin: Origin,
    *,
    model: str,
    cached: bool = False,
    digest: "Digest | None" = None,
) -> tuple[Reflection, bool]:
    """The reflection that now holds the lesson, and whether it is new. One transaction."""
    draft = draft_reflection(analysis, origin, model=model)
    failure = origin.failure
    with store.transaction():
        known = store.reflections.newest(project=origin.project, lesson_key=draft.lesson_key)
        if known is None:
            store.reflections.add(reflection := draft)
        elif failure and store.occurrences.count(failure_id=failure.id, reflection_id=known.id):
            # The call was repeated.
            return absorb(store, known, draft, occurrences=known.occurrences), False
        else:
            reflection = absorb(store, known, draft, occurrences=known.occurrences + 1)

        occurrence = origin.occurrence(reflection.id, cached=cached)
        store.occurrences.add(occurrence)
        index.added(store, reflection, occurrence, failure, digest)
        if failure:
            store.links.connect(
                failure.id, LinkType.TRIGGERS, reflection.id, project=origin.project
            )
    return reflection, known is None


def supersede_disputed(store: Store, reflection: Reflection, failure: Failure) -> None:
    """A new answer to an error takes the place of the answers that kept not helping."""
    for earlier in store.reflections.of_signature(failure.project, failure.signature, 20):
        if earlier.state is State.DISPUTED and earlier.id != reflection.id:
            store.links.connect(
                reflection.id, LinkType.SUPERSEDES, earlier.id, project=failure.project
            )


def absorb(store: Store, known: Reflection, other: Reflection, *, occurrences: int) -> Reflection:
    """`known`, with what it lacked of another that says the same, and with this many in all."""
    task_tags = [tag for tag in other.tags if tag.startswith("task:") and tag not in known.tags]
    merged = store.reflections.update(
        known,
        occurrences=occurrences,
        confidence=max(known.confidence, other.confidence),
        tags=[*known.tags, *task_tags][:MAX_TAGS],
        why_it_failed=known.why_it_failed or other.why_it_failed,
        next_time_approach=known.next_time_approach or other.next_time_approach,
        what_worked=known.what_worked or other.what_worked,
    )
    if merged.confidence != known.confidence:
        index.reweighed(store, merged)
    return merged


class LinkView(Model):
    type: LinkType
    from_id: str = Field(alias="from")
    to_id: str = Field(alias="to")


class ReflectionView(Model):
    id: str
    why_it_failed: str
    root_cause: RootCause
    lesson: str
    next_time_approach: str
    confidence: float
    what_worked: str
    tags: list[str]
    state: State
    occurrences: int
    model: str
    links: list[LinkView] = Field(description="The newest first.")

    @classmethod
    def of(cls, store: Store, reflection: Reflection) -> "ReflectionView":
        links = [
            link.model_dump(by_alias=False)
            for link in store.links.around(reflection.id, LINKS_SHOWN)
        ]
        return cls.model_validate(reflection.model_dump() | {"links": links})
