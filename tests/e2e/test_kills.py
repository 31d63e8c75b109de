"""SIGKILL in the middle of a write: 200 rounds and more, each right after a write to a file."""

import json
import os
import re
import shutil
import signal
import sqlite3
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import pytest

from reflexion import Reflexion
from reflexion.service.base.settings import data_folder
from tests.support import killing
from tests.support.histories import live_a_past
from tests.support.samples import analysis

pytestmark = [
    pytest.mark.slow,
    pytest.mark.sqlite,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux can stop a process at a write"),
]

ROUNDS = 32
TABLES = ("failures", "reflections", "occurrences", "links", "events", "runs", "fixes", "lessons")
ROWS = [{"error": f"OSError: disk{n} is gone", "lesson": f"Mount disk{n}."} for n in range(20)]
GENERATE = ["generate", "--task", "Deploy", "--error", "Error: no route", "--task-id", "deploy"]
GENERATE += ["--analysis", json.dumps(analysis("Add the route first."))]


@pytest.fixture(scope="module")
def forker():
    with ProcessPoolExecutor(1, get_context("spawn"), killing.warm_up) as pool:
        yield pool


class Trial:
    """A store with a past, in a folder that each round finds as it was at first."""

    def __init__(self, forker, spare):
        self.file = Path(os.environ["REFLEXION_DB"])
        self.folder = self.file.parent
        self._forker, self._spare = forker, spare

    def run(self, arguments, **options):
        env = os.environ | {"REFLEXION_HOOK_TIMEOUT_S": "60"}
        where = {"folder": self.folder, "cwd": Path.cwd(), "env": env}
        return self._forker.submit(killing.run, arguments, **where, **options).result()

    def kills(self, arguments, rounds=ROUNDS, **options):
        """Runs it whole, and then gives each killed run, with kills spread over all its writes."""
        shutil.copytree(self.folder, self._spare)
        whole = self.run(arguments, **options)
        assert whole.exit_code == 0
        self.finished = self.contents()
        landed = 0
        for number in range(min(rounds, whole.writes)):
            shutil.rmtree(self.folder)
            shutil.copytree(self._spare, self.folder)
            shutil.rmtree(data_folder() / "spool", ignore_errors=True)  # What a killed hook held.
            kill_at = 1 + number * whole.writes // min(rounds, whole.writes)
            ended = self.run(arguments, kill_at=kill_at, **options)
            landed += ended.exit_code == -signal.SIGKILL
            yield ended
        print(f"{arguments[0]}: {landed} kills among {whole.writes} writes")
        assert landed >= 0.8 * min(rounds, whole.writes) > 0

    def contents(self):
        """The lessons and the count of each kind of row, of a store that is sound throughout."""
        with Reflexion() as memory:
            lessons = {each.lesson for each in memory.list(limit=1000).reflections}
            found = memory.query("anything", top_k=50, min_relevance=0).applicable_lessons
            assert len(set(found)) >= len(lessons)
        with closing(sqlite3.connect(self.file)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            counts = {t: db.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in TABLES}
            [(counted,)] = db.execute("SELECT total(occurrences) FROM reflections")
        assert counted == counts["occurrences"]
        return {"said": lessons, **counts}


@pytest.fixture
def trial(forker, tmp_path):
    return Trial(forker, tmp_path / "spare")


@pytest.fixture
def past():
    with Reflexion() as memory:
        return live_a_past(memory)


def assert_whole_or_nothing(trial, arguments, *between, **options):
    before, seen = trial.contents(), []
    for ended in trial.kills(arguments, **options):
        seen.append(trial.contents())
        unfinished = [] if ended.printed else [before, *between]
        assert seen[-1] in [*unfinished, trial.finished]
    assert before != trial.finished
    assert before in seen
    assert trial.finished in seen


def test_generate_leaves_nothing_or_a_pending_failure_or_all(trial, past):
    before = trial.contents()
    assert_whole_or_nothing(trial, GENERATE, before | {"failures": before["failures"] + 1})


def test_a_hook_stores_its_failure_with_its_run_or_neither(trial, past):
    payload = {
        "hook_event_name": "PostToolUseFailure",
        "session_id": "one",
        "tool_name": "Bash",
        "tool_input": {"command": "make"},
        "error": "Exit code 2\nError: no rule to make it",
    }
    assert_whole_or_nothing(trial, ["hook"], stdin=json.dumps(payload))


def test_rows_are_imported_whole_or_not_at_all(trial, past):
    Path("rows.json").write_text(json.dumps(ROWS))
    assert_whole_or_nothing(trial, ["import", "rows.json"])


def test_a_backup_is_restored_whole_or_not_at_all(trial, past):
    with Reflexion() as memory:
        memory.export_file("backup.jsonl")
    trial.file.unlink()
    assert_whole_or_nothing(trial, ["import", "backup.jsonl"])


def test_forget_deletes_all_or_nothing(trial, past):
    assert_whole_or_nothing(trial, ["forget", past.verified, "--yes"])


def test_prune_deletes_all_or_nothing(trial, past):
    assert_whole_or_nothing(trial, ["prune", "--older-than", "0"])


def test_a_store_whose_creation_was_killed_is_created_by_the_next_command(trial):
    trial.folder.mkdir()
    for _ in trial.kills(["list"]):
        assert trial.contents() == trial.finished


def test_a_server_has_saved_whatever_it_has_answered(trial, past):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "tests", "version": "1"}
    messages = [{"id": 0, "method": "initialize", "params": hello}]
    for number, row in enumerate(ROWS[:4], 1):
        told = {"task": "Mount", "error": row["error"], "analysis": {"lesson": row["lesson"]}}
        call = {"name": "reflexion_generate", "arguments": told}
        messages.append({"id": number, "method": "tools/call", "params": call})
    stdin = "\n".join(json.dumps({"jsonrpc": "2.0", **each}) for each in messages)
    before, answered = trial.contents(), []
    for ended in trial.kills(["serve"], stdin=stdin, answers=len(messages)):
        answered += (lessons := re.findall(r"Mount disk\d\.", ended.printed))
        assert trial.contents()["said"] >= {*before["said"], *lessons}
    assert answered


@pytest.mark.parametrize("command", ["export", "playbook"])
def test_a_file_is_the_old_one_or_the_new_one_and_no_draft_stays_for_good(trial, past, command):
    file = trial.folder / "notes.md"
    arguments = [command, str(file)]
    file.write_text("Mine.\n")
    assert trial.run(arguments).exit_code == 0
    new = file.read_text()
    file.write_text("Mine.\n")
    seen, drafts = set(), []
    for _ in trial.kills(arguments):
        seen.add(file.read_text())
        for draft in trial.folder.glob(".*.tmp"):
            drafts.append(draft)
            os.utime(draft, (0, 0))
            assert trial.run(arguments).exit_code == 0
            assert not draft.exists()
    assert seen == {"Mine.\n", new}
    assert drafts
