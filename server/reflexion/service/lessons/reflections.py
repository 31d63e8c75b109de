"""Reflections: an analysis is kept as a new one, or as one more occurrence of a known one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field

from reflexion.service.base.arguments import Conflict
from reflexion.service.lessons import index
from reflexion.service.lessons.lesson import RETIRED, Lesson
from reflexion.text.causes import causes_of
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

LINKS_SHOWN = FAILURES_READ = 10
EDITABLE = (
    "lesson",
    "why_it_failed",
    "next_time_approach",
    "what_worked",
    "root_cause",
    "confidence",
)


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


def merge(store: Store, reflection: Reflection, *, into: Reflection) -> Reflection:
    """Hand everything that names one reflection over to another, and delete the first."""

    def renamed(record_id: str) -> str:
        return into.id if record_id == reflection.id else record_id

    shared = store.occurrences.pluck("failure_id", [into.id], by="reflection_id")
    ours = store.occurrences.all(reflection_id=reflection.id)
    store.occurrences.delete(each.id for each in ours if each.failure_id in shared)
    if reflection.state is State.VERIFIED and into.state is State.UNVERIFIED:
        into = store.reflections.update(into, state=State.VERIFIED)
    for table in (store.occurrences, store.events, store.attempts):
        table.reassign("reflection_id", [reflection.id], into.id)
    store.showings.reassign("lesson_id", [reflection.id], into.id)
    store.lessons.reassign("source_id", [reflection.id], into.id)
    links = [*store.links.all(from_id=reflection.id), *store.links.all(to_id=reflection.id)]
    store.links.delete(link.id for link in links)
    for link in links:
        if (start := renamed(link.from_id)) != (end := renamed(link.to_id)):
            store.links.connect(start, link.type, end, project=link.project)
    for decision in store.decisions.all():
        if reflection.id in decision.reflection_ids:
            members = list(dict.fromkeys(map(renamed, decision.reflection_ids)))
            store.decisions.update(decision, reflection_ids=members)
    for review in store.reviews.all(project=reflection.project):
        corrections = [
            each.model_copy(update={"reflection_id": renamed(each.reflection_id)})
            for each in review.corrections
        ]
        if corrections != review.corrections:
            store.reviews.update(review, corrections=corrections)
    store.reflections.delete([reflection.id])
    occurrences = store.occurrences.count(reflection_id=into.id)
    return absorb(store, into, reflection, occurrences=occurrences)


@dataclass(frozen=True, kw_only=True)
class ReflectionLesson(Lesson):
    table = "reflections"

    record: Reflection

    @classmethod
    def of(cls, record: Reflection, min_confidence: float = 0) -> "ReflectionLesson":
        is_unsure = record.confidence < min_confidence
        withheld = f"its confidence is below {min_confidence}" if is_unsure else None
        # What worked on a failure replaces the guess at it. A note's lesson is what worked.
        worked = "" if record.what_worked in record.lesson else record.what_worked
        is_note = record.outcome is Outcome.SUCCESS
        approaches = [worked, record.next_time_approach * (is_note or not worked)]
        return cls(
            id=record.id,
            project=record.project,
            text=record.lesson,
            approach=" ".join(dict.fromkeys(filter(None, approaches))) or record.what_worked,
            state=record.state,
            withheld=RETIRED if record.state is State.RETIRED else withheld,
            record=record,
        )

    def failures(self, store: Store) -> list[Failure]:
        return failures_of(store, [self.record])

    def is_tested_by(self, store: Store, failure: Failure) -> bool:
        """Only by the cause that it was written for. A merely similar failure proves nothing."""
        if self.project != failure.project:
            return False
        causes = {cause for cause in causes_of(failure.error) if not cause.is_vague}
        return any(
            each.signature == failure.signature or causes & {*causes_of(each.error)}
            for each in self.failures(store)
        )

    def records(self, store: Store) -> dict[str, object]:
        drawn = store.occurrences.latest(FAILURES_READ, reflection_id=self.id)
        return {
            "reflection": self.record,
            "failures": self.failures(store)[::-1],
            "other_sources": [each for each in drawn if not each.failure_id],
            "links": ReflectionView.of(store, self.record).links,
        }

    def save_state(self, store: Store, state: State) -> None:
        index.reweighed(store, store.reflections.update(self.record, state=state))
        if State.RETIRED in (self.state, state):
            index.changed(store, self.project, lessons=[e.id for e in store.lessons_of([self.id])])

    def editable(self) -> dict[str, object]:
        return {name: getattr(self.record, name) for name in EDITABLE}

    def save_edit(
        self, store: Store, changes: Mapping[str, object], may_merge_into: Sequence[str] | None
    ) -> tuple[str, list[str]]:
        """One that is made to say what another says is merged into that."""
        record, notes = self.record, []
        key = lesson_key(str(changes.get("lesson", record.lesson)))
        twin = store.reflections.newest(project=self.project, lesson_key=key)
        if twin and key != record.lesson_key:
            if may_merge_into is not None and twin.id not in may_merge_into:
                raise Conflict(
                    f"{twin.id}, which is {twin.state}, says the same. Saving would merge the two "
                    "into that one, which cannot be undone. Nothing was saved.",
                    consent={"mayMergeInto": [twin.id]},
                )
            notes.append(f"{twin.id} says the same, so {self.id} was merged into it.")
            record = merge(store, record, into=twin)
        root_cause = f"root_cause:{changes.get('root_cause', record.root_cause)}"
        tags = [root_cause if tag.startswith("root_cause:") else tag for tag in record.tags]
        if "lesson" in changes and record.what_worked == record.lesson:
            changes = {"what_worked": changes["lesson"], **changes}  # A note says it in both.
        store.reflections.update(record, **changes, lesson_key=key, tags=tags)
        index.changed(store, self.project, reflections={self.id, record.id})
        return record.id, notes


def failures_of(store: Store, reflections: Iterable[Reflection]) -> list[Failure]:
    """The latest that each was drawn from, oldest first."""
    drawn = (store.occurrences.latest(FAILURES_READ, reflection_id=e.id) for e in reflections)
    return store.failures.among(e.failure_id for some in drawn for e in some if e.failure_id)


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
