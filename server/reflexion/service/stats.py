"""`stats`: the figures that tell whether agents are getting better."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from reflexion.service.consulting import calls_today
from reflexion.service.messages import Result, ScopedRequest
from reflexion.service.mining import Pattern
from reflexion.service.surveys import offers, survey
from reflexion.service.workspace import Workspace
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


class Tokens(Model):
    input: int
    output: int
    calls: int
    calls_today: int
    daily_calls: int


class Stats(Result):
    project: str | None = Field(description="Null when every project is counted.")
    total_reflections: int
    avg_confidence: float
    by_root_cause: dict[str, int] = Field(description="Of the reflections on failures.")
    by_role: dict[str, int]
    by_state: dict[str, int]
    by_outcome: dict[str, int]
    top_lessons: list[str]
    total_failures: int
    pending_failures: int = Field(description="Failures with no reflection yet.")
    repeat_rate: float = Field(description="Share of failures that already had a reflection.")
    success_rate: float | None = Field(description="Of finished tasks; null if there is none.")
    attempts_per_success: float | None
    finished_tasks: int = Field(description="Succeeded, abandoned or out of attempts.")
    tokens: Tokens
    patterns: dict[str, int] = Field(description="Candidates by band, then decided ones by status.")


def stats(workspace: Workspace, request: StatsRequest) -> Stats:
    project = workspace.project(request.project)
    store, settings, scope = workspace.store, project.settings, project.within(request.scope)
    figures = store.figures(scope, request.since)
    by_state = dict.fromkeys(map(str, State), 0) | figures.reflections_by("state")
    failures, repeats = figures.failures()
    calls, input_tokens, output_tokens = figures.tokens()
    finished, succeeded, attempts = store.tasks.outcomes(project=scope, since=request.since)
    patterns = survey(store, scope, min_confidence=settings.min_confidence)
    return Stats(
        project=scope,
        total_reflections=sum(by_state.values()),
        avg_confidence=round(figures.mean_confidence(), 3),
        by_root_cause=figures.reflections_by("root_cause"),
        by_role=figures.reflections_by("role"),
        by_state=by_state,
        by_outcome=figures.reflections_by("outcome"),
        top_lessons=figures.top_lessons(TOP_LESSONS, min_confidence=settings.min_confidence),
        total_failures=failures,
        pending_failures=store.failures.count_pending(project=scope, since=request.since),
        repeat_rate=round(repeats / failures, 3) if failures else 0,
        success_rate=round(succeeded / finished, 3) if finished else None,
        attempts_per_success=round(attempts / succeeded, 2) if succeeded else None,
        finished_tasks=finished,
        tokens=Tokens(
            input=input_tokens,
            output=output_tokens,
            calls=calls,
            calls_today=calls_today(store),
            daily_calls=settings.daily_calls,
        ),
        patterns=_distribution(patterns),
        notes=[*project.notes, *offers(patterns)[:OFFERS]],
    )


def _distribution(patterns: list[Pattern]) -> dict[str, int]:
    counts = Counter(
        str(each.band if each.status is PatternStatus.CANDIDATE else each.status)
        for each in patterns
    )
    return {key: counts[key] for key in ("high", "review", "emerging", "accepted", "rejected")}
