"""`stats`: the figures that tell whether agents are getting better."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from reflexion.service.figures.trend import (
    Step,
    Trend,
    attempts_per_success,
    repeat_rate,
    success_rate,
    trend_of,
)
from reflexion.service.lessons.mining import Pattern
from reflexion.service.lessons.surveys import offers, survey
from reflexion.service.messages import Result, ScopedRequest
from reflexion.service.reflections.consulting import calls_today
from reflexion.service.workspace import Project, Workspace
from reflexion_store import Store
from reflexion_store.records import Model, PatternStatus, State, now

TOP_LESSONS = 5
OFFERS = 3

_SPANS = {"h": "hours", "d": "days", "w": "weeks"}


def read_moment(value: object) -> datetime:
    """`7d`, `12h` or `2w` ago, or an ISO date or time, which is UTC unless it names a zone."""
    text = str(value).strip()
    if span := re.fullmatch(r"(\d{1,4}) ?([hdw])", text.lower()):
        return now() - timedelta(**{_SPANS[span[2]]: int(span[1])})
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            "must be a span such as 7d, 12h or 2w, or a date such as 2026-01-31"
        ) from None


Moment = Annotated[datetime, BeforeValidator(read_moment), WithJsonSchema({"type": "string"})]


class StatsRequest(ScopedRequest):
    since: Moment | None = Field(None, description="Such as 7d, 12h or 2026-01-31.")
    by: Step | None = None


class Tokens(Model):
    input: int
    output: int
    calls: int
    calls_today: int
    daily_calls: int


class Counts(Result):
    """The figures that are quick to count in any store."""

    project: str | None = Field(description="Null when every project is counted.")
    total_reflections: int
    avg_confidence: float
    by_root_cause: dict[str, int] = Field(description="Of the reflections on failures.")
    by_role: dict[str, int]
    by_state: dict[str, int]
    by_outcome: dict[str, int]
    top_lessons: list[str]
    total_failures: int
    repeat_rate: float = Field(description="Share of failures that already had a reflection.")
    success_rate: float | None = Field(description="Of finished tasks; null if there is none.")
    attempts_per_success: float | None
    successes_by_attempts: dict[str, int]
    finished_tasks: int = Field(description="Succeeded, abandoned or out of attempts.")
    tokens: Tokens
    trend: Trend | None = Field(description="Given with `since` or `by`.")


class Stats(Counts):
    pending_failures: int = Field(description="Failures with no reflection yet.")
    patterns: dict[str, int] = Field(description="Candidates by band, then decided ones by status.")


def stats(workspace: Workspace, request: StatsRequest) -> Stats:
    store, project = workspace.store, workspace.project(request.project)
    scope = project.within(request.scope)
    patterns = survey(store, scope, min_confidence=project.settings.min_confidence)
    counts = count(store, project, request, with_trend=bool(request.since or request.by))
    return Stats(
        **counts.model_dump(exclude={"notes"}),
        pending_failures=store.figures(scope, request.since).pending_failures(),
        patterns=_distribution(patterns),
        notes=[*counts.notes, *offers(patterns)[:OFFERS]],
    )


def count(store: Store, project: Project, request: StatsRequest, *, with_trend: bool) -> Counts:
    settings, scope = project.settings, project.within(request.scope)
    figures = store.figures(scope, request.since)
    with store.db.snapshot():
        trend, activity = (
            trend_of(figures, request.by) if with_trend else (None, figures.activity())
        )
        notes = project.notes_on(request.scope)
        if trend and trend.omitted:
            notes = [*notes, f"The trend has only the last {len(trend.periods)} {trend.by}s."]
        return Counts(
            project=scope,
            total_reflections=activity.reflections,
            avg_confidence=round(figures.mean_confidence(), 3),
            by_root_cause=figures.reflections_by("root_cause"),
            by_role=figures.reflections_by("role"),
            by_state=dict.fromkeys(map(str, State), 0) | figures.reflections_by("state"),
            by_outcome=figures.reflections_by("outcome"),
            top_lessons=figures.top_lessons(TOP_LESSONS, min_confidence=settings.min_confidence),
            total_failures=activity.failures,
            repeat_rate=repeat_rate(activity) or 0,
            success_rate=success_rate(activity),
            attempts_per_success=attempts_per_success(activity),
            successes_by_attempts=figures.successes_by_attempts(),
            finished_tasks=activity.finished,
            tokens=Tokens(
                input=activity.input_tokens,
                output=activity.output_tokens,
                calls=activity.calls,
                calls_today=calls_today(store),
                daily_calls=settings.daily_calls,
            ),
            trend=trend,
            notes=notes,
        )


def _distribution(patterns: list[Pattern]) -> dict[str, int]:
    counts = Counter(
        str(each.band if each.status is PatternStatus.CANDIDATE else each.status)
        for each in patterns
    )
    return {key: counts[key] for key in ("high", "review", "emerging", "accepted", "rejected")}
