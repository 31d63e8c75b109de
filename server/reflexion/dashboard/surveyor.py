"""Mines patterns in a process of its own. A thread would hold up pages, as it shares their lock."""

import json
import os
import subprocess
import sys
import threading
from contextlib import closing, suppress

from reflexion.service.base.workspace import Workspace
from reflexion.service.memory.patterns import survey
from reflexion_store import open_store


class Surveyor:
    """One mining at a time. Whoever still finds stale patterns afterwards asks again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def refresh(self, scope: str | None, min_confidence: float) -> bool:
        """Begin, unless a mining is under way. False, once, after one that failed."""
        with self._lock:
            if self._process and self._process.poll() is None:
                return True
            if self._process and self._process.returncode:
                self._process = None
                return False
            # -P and our own search path keep a project's modules out. A database's URL may hold a
            # password, so the order goes through a pipe.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
            order = [self._workspace.settings.db, scope, min_confidence]
            assert self._process.stdin
            with suppress(BrokenPipeError), self._process.stdin as pipe:
                pipe.write(json.dumps(order).encode())
            return True

    def close(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()


def _mine(db: str, scope: str | None, min_confidence: float) -> None:
    with closing(open_store(db)) as store:
        survey(store, scope, min_confidence=min_confidence)


if __name__ == "__main__":
    _mine(*json.load(sys.stdin))
