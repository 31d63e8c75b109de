from datetime import timedelta

import pytest

from reflexion import InvalidInput, NotFound, Reflexion
from reflexion_store.records import now
from tests.support.samples import APPROACH, ERROR, LESSON, TASK, analysis, reply


def test_claude_writes_a_reflection_with_its_tags_and_link(memory, claude):
    claude.will_say(reply())
    result = memory.generate(TASK, ERROR, task_id="T-1", previous_attempts=["reinstalled"])
    reflection = result.reflection
    assert (result.status, result.cached) == ("stored", False)
    assert (reflection.lesson, reflection.next_time_approach) == (LESSON, APPROACH)
    assert (reflection.model, reflection.state) == ("claude-sonnet-5-6", "unverified")
    assert reflection.tags == ["reflexion", "root_cause:api_misuse", "task:T-1"]
    assert reflection.model_dump()["links"] == [
        {"type": "TRIGGERS", "from": result.failure_id, "to": reflection.id}
    ]
    assert ERROR in claude.prompts[0]
    assert "reinstalled" in claude.prompts[0]
    tokens = memory.stats().tokens
    assert (tokens.input, tokens.output, tokens.calls) == (100, 20, 1)


@pytest.mark.parametrize("answer", [reply(), analysis()], ids=["xml", "object"])
def test_with_no_key_the_caller_answers_the_prompt(memory, answer):
    asked = memory.generate(TASK, ERROR)
    assert (asked.status, asked.reflection) == ("needs_analysis", None)
    assert ERROR in asked.prompt
    assert "ANTHROPIC_API_KEY" in asked.notes[0]
    assert memory.stats().pending_failures == 1

    answered = memory.generate(failure_id=asked.failure_id[:8], analysis=answer)
    assert (answered.status, answered.reflection.model) == ("stored", "caller")
    assert (memory.stats().total_failures, memory.stats().pending_failures) == (1, 0)


def test_no_model_is_called_with_an_analysis_or_under_the_caller_backend(memory, claude):
    memory.generate(TASK, ERROR, analysis=analysis())
    with Reflexion(backend="caller") as frugal:
        assert frugal.generate("another task", ERROR).status == "needs_analysis"
    assert claude.requests == []


def test_an_analysis_with_no_lesson_still_saves_the_failure(memory):
    result = memory.generate(TASK, ERROR, analysis="It broke, I think.")
    assert result.status == "needs_analysis"
    assert "<lesson>" in result.notes[0]
    assert memory.list(pending=True).total == 1


def test_answering_twice_counts_once(memory):
    failure_id = memory.generate(TASK, ERROR).failure_id
    for _ in range(2):
        result = memory.generate(failure_id=failure_id, analysis=analysis())
    assert result.reflection.occurrences == 1


def test_telling_a_waiting_failure_again_does_not_double_it(memory):
    first = memory.generate(TASK, ERROR)
    assert memory.generate(TASK, ERROR, analysis=analysis()).failure_id == first.failure_id


def test_a_weak_reflection_is_kept_and_counted_but_not_recalled(memory):
    assert (
        memory.generate(TASK, ERROR, analysis=analysis(confidence=0.3)).status == "low_confidence"
    )
    assert memory.stats().total_reflections == 1
    assert memory.query(ERROR, min_relevance=0).matches == []

    assert memory.generate(TASK, ERROR, analysis=analysis(confidence=0.8)).status == "merged"
    assert memory.query(ERROR).applicable_lessons == [LESSON]


def test_a_success_is_noted_with_no_failure_and_no_model(memory, claude):
    worked = "Running the migrations in a transaction kept the deploy reversible."
    result = memory.generate("Deploy the schema change", what_worked=worked)
    assert (result.status, result.failure_id, result.reflection.links) == ("stored", None, [])
    assert memory.query(worked).applicable_lessons == [worked]
    assert (memory.stats().total_failures, claude.requests) == (0, [])


def test_a_cycle_is_the_given_one_or_the_tasks_or_the_next(memory, store):
    memory.generate("a", "Error: a", cycle=7, task_id="T")
    memory.generate("b", "Error: b")
    memory.generate("c", "Error: c", task_id="T")
    memory.generate("d", "Error: d", project="other")
    assert [failure.cycle for failure in store.failures.all()] == [7, 8, 7, 1]


def test_a_long_log_is_cut_to_its_error_and_the_prompt_stays_small(memory, store):
    noise = "compiling module\n" * 55_000
    attempts = ["tried this " * 500] * 100
    result = memory.generate(
        TASK, f"{noise}{ERROR}\n{noise}", code=noise, previous_attempts=attempts
    )
    assert "KeyError: 'cost'" in store.failures.get(result.failure_id).error
    assert "`error` was cut to 8,000 characters." in result.notes
    assert len(result.prompt) < 30_000


