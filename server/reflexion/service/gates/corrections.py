"""Keeps corrections as reflections on the plan, so that the next similar plan is warned."""

from collections.abc import Iterable

from reflexion.service.learning import Origin, learn
from reflexion_store import Store
from reflexion_store.records import (
    Analysis,
    Correction,
    KeptCorrection,
    Outcome,
    Review,
    RootCause,
    State,
)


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
        outcome=Outcome.PARTIAL,
    )
    kept = []
    for correction in corrections:
        analysis = Analysis(
            why_it_failed=correction.issue,
            root_cause=RootCause.WRONG_APPROACH,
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
    """Without those that were since retired or forgotten."""
    return [
        Correction(
            target_agent=kept.target_agent,
            issue=reflection.why_it_failed,
            recommendation=reflection.next_time_approach,
            priority=kept.priority,
        )
        for kept in review.corrections
        if (reflection := store.reflections.get(kept.reflection_id))
        and reflection.state is not State.RETIRED
    ]


def lesson_of(correction: Correction) -> str:
    """Both halves, since a recommendation such as "Drop it." means nothing alone."""
    issue = correction.issue
    stop = "." if issue[-1:].isalnum() else ""
    return f"{issue}{stop} {correction.recommendation}".strip()
