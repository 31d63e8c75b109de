from datetime import timedelta

import pytest

from reflexion import InvalidInput
from reflexion.service.lessons import surveyor
from reflexion.service.stats.prometheus import prometheus_text
from reflexion_store.records import Showing, now
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.themes import forget_what_was_mined, remember_theme, remember_unrelated
from tests.support.waiting import eventually


def test_an_empty_store_has_figures_too(memory):
    stats = memory.stats()
    assert (stats.total_reflections, stats.avg_confidence, stats.repeat_rate) == (0, 0, 0)
    assert stats.by_state == {"unverified": 0, "verified": 0, "disputed": 0, "retired": 0}


def test_each_figure_counts_what_it_says(memory):
    memory.generate(
        "Build",
        "Error: no disk",
        analysis=analysis("Prune.", rootCause="other", confidence=0.7),
        role="ops",
    )
    memory.generate(TASK, ERROR, analysis=analysis())
    memory.generate(TASK, ERROR, analysis=analysis())
    memory.generate("Deploy", "Error: nobody has looked at this")
    memory.generate("Release", what_worked="Tagged first.")
    memory.generate(TASK, ERROR, analysis=analysis(), project="other")

    stats = memory.stats()
    assert (stats.total_reflections, stats.avg_confidence) == (3, 0.7)
    assert stats.by_root_cause == {"api_misuse": 1, "other": 1}
    assert stats.by_role == {"agent": 2, "ops": 1}
    assert stats.by_outcome == {"failure": 2, "success": 1}
    assert stats.top_lessons == [LESSON, "Prune.", "Tagged first."]
    assert (stats.total_failures, stats.pending_failures, stats.repeat_rate) == (4, 1, 0.25)
    assert memory.stats(scope="all").total_reflections == 4


def test_a_large_stores_patterns_are_mined_once_in_the_background(memory, store, monkeypatch):
    remember_unrelated(memory)
    remember_theme(memory)
    counted = memory.stats()
    assert sum(counted.patterns.values()) == 1
    forget_what_was_mined(store)
    monkeypatch.setattr(surveyor, "SMALL_STORE", 3)
    begun, begin = [], surveyor._begin
    monkeypatch.setattr(surveyor, "_begin", lambda *order: begun.append(order) or begin(*order))

    first = memory.stats()
    assert (sum(first.patterns.values()), first.notes) == (0, [surveyor.NOT_COUNTED])
    assert first.total_reflections == counted.total_reflections
    eventually(lambda: memory.stats() == counted, limit_s=60)
    assert len(begun) == 1


def test_a_mining_that_ends_during_a_call_is_not_begun_again(memory, store, monkeypatch):
    remember_theme(memory)
    forget_what_was_mined(store)
    monkeypatch.setattr(surveyor, "SMALL_STORE", 1)
    monkeypatch.setattr(surveyor, "_begin", lambda *_: pytest.fail("It was begun again."))

    def read_just_before_the_end(store, scope):
        surveyor.survey(store, scope, min_confidence=0.5)

    monkeypatch.setattr(surveyor, "last_survey", read_just_before_the_end)
    assert memory.stats().notes == [surveyor.NOT_COUNTED]


def test_since_takes_a_span_or_a_date(memory, store):
    memory.generate(TASK, ERROR, analysis=analysis())
    store.reflections.update(store.reflections.all()[0], created_at=now() - timedelta(days=8))
    counts = [memory.stats(since=since).total_reflections for since in ("7d", "2w", "2020-01-31")]
    assert counts == [0, 1, 1]
    with pytest.raises(InvalidInput, match="`since` must be a span such as 7d"):
        memory.stats(since="last Tuesday")


def test_a_span_of_all_projects_counts_each_of_them(memory, store):
    for project, days, characters in [("a", 1, 1), ("b", 2, 20), ("b", 9, 300), ("c", 3, 4000)]:
        at = now() - timedelta(days=days)
        told = {"occasion": "", "agent": "", "moment": "failure"}
        store.showings.add(Showing(**told, project=project, created_at=at, characters=characters))
    assert memory.stats(scope="all", since="7d").advice.characters == 4021
    assert memory.stats(scope="all", by="day").advice.characters == 4321


def test_no_label_holds_a_control_character_and_none_is_written_twice(memory):
    roles = {"qa\x1b[31m": 1, "qa\x07\x9b": 2, "a\r\nb": 4}
    stats = memory.stats().model_copy(update={"project": "sh\x00op\x7f", "by_role": roles})
    lines = prometheus_text(stats).split("\n")
    assert all(line.isprintable() for line in lines)
    by_role = [line.partition(",")[2] for line in lines if "by_role{" in line]
    assert by_role == ['role="qa"} 3.0', 'role="a b"} 4.0']
