import os
import signal
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.support.cli import cli_forked, cli_process
from tests.support.samples import ERROR, LESSON
from tests.support.server import PATIENCE_S, REFLEXION
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("migrated")


def start(script):
    return subprocess.Popen([*REFLEXION, "run", "sh", "-c", script], stdout=PIPE)


def test_arguments_streams_and_the_exit_code_are_the_programs_own():
    script = 'cat; printf "[%s]" "$@"; printf "\\377\\033[1m" >&2; exit 7'
    arguments = ("a b", "$HOME", "", "--help", "--")
    done = cli_process("run", "--", "sh", "-c", script, "sh", *arguments, input=b"in\0\r\n")
    assert done.stdout == b"in\0\r\n[a b][$HOME][][--help][--]"
    assert (done.stderr, done.returncode) == (b"\xff\033[1m", 7)


def test_advice_follows_on_stderr_and_a_pass_verifies_it(project, lesson, memory):
    (project / "log").write_text(ERROR)
    (project / "job.sh").write_text("cat log; exit 1")
    failed = cli_forked("run", "sh", "job.sh")
    assert (failed.stdout.decode(), failed.returncode) == (ERROR, 1)
    assert LESSON in failed.stderr.decode()
    (project / "job.sh").write_text("echo done")
    assert cli_forked("run", "sh", "job.sh").stderr == b""
    assert memory.show(lesson).times_helped == 1


def test_a_script_that_names_no_interpreter_runs_as_in_a_shell(project):
    (project / "job").write_text("echo $1; exit 5")
    (project / "job").chmod(0o755)
    done = cli_forked("run", "--", "./job", "out")
    assert (done.stdout, done.returncode) == (b"out\n", 5)


def test_a_missing_program_fails_as_in_a_shell(store):
    assert cli_forked("run", "--", "echo hi").returncode == 127
    assert "echo hi: command not found" in store.failures.all()[0].error


@pytest.mark.parametrize("fault", ["REFLEXION_DB", "REFLEXION_ENABLED"])
def test_no_fault_of_ours_changes_the_result(project, fault):
    Path("junk").write_text("no database" * 100)
    done = cli_forked("run", "sh", "-c", "echo out; exit 5", **{fault: "junk"})
    assert (done.stdout, done.returncode) == (b"out\n", 5)
    assert b"Traceback" not in done.stderr


def test_output_streams_and_a_signal_is_passed_on(store):
    with start("trap 'echo bye; exit 9' TERM; echo ready; while :; do sleep 0.05; done") as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert (process.stdout.read(), process.wait(PATIENCE_S)) == (b"bye\n", 9)
    assert store.failures.count() == 0


def test_it_dies_as_its_program_did():
    with start("yes") as process:
        process.stdout.close()
        assert process.wait(PATIENCE_S) in (-signal.SIGPIPE, 128 + signal.SIGPIPE)
    with start("kill -KILL $$") as process:
        assert process.wait(PATIENCE_S) == -signal.SIGKILL


def test_a_server_left_behind_is_not_waited_for_and_can_still_print(project):
    os.mkfifo("go")
    with start("(read line < go; echo late; touch lived) &") as process:
        assert process.wait(PATIENCE_S) == 0
        Path("go").write_text("\n")
        assert process.stdout.read() == b"late\n"
    eventually((project / "lived").exists)
