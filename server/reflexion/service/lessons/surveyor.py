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
FAILED = "Mining failed, and is tried again. `reflexion patterns` shows why."

_failed_claims: set[str] = set()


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
    note = BEHIND.format(kept.occurrences) if kept else NOT_COUNTED
    return patterns_of(kept), mine_in_background(workspace, scope, min_confidence, kept) or [note]


def mine_in_background(
    workspace: Workspace, scope: str | None, min_confidence: float, stale: Survey | None
) -> list[str]:
    """Start a mining, unless one is under way. Returns a note if the last one failed."""
    store, key = workspace.store, scope or EVERY_PROJECT
    recent = store.surveys.all(project=key, since=now() - GIVEN_UP_AFTER)
    others = {each.id for each in recent if each != stale}  # Claims, or a result that just came.
    if others - _failed_claims:
        return []
    store.surveys.delete(others)
    # The claim keeps the next call from starting another mining. The mining's end removes it.
    claim = Survey(id=new_id("s"), project=key, occurrences=0, patterns=[])
    store.surveys.add(claim)
    process = _begin(workspace, scope, min_confidence)
    threading.Thread(target=_wait_for, args=(process, claim.id), daemon=True).start()
    return [FAILED] if others else []


def _wait_for(process: subprocess.Popen[bytes], claim_id: str) -> None:
    if process.wait():
        _failed_claims.add(claim_id)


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
