import json

import pytest

from reflexion import InvalidInput

PARTS = [
    {"task": "Parse the file", "successCriteria": "It parses.", "check": "true"},
    {"task": "Load the rows", "successCriteria": "They load."},
]


@pytest.fixture
def spent(memory):
    task_id = memory.start(
        "Import the file", "All rows load.", check="false", max_attempts=1
    ).task_id
    assert memory.evaluate(task_id, "All at once.").verdict == "escalate"
    return task_id


@pytest.mark.parametrize("spell", [dict, json.dumps])
def test_redefine_takes_new_criteria_and_keeps_the_history(memory, store, spent, spell):
    choice = {"option": "redefine", "successCriteria": "Valid rows load.", "check": "true"}
    reopened = memory.evaluate(spent, "Too strict.", escalation=spell(choice))
    assert (reopened.verdict, reopened.attempts_left) == ("retry", 1)
    assert "All at once." in reopened.buffer[0]
    assert store.tasks.get(spent).success_criteria == "Valid rows load."
    assert memory.stats().success_rate is None
    won = memory.evaluate(spent, "Skipped bad rows.")
    assert (won.verdict, won.attempt_number) == ("success", 2)


def test_break_down_makes_linked_subtasks_and_the_last_reopens_the_parent(memory, spent):
    split = memory.evaluate(spent, escalation={"option": "break down", "subtasks": PARTS})
    parse, load = (part.task_id for part in split.subtasks)
    assert (split.status, split.options) == ("broken_down", [])
    assert memory.evaluate(parse, "Used csv.").parent_id == spent
    with pytest.raises(InvalidInput, match=f"Finish or abandon {load} first"):
        memory.evaluate(spent, "All at once.")
    assert f"Now evaluate {spent}" in memory.evaluate(load, "Batches.", success=True).notes[0]
    again = memory.evaluate(spent, "Joined the parts.")
    assert again.attempt_number == 2
    assert [part.status for part in again.subtasks] == ["succeeded", "succeeded"]


def test_abandon_closes_the_task_and_its_parts(memory, spent):
    memory.evaluate(spent, escalation={"option": "break_down", "subTasks": PARTS})
    closed = memory.evaluate(spent, escalation="abandon")
    assert {closed.status, *(part.status for part in closed.subtasks)} == {"abandoned"}
    assert memory.stats().success_rate == 0
    with pytest.raises(InvalidInput, match=r"finished \(abandoned\)"):
        memory.evaluate(spent, escalation="abandon")


def test_an_attempt_that_comes_with_an_escalation_is_judged_first(memory):
    lost, won = (memory.start("Import", "It loads.").task_id for _ in range(2))
    closed = memory.evaluate(lost, "Once.", success=False, escalation="abandon")
    assert (closed.status, closed.attempt_number) == ("abandoned", 1)
    assert memory.evaluate(won, "Once.", success=True, escalation="abandon").verdict == "success"


@pytest.mark.parametrize(
    ("escalation", "advice"),
    [
        ("redefine", '{"option": "redefine", "successCriteria"'),
        ("break_down", '"subtasks": [{"task"'),
        ("give up", 'or "abandon"'),
        ({"successCriteria": "Less."}, '{"option": "redefine"'),
        ({"option": "abandon", "subtasks": PARTS}, 'must be "abandon"'),
        ({"option": "break_down", "subtasks": ["Parse"]}, "`successCriteria` is required"),
    ],
)
def test_an_incomplete_escalation_says_what_to_send(memory, spent, escalation, advice):
    with pytest.raises(InvalidInput) as raised:
        memory.evaluate(spent, escalation=escalation)
    assert advice in str(raised.value)


def test_a_genome_limits_the_options(memory, project):
    (project / "genome.json").write_text('{"maxAttempts": 1, "escalation": ["redefine"]}')
    task_id = memory.start("Import", "It loads.", genome="genome.json").task_id
    assert memory.evaluate(task_id, "Once.", success=False).options == ["redefine"]
    with pytest.raises(InvalidInput, match="does not offer abandon"):
        memory.evaluate(task_id, escalation="abandon")
