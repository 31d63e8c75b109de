from tests.support.cli import cli, cli_json
from tests.support.histories import (
    CHECK,
    COVERAGE,
    accept_coverage,
    backup,
    bytes_on_disk,
    live_a_past,
    verify,
)
from tests.support.samples import ERROR, LESSON, TASK, analysis


def forget(record_id):
    return cli_json("forget", record_id, "--yes")


def assert_gone(store, *texts):
    exported, on_disk = backup(), bytes_on_disk(store)
    assert [text for text in texts if text in exported or text.encode() in on_disk] == []


def test_a_reflection_goes_with_its_failure_fix_and_runs_down_to_the_bytes(memory, store):
    past = live_a_past(memory)
    story = memory.show(past.verified)
    assert b"ready is missing" in bytes_on_disk(store)
    removed = forget(past.verified)["removed"]
    assert removed == {"reflections": 1, "occurrences": 1, "failures": 1, "fixes": 1, "runs": 2}
    assert_gone(store, past.verified, story.failures[0].id, "ready is missing", "the marker")
    assert not memory.query("FileNotFoundError: ready is missing").matches
    assert memory.query(ERROR).applicable_lessons == [LESSON]
    assert store.db.problems() == []


def test_a_failure_that_another_reflection_explains_stays(memory):
    first = memory.generate(TASK, ERROR, analysis=analysis("Guess the key."))
    memory.generate(failure_id=first.failure_id, analysis=analysis())
    assert "failures" not in forget(first.reflection.id)["removed"]
    assert memory.query(ERROR).applicable_lessons == [LESSON]


def test_a_reflection_outlives_one_of_its_failures_but_not_the_last(memory, store):
    first = memory.generate(TASK, ERROR, analysis=analysis())
    error = "LookupError: no customer Zebulon"
    second = memory.generate("Bill Zebulon", error, analysis=analysis(), task_id="billing")
    forget(second.failure_id)
    assert_gone(store, "Zebulon", "billing", second.failure_id)
    assert memory.query(ERROR).matches[0].occurrences == 1
    assert forget(first.failure_id)["removed"]["reflections"] == 1
    assert_gone(store, LESSON)


def test_a_failure_that_is_still_watched_is_watched_no_longer(memory, store):
    forget(memory.terminal_exec(CHECK).failure_id)
    assert_gone(store, "ready is missing")


def test_the_evidence_for_another_reflection_stays(memory, project):
    helper = verify(memory)
    (project / "ready").unlink()
    failure = memory.terminal_exec(CHECK).failure_id
    other = memory.generate(failure_id=failure, analysis=analysis("Try again.")).reflection.id
    memory.terminal_exec("touch ready")
    memory.terminal_exec(CHECK)
    assert forget(other)["removed"] == {"reflections": 1, "occurrences": 1}
    assert [fix.worked for fix in memory.show(helper).fixes] == [2]


def test_attempts_and_reviews_lose_what_they_said_of_it(memory, store):
    live_a_past(memory)
    forget(store.reflections.newest(lesson="Name the encoding.").id)
    corrected = store.reviews.all()[0].corrections[0].reflection_id
    forget(corrected)
    assert_gone(store, "UnicodeDecodeError", "Opened it as ASCII", corrected, "Fit on train")
    assert (store.tasks.count(), store.attempts.count()) == (1, 1)


def test_a_member_leaves_its_pattern_and_the_lesson_with_its_wording_is_named(memory, store):
    members, lesson = accept_coverage(memory, text=COVERAGE[0])
    memory.stats()
    note = forget(members[0])["notes"][0]
    assert f"the same words by {lesson}" in note
    assert_gone(store, members[0])
    assert memory.query(COVERAGE[0]).matches[0].id == lesson
    forget(lesson)
    assert_gone(store, COVERAGE[0])


def test_a_forgotten_lesson_is_not_offered_again_and_its_members_stay(memory):
    _, lesson = accept_coverage(memory, text="Cover every branch.")
    assert "No lesson has the id" in cli("forget", "L0", "--yes", exit_code=1).stderr
    forget(lesson)
    assert memory.playbook().lessons == 0
    assert memory.patterns(threshold=0, status="rejected").patterns
    assert memory.stats().total_reflections == len(COVERAGE)
