"""A reviewer's answer, and its corrections, kept as reflections that warn a similar plan."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from reflexion.search import Hit
from reflexion.service.advice.recall import for_text
from reflexion.service.base.arguments import Arguments, FilledText, Text, from_json_text
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.generate import text_or_object
from reflexion.service.lessons.ranked import QueryRequest, search, searchable
from reflexion.service.lessons.reflections import Origin, learn
from reflexion_prompts.replies import MAX_CORRECTIONS, read_priority, read_verdict
from reflexion_store import Store, records
from reflexion_store.records import Correction, GateVerdict, KeptCorrection, Priority, Review

LESSONS_SHOWN = 8
POSSIBLE, LIKELY = 0.15, 0.6
"""The chance at which one correction counts, and at which some correction of a plan must apply."""


class GivenCorrection(Arguments):
    target_agent: Text = ""
    issue: FilledText
    recommendation: Text = ""
    priority: Priority = Priority.MEDIUM

    @field_validator("priority", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        return read_priority(value) if isinstance(value, str) else value


class Answer(Arguments):
    verdict: GateVerdict
    reasoning: Text = ""
    corrections: Annotated[
        list[GivenCorrection], Field(max_length=MAX_CORRECTIONS), BeforeValidator(from_json_text)
    ] = []

    @field_validator("verdict", mode="before")
    @classmethod
    def _approved_or_revise(cls, value: object) -> GateVerdict:
        if verdict := read_verdict(str(value)):
            return verdict
        raise ValueError("must be approved or revise")

    @model_validator(mode="after")
    def _says_why(self) -> Self:
        if self.verdict is GateVerdict.REVISE and not (self.corrections or self.reasoning.strip()):
            raise ValueError(
                "says revise, but not what. Add `corrections`: [{issue, recommendation, priority}]"
            )
        return self


GivenReview = Annotated[
    Annotated[Answer, Tag("<object>")] | Annotated[Text, Tag("<text>")],
    Discriminator(text_or_object),
    BeforeValidator(from_json_text),
]


def keep_corrections(
    store: Store, review: Review, corrections: Iterable[Correction]
) -> list[KeptCorrection]:
    """A plan that was stopped in time is no failure, so none is stored."""
    origin = Origin(
        project=review.project,
        role=review.role,
        cycle=store.cycles.next(review.project, review.task_id),
        task=review.plan,
        task_id=review.task_id,
        outcome=records.Outcome.PARTIAL,
    )
    kept = []
    for correction in corrections:
        analysis = records.Analysis(
            why_it_failed=correction.issue,
            root_cause=records.RootCause.WRONG_APPROACH,
            lesson=lesson_of(correction),
            next_time_approach=correction.recommendation,
        )
        reflection, _ = learn(store, analysis, origin, model=str(review.model))
        kept.append(
            KeptCorrection(
                reflection_id=reflection.id,
                target_agent=correction.target_agent,
                priority=correction.priority,
            )
        )
    return kept


def corrections_of(store: Store, review: Review) -> list[Correction]:
    """A review's corrections, without those that were since retired or forgotten."""
    return [
        Correction(
            target_agent=kept.target_agent,
            issue=reflection.why_it_failed,
            recommendation=reflection.next_time_approach,
            priority=kept.priority,
        )
        for kept in review.corrections
        if (reflection := store.reflections.get(kept.reflection_id))
        and reflection.state is not records.State.RETIRED
    ]


def lessons_for(workspace: Workspace, project: Project, plan: str) -> list[str]:
    """What recall has to say of this plan, and the corrections of plans that resemble it."""
    recalled = for_text(workspace, project, QueryRequest(query=plan)).worded()
    lessons = dict.fromkeys([*_of_similar_plans(workspace, project, plan), *recalled])
    return list(lessons)[:LESSONS_SHOWN]


def lesson_of(correction: Correction) -> str:
    """A correction as a lesson. It has the issue too, since "Drop it." means nothing alone."""
    issue = correction.issue
    stop = "." if issue[-1:].isalnum() else ""
    return f"{issue}{stop} {correction.recommendation}".strip()


def _of_similar_plans(workspace: Workspace, project: Project, plan: str) -> list[str]:
    """Recall doubts a lesson that others equal, as one plan's corrections do. So they add up."""
    wanted = QueryRequest(query=plan, top_k=30, min_relevance=POSSIBLE)
    store = workspace.store
    by_plan: defaultdict[str, list[Hit]] = defaultdict(list)
    for hit in search(workspace, project, wanted, searchable(plan)).hits:
        occurrence = store.occurrences.get(hit.document_id)
        if occurrence and occurrence.outcome is records.Outcome.PARTIAL:
            by_plan[occurrence.task].append(hit)
    return [
        reflection.lesson
        for hits in by_plan.values()
        if 1 - math.prod(1 - hit.relevance for hit in hits) >= LIKELY
        for hit in hits
        if (reflection := store.reflections.get(hit.subject_id))
        and reflection.project == project.name
    ]
