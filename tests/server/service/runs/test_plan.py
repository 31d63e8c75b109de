import json
import os
import time

import pytest

from reflexion import InvalidInput
from tests.support.cli import cli, cli_json
from tests.support.repositories import git, repository

STEADY, SHAKY = "sh steady_test.sh", "sh shaky_test.sh"


@pytest.fixture(autouse=True)
def scripts(project):
    (project / "steady_test.sh").write_text("echo steady >> ../ran")
    (project / "shaky_test.sh").write_text("echo shaky >> ../ran; echo 'Error: no luck'; exit 1")


def ran(project):
    names = (project.parent / "ran").read_text().split()
    (project.parent / "ran").unlink()
    return names


def test_the_check_that_keeps_failing_runs_first_and_stops_the_rest(memory, project):
    for command in (STEADY, SHAKY, f"{SHAKY} 2>&1 | tail", "ls"):
        memory.terminal_exec(command)
    ran(project)
    planned = cli_json("terminal", "plan", STEADY, SHAKY, "--run", exit_code=3)
    shaky, steady = planned["checks"]
    assert (planned["failed"], shaky["runs"], steady["result"]) == (SHAKY, 2, None)
    assert shaky["failChance"] > 0.5 > steady["failChance"]
    assert shaky["heat"]["score"] < steady["heat"]["score"]
    assert ran(project) == ["shaky"]
    assert "passed" in cli("terminal", "plan", STEADY, "--run").stdout


def test_the_usual_checks_are_planned_but_never_run(memory, project):
    assert "No check has run yet" in cli("terminal", "plan").stdout
    for command in (STEADY, SHAKY, "ls", "mkdir tests"):
        memory.terminal_exec(command)
    assert [each.command for each in memory.plan().checks] == [SHAKY, STEADY]
    with pytest.raises(InvalidInput, match="Name the ones to run"):
        memory.plan(run=True)


def test_a_quick_check_goes_before_a_slow_one_that_fails_as_often(memory, store):
    for command, duration_ms in (("true slow", 60_000), ("true quick", 1000)):
        memory.terminal_exec(command)
        store.runs.update(store.runs.newest(command=command), duration_ms=duration_ms)
    checks = memory.plan("true slow", "true quick", "true new").checks
    assert [each.duration_ms for each in checks] == [1000, None, 60_000]


def test_changed_files_raise_the_chance_whether_or_not_they_are_committed(memory, project):
    repository(project)
    memory.terminal_exec(STEADY)
    [before] = memory.plan(STEADY).checks
    for name in ("cart.py", "README.md"):
        (project / name).write_text("changed")
        os.utime(project / name, (time.time() + 1,) * 2)
    [edited] = memory.plan(STEADY).checks
    git(project, "add", ".")
    git(project, "commit", "-m", "Edit")
    assert (before.changed_files, edited.changed_files) == (0, 1)
    assert edited.fail_chance > before.fail_chance
    assert memory.plan(STEADY).checks == [edited]


def test_a_check_that_answers_no_has_failed():
    result = cli("terminal", "plan", "test -e nothing", "--run", "--json", exit_code=3)
    assert json.loads(result.stdout)["checks"][0]["result"]["failureId"]


def test_a_heal_orders_its_checks_and_needs_them_all(memory, project):
    memory.terminal_exec(SHAKY)
    memory.terminal_exec(STEADY)
    ran(project)

    def fix(brief):
        (project / "shaky_test.sh").write_text("echo shaky >> ../ran")
        (project / "steady_test.sh").write_text(
            f"echo steady >> ../ran; exit {2 - brief.attempt_number}"
        )

    healed = memory.heal([STEADY, SHAKY], fix, allow_test_changes=True)
    assert (healed.verdict, healed.attempts) == ("success", 2)
    assert ran(project) == ["shaky", "shaky", "steady", "steady", "shaky"]
    assert cli_json("heal", "--check", "true", "--check", "false", "--fix", "true", exit_code=3)
