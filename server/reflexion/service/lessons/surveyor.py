"""Mines patterns in a process of its own. A thread would hold up calls, and end with a command."""

import json
import os
import subprocess
import sys
import threading
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

from reflexion.service.base.workspace import EVERY_PROJECT, Workspace
from reflexion.service.lessons.patterns import (
    SMALL_STORE,
    Pattern,
    is_stale,
    last_survey,
    patterns_of,
    survey,
)
from reflexion_store import open_store
from reflexion_store.records import Survey, new_id, now
from reflexion_store.store import is_postgres

GIVEN_UP_AFTER = timedelta(minutes=2)
_MEANWHILE = "They are being mined: ask again in a minute, or list them with `reflexion patterns`."
NOT_COUNTED = f"The patterns are not counted yet. {_MEANWHILE}"
BEHIND = f"The patterns were counted at {{:,}} reflections. {_MEANWHILE}"


def surveyed(
    workspace: Workspace, scope: str | None, min_confidence: float
) -> tuple[list[Pattern], list[str]]:
    """The patterns, and a note if they are behind. A large store's mining is not waited for."""
    store = workspace.store
    kept, occurrences = last_survey(store, scope), store.occurrences.count(project=scope)
    if not is_stale(kept, occurrences):
        return patterns_of(kept), []
    if occurrences <= SMALL_STORE:
        return survey(store, scope, min_confidence=min_confidence), []
    key = scope or EVERY_PROJECT
    recent = store.surveys.all(project=key, since=now() - GIVEN_UP_AFTER)
    if all(each == kept for each in recent):  # Any other is a claim, or was mined just now.
        # So that the next call begins no other. The mining's end removes it.
        store.surveys.add(Survey(id=new_id("s"), project=key, occurrences=occurrences, patterns=[]))
        # The thread is there to collect the process, if we outlive it.
        threading.Thread(target=_begin(workspace, scope, min_confidence).wait, daemon=True).start()
    return patterns_of(kept), [BEHIND.format(kept.occurrences) if kept else NOT_COUNTED]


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
            self._process = _begin(self._workspace, scope, min_confidence)
            return True

    def close(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()


def _begin(
    workspace: Workspace, scope: str | None, min_confidence: float
) -> subprocess.Popen[bytes]:
    # -P and our own search path keep a project's modules out. A database's URL may hold a password,
    # so the order goes through a pipe. Whoever reads our output must not wait for this process.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    db = workspace.settings.db
    order = [db if is_postgres(db) else workspace.store.db.location, scope, min_confidence]
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin as pipe:
        pipe.write(json.dumps(order).encode())
    return process


def _mine(db: str, scope: str | None, min_confidence: float) -> None:
    if not (is_postgres(db) or Path(db).exists()):  # Opening would make it anew.
        return
    with closing(open_store(db)) as store:
        survey(store, scope, min_confidence=min_confidence)


if __name__ == "__main__":
    _mine(*json.load(sys.stdin))
