from pathlib import Path

from reflexion import Reflexion
from tests.support.cli import cli, cli_json
from tests.support.histories import accept_coverage
from tests.support.themes import remember_theme

RULE = "Run the linter first."


def test_list_shows_pinned_lessons_and_then_accepted_ones(memory):
    memory.pin(RULE)
    memory.pin("Another project's rule.", project="other")
    assert cli("list").stdout.split()[3:] == ["L001", "pinned", *RULE.split()]

    remember_theme(memory)
    memory.accept(memory.patterns(threshold=0).patterns[0].id)
    assert [each["id"] for each in cli_json("list")["lessons"]] == ["L001", "L003"]
    assert "1 of 3 lessons" in cli("list", "--limit", 1, "--scope", "all").stdout
    assert cli_json("list", "--role", "qa")["lessons"] == []


def test_unpinning_keeps_the_words_and_restoring_pins_them_again(memory):
    memory.pin(RULE)
    assert "`reflexion restore L001` brings it back" in cli("unpin", "L001").stdout
    assert (memory.briefing().text, memory.query(RULE).matches) == ("", [])
    assert memory.show("L001").lesson.text == RULE

    memory.restore("L001")
    assert [each.id for each in memory.briefing().pinned] == ["L001"]
    assert not memory.unpin("L001").lesson.pinned
    assert memory.pin(RULE).lesson.id == "L001"
    assert RULE in memory.briefing().text


def test_an_accepted_lesson_is_still_told_when_it_is_unpinned(memory):
    _, lesson = accept_coverage(memory, text=RULE)
    memory.pin(lesson)
    assert "Every conversation starts" in memory.unpin(lesson).notes[0]
    assert RULE in memory.briefing().text


def test_rejecting_a_pattern_keeps_the_words_that_it_was_accepted_with(memory):
    accept_coverage(memory, text=RULE)
    [pattern] = memory.patterns(threshold=0, status="accepted").patterns
    memory.reject(pattern.id)
    assert RULE not in memory.briefing().text
    assert memory.accept(pattern.id).lesson.text == RULE
    assert RULE in memory.briefing().text


def test_no_id_is_given_again_after_its_lesson_is_forgotten_or_merged(memory):
    memory.forget(memory.pin("Be brief.").lesson.id)
    memory.prune(older_than="0")
    assert memory.pin(RULE, project="shop").lesson.id == "L002"
    assert memory.pin(RULE, project="old-shop").lesson.id == "L003"
    memory.merge_projects("old-shop", "shop")
    assert memory.pin("Be kind.").lesson.id == "L004"


def test_a_backup_carries_the_ids_that_were_given_and_takes_none_that_was(memory, new_location):
    memory.pin(RULE)
    memory.pin("Be brief.")
    memory.export_file("both.jsonl")
    memory.forget("L002")
    memory.export_file("one.jsonl")
    assert "brief" not in Path("one.jsonl").read_text()

    with Reflexion(db=new_location()) as new:
        new.import_file("one.jsonl")
        assert new.pin("Be kind.").lesson.id == "L003"
    with Reflexion(db=new_location()) as other:
        other.forget(other.pin("Be kind.").lesson.id)
        other.pin("Be quick.")
        assert other.import_file("one.jsonl").notes == ["L001 was taken, so that lesson is L003."]
        other.forget("L002")
    memory.import_file("both.jsonl")
    assert memory.show("L002").lesson.text == "Be brief."


def test_a_merge_does_not_lose_a_pin_to_its_unpinned_twin(memory):
    memory.unpin(memory.pin(RULE, project="shop").lesson.id)
    memory.pin(RULE, project="old-shop")
    memory.merge_projects("old-shop", "shop")
    assert RULE in memory.briefing(project="shop").text
