"""One table of commands, really run, gets one verdict at every door."""

import shlex
import subprocess
import sys

import pytest

from reflexion import terminal
from tests.support.samples import analysis

PYTHON = f"{shlex.quote(sys.executable)} -IS"
CRASH = f"{PYTHON} -c 'print(\"Connected successfully\"); import queue; raise queue.Empty'"


def says(*lines, code=1, to=""):
    """A program that prints these lines, and exits."""
    return f"printf '%s\\n' {shlex.join(lines)} {to}; exit {code}"


RECOVERS = ("ERROR: first try timed out, retrying", "Done: 12 jobs, 0 failed")
LOGGED = (
    "ERROR:root:No answer",
    "Traceback (most recent call last):",
    "TimeoutError: slow",
    "Sync complete",
)

# The script `./job`, the command around it, and the verdict.
TABLE = {
    "a pass": ("true", "./job", "passed"),
    "a failure": (says("KeyError: 'cost'"), "./job", "failed"),
    "a piped pass": (says("All is well.", code=0), "./job | tail", "passed"),
    "a piped crash": (CRASH, "./job 2>&1 | tail -5", "failed"),
    "a crash beside the pipe": (CRASH, "./job | tail -5", "failed"),
    "a crash behind tee": (CRASH, "./job 2>&1 | tee job.log", "failed"),
    "a crash that feeds a program": (CRASH, f"./job | {PYTHON} -c 'input()'", "failed"),
    "a crash before an echo": (CRASH, "./job; echo done", "failed"),
    "a missing program": ("no-such-linter .", "./job 2>&1 | tail -20", "failed"),
    "a missing program, by bash": ("", "no-such-linter . | head", "failed"),
    "a panic after a build": (
        says("Finished `dev` profile in 0.2s", "thread 'main' panicked at src/main.rs:2:5:"),
        "./job 2>&1 | tail",
        "failed",
    ),
    "a finding under a task runner": (
        says(
            "[lint] a.go:1:9: not checked (errcheck)", "[lint] ERROR task failed", "Finished in 2s"
        ),
        "./job 2>&1 | tail",
        "failed",
    ),
    "Chinese": (says("main.c:1:21: 错误：‘total’未声明"), "./job 2>&1 | tail", "failed"),
    "German": (says("main.c:1:21: Fehler: »total« nicht deklariert"), "./job | tail", "failed"),
    "French": (says("bash: outil : commande introuvable"), "./job | tail", "failed"),
    "Russian prose": (says("Не удалось открыть файл"), "./job | tail", "doubtful"),
    "Georgian": (says("main.c:1:21: შეცდომა: total"), "./job | tail", "doubtful"),
    "a Chinese pass": (says("构建成功，0 个错误", code=0), "./job | tail", "passed"),
    "a recovery": (says(*RECOVERS, code=0), "./job 2>&1 | tail -3", "passed"),
    "a recovery on two streams": (
        f"echo '{RECOVERS[0]}' >&2; echo '{RECOVERS[1]}'",
        "./job | tail -3",
        "passed",
    ),
    "a logged traceback": (says(*LOGGED, code=0), "./job 2>&1 | tail", "passed"),
    "no recovery": (says(RECOVERS[0], "Done: 12 jobs, 3 failed"), "./job | tail", "failed"),
    "an error after a success": (says("Done.", "error: no table"), "./job | tail", "failed"),
    "grep": ("", "grep zebra job", "no"),
    "grep under xargs": ("", "ls job | xargs -r grep -n zebra", "no"),
    "grep under find": ("", "find . -name job -exec grep -l zebra {} +", "no"),
    "a search that broke": ("", "echo missing | xargs grep zebra", "failed"),
    "other work under xargs": ("exit 1", "echo a | xargs ./job", "failed"),
}


@pytest.fixture(params=TABLE.values(), ids=TABLE)
def row(request, project):
    script, command, verdict = request.param
    (project / "job").write_text(f"#!/bin/sh\n{script}\n")
    (project / "job").chmod(0o755)
    return command, verdict


def overhear(session, command):
    done = subprocess.run(
        ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        return session.fail(done.stdout, command, done.returncode)
    return session.succeed(command, done.stdout)


def test_every_door_gives_the_one_verdict(row, session, memory, store, project):
    """Only a failure is stored. A check asks yes or no, so only a pass meets it."""
    command, verdict = row
    ran = terminal.execute(command, cwd=project, shell=terminal.find_shell(), timeout_s=30)
    assert ran.outcome.verdict == verdict

    overhear(session, command)
    assert store.failures.count() == (verdict == "failed")

    executed = memory.terminal_exec(command)
    assert executed.failed == bool(executed.failure_id) == (verdict == "failed")

    task = memory.start("Work", "It passes.", check=command).task_id
    assert (memory.evaluate(task, "Tried.").verdict == "success") == (verdict == "passed")

    healed = memory.heal(command, lambda brief: None, max_attempts=1)
    assert (healed.verdict == "success") == (verdict == "passed")


@pytest.mark.parametrize("door", ["hook", "terminal"])
@pytest.mark.parametrize(
    ("said", "filter", "is_pass"),
    [
        ("Built.", "tail", True),
        ("KeyError: 'total'", "tail", False),
        ("Не удалось открыть файл", "tail", False),
        ("Starting", "head -1", False),
    ],
)
def test_only_a_pass_verifies_a_lesson(door, said, filter, is_pass, session, memory, project):
    run = memory.terminal_exec if door == "terminal" else lambda line: overhear(session, line)
    (project / "job").write_text(says("KeyError: 'total'"))
    lesson = memory.generate("Work", "KeyError: 'total'", analysis=analysis()).reflection.id
    run("sh job")
    (project / "job").write_text(f"# Edited.\n{says(said)}")
    run(f"sh job 2>&1 | {filter}")
    assert (memory.show(lesson).reflection.state == "verified") == is_pass
