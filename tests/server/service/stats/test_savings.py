import json
import subprocess
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from reflexion_store.records import dated, now
from reflexion_store.tables.evidence import LONG_STRUGGLE
from tests.support.cli import cli, cli_json
from tests.support.samples import ERROR, TASK, analysis

MISSING = "ModuleNotFoundError: No module named 'yaml'"
REFUSED = "psycopg.OperationalError: connection to server at port 5432 refused"
PASSED = "3 passed in 0.1s"


def look(session, times):
    for _ in range(times):
        session.succeed("cat pyproject.toml", "[project]")


@pytest.fixture
def taught(session):
    """The first time, the missing module takes five commands before the one that passes."""
    session.fail(MISSING, "pytest")
    look(session, 2)
    session.fail(MISSING, "pytest -x")
    look(session, 1)
    session.succeed("uv run pytest", PASSED)
    return session


def advice(memory):
    figures = memory.stats().advice
    return figures.shown, figures.helped, figures.commands_saved


def test_a_run_with_known_counts_gives_them_on_every_door(taught, memory, server):
    heeds, ignores, gives_up, new = map(taught.another, "bcde")
    told = [heeds.fail(MISSING, "pytest tests/a.py")]
    heeds.succeed("uv run pytest tests/a.py", PASSED)  # 5 - 1
    told.append(ignores.fail(MISSING, "pytest"))
    look(ignores, 5)
    ignores.succeed("pip install pyyaml")
    ignores.succeed("pytest", PASSED)  # 5 - 7
    told.append(gives_up.fail(MISSING, "pytest"))
    memory.pin("Run the tests with uv.")
    told.append(new.start())

    assert all(told)
    expected = {"shown": 3, "helped": 1, "commandsSaved": 2, "briefings": 1}
    expected["characters"] = len("".join(told))
    assert memory.stats().advice.model_dump() == expected
    assert server.call("reflexion_stats")["advice"] == expected
    assert cli_json("stats")["advice"] == cli_json("stats", "--since", "1d")["advice"] == expected
    families = text_string_to_metric_families(cli("stats", "--prometheus").stdout)
    gauges = [e.samples[0].value for e in families if e.name.startswith("reflexion_advice_")]
    assert gauges == list(expected.values())
    assert [" ".join(line.split()) for line in cli("stats").stdout.splitlines()[1:5]] == [
        "Advised 3 failures",
        "Helped 1 of 3",
        "Saved about 2 commands",
        f"Cost {expected['characters']} characters of context, with 1 briefing",
    ]


def test_a_struggle_that_outlasts_the_first_is_a_loss_even_if_it_is_given_up(taught, memory):
    again = taught.another()
    for _ in range(7):
        again.fail(MISSING, "pytest")
    assert advice(memory) == (1, 0, -2)
    assert "it took about 2 commands more than the first time" in cli("stats").stdout


@pytest.mark.parametrize(("failures", "saved"), [(1, 0), (2, -3)])
def test_advice_that_worked_at_the_first_try_is_no_loss(taught, memory, failures, saved):
    again = taught.another()
    for _ in range(failures):
        again.fail(MISSING, "pytest")
    look(again, 6)
    again.succeed("uv run pytest", PASSED)
    assert advice(memory) == (1, 1, saved)


def test_other_work_and_other_agents_are_not_charged_to_a_cause(taught, memory):
    again, helper = taught.another(), taught.another("three")
    again.fail(MISSING, "pytest")
    look(helper, 3)
    look(again, 31)
    again.succeed("uv run pytest", PASSED)
    assert advice(memory) == (1, 1, 4)


def test_fewer_tests_are_no_help(session, memory, lesson):
    assert session.fail(f"{ERROR}\n1 failed, 2 passed in 0.1s", "pytest")
    session.edit()
    session.succeed("pytest", "2 passed in 0.1s")
    assert advice(memory) == (1, 0, 0)


@pytest.mark.parametrize(("edit", "helped"), [("key = 'price'\n", 1), ("del items[:]\n", 0)])
def test_an_edit_helped_only_if_the_agent_made_one_like_it(session, memory, project, edit, helped):
    subprocess.run(["git", "init", "-q"], check=True)
    session.edit("key = 'cost'\n")
    session.fix()
    again = session.another()
    again.edit("key = 'cost'\n")
    assert "price" in again.fail()
    again.edit(edit)
    again.succeed()
    assert advice(memory)[:2] == (1, helped)


@pytest.mark.parametrize(
    ("lesson", "helped"),
    [("Run `uv run pytest`.", 0), ("First `pip install pyyaml`.", 1), ("Install it first.", 1)],
)
def test_a_lesson_that_quotes_a_command_helped_only_if_that_ran(session, memory, lesson, helped):
    memory.generate(TASK, MISSING, analysis={"lesson": lesson})
    assert lesson in session.fail(MISSING, "pytest")
    session.succeed("pip install pyyaml")
    session.succeed("pytest", PASSED)
    assert advice(memory) == (1, helped, 0)


