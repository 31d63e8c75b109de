import json
import os
import shlex
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from reflexion.terminal import Shell, SignalType, TerminalError, execute, find_shell
from reflexion.terminal.process import stop_all

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The commands are POSIX.")

PYTHON = shlex.quote(sys.executable)
HUNG_S = 20


@pytest.fixture
def run(tmp_path):
    def run(command, timeout_s=HUNG_S, **options):
        shell = find_shell("bash")
        return execute(command, cwd=tmp_path, shell=shell, timeout_s=timeout_s, **options)

    return run


@pytest.fixture
def run_python(run, tmp_path):
    def run_python(source, **options):
        (tmp_path / "run_tests.py").write_text(f"import os, sys, time\n{source}")
        return run(f"{PYTHON} -S run_tests.py", **options)

    return run_python


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_streams_and_exit_code_are_kept_apart(run):
    result = run("echo out; echo err >&2; exit 3")
    assert (result.stdout, result.stderr, result.exit_code) == ("out\n", "err\n", 3)
    assert result.failed
    assert (result.timed_out, result.cancelled, result.truncated) == (False, False, False)


def test_the_command_runs_in_cwd_with_the_given_environment(run, tmp_path, monkeypatch):
    monkeypatch.setenv("WITHHELD", "secret")
    result = run('echo "$PWD $GIVEN $WITHHELD"', env={"GIVEN": "yes"})
    assert result.stdout == f"{tmp_path.resolve()} yes \n"


def test_death_by_signal_is_reported_as_a_shell_would(run):
    assert run("kill -KILL $$").exit_code == 137


def test_a_command_sees_end_of_input_and_no_terminal(run):
    result = run("cat; read answer || echo eof; (: </dev/tty) 2>/dev/null || echo no-tty")
    assert result.stdout == "eof\nno-tty\n"


def test_large_input_and_output_do_not_deadlock(run):
    assert run("tee /dev/stderr | wc -c", stdin="x" * 1_000_000).stdout.strip() == "1000000"


def test_input_may_go_unread(run):
    assert run("true", stdin="x" * 1_000_000).exit_code == 0


def test_undecodable_bytes_and_nul_are_replaced(run):
    assert run(r"printf 'Đường 🙂 \377\000!'").stdout == "Đường 🙂 \ufffd\ufffd!"


def test_colours_and_redrawn_lines_are_dropped(run):
    assert run(r"printf '1%%\r50%%\r\033[32mdone\033[0m\r\nnext\n'").stdout == "done\nnext\n"


def test_output_arrives_while_the_command_runs(run, tmp_path):
    heard = []

    def answer(stream, text):
        heard.append((stream, text))
        (tmp_path / "heard").touch()

    run("echo first; until [ -e heard ]; do sleep 0.01; done; echo second >&2", on_output=answer)
    assert heard == [("stdout", "first\n"), ("stderr", "second\n")]


def test_a_slow_listener_loses_nothing(run):
    heard = []

    def listen(_, text):
        time.sleep(0.03)
        heard.append(text)

    run("head -c 600000 /dev/zero | tr '\\0' x", on_output=listen)
    assert len("".join(heard)) == 600_000


def test_a_time_out_ends_grandchildren_and_returns_what_was_printed(run):
    result = run("(sleep 60 & echo $!; wait) & sleep 60", timeout_s=0.7)
    assert (result.timed_out, result.failed, result.exit_code) == (True, True, 124)
    assert result.heat.tier == "cold"
    assert not is_alive(result.stdout)


def test_a_time_out_ends_a_command_that_never_stops_printing(run):
    result = run("yes", timeout_s=0.2)
    assert result.timed_out
    assert result.truncated


def test_cancelling_ends_a_daemon_that_left_the_session_and_ignores_sigterm(run_python):
    cancel = threading.Event()
    result = run_python(
        "import signal\n"
        "if not os.fork():\n"
        "    os.setsid()\n"
        "    if os.fork(): os._exit(0)\n"
        "    signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "    print(os.getpid(), flush=True)\n"
        "time.sleep(60)",
        cancel=cancel,
        on_output=lambda *_: cancel.set(),
    )
    assert (result.cancelled, result.timed_out, result.failed) == (True, False, False)
    assert not is_alive(result.stdout)


