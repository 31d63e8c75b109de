from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cli import cli, cli_json
from tests.support.samples import CHECKOUT, ERROR, TASK, analysis

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


@pytest.fixture
def task_on(memory, store):
    """Works on a task, which fails so many times (three is for good), on that day."""

    def work(day, failures):
        task = memory.start(TASK, "It adds up").task_id
        for _ in range(failures):
            memory.evaluate(task, "Tried", success=False, reason=ERROR, analysis=analysis())
        if failures < 3:
            memory.evaluate(task, "Tried again", success=True)
        moment = MONDAY + timedelta(days=day)
        store.tasks.update(store.tasks.get(task), finished_at=moment)
        for table in (store.failures, store.reflections, store.struggles, store.showings):
            for record in table.all(since=datetime.now(UTC) - timedelta(hours=1)):
                table.update(record, created_at=moment)

    return work


def test_weeks_begin_on_monday_and_a_quiet_one_has_no_rates(memory, task_on):
    for day, failures in ((0, 3), (6.999, 1), (14, 0), (15, 1)):
        task_on(day, failures)
    stats = memory.stats(by="week")
    rows = [
        (each.start.day, each.finished_tasks, each.success_rate, each.failures, each.repeat_rate)
        for each in stats.trend.periods
    ]
    assert rows == [(1, 2, 0.5, 4, 0.75), (8, 0, None, 0, None), (15, 2, 1, 1, 1)]
    assert (stats.trend.earlier.success_rate, stats.trend.later.attempts_per_success) == (0.5, 1.5)
    assert stats.successes_by_attempts == {"1": 1, "2": 2}
    assert stats.model_copy(update={"trend": None}) == memory.stats()


def test_since_cuts_the_first_period_and_the_span_chooses_the_step(memory, task_on):
    for day in (0, 2, 40):
        task_on(day, 0)
    trend = memory.stats(since="2024-01-02").trend
    assert (trend.by, [each.finished_tasks for each in trend.periods]) == (
        "week",
        [1, 0, 0, 0, 0, 1],
    )
    assert memory.stats(since="2024-02-01").trend.by == "day"
    assert memory.stats(since="1h").trend.periods == []
    assert "in this span" in cli("stats", "--since", "1h").stdout


def test_a_long_trend_is_cut_to_fit_a_reply_but_the_totals_are_whole(memory, task_on, server):
    for day in (0, 400):
        task_on(day, 1)
    stats = memory.stats(by="day")
    assert (len(stats.trend.periods), stats.trend.omitted, stats.finished_tasks) == (100, 301, 2)
    assert server.call("reflexion_stats", by="day")["notes"] == [
        "The trend has only the last 100 days."
    ]


def test_the_command_prints_a_row_for_each_period(task_on):
    task_on(0, 3)
    task_on(1, 1)
    rows = [line.split() for line in cli("stats", "--since", "2024-01-01").stdout.splitlines()]
    assert ["2024-01-01", "1", "0%", "-", "3", "0", "67%", "1"] in rows
    assert ["Later", "half", "1", "100%", "2.00", "1", "1", "100%", "0"] in rows


def test_the_json_format_is_the_documented_one(task_on):
    task_on(0, 1)
    stats = cli_json("stats", "--by", "day")
    names = {
        *stats,
        *stats["advice"],
        *stats["rules"],
        *stats["tokens"],
        *stats["trend"],
        *stats["trend"]["periods"][0],
    }
    documented = (CHECKOUT / "docs" / "stats.md").read_text()
    assert {name for name in names if f"`{name}`" not in documented} == set()
    assert set(stats) == {
        *("rules", "rulesSaidAgain", "corrections", "ruleReflections"),
        *("notes", "project", "totalReflections", "avgConfidence", "byRootCause", "byRole"),
        *("byState", "byOutcome", "topLessons", "totalFailures", "pendingFailures", "repeatRate"),
        *("successRate", "attemptsPerSuccess", "successesByAttempts", "finishedTasks", "tokens"),
        *(
            "patterns",
            "trend",
            "advice",
            "unfixedCauses",
            "waitingFailures",
            "waitingCauses",
            "costlyRepeatRate",
        ),
    }


def test_prometheus_text_parses_whatever_the_labels_hold(memory, task_on):
    role = 'q"a\\ {x}\né'
    memory.generate("Release", what_worked="Tagged first.", role=role)
    assert "success_ratio" not in cli("stats", "--prometheus").stdout
    task_on(0, 2)
    families = list(text_string_to_metric_families(cli("stats", "--prometheus").stdout))
    samples = {each.name: each.samples for each in families}
    assert samples["reflexion_repeat_ratio"][0].value == memory.stats().repeat_rate == 0.5
    assert {each.labels["role"] for each in samples["reflexion_reflections_by_role"]} == {
        role.replace("\n", " "),
        "agent",
    }
    documented = (CHECKOUT / "docs" / "stats.md").read_text()
    assert all(name.startswith("reflexion_") and f"`{name}`" in documented for name in samples)
    cli("stats", "--prometheus", "--json", exit_code=2)
