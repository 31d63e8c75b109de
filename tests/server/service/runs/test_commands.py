from datetime import timedelta

import pytest

from reflexion import InvalidInput, Reflexion, ReflexionError
from reflexion_store.records import now
from tests.support.samples import ERROR, LESSON, TASK, analysis

FAIL = "echo 'Error: port 8080 is already in use' >&2; exit 3"


def test_a_quiet_success_is_neutral_and_no_failure(memory):
    result = memory.terminal_exec("echo hello")
    assert (result.stdout, result.exit_code, result.heat.tier) == ("hello\n", 0, "neutral")
    assert (result.failure_id, memory.stats().total_failures) == (None, 0)


def test_a_failure_is_stored_once_however_often_it_is_rerun(memory, store):
    ids = {memory.terminal_exec(FAIL).failure_id for _ in range(3)}
    [failure] = store.failures.all()
    assert ids == {failure.id}
    assert (failure.exit_code, failure.error) == (3, "Error: port 8080 is already in use")


def test_the_same_error_under_another_task_is_another_failure(memory):
    first, again, other = (memory.terminal_exec(FAIL, task_id=task).failure_id for task in "aab")
    assert first == again != other


def test_a_failure_comes_back_with_its_lessons(memory, project):
    stored = memory.generate(TASK, ERROR, analysis=analysis())
    (project / "trace").write_text(ERROR)
    result = memory.terminal_exec("cat trace; exit 1")
    assert (result.lessons, result.matches[0].id) == ([LESSON], stored.reflection.id)
    assert memory.terminal_exec(FAIL).lessons == []


def test_a_bare_exit_code_recalls_nothing(memory):
    memory.generate(failure_id=memory.terminal_exec("exit 1").failure_id, analysis=analysis())
    assert memory.terminal_exec("false").lessons == []


def test_an_exit_code_that_is_an_answer_is_no_failure(memory):
    result = memory.terminal_exec("echo a | grep b")
    assert (result.exit_code, result.failure_id) == (1, None)


def test_a_failure_that_the_agent_reports_too_counts_once(memory, store):
    captured = memory.terminal_exec(FAIL)
    told = memory.generate("Start the shop", captured.stderr, analysis=analysis())
    assert told.failure_id == captured.failure_id
    assert [failure.task for failure in store.failures.all()] == ["Start the shop"]


def test_a_time_out_is_a_failure_with_what_was_printed(memory, store):
    result = memory.terminal_exec("echo started; sleep 30", timeout_ms=500)
    assert (result.timed_out, result.stdout) == (True, "started\n")
    assert "timed out" in store.failures.get(result.failure_id).error


def test_the_project_is_that_of_the_folder_it_ran_in(memory, store, tmp_path):
    result = memory.terminal_exec(FAIL, cwd=str(tmp_path))
    memory.generate(failure_id=result.failure_id, analysis=analysis())
    assert [each.project for each in store.reflections.all()] == [str(tmp_path.resolve())]


def test_a_command_inherits_everything_but_our_secrets(memory, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    monkeypatch.setenv("SHOP_MODE", "test")
    assert memory.terminal_exec('echo "$SHOP_MODE:$ANTHROPIC_API_KEY"').stdout == "test:\n"


def test_coverage_is_compared_with_the_same_commands_last_run(memory, project):
    tool = project / "coverage"
    deltas = []
    for missed, percent in (20, 80), (15, 85):
        table = f"Name Stmts Miss Cover\n-----\nTOTAL   100   {missed}   {percent}%"
        tool.write_text(f"#!/bin/sh\necho '{table}'\n")
        tool.chmod(0o755)
        deltas += [signal["delta"] for signal in memory.terminal_exec("./coverage report").signals]
    assert deltas == [None, 5]
    [cycle] = memory.history().cycles
    assert (cycle.commands, cycle.coverage_change) == (2, 5)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"cwd": "nowhere"}, "nowhere"),
        ({"shell": "nosh"}, "nosh"),
        ({"timeout_ms": 3_600_001}, "3600000"),
    ],
)
def test_a_missing_folder_or_shell_or_a_passed_limit_is_named(memory, options, named):
    with pytest.raises(InvalidInput, match=named):
        memory.terminal_exec("true", **options)


def test_the_terminal_can_be_switched_off(project):
    with Reflexion(terminal="off") as memory, pytest.raises(ReflexionError, match="switched off"):
        memory.terminal_exec("touch marker")
    assert not (project / "marker").exists()


def test_a_broken_store_does_not_lose_the_commands_output(project):
    (project / "broken.db").write_text("Not a database. " * 100)
    with Reflexion(db=project / "broken.db") as memory:
        result = memory.terminal_exec("echo hello")
    assert result.stdout == "hello\n"
    assert "may not be saved" in result.notes[0]


def test_runs_and_failures_that_led_nowhere_expire_after_30_days(memory, store):
    memory.terminal_exec(FAIL)
    reflected = memory.terminal_exec("echo 'Error: no such table'; exit 1").failure_id
    memory.generate(failure_id=reflected, analysis=analysis())
    reported = memory.generate(TASK, ERROR).failure_id
    for table in store.runs, store.failures, store.checks:
        for record in table.all():
            table.update(record, created_at=now() - timedelta(days=31))
    with Reflexion() as later:
        later.terminal_exec("true")
    assert {failure.id for failure in store.failures.all()} == {reflected, reported}
    assert (store.runs.count(), store.checks.count()) == (1, 0)
