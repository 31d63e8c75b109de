"""The figures by day or by week, which show whether agents are getting better."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Literal, Self

from pydantic import Field

from reflexion_store.records import Model
from reflexion_store.tables.figures import Activity, Figures

Step = Literal["day", "week"]

STEPS: dict[Step, timedelta] = {"day": timedelta(days=1), "week": timedelta(weeks=1)}
LONGEST_BY_DAY = timedelta(days=14)
MAX_PERIODS = 100
"""So many fit into a tool's reply."""


class Period(Model):
    start: date = Field(description="In UTC. A week starts on Monday.")
    reflections: int
    failures: int
    repeat_rate: float | None
    finished_tasks: int
    success_rate: float | None
    attempts_per_success: float | None
    input_tokens: int
    output_tokens: int

    @classmethod
    def of(cls, start: datetime, activity: Activity) -> Self:
        return cls(
            start=start.date(),
            reflections=activity.reflections,
            failures=activity.failures,
            repeat_rate=repeat_rate(activity),
            finished_tasks=activity.finished,
            success_rate=success_rate(activity),
            attempts_per_success=attempts_per_success(activity),
            input_tokens=activity.input_tokens,
            output_tokens=activity.output_tokens,
        )


class Trend(Model):
    by: Step
    periods: list[Period] = Field(description="From the first with any activity to the last.")
    omitted: int = Field(0, description="How many older periods were left out.")
    earlier: Period | None = Field(None, description="The first half of the periods, as one.")
    later: Period | None = None


def repeat_rate(activity: Activity) -> float | None:
    return round(activity.repeats / activity.failures, 3) if activity.failures else None


def success_rate(activity: Activity) -> float | None:
    return round(activity.succeeded / activity.finished, 3) if activity.finished else None


def attempts_per_success(activity: Activity) -> float | None:
    return round(activity.attempts / activity.succeeded, 2) if activity.succeeded else None


def trend_of(figures: Figures, by: Step | None) -> tuple[Trend, Activity]:
    """The trend, and the whole span's activity. Unless told, it goes by day for up to two weeks."""
    extent = figures.extent()
    if extent is None:
        return Trend(by=by or "day", periods=[]), Activity()
    first, last = extent
    by = by or ("day" if last - first <= LONGEST_BY_DAY else "week")
    step, newest = STEPS[by], _start(last, by)
    count = (newest - _start(first, by)) // step + 1
    starts = [newest - back * step for back in reversed(range(min(count, MAX_PERIODS)))]
    bounds = [first, *(max(start, first) for start in starts), None]
    omitted, *activities = (
        replace(figures, since=since, until=until).activity() for since, until in pairwise(bounds)
    )
    half = len(starts) // 2
    earlier, later = sum(activities[:half], Activity()), sum(activities[half:], Activity())
    trend = Trend(
        by=by,
        periods=list(map(Period.of, starts, activities)),
        omitted=count - len(starts),
        earlier=Period.of(starts[0], earlier) if half else None,
        later=Period.of(starts[half], later) if half else None,
    )
    return trend, omitted + earlier + later


def _start(moment: datetime, by: Step) -> datetime:
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    return midnight - timedelta(days=moment.weekday() if by == "week" else 0)
