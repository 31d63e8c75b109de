"""Runs a command, and kills it right after one of its writes to a folder. Linux only.

The kernel stops the command at each such write, so nothing in it is patched and nothing is timed.
`run` is for a process of its own, which imports Reflexion once and then forks for each command.
"""

import fcntl
import os
import signal
import struct
import sys
import tempfile
import threading
import time
import traceback
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from reflexion.cli import COMMANDS, main

F_SETOWN_EX, F_OWNER_TID = 15, 0
WARM = ("reflexion.mcp.stdio", "reflexion.clients.claude_code", "reflexion.search.engine")


@dataclass(frozen=True)
class Ended:
    writes: int
    exit_code: int
    printed: str


def warm_up():
    for name in (*WARM, *(f"reflexion.cli.{module}" for module in COMMANDS.values())):
        import_module(name)
    import_module("reflexion_store.sqlite.database")


def run(arguments, *, folder, cwd, env, stdin="", answers=0, kill_at=None):
    """Its stdin stays open until it has printed `answers` lines."""
    reading, writing = os.pipe()
    with tempfile.TemporaryFile() as stdout, open(writing, "w") as pipe:  # noqa: PTH123
        if not (pid := os.fork()):
            os.close(writing)
            os.dup2(reading, 0)
            os.dup2(stdout.fileno(), 1)
            _become(arguments, folder, cwd, env)
        os.close(reading)
        print(stdin, file=pipe, flush=True)
        writes = 0
        while True:
            printed = os.pread(stdout.fileno(), 2**20, 0).decode()
            if printed.count("\n") >= answers:
                pipe.close()
            changed, status = os.waitpid(pid, os.WUNTRACED | (0 if pipe.closed else os.WNOHANG))
            if not changed:
                time.sleep(0.001)
            elif os.WIFSTOPPED(status):
                writes += 1
                os.kill(pid, signal.SIGKILL if writes == kill_at else signal.SIGCONT)
            else:
                printed = os.pread(stdout.fileno(), 2**20, 0).decode()
                return Ended(writes, os.waitstatus_to_exitcode(status), printed)


def _become(arguments, folder, cwd, env):
    try:
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.stdin = os.fdopen(0)
        watch = os.open(folder, os.O_RDONLY)
        fcntl.fcntl(watch, fcntl.F_SETSIG, signal.SIGSTOP)
        fcntl.fcntl(watch, fcntl.F_NOTIFY, fcntl.DN_MODIFY | fcntl.DN_RENAME | fcntl.DN_MULTISHOT)
        threading.setprofile(partial(_aim_at_the_writer, watch))
        main(arguments)
    except SystemExit as ending:
        sys.stdout.flush()
        os._exit(ending.code)
    finally:
        traceback.print_exc()
        os._exit(99)


def _aim_at_the_writer(watch, frame, event, function):
    """A signal to the process goes to its main thread, and others write on until that wakes."""
    if event == "c_call" and function.__qualname__ in ("Connection.commit", "Connection.close"):
        owner = struct.pack("ii", F_OWNER_TID, threading.get_native_id())
        fcntl.fcntl(watch, F_SETOWN_EX, owner)