def test_ending_one_command_spares_another(run, tmp_path):
    with ThreadPoolExecutor() as pool:
        other = pool.submit(run, "until [ -e go ]; do sleep 0.01; done")
        run("sleep 60", timeout_s=0.2)
        (tmp_path / "go").touch()
    assert other.result().exit_code == 0


@pytest.mark.parametrize("child", ["sleep 60", "while :; do echo x >&2; sleep 0.01; done"])
def test_a_background_child_neither_delays_the_result_nor_is_ended(run, child):
    result = run(f"{child} & echo $!")
    try:
        assert (result.exit_code, result.timed_out) == (0, False)
        assert is_alive(result.stdout)
    finally:
        os.kill(int(result.stdout), signal.SIGKILL)


def test_a_keyboard_interrupt_cancels_the_command(run):
    def interrupt(*_):
        raise KeyboardInterrupt

    result = run("echo $$; sleep 60", on_output=interrupt)
    assert (result.cancelled, result.exit_code) == (True, 130)
    assert not is_alive(result.stdout)


def test_a_listener_that_raises_leaves_no_process(run):
    def refuse(_, text):
        raise ConnectionError(text)

    with pytest.raises(ConnectionError) as raised:
        run("echo $$; sleep 60", on_output=refuse)
    assert not is_alive(str(raised.value))


def test_stop_all_ends_every_running_command(run):
    started = threading.Semaphore(0)
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(run, "sleep 60 & echo $!; wait", on_output=lambda *_: started.release())
            for _ in range(2)
        ]
        assert all(started.acquire(timeout=HUNG_S) for _ in runs)
        stop_all()
    assert all(run.result().cancelled and not is_alive(run.result().stdout) for run in runs)


def test_huge_output_keeps_its_ends_its_errors_and_its_signals_in_bounded_memory(run_python):
    tracemalloc.start()
    try:
        result = run_python(
            "noise = 'test of module 12 is in progress, please wait for it\\n' * 200_000\n"
            "print('first line'); print(noise)\n"
            "print('a.c:1:1: error: buried'); print('2 failed, 7 passed in 1.00s'); print(noise)\n"
            "for _ in range(100): sys.stdout.write('x' * 1_000_000)\n"
            "print('the real error')"
        )
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50_000_000
    assert result.truncated
    assert result.stdout.startswith("first line\n")
    assert result.stdout.endswith("the real error\n")
    assert "a.c:1:1: error: buried\n" in result.stdout
    assert "[121,1" in result.stdout
    assert {s.type: s.count for s in result.signals}[SignalType.TEST_FAIL] == 2


@pytest.mark.parametrize("line", ["error: plain\\n", "🙂", 'failed "\\\\\\t', "失败 error\\n"])
def test_both_streams_fit_the_reply_even_as_json(run_python, line):
    result = run_python(f"for out in (1, 2): os.write(out, '{line}'.encode() * 9_000)")
    assert len(json.dumps([result.stdout, result.stderr])) < 20_000
    assert "bytes omitted" in result.stdout
    assert "bytes omitted" in result.stderr


def test_a_short_stream_stays_whole_beside_a_long_one(run):
    result = run("seq 100000; echo why >&2")
    assert result.stderr == "why\n"
    assert len(result.stdout) > 14_000


def test_a_missing_folder_is_named():
    with pytest.raises(TerminalError, match="no-such-folder"):
        execute("true", cwd=Path("no-such-folder"), shell=find_shell(), timeout_s=1)


def test_a_shell_that_has_gone_is_named(tmp_path):
    with pytest.raises(TerminalError, match="/gone/bash"):
        execute("true", cwd=tmp_path, shell=Shell("bash", "/gone/bash"), timeout_s=1)


@pytest.mark.parametrize("command", ["echo \0", "echo " + "x" * 3_000_000], ids=["nul", "long"])
def test_a_command_that_cannot_be_passed_to_a_shell_says_what_to_do(run, command):
    with pytest.raises(TerminalError, match="in a script"):
        run(command)
