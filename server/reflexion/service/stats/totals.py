"""`stats`: the figures, in all and over time, that tell whether agents are getting better."""

from collections import Counter
from dataclasses import asdict, replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema

from reflexion.service.base.arguments import Result, ScopedRequest, read_duration
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.model import calls_today
from reflexion.service.lessons.patterns import Pattern, offers
from reflexion.service.lessons.rules import CORRECTION, reflections_behind
from reflexion.service.lessons.surveyor import surveyed
from reflexion.service.lessons.waiting import waiting_causes
from reflexion.service.stats.rules import RuleCounts, RuleSaidAgain, count_rules, said_again
from reflexion.service.stats.savings import CostlyCause, Savings, costliest_causes
from reflexion_store import Store
from reflexion_store.records import Model, PatternStatus, State, now
from reflexion_store.tables.figures import Activity, Figures

Step = Literal["day", "week"]

STEPS: dict[Step, timedelta] = {"day": timedelta(days=1), "week": timedelta(weeks=1)}
LONGEST_BY_DAY = timedelta(days=14)
MAX_PERIODS = 100
"""So many fit into a tool's reply."""
TOP_LESSONS = 5
OFFERS = 3


class Period(Model):
    start: date = Field(description="In UTC. A week starts on Monday.")
    reflections: int
    failures: int
    repeat_rate: float | None
    costly_repeat_rate: float | None
    shown: int
    helped: int
    finished_tasks: int
    success_rate: float | None
    attempts_per_success: float | None
    input_tokens: int
    output_tokens: int

    @classmethod
    def of(cls, start: datetime, activity: Activity) -> Self:
        return cls(start=start.date(), **asdict(activity), **_rates(activity))


class Trend(Model):
    by: Step
    periods: list[Period] = Field(description="From the first with any activity to the last.")
    omitted: int = Field(0, description="How many older periods were left out.")
    earlier: Period | None = Field(None, description="The first half of the periods, as one.")
    later: Period | None = None


def _read_moment(value: object) -> datetime:
    """`7d`, `12h` or `2w` ago, or an ISO date or time, which is UTC unless it names a zone."""
    text = str(value).strip()
    try:
        if text[-1:].isalpha() and ":" not in text:
            return now() - read_duration(text)
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            "must be a span such as 7d, 12h or 2w, or a date such as 2026-01-31"
        ) from None


Moment = Annotated[datetime, BeforeValidator(_read_moment), WithJsonSchema({"type": "string"})]


class StatsRequest(ScopedRequest):
    since: Moment | None = Field(None, description="7d, 12h or a date.")
    by: Step | None = None


class Tokens(Model):
    input: int
    output: int
    calls: int
    calls_today: int
    daily_calls: int


class Counts(Result):
    """The figures that are quick to count in any store."""

    advice: Savings
    rules: RuleCounts
    project: str | None = Field(description="Null when every project is counted.")
    total_reflections: int
    rule_reflections: int = Field(description="Those of them that stand for a rule.")
    avg_confidence: float = Field(description="Of the others.")
    by_root_cause: dict[str, int] = Field(description="Of the reflections on failures.")
    by_role: dict[str, int]
    by_state: dict[str, int]
    by_outcome: dict[str, int]
    top_lessons: list[str]
    total_failures: int
    repeat_rate: float = Field(description="Share of failures that already had a reflection.")
    costly_repeat_rate: float = Field(description="Share met before, and not put right at once.")
    success_rate: float | None = Field(description="Of finished tasks; null if there is none.")
    attempts_per_success: float | None
    successes_by_attempts: dict[str, int]
    finished_tasks: int = Field(description="Succeeded, abandoned or out of attempts.")
    tokens: Tokens
    trend: Trend | None = Field(description="Given with `since` or `by`.")


class Stats(Counts):
    rules_said_again: list[RuleSaidAgain]
    unfixed_causes: list[CostlyCause] = Field(description="Those that took the most commands.")
    corrections: int = Field(description="Failures that stand for a rule that was said.")
    pending_failures: int = Field(description="Failures with no reflection yet.")
    waiting_failures: int = Field(description="Those of them that have no fix either.")
    waiting_causes: int = Field(description="Causes that wait for a model's lesson.")
    patterns: dict[str, int] = Field(description="Candidates by band, then decided ones by status.")


