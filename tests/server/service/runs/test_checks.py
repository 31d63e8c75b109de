"""Lessons against what really happens to a check. tests/e2e does the same with real pytest."""

import shlex
import sys

import pytest

from reflexion import Reflexion
from tests.support.samples import LESSON, analysis

CHECK = f"{shlex.quote(sys.executable)} -S check.py"
BROKEN, FIXED = "print({'price': 2}['cost'])\n", "print({'price': 2}['price'])\n"


@pytest.fixture
def source(project):
    (project / "check.py").write_text(BROKEN)
    return project / "check.py"


def fail_and_reflect(memory, lesson=LESSON):
    failure_id = memory.terminal_exec(CHECK).failure_id
    return memory.generate(failure_id=failure_id, analysis=analysis(lesson)).reflection.id


def state(memory, reflection_id):
    return memory.show(reflection_id).reflection.state


def test_a_fix_verifies_the_lesson_in_hand_and_the_story_tells_how(memory, source):
    reflection_id = fail_and_reflect(memory)
    for command in ("ls", "cat check.py", "touch ../marker"):
        memory.terminal_exec(command)
    source.write_text(FIXED)
    assert memory.terminal_exec(f"{CHECK} 2>&1 | tail -5").verified == [reflection_id]

    story = memory.show(reflection_id)
    [fix] = story.fixes
    assert (fix.commands, fix.files) == ([], ["check.py"])
    assert f"+{FIXED.strip()}" in fix.diff
    assert (story.reflection.state, story.times_helped) == ("verified", 1)
    assert {link.type for link in story.links} == {"TRIGGERS", "VERIFIES"}
    assert "passed after a fix" in story.events[0].cause


def test_a_lesson_written_after_the_fix_carries_it_but_is_unverified(memory, source):
    failure_id = memory.terminal_exec(CHECK).failure_id
    source.write_text(FIXED)
    memory.terminal_exec(CHECK)
    assert FIXED.strip() in memory.generate(failure_id=failure_id).prompt
    reflection = memory.generate(failure_id=failure_id, analysis=analysis()).reflection
    assert (reflection.state, len(memory.show(reflection.id).fixes)) == ("unverified", 1)


def test_a_failure_that_returns_is_told_its_fix_though_nobody_reflected(memory, source):
    memory.terminal_exec(CHECK)
    source.write_text(FIXED)
    memory.terminal_exec(CHECK)
    source.write_text(BROKEN)
    again = memory.terminal_exec(CHECK)
    assert FIXED.strip() in again.lessons[0]
    assert memory.query(again.stderr).suggested_approaches == again.lessons


def test_a_lesson_shown_to_another_agent_is_verified_by_its_fix(memory, source):
    reflection_id = fail_and_reflect(memory)
    with Reflexion() as other:
        assert other.terminal_exec(CHECK).lessons == [LESSON]
        source.write_text(FIXED)
        other.terminal_exec(CHECK)
    assert state(memory, reflection_id) == "verified"


def test_an_edit_that_was_followed_by_the_same_failure_is_not_the_fix(memory, source, tmp_path):
    luck = tmp_path / "luck"
    code = f"import os\nif not os.path.exists({str(luck)!r}): raise TimeoutError('timed out')\n"
    source.write_text(code)
    reflection_id = fail_and_reflect(memory)
    source.write_text(f"{code}# A useless edit.\n")
    memory.terminal_exec(CHECK)
    luck.touch()
    assert "flaky" in memory.terminal_exec(CHECK).notes[0]
    assert state(memory, reflection_id) == "unverified"
    assert memory.show(reflection_id).failures[0].flaky


def test_a_pass_while_another_agent_changed_the_folder_is_no_fix(memory, source, store):
    reflection_id = fail_and_reflect(memory)
    memory.terminal_exec("sed -i.bak s/cost/price/ check.py", role="intruder")
    assert "Another agent" in memory.terminal_exec(CHECK).notes[0]
    assert (state(memory, reflection_id), store.fixes.count()) == ("unverified", 0)


def test_another_agents_pass_proves_nothing(memory, source):
    reflection_id = fail_and_reflect(memory)
    source.write_text(FIXED)
    memory.terminal_exec(CHECK, role="qa")
    assert state(memory, reflection_id) == "unverified"


def test_a_fix_never_shows_an_env_file_or_a_secret(memory, source, project, store):
    memory.terminal_exec(CHECK)
    (project / ".env").write_text("SHOP_MODE=private-setting\n")
    source.write_text("password = 'Zq7xW2mK9pL4'\n")
    memory.terminal_exec(CHECK)
    [fix] = store.fixes.all()
    assert "password" in fix.diff
    assert "Zq7x" not in fix.diff
    assert "private-setting" not in fix.diff


class TestDisputes:
    @pytest.fixture
    def disputed(self, memory, source):
        reflection_id = fail_and_reflect(memory)
        for task_id in ("a", "a", "a", "b"):
            memory.terminal_exec(CHECK, task_id=task_id)
        assert state(memory, reflection_id) == "unverified"
        memory.terminal_exec(CHECK, task_id="c")
        return reflection_id

    def test_three_separate_tasks_with_no_fix_dispute_a_lesson(self, memory, disputed):
        assert memory.stats().by_state["disputed"] == 1
        assert "no fix" in memory.show(disputed).events[0].cause

    def test_it_is_named_in_the_next_prompt_and_the_answer_supersedes_it(self, memory, disputed):
        failed = memory.terminal_exec(CHECK)
        assert (
            f'id="{disputed}" state="disputed"'
            in memory.generate(failure_id=failed.failure_id).prompt
        )
        better = memory.generate(
            failure_id=failed.failure_id, analysis=analysis("Use price.")
        ).reflection
        assert ("SUPERSEDES", disputed) in [(link.type, link.to_id) for link in better.links]
        assert memory.query(failed.stderr).applicable_lessons == ["Use price."]

    def test_a_fix_ends_the_dispute(self, memory, source, disputed):
        source.write_text(FIXED)
        memory.terminal_exec(CHECK)
        assert state(memory, disputed) == "verified"

    def test_helpful_feedback_ends_the_dispute_but_verifies_nothing(self, memory, disputed):
        assert memory.feedback(disputed, "helpful").state == "unverified"


def test_wrong_feedback_retires_a_lesson_until_a_person_restores_it(memory, source):
    reflection_id = fail_and_reflect(memory)
    assert memory.feedback(reflection_id, "wrong", note="It was the cache.").state == "retired"
    failed = memory.terminal_exec(CHECK)
    assert failed.lessons == []
    source.write_text(FIXED)
    assert memory.terminal_exec(CHECK).verified == []
    assert memory.feedback(reflection_id, "helpful").state == "retired"
    assert "It was the cache." in memory.show(reflection_id).events[-1].cause

    assert memory.restore(reflection_id).state == "unverified"
    assert memory.query(failed.stderr).applicable_lessons == [LESSON]
