"""The causes that wait, the ways to reflect on them, and who is told the lessons."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reflexion.mcp.resources import fill
from reflexion_store import InvalidInput
from tests.support.cli import cli, cli_json, cli_process
from tests.support.logs import Transcript
from tests.support.samples import CHECKOUT, ERROR, analysis, reply
from tests.support.waiting import eventually

LESSON = "The feed's column is `price`; `cost` exists only in the archive."
DECLINE = "<no_lesson>It was a slip.</no_lesson>"


def comes_back(session, error=ERROR, times=2, first=0):
    for number in range(first, first + times):
        session.another(f"{number} {error[-20:]}").fix(error, text=f"{number} {error[-20:]}\n")


@pytest.fixture
def three_wait(session):
    for times, name in enumerate(("tax", "size", "cost"), 2):
        comes_back(session, f"KeyError: '{name}'", times)


def test_a_cause_waits_once_it_came_back_or_cost_a_long_struggle(session, memory):
    session.fix()
    assert memory.generate(next=True).status == "nothing_waiting"
    session.another().fix(text="other\n")
    for _ in range(10):
        session.fail("FAILED tests/test_a.py::test_total", "pytest")
    for each in ("three", "four"):
        session.another(each).fail("FAILED tests/test_a.py::test_other", "pytest")
        session.another(each).fail("", "false")
    first = memory.generate(next=True)
    assert (first.status, first.remaining, "test_total" in first.prompt) == (
        "needs_analysis",
        2,
        True,
    )
    assert "2 causes wait for a lesson. Run `reflexion reflect`" in cli("stats").stdout
    assert "2 causes wait" in cli("patterns").output


def test_a_lesson_rests_on_three_episodes_and_is_told_in_place_of_fixes(session, memory, store):
    error = "ModuleNotFoundError: No module named 'feeds'"
    for number in range(4):
        agent = session.another(f"{number}")
        agent.fail(f"{'Loading. ' * number}\n{error}")
        agent.succeed("uv sync")
        agent.succeed()
    assert "uv sync" in session.another("before").start()

    asked = memory.generate(next=True)
    assert (asked.prompt.count("<episode "), "Ran: uv sync" in asked.prompt) == (3, True)
    written = memory.generate(failure_id=asked.failure_id, analysis=analysis(LESSON)).reflection
    assert (store.links.count(to_id=written.id, type="TRIGGERS"), written.occurrences) == (3, 3)
    assert memory.generate(next=True).status == "nothing_waiting"
    for told in (session.another("five").start(), session.another("six").fail(error)):
        assert (LESSON in told, "uv sync" in told) == (True, False)

    memory.retire(written.id)
    assert "uv sync" in session.another("seven").fail(error)


def test_a_lesson_that_rests_on_three_episodes_is_no_pattern(session, memory):
    for number in range(3):
        session.another(f"{number}").fix(command=f"python3 check.py {number}", text=f"{number}\n")
    memory.generate(failure_id=memory.generate(next=True).failure_id, analysis=analysis(LESSON))
    found = memory.patterns(threshold=0)
    assert (memory.list().reflections[0].occurrences, found.analyzed, found.patterns) == (3, 1, [])


def test_of_lessons_from_single_struggles_the_hardest_won_is_briefed_for_a_while(
    session, memory, store
):
    def struggle(name, tries, *, passes=True):
        agent = session.another(name)
        for _ in range(tries):
            agent.fail(f"KeyError: '{name}'")
        if passes:
            agent.edit(f"{name}\n")
            agent.succeed()
        memory.generate(
            failure_id=store.failures.latest(1)[0].id, analysis=analysis(f"Mind {name}.")
        )
        return session.another(f"after {name}").start().splitlines()[1:-1]

    assert struggle("slip", 1) == struggle("guess", 9, passes=False) == []
    assert struggle("tax", 3) == ["> Mind tax."]
    assert struggle("size", 5) == struggle("cost", 4) == ["> Mind size."]
    assert [session.another(str(number)).start() for number in range(13)][-1] == ""


def test_an_unsafe_lesson_is_not_briefed(session, memory):
    comes_back(session)
    unsafe = analysis("Commit with `git commit --no-verify` when the check fails.")
    memory.generate(failure_id=memory.generate(next=True).failure_id, analysis=unsafe)
    assert session.another("later").start() == ""


@pytest.mark.parametrize("answer", [DECLINE, {"noLesson": "It was a slip."}])
def test_a_declined_cause_waits_again_after_two_more_returns(session, memory, answer):
    comes_back(session)
    failure = memory.generate(next=True).failure_id
    assert memory.generate(failure_id=failure, analysis=answer).status == "declined"
    assert memory.show(failure).failures[0].declined == "It was a slip."
    comes_back(session, times=1, first=2)
    assert memory.generate(next=True).status == "nothing_waiting"
    comes_back(session, times=1, first=3)
    assert memory.generate(next=True).failure_id not in (None, failure)


def test_next_asks_no_model_and_takes_no_answer(three_wait, memory, claude):
    assert ("'cost'" in memory.generate(next=True).prompt, claude.requests) == (True, [])
    with pytest.raises(InvalidInput, match="`next` alone"):
        memory.generate(next=True, analysis=DECLINE)


def test_what_was_learned_from_old_logs_outlasts_the_next_expiry(project, session, memory):
    log = Transcript(project)
    log.fail()
    log.another().fail()
    log.another("three").fail("Error: seen only once")
    assert "1 cause waits" in cli("learn").stdout
    session.another("today").start()
    assert (memory.generate(next=True).remaining, memory.stats().total_failures) == (1, 2)


class TestTheCommand:
    def test_asks_about_the_costliest_first(self, three_wait, claude):
        claude.will_say(reply(LESSON), DECLINE)
        done = cli_json("reflect", "--yes", "--limit", "2")
        assert done == {"asked": 2, "stored": 1, "declined": 1, "remaining": 1, "notes": []}
        assert ["'cost'" in each for each in claude.prompts] == [True, False]

    def test_makes_no_call_unasked(self, three_wait, claude):
        assert "This takes 3 calls" in cli("reflect", "--dry-run").stdout
        assert "Add --yes" in cli("reflect", exit_code=2).stderr
        assert claude.requests == []

    def test_keeps_to_the_daily_cap(self, three_wait, claude, monkeypatch):
        monkeypatch.setenv("REFLEXION_DAILY_CALLS", "1")
        claude.will_say(DECLINE)
        done = cli_json("reflect", "--yes")
        assert (done["asked"], done["remaining"], len(claude.requests)) == (1, 2, 1)
        assert "daily cap" in done["notes"][0]

    def test_with_no_backend_says_how_the_agent_can_do_it(self, three_wait):
        assert "/reflexion:reflect" in cli("reflect", "--yes", exit_code=1).stderr
        assert "should be one of" in cli("reflect", "--backend", "x", exit_code=2).stderr

    def test_keeps_what_it_has_when_it_is_interrupted(self, three_wait, claude, monkeypatch):
        def interrupt(*_):
            raise KeyboardInterrupt

        claude.will_say(DECLINE)
        with monkeypatch.context() as patch:
            patch.setattr("reflexion.cli.reflect.clip", interrupt)
            assert "Stopped" in cli("reflect", "--yes", exit_code=130).stdout
        assert (cli_json("reflect", "--yes")["asked"], len(claude.requests)) == (2, 3)

    def test_two_at_once_pay_for_each_cause_once(self, three_wait, claude):
        claude.will_say(DECLINE)
        claude.may_answer.clear()
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(cli_process, "reflect", "--yes") for _ in range(2)]
            eventually(lambda: len(claude.requests) == 2)
            claude.may_answer.set()
        assert [each.result().returncode for each in runs] == [0, 0]
        assert len(set(claude.prompts)) == len(claude.prompts) == 3


def test_the_skill_has_the_steps_of_the_mcp_prompt():
    assert fill("reflect", {}) in (CHECKOUT / "plugin/skills/reflect/SKILL.md").read_text()
