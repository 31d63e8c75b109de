"""`reflexion` as a real process, forked from one that has done the imports already.

Importing the two SDKs takes seconds, and a fork milliseconds. A test of the start itself (what is
imported, the interpreter's variables, the installed command) needs `subprocess` instead.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

REFLEXION = [sys.executable, "-m", "reflexion"]
WARM = ("reflexion.api", "reflexion.mcp.stdio", "jinja2", "numpy", "psutil", "sqlite_utils")

_asking = threading.Lock()


def fork(*args, stdin, stdout, stderr, cwd=None, **env):
    """Start `reflexion ARGS` on three open files. Other keywords are environment variables."""
    args, env = [str(arg) for arg in args], os.environ | env
    if sys.platform != "linux":  # Elsewhere, system libraries do not survive a fork.
        files = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        return subprocess.Popen([*REFLEXION, *args], **files, cwd=cwd, env=env)
    request = {"args": args, "cwd": str(cwd or Path.cwd()), "env": env}
    news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with _asking, theirs:
        files = [file.fileno() for file in (stdin, stdout, stderr, theirs)]
        socket.send_fds(_origin(), [json.dumps(request).encode()], files)
    return Forked(args, news)


class Forked:
    """As much of `Popen` as the tests use. `news` brings the pid, and later the exit code."""

    def __init__(self, args, news):
        self.args, self._news = args, news
        weakref.finalize(self, news.close)
        self.pid, self.returncode = int(news.recv(32)), None

    def poll(self):
        if self.returncode is None and select.select([self._news], [], [], 0)[0]:
            self.returncode = int(self._news.recv(32, socket.MSG_PEEK))  # Another thread may ask.
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None and not select.select([self._news], [], [], timeout)[0]:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _origin():
    """A socket to the process that forks, which ends when the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        # With -P, since this folder has an http.py.
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, cwd="/")
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _fork_on_request():
    """Returns only in a new process, with what that is to run."""
    gc.disable()
    for name in WARM:
        import_module(name)
    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            message, files, _, _ = socket.recv_fds(requests, 2**20, 4)
            _reap()
            if not message:
                os._exit(0)
            request = json.loads(message)
            if "ANTHROPIC_API_KEY" in request["env"]:
                import_module("anthropic.resources")
            gc.freeze()
            if not os.fork():
                break
            for file in files:
                os.close(file)
    *streams, news = files
    _fork_and_report(streams, news)
    gc.enable()
    return request, streams


def _reap():
    """Ignoring SIGCHLD would do it too, but would leave their CPU time out of `time make test`."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_and_report(streams, news):
    """Only a parent learns an exit code, so each process gets one that waits for nothing else."""
    if not (pid := os.fork()):
        os.close(news)
        return
    try:
        for stream in streams:
            os.close(stream)
        os.write(news, b"%d" % pid)
        os.write(news, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def _become(request, streams):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        buffering = 1 if name == "stderr" else -1
        stream = os.fdopen(number, "w" if number else "r", buffering, closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv[1:] = request["args"]
    runpy.run_module("reflexion", run_name="__main__")


if __name__ == "__main__":
    _become(*_fork_on_request())
