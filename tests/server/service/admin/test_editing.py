import pytest

from tests.support.cli import cli, cli_json
from tests.support.histories import COVERAGE, accept_coverage, backup
from tests.support.samples import ERROR, LESSON, TASK, analysis

NEW = "Validate warehouse orders against their schema."


@pytest.fixture
def reflection(memory):
    return memory.generate(TASK, ERROR, analysis=analysis()).reflection.id


def test_an_edit_reaches_recall_tags_merging_and_the_story(memory, reflection):
    assert memory.query("payload indexing").matches
    cli("edit", reflection[:8], "--lesson", NEW, "--root-cause", "type_mismatch")
    assert memory.query(NEW, root_cause="type_mismatch").applicable_lessons == [NEW]
    assert not memory.query("payload indexing").matches
    story = memory.show(reflection)
    assert "root_cause:type_mismatch" in story.reflection.tags
    assert "root_cause:api_misuse" not in story.reflection.tags
    assert story.events[0].cause == "edited by hand (lesson, rootCause)"
    assert memory.generate(TASK, "Another error", analysis=analysis(NEW)).status == "merged"


def test_an_edit_is_redacted_and_an_empty_text_clears_a_field(reflection):
    flags = ["--next-time-approach", "Set API_KEY=abc123def456", "--why-it-failed", ""]
    edited = cli_json("edit", reflection, *flags)["reflection"]
    assert (edited["nextTimeApproach"], edited["whyItFailed"]) == ("Set API_KEY=[REDACTED]", "")


def test_an_edit_that_changes_nothing_leaves_no_trace(reflection):
    before = backup()
    assert cli_json("edit", reflection, "--lesson", LESSON)["changed"] == []
    assert backup() == before


def test_an_edit_into_another_reflections_lesson_merges_the_two(memory, reflection):
    members, lesson = accept_coverage(memory)
    edited = cli_json("edit", members[0], "--lesson", LESSON)
    assert (edited["id"], edited["reflection"]["occurrences"]) == (reflection, 2)
    assert reflection in [each.id for each in memory.show(lesson).members]
    mentions = [line for line in backup().splitlines() if members[0] in line]
    assert ["merged into this" in line for line in mentions] == [True]


def test_a_lesson_is_still_found_when_the_member_that_worded_it_is_edited(memory):
    members, lesson = accept_coverage(memory, text=COVERAGE[0])
    cli("edit", members[0], "--lesson", NEW)
    for other in members[1:]:
        memory.retire(other)
    assert memory.query(COVERAGE[0]).matches[0].id == lesson


def test_an_accepted_lesson_can_be_reworded_and_made_global(memory):
    _, lesson = accept_coverage(memory)
    cli("edit", lesson, "--lesson", NEW, "--global")
    assert NEW in memory.playbook().text
    for query in (NEW, COVERAGE[1]):
        assert memory.query(query, project="unrelated").applicable_lessons[0] == NEW
    cli("edit", lesson, "--no-global")
    assert not memory.query(COVERAGE[1], project="unrelated").matches


def test_two_accepted_lessons_cannot_be_made_equal(memory, store):
    _, lesson = accept_coverage(memory)
    store.lessons.add(store.lessons.get(lesson).model_copy(update={"id": "L002", "text": NEW}))
    before = backup()
    assert "L002 says this already" in cli("edit", lesson, "--lesson", NEW, exit_code=2).stderr
    assert backup() == before


def test_a_wrong_edit_is_refused_with_its_reason(memory, reflection):
    failure = memory.show(reflection).failures[0].id
    refusals = {
        "is a failure": (failure, "--lesson", NEW),
        "has no `theme`": (reflection, "--theme", "keys"),
        "`lesson` is empty": (reflection, "--lesson", ""),
        "`confidence`": (reflection, "--confidence", "7"),
    }
    for reason, arguments in refusals.items():
        assert reason in cli("edit", *arguments, exit_code=2).stderr


def test_an_edit_says_that_a_low_confidence_silences_the_lesson(reflection):
    assert "No agent is told it" in cli_json("edit", reflection, "--confidence", 0.4)["notes"][0]


def test_a_pin_follows_its_reflection_into_a_merge(memory):
    first = memory.generate(TASK, ERROR, analysis=analysis()).reflection.id
    other = memory.generate("Release", what_worked="Tag first.").reflection.id
    pinned = memory.pin(first).lesson.id
    memory.edit(first, lesson="Tag first.")
    assert memory.unpin(other).lesson.id == pinned


def test_a_retired_lesson_is_told_nowhere_until_it_is_restored_or_pinned(memory):
    _, lesson = accept_coverage(memory, text=NEW, is_global=True)

    def told():
        asked = [
            memory.query(text, project=name) for text in (NEW, COVERAGE[0]) for name in (None, "x")
        ]
        return [NEW in str(each) for each in (*asked, memory.briefing(), memory.playbook())]

    for bring_back in (memory.restore, memory.pin):
        assert memory.retire(lesson).state == "retired"
        assert not any(told())
        bring_back(lesson)
        assert all(told())
