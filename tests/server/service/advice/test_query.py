import json

import pytest

from reflexion import Reflexion
from tests.support.samples import APPROACH, ERROR, LESSON, TASK, analysis


@pytest.fixture
def stored(memory):
    attempts = ["Reinstalled the package"]
    return memory.generate(
        TASK, ERROR, analysis=analysis(), previous_attempts=attempts, task_id="T"
    )


def test_a_similar_failure_gets_the_three_lists(memory, stored):
    recalled = memory.query(ERROR.replace("prices.py", "cart.py").replace("total", "subtotal"))
    assert recalled.applicable_lessons == [LESSON]
    assert recalled.suggested_approaches == [APPROACH]
    assert recalled.approaches_to_avoid == ["Reinstalled the package"]
    assert [(match.id, match.task_id) for match in recalled.matches] == [
        (stored.reflection.id, "T")
    ]


def test_an_unrelated_failure_gets_silence_unless_the_nearest_is_asked_for(memory, stored):
    unrelated = "nvidia-smi has failed because it couldn't communicate with the driver"
    assert memory.query(unrelated).model_dump(exclude={"notes", "semantic"}) == {
        "applicableLessons": [],
        "suggestedApproaches": [],
        "approachesToAvoid": [],
        "matches": [],
        "fixes": [],
    }
    assert memory.query(unrelated, min_relevance=0).applicable_lessons == [LESSON]


@pytest.mark.parametrize(
    "options", [{"role": "qa"}, {"root_cause": "other"}, {"project": "other"}], ids=str
)
def test_a_filter_leaves_out_what_it_should(memory, stored, options):
    assert memory.query(ERROR, **options).matches == []


def test_high_confidence_only_starts_at_0_8(memory):
    for confidence in (0.79, 0.8):
        memory.generate(TASK, ERROR, analysis=analysis(f"At {confidence}.", confidence=confidence))
    assert memory.query(ERROR, high_confidence_only=True).applicable_lessons == ["At 0.8."]


def test_what_worked_is_suggested_in_place_of_the_plan(memory):
    memory.generate(TASK, ERROR, analysis=analysis(), what_worked="Renamed cost to price.")
    assert memory.query(ERROR).suggested_approaches == ["Renamed cost to price."]


def test_with_no_project_every_project_is_searched_and_named(stored, project, home):
    with Reflexion(cwd=home) as desktop:
        assert [match.project for match in desktop.query(ERROR).matches] == [str(project)]
        desktop.generate("t", "Error: elsewhere", analysis=analysis("Another."))
        assert desktop.list().reflections[0].project == "default"


def test_a_default_answer_is_under_2500_characters_and_lessons_are_cut_last(memory):
    lessons = [f"Lesson {n}: " + "check the keys first, " * 12 + "always." for n in range(5)]
    for lesson in lessons:
        wordy = analysis(lesson, nextTimeApproach=f'{lesson} "Then"\n' * 6)
        attempts = [f"{n} {lesson}" for n in range(9)]
        memory.generate(TASK, ERROR, analysis=wordy, previous_attempts=attempts, task_id=lesson[:8])
    recalled = memory.query(ERROR)
    assert len(json.dumps(recalled.model_dump(mode="json"))) < 2500
    assert len(set(recalled.applicable_lessons) & set(lessons)) == 3
    assert "cut" in recalled.notes[-1]


def test_a_bare_comparison_is_an_error_of_its_own(memory):
    memory.generate(TASK, "AssertionError: 1 != 2", analysis=analysis())
    assert memory.query("AssertionError: 1 != 2").applicable_lessons == [LESSON]


def test_an_edited_note_no_longer_suggests_what_it_first_said(memory):
    noted = memory.generate("Release", what_worked="Deploy on Fridays.").reflection
    memory.edit(noted.id, lesson="Never deploy on Fridays.")
    assert memory.query("deploy Fridays").suggested_approaches == ["Never deploy on Fridays."]