def stats(workspace: Workspace, request: StatsRequest) -> Stats:
    store, project = workspace.store, workspace.project(request.project)
    scope = project.within(request.scope)
    patterns, behind = surveyed(workspace, scope, project.settings.min_confidence)
    counts = count(store, project, request, with_trend=bool(request.since or request.by))
    figures = store.figures(scope, request.since)
    return Stats(
        **counts.model_dump(exclude={"notes"}),
        rules_said_again=[
            RuleSaidAgain(**dict(e)) for e in said_again(store, scope, request.since)
        ],
        unfixed_causes=costliest_causes(store, figures, unfixed=True),
        corrections=store.failures.count(project=scope, since=request.since, task=CORRECTION),
        pending_failures=figures.pending_failures(),
        waiting_failures=figures.pending_failures(unfixed=True),
        waiting_causes=len(waiting_causes(store, scope)),
        patterns=_distribution(patterns),
        notes=[*counts.notes, *behind, *offers(store, scope, patterns)[:OFFERS]],
    )


def count(store: Store, project: Project, request: StatsRequest, *, with_trend: bool) -> Counts:
    settings, scope = project.settings, project.within(request.scope)
    figures = store.figures(scope, request.since)
    with store.db.snapshot():
        trend, activity = _trend(figures, request.by) if with_trend else (None, figures.activity())
        notes = project.notes_on(request.scope)
        if trend and trend.omitted:
            notes = [*notes, f"The trend has only the last {len(trend.periods)} {trend.by}s."]
        behind = [
            (each, state)
            for each, state in reflections_behind(store, scope)
            if scope in (None, each.project)
            and each.created_at >= (request.since or each.created_at)
        ]
        of_rules, states = [each for each, _ in behind], Counter(figures.reflections_by("state"))
        states.subtract(each.state for each in of_rules)
        states.update(state for _, state in behind)
        return Counts(
            **_rates(activity, if_none=0),
            advice=Savings(**asdict(activity)),
            rules=count_rules(store, scope, request.since),
            project=scope,
            total_reflections=activity.reflections,
            rule_reflections=len(of_rules),
            avg_confidence=round(figures.mean_confidence(of_rules), 3),
            by_root_cause=figures.reflections_by("root_cause"),
            by_role=figures.reflections_by("role"),
            by_state={state: states[state] for state in map(str, State)},
            by_outcome=figures.reflections_by("outcome"),
            top_lessons=figures.top_lessons(
                TOP_LESSONS, min_confidence=settings.min_confidence, without=of_rules
            ),
            total_failures=activity.failures,
            successes_by_attempts=figures.successes_by_attempts(),
            finished_tasks=activity.finished_tasks,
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


def _trend(figures: Figures, by: Step | None) -> tuple[Trend, Activity]:
    """The trend, and the whole span's activity. Unless told, it goes by day for up to two weeks."""
    extent = figures.extent()
    if extent is None:
        return Trend(by=by or "day", periods=[]), Activity()
    first, last = extent
    by = by or ("day" if last - first <= LONGEST_BY_DAY else "week")
    step, newest = STEPS[by], _period_start(last, by)
    spanned = (newest - _period_start(first, by)) // step + 1
    starts = [newest - back * step for back in reversed(range(min(spanned, MAX_PERIODS)))]
    bounds = [first, *(max(start, first) for start in starts), None]
    omitted, *activities = (
        replace(figures, since=since, until=until).activity() for since, until in pairwise(bounds)
    )
    half = len(starts) // 2
    earlier, later = sum(activities[:half], Activity()), sum(activities[half:], Activity())
    trend = Trend(
        by=by,
        periods=list(map(Period.of, starts, activities)),
        omitted=spanned - len(starts),
        earlier=Period.of(starts[0], earlier) if half else None,
        later=Period.of(starts[half], later) if half else None,
    )
    return trend, omitted + earlier + later


def _period_start(moment: datetime, by: Step) -> datetime:
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    return midnight - timedelta(days=moment.weekday() if by == "week" else 0)


def _rates(activity: Activity, *, if_none: float | None = None) -> dict[str, Any]:
    def ratio(part: int, whole: int, digits: int, otherwise: float | None = None) -> float | None:
        return round(part / whole, digits) if whole else otherwise

    return {
        "repeat_rate": ratio(activity.repeats, activity.failures, 3, if_none),
        "costly_repeat_rate": ratio(activity.costly_repeats, activity.failures, 3, if_none),
        "success_rate": ratio(activity.succeeded, activity.finished_tasks, 3),
        "attempts_per_success": ratio(activity.attempts, activity.succeeded, 2),
    }