class TestMerging:
    @pytest.mark.parametrize(
        "same", [LESSON.upper(), "read the  payload’s real keys, before indexing into it"]
    )
    def test_a_known_lesson_gains_the_failure_and_its_role(self, memory, same):
        first = memory.generate(TASK, ERROR, analysis=analysis())
        other = "TypeError: Cannot read properties of undefined (reading 'sku')"
        second = memory.generate("Render", other, analysis=analysis(same), role="qa", task_id="T-2")
        assert (second.status, second.reflection.id) == ("merged", first.reflection.id)
        assert (second.reflection.occurrences, len(second.reflection.links)) == (2, 2)
        assert [match.task_id for match in memory.query(other, role="qa").matches] == ["T-2"]

    @pytest.mark.parametrize(
        "pair",
        [
            ("Do pin the version.", "Do not pin the version."),
            ("Use Python 3.1.", "Use Python 3.11."),
            ("Pass user_id.", "Pass user_ids."),
            ("Pass userId.", "Pass userid."),
            ("Require a < b.", "Require a > b."),
            ("Copy with cp -r.", "Copy with cp -R."),
        ],
    )
    def test_a_negation_a_version_or_a_name_makes_another_lesson(self, memory, pair):
        assert [memory.generate(TASK, ERROR, analysis=analysis(each)).status for each in pair] == [
            "stored"
        ] * 2

    def test_projects_do_not_share_a_lesson(self, memory):
        memory.generate(TASK, ERROR, analysis=analysis())
        assert memory.generate(TASK, ERROR, analysis=analysis(), project="other").status == "stored"


class TestCache:
    @pytest.fixture(autouse=True)
    def _first(self, memory, claude):
        claude.will_say(reply())
        memory.generate(TASK, ERROR)

    def test_another_process_reuses_the_reflection_for_a_moved_error(self, claude):
        with Reflexion() as other:
            again = other.generate(TASK, ERROR.replace("/srv", "/opt").replace("12", "40"))
        assert (again.status, again.cached, again.reflection.occurrences) == ("merged", True, 2)
        assert len(claude.requests) == 1

    @pytest.mark.parametrize(
        "change",
        [
            {"task": "Another task"},
            {"error": ERROR.replace("cost", "name")},
            {"previous_attempts": ["Read the keys"]},
            {"project": "other"},
        ],
    )
    def test_any_difference_is_a_new_question(self, memory, claude, change):
        assert not memory.generate(**{"task": TASK, "error": ERROR} | change).cached
        assert len(claude.requests) == 2

    def test_repeats_do_not_extend_the_hour_and_the_old_lesson_is_then_named(
        self, memory, claude, store
    ):
        memory.generate(TASK, ERROR)
        store.occurrences.update(
            store.occurrences.all()[0], created_at=now() - timedelta(minutes=61)
        )
        assert not memory.generate(TASK, ERROR).cached
        assert f">{LESSON}</earlier_lesson>" in claude.prompts[1]

    def test_a_retired_reflection_is_not_reused(self, memory):
        memory.retire(memory.list().reflections[0].id)
        again = memory.generate(TASK, ERROR)
        assert not again.cached
        assert "retired" in again.notes[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"error": ERROR}, "`task` is required"),
        ({"task": TASK}, "`error` is required"),
        ({"task": TASK, "error": "  "}, "`error` is empty"),
        ({"task": TASK, "error": "é" * (2**20 + 1)}, "`error` is over the limit of 2 MB"),
        (
            {"task": TASK, "error": ERROR, "previousAttempts": ["x"] * 101},
            "`previousAttempts`.*100",
        ),
        ({"task": TASK, "error": ERROR, "stacktrace": "x"}, "Did you mean `stackTrace`"),
        ({"task": TASK, "error": ERROR, "cycle": 10**30}, "`cycle`"),
        (
            {"task": TASK, "error": ERROR, "analysis": {"confidence": 1}},
            "`analysis.lesson` is required",
        ),
        (
            {"task": TASK, "error": ERROR, "analysis": analysis(confidence=7)},
            "`analysis.confidence`",
        ),
        ({"failure_id": "f_1", "error": ERROR}, "not both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(memory, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        memory.generate(**arguments)


def test_an_unknown_failure_is_named(memory):
    with pytest.raises(NotFound, match="f_123"):
        memory.generate(failure_id="f_123", analysis=analysis())


@pytest.mark.parametrize(
    "given",
    [
        {"lesson": LESSON, "rootCause": "cosmic rays"},
        {"lesson": LESSON, "root_cause": ["cosmic rays"]},
        f"<root_cause>cosmic rays</root_cause><lesson>{LESSON}</lesson>",
        'Here: {"lesson": "Wait.", "rootCause": "cosmic rays"}',
        None,
    ],
)
def test_an_unknown_root_cause_becomes_other_with_a_note(memory, claude, given):
    if not given:
        claude.will_say(f"<root_cause>cosmic rays</root_cause><lesson>{LESSON}</lesson>")
    result = memory.generate(TASK, ERROR, analysis=given)
    [note] = result.notes
    assert result.reflection.root_cause == "other"
    assert all(part in note for part in ("cosmic rays", "read as `other`", "api_misuse"))


@pytest.mark.parametrize("cause", ["other", "Other: unclear", "API misuse", "", None])
def test_a_known_or_unstated_root_cause_needs_no_note(memory, cause):
    assert memory.generate(TASK, ERROR, analysis={"lesson": LESSON, "rootCause": cause}).notes == []


@pytest.mark.parametrize("success", [True, False])
def test_an_attempts_unknown_root_cause_is_noted_too(memory, success):
    task = memory.start(task=TASK, success_criteria="It works.")
    given = {"lesson": LESSON, "rootCause": "luck"}
    result = memory.evaluate(
        task.task_id, attempt="Tried.", success=success, reason="Seen.", analysis=given
    )
    assert sum('"luck" is not known' in note for note in result.notes) == 1
