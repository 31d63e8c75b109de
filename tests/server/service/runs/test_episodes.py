"""What is kept of a struggle, from each door, and what removes it."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from reflexion.service.runs.episodes import EPISODE_CHARS
from tests.support.cli import cli, cli_json
from tests.support.histories import CHECK as NEEDS_A_MARKER
from tests.support.hooks import CHECK
from tests.support.logs import Transcript

REMARK = "The feed calls that column price now, so the key in prices.py is out of date."
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def told(store):
    [episode] = store.episodes.all()
    return [(each.kind, each.text) for each in episode.steps], episode.passed


def say(log, text):
    log.row("assistant", [{"type": "text", "text": text}])


def test_hooks_keep_the_commands_the_edit_and_the_pass_but_no_looks(session, store):
    session.edit("key = 'cost'\n")
    session.fail()
    session.succeed("cat prices.py")
    session.succeed("pip install feedparser")
    session.edit()
    session.succeed()
    assert told(store) == (
        [
            ("failed", CHECK),
            ("ran", "pip install feedparser"),
            ("edited", "--- prices.py\n-key = 'cost'\n+key = 'price'"),
            ("ran", CHECK),
        ],
        True,
    )


def test_a_live_episode_gains_the_remarks_of_the_log_when_it_ends(session, project, store):
    log = Transcript(project)
    say(log, "That remark came long before the failure, and was about some other work.")
    session.fail()
    log.clock[0] = datetime.now(UTC) - log.step
    say(log, f"{REMARK}\n```\nPRIVATE = 1\n```")
    session.edit()
    session._bash("PostToolUse", CHECK, tool_response={"stdout": ""}, transcript_path=str(log.file))
    assert [text for kind, text in told(store)[0] if kind == "said"] == [REMARK]


def test_a_log_gives_the_same_story_with_remarks_and_no_secret(project, store):
    log = Transcript(project)
    log.fail()
    say(log, f"{REMARK} {TOKEN}")
    log.succeed("ls")
    log.succeed("echo 'DB=plainvalue99' > .env")
    log.edit()
    log.succeed()
    cli("learn")
    steps, passed = told(store)
    assert ([kind for kind, _ in steps], passed) == (
        ["failed", "said", "ran", "edited", "ran"],
        True,
    )
    story = cli("show", store.failures.all()[0].id).stdout
    assert "The feed calls that column" in story
    assert "That got past the error." in story
    assert not any(each in cli("export").stdout for each in (TOKEN, "plainvalue99"))


def test_the_terminal_and_a_tasks_check_keep_one_too(memory, store):
    task = memory.start("Make it ready", "The check passes", check=NEEDS_A_MARKER).task_id
    memory.evaluate(task, "Nothing yet")
    memory.terminal_exec("touch ready", task_id=task)
    memory.evaluate(task, "Made the marker")
    steps, passed = told(store)
    assert (steps[0][0], ("ran", "touch ready") in steps, passed) == ("failed", True, True)


def test_a_pass_with_one_more_source_file_ends_it(session, store):
    session.fail("main.c:(.text+0x1f): undefined reference to `add'", "gcc main.c -o app")
    session.succeed("gcc main.c maths.c -o app")
    assert told(store)[1]


def test_a_long_struggle_keeps_its_start_and_its_end_within_the_budget(project, store):
    log = Transcript(project)
    log.fail()
    say(log, REMARK)
    for number in range(25):
        log.succeed(f"pip install package{number} {'--quiet ' * 30}".strip())
    log.succeed()
    cli("learn")
    steps, _ = told(store)
    assert sum(len(text) for _, text in steps) <= EPISODE_CHARS
    assert steps[1] == ("said", REMARK)
    assert ("package0" in steps[2][1], "package24" in steps[-2][1]) == (True, True)


def test_forgetting_a_failure_or_its_fix_takes_it_out_of_every_episode(session, memory, store):
    session.fail()
    session.fail("Error: no such table: ledger", "python3 report.py")
    session.edit()
    session.succeed()
    memory.forget(store.failures.all()[1].id)
    assert "ledger" not in json.dumps(
        [each.model_dump(mode="json") for each in store.episodes.all()]
    )
    assert told(store)[1]
    memory.forget(store.fixes.all()[0].id)
    assert store.episodes.count() == 0


def test_a_backup_holds_it_and_prune_removes_it(session, store):
    session.fix()
    before = store.episodes.all()
    Path("backup.jsonl").write_text(cli("export").stdout)
    cli("prune", "--older-than", "0")
    assert store.episodes.count() == 0
    cli("import", "backup.jsonl")
    assert store.episodes.all() == before


def test_a_subagents_type_is_its_role_unless_a_role_is_set(session, project, store, monkeypatch):
    replace(session, subagent="a1").fail("Error: one", agent_type="reviewer")
    log = Transcript(project, id="past", clock=[datetime.now(UTC)])
    log.succeed("ls")
    delegate = log.another("past", subagent="a2")
    delegate.fail("Error: two")
    delegate.file.with_suffix(".meta.json").write_text('{"agentType": "tester"}')
    cli_json("learn")
    monkeypatch.setenv("REFLEXION_ROLE", "qa")
    replace(session, subagent="a3").fail("Error: three", agent_type="reviewer")
    assert {each.error: each.role for each in store.failures.all()} == {
        "Error: one": "reviewer",
        "Error: two": "tester",
        "Error: three": "qa",
    }
