"""Each kind of lesson through each action, and what every door then tells an agent."""

import pytest

from reflexion import InvalidInput
from tests.support.cli import cli
from tests.support.samples import analysis

ERROR = "ModuleNotFoundError: No module named 'shop'"
JOB = "python3 report.py"
OLD, NEW = "PYTHONPATH=src", "pip install -e ."
WORDS = f"When the module shop is missing, run the report with `{OLD}`."
EDITED = f"When the module shop is missing, run `{NEW}` first."


def reflection(memory, session):
    return memory.generate("Report", ERROR, analysis={"lesson": WORDS}).reflection.id


def fix(memory, session):
    first = session.another("first")
    first.fail(ERROR, JOB)
    first.succeed(f"{OLD} {JOB}")
    return memory.list().fixes[0].id


def words(memory, session):
    return memory.pin(f"{WORDS} {ERROR}").lesson.id


def pinned(source):
    return lambda memory, session: memory.pin(source(memory, session)).lesson.id


KINDS = {
    "a reflection": reflection,
    "a fix": fix,
    "pinned words": words,
    "a pinned reflection": pinned(reflection),
    "a pinned fix": pinned(fix),
}
# An action, and for each kind in that order: the words at the failure, and those in the briefing.
ACTIONS = {
    "nothing": (lambda m, id: m.restore(id), ["old -", "old -", "old old", "old old", "old old"]),
    "edit": (
        lambda m, id: m.edit(id, lesson=f"{EDITED} {ERROR}"),
        ["new -", "new -", "new new", "new new", "new new"],
    ),
    "retire": (lambda m, id: m.retire(id), ["- -", "- -", "- -", "old -", "old -"]),
    "restore": (
        lambda m, id: m.retire(id) and m.restore(id),
        ["old -", "old -", "old old", "old old", "old old"],
    ),
    "forget": (lambda m, id: m.forget(id), ["- -", "- -", "- -", "old -", "old -"]),
    "wrong": (lambda m, id: m.feedback(id, "wrong"), ["- -", "- -", "old old", "- -", "- -"]),
    "helpful": (
        lambda m, id: m.feedback(id, "helpful"),
        ["old -", "old -", "old old", "old old", "old old"],
    ),
    "pin": (lambda m, id: m.pin(id), ["old old"] * 5),
    "share": (lambda m, id: m.share(id), ["old -", "old -", "old old", "old old", "old old"]),
}


def said_in(text):
    return {(True, False): "old", (False, True): "new", (False, False): "-"}[
        OLD in text, NEW in text
    ]


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_door_says_what_the_action_answered(memory, session, kind, action):
    act, expected = ACTIONS[action]
    answer = " ".join(act(memory, KINDS[kind](memory, session)).notes)
    at_failure, briefed = expected[list(KINDS).index(kind)].split()

    recalled = memory.query(ERROR)
    run = memory.terminal_exec("python3 -c 'import shop'") if kind != "a fix" else None
    told = [
        session.another("a").fail(ERROR, JOB),
        " ".join([*recalled.applicable_lessons, *(each.text for each in recalled.fixes)]),
        cli("query", ERROR).stdout,
        *([" ".join(run.lessons)] if run and "fix" not in kind else []),
    ]
    if (kind, action) != ("pinned words", "share"):  # A file with no error is only briefed.
        assert set(map(said_in, told)) == {at_failure}
    assert {said_in(session.another("b").start()), said_in(memory.briefing().text)} == {briefed}
    assert ("No agent is told it" in answer) == (at_failure == briefed == "-")
    if action != "share":
        assert ("Every conversation starts with it" in answer) == (briefed != "-")
        assert said_in(answer) == at_failure


@pytest.mark.parametrize("source", [reflection, fix])
def test_a_pin_follows_its_source_until_it_is_edited(memory, session, source):
    pin = memory.pin(source := source(memory, session)).lesson.id
    memory.edit(source, lesson=EDITED)
    assert said_in(memory.briefing().text) == "new"
    memory.retire(source)
    assert (memory.briefing().text, memory.show(pin).lesson.retired) == ("", True)
    memory.restore(pin)
    assert memory.query(ERROR).suggested_approaches or memory.query(ERROR).matches
    memory.edit(pin, lesson="Ask first.")
    memory.retire(source)
    assert "Ask first." in memory.briefing().text


@pytest.mark.parametrize("source", [reflection, fix])
def test_forgetting_a_source_takes_its_pin_and_names_its_file(memory, session, source):
    memory.pin(source := source(memory, session))
    memory.share(source)
    forgotten = memory.forget(source)
    assert forgotten.removed["lessons"] == 1
    assert "still told .reflexion/lessons/" in forgotten.notes[0]


