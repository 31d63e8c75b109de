import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from reflexion import InvalidInput, NotFound, Reflexion, ReflexionError
from tests.support.samples import ERROR, LESSON, TASK, analysis, reply

CRITERIA = "The total is right."
CHECK = "test -f fixed || { echo \"KeyError: 'cost'\"; exit 1; }"


def fail(memory, task_id, attempt="Guessed the key.", **options):
    return memory.evaluate(task_id, attempt, **({"success": False, "reason": ERROR} | options))


@pytest.fixture
def task_id(memory):
    return memory.start(TASK, CRITERIA).task_id


@pytest.fixture
def checked_id(memory):
    return memory.start(TASK, CRITERIA, check=CHECK).task_id


@pytest.mark.parametrize("criteria", [None, "", "  ", []])
def test_criteria_come_first(memory, criteria):
    with pytest.raises(InvalidInput, match="`successCriteria` is required: say what must hold"):
        memory.start(TASK, criteria)


def test_start_recalls_the_lessons_of_a_similar_task(memory):
    memory.generate(TASK, ERROR, analysis=analysis())
    assert memory.start(TASK, ["It adds up.", "It is fast."]).lessons == [LESSON]


def test_failures_are_retried_and_then_escalated(memory, task_id):
    results = [fail(memory, task_id) for _ in range(3)]
    assert [(r.verdict, r.attempt_number, r.attempts_left) for r in results] == [
        ("retry", 1, 2),
        ("retry", 2, 1),
        ("escalate", 3, 0),
    ]
    assert [r.options for r in results] == [[], [], ["redefine", "break_down", "abandon"]]
    with pytest.raises(InvalidInput, match=r"no attempts left\. Send `escalation`"):
        fail(memory, task_id)


def test_an_unknown_or_finished_task_says_what_to_do(memory, task_id):
    with pytest.raises(NotFound, match="reflexion_start"):
        fail(memory, "t_nothing")
    with pytest.raises(InvalidInput, match="no check, so `success` is required"):
        memory.evaluate(task_id, "Did it.")
    memory.evaluate(task_id, "Did it.", success=True)
    with pytest.raises(InvalidInput, match=r"finished \(succeeded\). Begin another"):
        fail(memory, task_id)


def test_the_check_overrules_the_claim_both_ways(memory, checked_id, project):
    lost = memory.evaluate(checked_id, "Nothing.", success=True, reason="Looks fine.")
    assert (lost.verdict, lost.reason) == ("retry", "The check failed (exit 1): KeyError: 'cost'")
    (project / "fixed").touch()
    won = fail(memory, checked_id)
    assert (won.verdict, won.reason) == ("success", "The check passed.")
    assert all("overrules" in result.notes[0] for result in (lost, won))


def test_grep_finding_nothing_fails_a_check(memory, project):
    (project / "notes").write_text("to do")
    task_id = memory.start(TASK, CRITERIA, check="grep -q done notes").task_id
    assert memory.evaluate(task_id, "Nothing.").reason == "The check failed (exit 1)."


def test_a_check_that_hangs_times_out(memory):
    task_id = memory.start(TASK, CRITERIA, check="sleep 60", timeout_ms=100).task_id
    assert "timed out" in memory.evaluate(task_id, "Waited.").reason


def test_a_slow_check_uses_up_the_models_time(memory, claude, monkeypatch):
    monkeypatch.setattr("reflexion.service.lessons.model.DEADLINE_S", 0.05)
    task_id = memory.start(TASK, CRITERIA, check="sleep 0.1; exit 1").task_id
    assert memory.evaluate(task_id, "Waited.").prompt
    assert claude.requests == []