def test_three_repeats_that_were_put_right_at_once_are_no_bad_news(taught, memory):
    memory.generate(TASK, MISSING, analysis=analysis("Run `uv run pytest`."))
    for again in map(taught.another, "bcd"):
        again.fail(MISSING, "pytest")
        again.succeed("uv run pytest", PASSED)
    stats = memory.stats()
    assert (stats.repeat_rate, stats.costly_repeat_rate) == (0.75, 0)
    assert (stats.pending_failures, stats.waiting_failures) == (3, 0)
    printed = cli("stats").stdout
    assert "75%, all put right at once" in printed
    assert "pending" not in printed


def test_a_cause_that_comes_back_is_a_costly_repeat_though_it_has_no_reflection(session, memory):
    for each in (session, session.another()):
        for _ in range(3):
            each.fail(REFUSED, "pytest")
    assert (memory.stats().repeat_rate, memory.stats().costly_repeat_rate) == (0, 0.5)
    for each in map(session.another, "cd"):
        each.fail("FAILED test_a.py::test_total - assert 4 == 3\n1 failed in 0.1s", "pytest")
    assert memory.stats().costly_repeat_rate == 0.25


def test_the_terminal_counts_as_a_hook_does(server, memory, project):
    (project / "job.py").write_text("import os\nos.environ['SHOP_MODE']\n")
    for command in ("python3 job.py", "ls", "ls", "SHOP_MODE=1 python3 job.py"):
        server.call("terminal_exec", command=command)
    told = server.call("terminal_exec", command="python3 job.py")["lessons"]
    server.call("terminal_exec", command="SHOP_MODE=1 python3 job.py")
    assert advice(memory) == (1, 1, 2)
    assert memory.stats().advice.characters == len("".join(told))


def test_a_task_with_no_check_counts_on_its_agents_word(memory, lesson):
    task = memory.start(TASK, "It adds up").task_id
    memory.evaluate(task, "Tried", success=False, reason=ERROR, analysis=analysis())
    assert advice(memory) == (1, 0, 0)
    memory.evaluate(task, "Used the price", success=True)
    assert advice(memory) == (1, 1, 0)


def test_later_advice_keeps_the_measure_that_a_kindred_fix_brought(taught, memory):
    again, kindred = taught.another(), MISSING.replace("yaml", "toml")
    assert "uv run pytest" in again.fail(kindred, "pytest")
    memory.generate(TASK, kindred, analysis={"lesson": "Only the environment has the packages."})
    assert "Only the environment" in again.fail(kindred, "pytest")
    again.succeed("uv run pytest", PASSED)
    assert advice(memory) == (1, 1, 3)


def test_a_healer_counts_only_what_its_fixer_was_told(memory, project):
    (project / "job.py").write_text("import no_such_module\n")
    error = "ModuleNotFoundError: No module named 'no_such_module'"
    memory.generate(TASK, error, analysis={"lesson": "Install it first."})
    briefs = []
    assert memory.heal("python3 job.py", briefs.append, max_attempts=1).verdict == "escalate"
    assert [each.lessons for each in briefs] == [["Install it first."]]
    assert advice(memory) == (1, 0, 0)
    assert memory.stats().advice.characters == len("Install it first.")


def test_the_costliest_causes_are_listed_until_they_have_a_fix(taught, memory):
    for each in map(taught.another, "bc"):
        each.fail(REFUSED, "pytest")
        look(each, 1)
        each.fail(REFUSED, "pytest")
    taught.fail("bash: jq: command not found", "jq . a.json", code=127)
    stats = memory.stats()
    [cause] = stats.unfixed_causes
    assert ("refused" in cause.cause, cause.sessions, cause.commands) == (True, 2, 6)
    assert stats.waiting_failures == 3
    printed = cli("stats").stdout
    assert cause.failure_id in printed
    assert "4, including 3 waiting for a fix" in printed
    assert "No fix was seen." in printed

    written = memory.generate(failure_id=cause.failure_id, analysis=analysis("Start the database."))
    assert memory.stats().unfixed_causes == []
    memory.retire(written.reflection.id)
    assert memory.stats().unfixed_causes == [cause]
    memory.restore(written.reflection.id)
    each = taught.another("d")
    each.fail(REFUSED, "pytest")
    assert memory.stats().unfixed_causes == []
    memory.retire(written.reflection.id)
    assert [e.sessions for e in memory.stats().unfixed_causes] == [3]

    for later in (each, taught.another("e")):
        later.fail(REFUSED, "pytest")
        later.succeed("docker compose up -d db")
        later.succeed("pytest", PASSED)
    assert (memory.stats().unfixed_causes, memory.stats().waiting_failures) == ([], 1)


def test_a_cause_whose_fix_is_withheld_says_so_until_a_person_words_it(session, memory):
    for each in (session, session.another()):
        each.fail(REFUSED, "pytest")
        each.succeed("sudo rm -rf /var/run/postgresql")
        each.succeed("pytest", PASSED)
    [fix], stats = memory.list(fixes=True).fixes, memory.stats()
    assert (len(stats.unfixed_causes), stats.waiting_causes) == (1, 1)
    assert f"Its fix is withheld: {fix.withheld}." in " ".join(cli("stats").stdout.split())

    memory.edit(fix.id, lesson="Start the database.")
    assert (memory.stats().unfixed_causes, memory.stats().waiting_causes) == ([], 0)