def test_retiring_a_pin_leaves_its_verified_source_in_the_briefing(memory, session):
    source = reflection(memory, session)
    session.fail(ERROR, JOB)
    session.succeed(f"{OLD} {JOB}")
    assert "Every conversation starts" in memory.retire(memory.pin(source).lesson.id).notes[0]
    assert WORDS in memory.briefing().text


def test_fixes_that_say_one_sentence_are_retired_together_and_so_is_a_later_one(memory, session):
    for name in ("yaml", "toml", "six"):
        session.fail(f"No module named '{name}'", "pytest")
        session.succeed("uv sync && pytest")
        if name == "toml":
            assert "No agent is told it" in memory.retire(memory.list().fixes[0].id).notes[0]
    assert [each.retired for each in memory.list().fixes] == [True] * 3


def test_a_person_can_word_a_fix_that_is_withheld(memory, session):
    session.fail("error: the totals differ", "./check")
    session.succeed("npm run db:reset && ./check")
    memory.edit(memory.list().fixes[0].id, lesson="Reset only the local database.")
    assert "local database" in session.another().fail("error: the totals differ", "./check")


def test_a_file_is_shown_and_is_changed_only_in_the_file(memory, session):
    [file] = memory.share(reflection(memory, session)).files
    session.fail(ERROR, JOB)
    assert [each.moment for each in memory.show(file.id).showings] == ["failure"]
    for act, _ in (ACTIONS[each] for each in ACTIONS if each != "share"):
        with pytest.raises(InvalidInput, match="Edit or delete the file"):
            act(memory, file.id)


def test_a_pin_that_does_not_fit_says_so_and_none_is_cut(memory):
    answers = [memory.pin(f"Rule {n}: {'be careful ' * 44}now.").notes[0] for n in range(4)]
    assert [each.startswith("Every conversation") for each in answers] == [True, True, True, False]
    assert "…" not in memory.briefing().text


class TestTheLedger:
    @pytest.mark.parametrize(
        ("lesson", "then", "applied", "state"),
        [
            (WORDS, f"{OLD} {JOB}", "yes", "verified"),
            (WORDS, f"pip install shop && {JOB}", "no", "unverified"),
            ("Install the missing module shop.", f"pip install shop && {JOB}", "yes", "verified"),
            ("Reboot when a module is missing.", f"uv sync && {JOB}", "unknown", "unverified"),
        ],
    )
    def test_only_a_lesson_that_was_applied_is_verified_or_saves(
        self, memory, session, lesson, then, applied, state
    ):
        for _ in range(5):  # The first time, the cause costs five commands.
            session.fail(ERROR, JOB)
        id = memory.generate("Report", ERROR, analysis={"lesson": lesson}).reflection.id
        session.another().fail(ERROR, JOB)
        session.another().succeed(then)
        story, advice = memory.show(id), memory.stats().advice
        assert [(each.applied, each.passed) for each in story.showings] == [(applied, True)]
        gain = (1, 4) if applied == "yes" else (0, 0)
        assert (story.reflection.state, advice.helped, advice.commands_saved) == (state, *gain)
        assert ("not applied" in cli("show", id).stdout) == (applied == "no")

    @pytest.mark.parametrize(("line", "state"), [(f"{OLD} {JOB}", "disputed"), (JOB, "unverified")])
    def test_a_lesson_is_disputed_if_it_fails_and_not_if_it_is_ignored(
        self, memory, session, line, state
    ):
        id = reflection(memory, session)
        for each in map(session.another, "abcd"):
            each.fail(ERROR, JOB)
            each.fail(ERROR, line)
        assert memory.show(id).reflection.state == state

    @pytest.mark.parametrize("kind", ["pinned words", "a pinned reflection"])
    def test_a_pin_that_is_told_in_vain_is_flagged_and_still_told(self, memory, session, kind):
        id = KINDS[kind](memory, session)
        for each in map(session.another, "abcde"):
            assert OLD in each.start()
            assert OLD not in each.fail(ERROR, JOB)
        assert memory.show(id).lesson.disputed
        assert "disputed" in cli("list").stdout


def test_a_notes_next_time_is_told(memory):
    note = analysis("Tag a release before you publish it.") | {"nextTimeApproach": "Run make tag."}
    memory.generate("Publish", what_worked="Tag a release before you publish it.", analysis=note)
    assert memory.query("tag a release before you publish").suggested_approaches == [
        "Run make tag."
    ]


def test_a_lesson_for_a_failure_with_no_output_is_told_to_its_job(memory, session):
    session.fail("", "./smoke.sh")
    [failure] = memory.list(pending=True).failures
    memory.generate(failure_id=failure.id, analysis={"lesson": "Start the mock server first."})
    assert "mock server" in session.another().fail("", "./smoke.sh -v")
    assert session.another("c").fail("", "./other.sh") == ""