@pytest.mark.parametrize("check", [None, CHECK])
def test_each_failure_is_reflected_on_with_the_attempts_before_it(memory, claude, check):
    claude.will_say(reply("First lesson."), reply("Second lesson."))
    task_id = memory.start(TASK, CRITERIA, check=check).task_id
    first, second = fail(memory, task_id, "Used cost."), fail(memory, task_id, "Used amount.")
    assert first.failure_id != second.failure_id
    assert "Attempt 1: Used cost." in claude.prompts[1]
    assert "<attempt>Used amount.</attempt>" in claude.prompts[1]
    assert "Lesson: First lesson." in second.buffer[0]
    assert "Lesson: Second lesson." in second.buffer[1]
    assert second.lessons == []


def test_with_no_model_the_buffer_tells_what_failed_and_takes_a_late_reflection(memory, task_id):
    first = fail(memory, task_id, "Used cost.", reason="There is no such key.")
    assert first.buffer == ["Attempt 1: Used cost.\nFailed: There is no such key."]
    assert "Used cost." in first.prompt
    memory.generate(failure_id=first.failure_id, analysis=analysis())
    assert LESSON in fail(memory, task_id).buffer[0]


def test_the_buffer_drops_what_was_retired_or_forgotten(memory, store, task_id):
    first = fail(memory, task_id, analysis=analysis("Retired advice."))
    second = fail(memory, task_id, analysis=analysis("Forgotten advice."))
    memory.retire(memory.show(first.failure_id).reflection.id)
    store.reflections.delete([memory.show(second.failure_id).reflection.id])
    store.failures.delete([second.failure_id])
    won = memory.evaluate(task_id, "Read the keys.", success=True)
    assert len(won.buffer) == 2
    assert "advice" not in str(won.buffer)
    assert won.verified == []


@pytest.mark.slow
def test_after_200_failures_the_buffer_is_within_its_cap_and_the_store_has_all(memory, store):
    task_id = memory.start(TASK, CRITERIA, max_attempts=200).task_id
    for number in range(1, 201):
        lesson = f"Key number {number} is not in the payload either."
        result = fail(memory, task_id, f"Tried key {number}.", analysis=analysis(lesson))
        assert len(json.dumps(result.buffer)) <= 4000
    summary, *newest = result.buffer
    assert summary.startswith("Attempts 1 to 197 failed too (197 api_misuse).")
    assert [entry.splitlines()[0] for entry in newest] == [
        f"Attempt {number}: Tried key {number}." for number in (198, 199, 200)
    ]
    assert store.attempts.count() == store.failures.count() == store.reflections.count() == 200


def test_long_texts_give_way_to_the_smallest_cap(memory, project):
    (project / "genome.json").write_text('{"bufferCap": 1000, "maxAttempts": 9}')
    task_id = memory.start(TASK, CRITERIA, genome="genome.json").task_id
    for number in range(6):
        long = f"{number} " + "many words " * 500
        found = analysis(long, whyItFailed=long, nextTimeApproach=long)
        buffer = fail(memory, task_id, long, reason=long, analysis=found).buffer
        assert len("\n".join(buffer)) <= 1000
    assert "Lesson: 5 many words" in buffer[-1]


def test_a_win_is_logged_and_verifies_the_lesson_that_led_there(memory, store, task_id):
    fail(memory, task_id, analysis=analysis())
    won = memory.evaluate(task_id, "Printed an item.", success=True, what_worked="Use price.")
    recalled = memory.query(ERROR)
    assert won.verified == [recalled.matches[0].id]
    assert (recalled.matches[0].state, recalled.suggested_approaches) == (
        "verified",
        ["Use price."],
    )
    logged = store.reflections.get(store.attempts.newest(verdict="success").reflection_id)
    assert (logged.outcome, logged.what_worked) == ("success", "Use price.")


def test_a_check_that_passes_with_nothing_changed_verifies_nothing(memory, home):
    task_id = memory.start(TASK, CRITERIA, check=f"cat {home}/weather").task_id
    memory.evaluate(task_id, "Nothing.", analysis=analysis())
    (home / "weather").touch()
    won = memory.evaluate(task_id, "Nothing again.")
    assert (won.verdict, won.verified) == ("success", [])
    assert "Nothing was seen to change" in won.notes[0]