def test_a_lesson_on_the_same_error_is_the_causes_lesson_everywhere(session, memory):
    for _ in range(LONG_STRUGGLE):
        session.fail(REFUSED, "pytest")
    stats = memory.stats()
    assert (len(stats.unfixed_causes), stats.waiting_causes) == (1, 1)

    with dated(now() + timedelta(hours=2)):  # Too late to be taken for the captured failure.
        written = memory.generate(TASK, REFUSED, analysis=analysis("Start the database."))
    assert written.failure_id != stats.unfixed_causes[0].failure_id
    assert (memory.stats().unfixed_causes, memory.stats().waiting_causes) == ([], 0)
    session.succeed("docker compose up -d db")
    assert "reflexion_generate" not in session.succeed("pytest", PASSED)


def test_a_fix_ends_the_wait_of_each_failure_on_the_way_to_it(session, memory, store):
    for got in ("4", "None", "'3'"):
        session.fail(
            f"FAILED test_a.py::test_total - assert {got} == 3\n1 failed in 0.1s", "pytest"
        )
        session.edit(f"total = {got}\n")
    [cause] = store.figures(None).costliest_causes(5, unfixed=True)
    assert (memory.stats().waiting_failures, cause["commands"]) == (3, 3)
    assert cause["failure_id"] == store.failures.latest(1)[0].id

    session.succeed("pytest", PASSED)
    assert (memory.stats().total_failures, memory.stats().waiting_failures) == (3, 0)


def test_a_cause_whose_fix_stopped_working_has_none(taught, memory):
    for each in map(taught.another, "bc"):
        assert memory.stats().unfixed_causes == []
        assert each.fail(MISSING, "pytest")
        each.fail(MISSING, "uv run pytest")
    assert not taught.another("d").fail(MISSING, "pytest")
    stats = memory.stats()
    assert [each.cause for each in stats.unfixed_causes] == ["module: yaml"]
    assert stats.waiting_failures == 3


def test_a_time_that_advice_shortened_is_not_taken_for_the_first(session, memory):
    for _ in range(4):
        session.fail(MISSING, "pytest")
    memory.generate(TASK, MISSING, analysis=analysis("Run `uv run pytest`."))
    for again in map(session.another, "bcd"):
        again.fail(MISSING, "pytest")
        again.succeed("uv run pytest", PASSED)
    assert advice(memory) == (3, 3, 9)


def test_two_fixes_that_are_applied_at_once_each_keep_their_cause(session, store):
    unbuilt = "Error: Cannot find module './conf.json'"
    both = f"{unbuilt}\nc.sh: line 2: SHOP_MODE: unbound variable"
    session.fail(both, "bash c.sh")
    session.fail(unbuilt, "SHOP_MODE=1 bash c.sh")
    for each in (session, session.another("b"), session.another("c")):
        if each is not session:
            told = each.fail(both, "bash c.sh")
            assert ("make gen" in told, "SHOP_MODE=1" in told) == (True, True)
        each.succeed("make gen")
        each.succeed("SHOP_MODE=1 bash c.sh", "ok")
    assert [fix.worked for fix in store.fixes.all()] == [3, 3]


def test_the_figures_outlive_expired_failures_but_not_forgotten_ones(taught, memory, store):
    again = taught.another()
    again.fail(MISSING, "pytest")
    again.succeed("uv run pytest", PASSED)
    again.fail(REFUSED, "pytest")
    store.expire(now() + timedelta(days=1))
    assert (advice(memory), store.struggles.count()) == ((1, 1, 4), 2)

    again.fail(REFUSED, "pytest")
    memory.forget(store.failures.latest(1)[0].id)
    assert not any("refused" in each.cause for each in store.struggles.all())


@pytest.mark.parametrize("notify", ["", "false"])
def test_the_person_sees_one_line_unless_that_is_off(taught, monkeypatch, notify):
    monkeypatch.setenv("REFLEXION_NOTIFY", notify)
    payload = {
        "hook_event_name": "PostToolUseFailure",
        "session_id": "two",
        "tool_name": "Bash",
        "tool_input": {"command": "pytest"},
        "error": f"Exit code 1\n{MISSING}",
    }
    output = json.loads(cli("hook", input=json.dumps(payload)).stdout)
    line = 'Reflexion told the agent: "Use `uv run pytest`, not `pytest`."'
    assert output.get("systemMessage") == (None if notify else line)
    assert "uv run" in output["hookSpecificOutput"]["additionalContext"]


def test_the_persons_line_has_all_of_the_first_advice(session, memory):
    advice = f"{'The feed has changed. ' * 8}Read `price`, and not `cost`."
    memory.pin(advice)
    line = session.answer("SessionStart", source="startup")["systemMessage"]
    assert line == f'Reflexion told the agent: "{advice}"'
