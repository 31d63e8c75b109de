"""Which payloads are failures, which passes are fixes, and what is stored of them."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from reflexion import hook
from reflexion.service.runs import fixes as watch
from tests.support.hooks import CHECK, PAYLOADS, real_payload, send
from tests.support.samples import ERROR, TASK, analysis

STORED = {
    "PostToolUse.bash-pipe-hides-failure": "KeyError: 'cost'",
    "PostToolUse.bash-timed-out": "the command timed out",
    "PostToolUseFailure.bash": "KeyError: 'cost'",
    "PostToolUseFailure.bash-long-output": "characters omitted",
    "PostToolUseFailure.bash-no-output": "Exit code 1",
    "PostToolUseFailure.bash-not-found": "pytset: command not found",
    "PostToolUseFailure.bash-signal": "Aborted",
    "PostToolUseFailure.bash-timed-out": "started\nError: the command timed out",
}


@pytest.mark.parametrize("name", sorted(file.stem for file in PAYLOADS.glob("*.json")))
def test_of_the_real_payloads_only_failed_commands_are_stored(name, project, store):
    assert send(real_payload(name, project)) == ""
    failures = store.failures.all()
    assert [STORED[name] in each.error for each in failures] == [True] * (name in STORED)
    assert hook.last_error() is None


def test_the_real_background_failure_is_stored_once_under_its_command(project, store):
    send(real_payload("PostToolUse.bash-background", project))
    for _ in range(2):
        send(real_payload("UserPromptSubmit.background-failed", project))
    [run], [failure] = store.runs.all(), store.failures.all()
    assert (failure.command, run.exit_code) == ("sleep 1; python3 check.py", 1)


@pytest.mark.parametrize(
    ("command", "output", "verdict"),
    [
        ("pytest | tail -1", "=== 1 failed, 2 passed in 0.1s ===", "failed"),
        ("pytest | head", "ERROR: a logged line\n=== 3 passed in 0.1s ===", "passed"),
        ("pytset | tail", "bash: line 1: pytset: command not found", "failed"),
        ("./check || true", ERROR, "failed"),
        ("./check > log 2>&1; tail log", ERROR, "failed"),
        ('./check; echo "exit: $?"', "The totals differ.\nexit: 2", "failed"),
        ('./check; echo "exit: $?"', f"{ERROR}\nexit: 0", "passed"),
        ("./check && echo OK || echo BAD", "BAD", "failed"),
        ("./check && echo OK || echo BAD", "OK", "passed"),
        ("./check || echo $?", "The total is 5", "passed"),
        ("./check || echo $?", "5", "failed"),
        ("./check | tail -1", "Process exited with code 3", None),
        ("./check | tail", "All is well.", "passed"),
        ("./check | head", "", "passed"),
        ("./check", ERROR, "passed"),
        ("./check && echo done", ERROR, "passed"),
        ("./check | head -1", "Starting", None),
        ("./check | head -50", "Built.", "passed"),
        ("./check | grep Key", "", None),
        ("./check | tail -1", "The connection was refused.", None),
        ("./sync; cat old.log", ERROR, None),
        ("cat old.log | tail", ERROR, None),
        ("git commit -m x | tail -1", "[main 1a2b3c4] Handle KeyError: 'cost'", None),
    ],
)
def test_where_the_exit_code_is_hidden_the_output_decides(session, store, command, output, verdict):
    session.succeed(command, output)
    run = store.runs.newest()
    assert (run and ("failed" if run.failure_id else "passed")) == verdict


@pytest.mark.parametrize(
    "fields",
    [
        {"is_interrupt": True},
        {"code": 130},
        {"error": "Permission to use Bash with command rm has been denied."},
        {"error": "The user doesn't want to proceed with this tool use."},
        {"command": "reflexion show nothing"},
        {"command": "cd . && .venv/bin/python -m reflexion query x | head"},
        {"command": "grep discount prices.py", "output": ""},
    ],
)
def test_what_was_stopped_denied_our_own_or_an_answer_is_no_failure(session, store, fields):
    session.fail(**fields)
    assert (store.failures.count(), hook.last_error()) == (0, None)


def test_another_agent_may_give_an_exit_code_or_only_words(session, store):
    session.succeed("./a", "No table `carts`.", exit_code=4)
    session.fail(command="./b", error="The linker found no `main`.")
    session.send(
        "PostToolUse", tool_name="Bash", tool_input={"command": "./c"}, tool_response=ERROR
    )
    assert [each.exit_code for each in store.failures.all()] == [4, None, None]


def test_the_verdict_of_a_long_output_is_read_from_the_file_that_holds_it(session, store, tmp_path):
    (tmp_path / "saved").write_text("a line\n" * 100_000 + "=== 1 failed in 0.1s ===")
    session.succeed("pytest | cat", "a line\n", persistedOutputPath=str(tmp_path / "saved"))
    assert "1 failed" in store.failures.newest().error


def test_a_check_is_the_same_however_the_shell_came_to_its_folder(session, project, store):
    (project / "api").mkdir()
    inside = replace(session, folder=project / "api")
    for passing in (f"cd api && {CHECK}", CHECK, f"cd '{project}/api'; {CHECK} | tail"):
        session.fail(command=f"cd api && {CHECK}")
        session.edit(passing, "api/prices.py")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CLAUDE_PROJECT_DIR", str(project))
            inside.succeed(passing)
    assert [(fix.project, fix.files) for fix in store.fixes.all()] == [
        (str(project), ["api/prices.py"])
    ] * 3


def test_a_command_can_be_the_fix_even_if_it_never_ends(session, store):
    session.fail("ConnectionRefusedError: port 5432")
    session.succeed("ls")
    session.succeed("./database --serve", backgroundTaskId="b1")
    session.succeed()
    assert store.fixes.newest().commands == ["./database --serve"]


def test_a_background_pass_is_credited_only_with_what_came_before_it(session, store):
    session.fail()
    session.succeed("pip install carts")
    session.succeed(backgroundTaskId="b1")
    session.succeed("pip install later")
    session.notify("b1", 0)
    assert store.fixes.newest().commands == ["pip install carts"]


def test_a_command_that_timed_out_and_then_ended_well_was_not_fixed(session, store):
    session.succeed(backgroundTaskId="b1", timedOutAfterMs=1000)
    session.succeed("pip install meanwhile")
    assert session.notify("b1", 0) == ""
    assert (store.failures.count(), store.fixes.count(), store.checks.count()) == (1, 0, 0)


def test_a_notification_of_a_task_that_we_never_saw_begin_is_not_read(session, store):
    session.notify("pasted", 1, ERROR)
    assert store.failures.count() == 0


@pytest.mark.parametrize(("sent", "fixes"), [("after", 1), ("before", 0)])
def test_a_subagent_makes_the_fix_only_if_it_was_sent_after_the_failure(
    session, store, sent, fixes
):
    helper = replace(session, subagent="a1")
    steps = [session.fail, lambda: helper.send("SubagentStart")]
    for step in steps if sent == "after" else reversed(steps):
        step()
    helper.edit()
    session.succeed()
    assert store.fixes.count() == fixes


def test_an_edit_by_another_conversation_voids_the_fix(session, store):
    session.fail()
    session.another().edit()
    assert (session.succeed(), store.fixes.count()) == ("", 0)


def test_a_failure_that_repeats_or_is_also_reported_counts_once(session, memory, store):
    for n in range(20):
        error = f"2026-03-01T10:{n:02}:07Z [pid {4000 + n}] OSError: cannot lock /tmp/tmp{n}x9k/db"
        session.fail(error)
    generated = memory.generate(task=TASK, error=error, analysis=analysis())
    assert [each.id for each in store.failures.all()] == [generated.failure_id]


def test_an_echo_of_injected_text_is_not_learned(session, lesson, store):
    told = session.fail()
    session.fail(f"{told}\nOSError: the disk is full", "./other")
    assert store.failures.newest().error == "OSError: the disk is full"


@pytest.mark.sqlite
def test_secrets_reach_no_file_and_no_context(session, store):
    secret = "hunter2-Zx81kQp0w"
    session.succeed(f"API_KEY={secret} ./serve", backgroundTaskId="b1", timedOutAfterMs=5)
    session.fail(f"{ERROR}\npassword={secret}")
    session.succeed(f"curl -H 'Authorization: Bearer {secret}' localhost | head")
    session.edit(f"TOKEN = '{secret}'\n")
    session.succeed()
    told = session.another().fail(f"{ERROR}\npassword={secret}")
    assert "TOKEN" in store.fixes.newest().diff
    kept = b"".join(map(Path.read_bytes, Path(os.environ["REFLEXION_DB"]).parent.iterdir()))
    assert secret not in told + kept.decode(errors="replace")


def test_bytes_that_no_database_takes_are_replaced(session, store):
    session.fail("ValueError: bad \0 byte \udcff in 失败", command="./check \udcff")
    assert store.failures.newest().error == "ValueError: bad \ufffd byte \ufffd in 失败"


def test_a_huge_log_is_cut_and_keeps_its_last_words(session, store):
    session.fail("compiling a unit\n" * 125_000 + "error: no member named 'cost'", "x" * 2**20)
    failure = store.failures.newest()
    assert failure.error.endswith("no member named 'cost'")
    assert len(failure.error) + len(failure.command) <= 9000


def test_commands_that_are_never_run_again_do_not_pile_up_snapshots(session, store, monkeypatch):
    monkeypatch.setattr(watch, "MAX_CHECKS_WATCHED", 4)
    for n in range(5):
        session.fail(command=f"./step{n}")
    assert [check.command for check in store.checks.all()] == ["./step3", "./step4"]


def test_a_project_that_is_switched_off_is_left_alone(session, lesson, project, store, tmp_path):
    (project / ".reflexion.toml").write_text("enabled = false")
    assert [session.start(), session.fail(), session.fail(command=f"cd {tmp_path}; ./x")] == [
        ""
    ] * 3
    assert (store.runs.count(), store.memos.count()) == (0, 0)