@pytest.mark.parametrize("names_the_task", [True, False])
def test_a_task_survives_a_restart_and_keeps_its_callers_commands(checked_id, names_the_task):
    with Reflexion() as before:
        before.evaluate(checked_id, "Nothing.", analysis=analysis())
    with Reflexion() as after:
        after.terminal_exec("touch fixed", task_id=checked_id if names_the_task else None)
        won = after.evaluate(checked_id, "Made the file.")
        assert (won.verdict, won.attempt_number) == ("success", 2)
        assert after.show(won.verified[0]).fixes[0].commands == ["touch fixed"]


def test_another_agents_change_verifies_nothing(memory, checked_id):
    memory.evaluate(checked_id, "Nothing.", analysis=analysis())
    memory.terminal_exec("touch fixed", role="qa")
    won = memory.evaluate(checked_id, "Waited.")
    assert won.verified == []
    assert "Another agent" in won.notes[0]


def test_a_failure_that_the_terminal_saw_first_counts_once(memory, checked_id):
    seen = memory.terminal_exec(CHECK)
    assert memory.evaluate(checked_id, "Nothing.").failure_id == seen.failure_id


@pytest.mark.parametrize("check", [None, CHECK])
def test_evaluations_at_once_share_neither_a_number_nor_a_failure(memory, store, check):
    task_id = memory.start(TASK, CRITERIA, check=check, max_attempts=5).task_id
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(fail, memory, task_id) for _ in range(8)]
    results = [call.result() for call in calls if not call.exception()]
    assert sorted((r.attempt_number, r.verdict) for r in results) == [
        *((number, "retry") for number in range(1, 5)),
        (5, "escalate"),
    ]
    assert len({result.failure_id for result in results}) == store.attempts.count() == 5


def test_stats_count_finished_tasks(memory):
    assert memory.stats().success_rate is None
    first, second, third, _open = (memory.start(TASK, CRITERIA, max_attempts=2) for _ in range(4))
    memory.evaluate(first.task_id, "Did it.", success=True)
    for task in (second, third, third):
        fail(memory, task.task_id)
    memory.evaluate(second.task_id, "Did it.", success=True)
    stats = memory.stats()
    assert (stats.finished_tasks, stats.success_rate, stats.attempts_per_success) == (3, 0.667, 1.5)


def test_with_the_terminal_off_a_check_is_refused(checked_id):
    with Reflexion(terminal=False) as memory:
        with pytest.raises(ReflexionError, match="REFLEXION_TERMINAL"):
            memory.start(TASK, CRITERIA, check="true")
        with pytest.raises(ReflexionError, match="REFLEXION_TERMINAL"):
            memory.evaluate(checked_id, "Nothing.")
        assert memory.start(TASK, CRITERIA).task_id


def test_a_switched_off_project_stores_nothing(memory, store, project, task_id):
    (project / ".reflexion.toml").write_text("enabled = false")
    for call in (
        lambda: memory.start(TASK, CRITERIA),
        lambda: fail(memory, task_id),
        lambda: memory.heal("false", "true"),
        lambda: memory.review("design", "A plan."),
    ):
        with pytest.raises(ReflexionError, match="switched off"):
            call()
    assert sum(table.count() for table in store.tables) == 1


def test_secrets_are_not_stored(memory, store):
    secret = "API_KEY=abc123def456ghi789"
    with pytest.raises(InvalidInput, match="seems to hold a secret"):
        memory.start(TASK, CRITERIA, check=f"{secret} pytest")
    task_id = memory.start(f"Use {secret}", f"Works with {secret}").task_id
    fail(memory, task_id, f"Set {secret}", reason=f"Error: bad {secret}")
    memory.evaluate(task_id, secret, success=True, reason=secret, what_worked=secret)
    correction = {"issue": secret, "recommendation": secret, "targetAgent": secret}
    answer = {"verdict": "revise", "reasoning": secret, "corrections": [correction]}
    memory.review("design", secret, review=answer)
    assert "abc123" not in str([table.all() for table in store.tables])
