"""Writes this version's folder: what later versions must open, and the names that they must keep.

It is run by `make freeze`, under pytest for the sake of the fixtures.
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from reflexion import Reflexion, __version__
from reflexion.service.base.workspace import Workspace
from reflexion.service.sessions.remember import RememberRequest, remember
from reflexion.service.transfer.backup import TRANSIENT
from reflexion_store import open_store
from tests.support.cli import cli_json
from tests.support.hooks import Session
from tests.support.postgres import PREFIX
from tests.support.samples import ERROR, TASK, analysis, reply
from tests.support.surface import surfaces

FOLDER = Path(__file__).parent / __version__
SHOP = Path("/tmp/shop")
"""Folders are stored, so this one's name says nothing of the machine."""

UNICODE_ERROR = "ConnectionError: 连接超时 on đường 🙂"
RULE = "Always run the linter before you push."
NOTES = {
    "qa": "Writing tests for the edge cases raises test coverage and quality.",
    "engineering": "Higher test coverage from edge case tests raised the quality.",
    "ops": "Test coverage of edge cases keeps raising quality.",
}


@pytest.fixture
def shop(monkeypatch):
    SHOP.mkdir()
    monkeypatch.chdir(SHOP)
    monkeypatch.setenv("REFLEXION_PROJECT", "shop")
    monkeypatch.delenv("REFLEXION_EMBEDDINGS")
    yield SHOP
    shutil.rmtree(SHOP)


def test_freeze(shop, claude, postgres, tmp_path, monkeypatch):
    FOLDER.mkdir()
    monkeypatch.setenv("REFLEXION_DB", str(file := tmp_path / "reflexion.db"))
    assert cli_json("doctor")  # This downloads the model, so that the store gets vectors.
    claude.will_say(reply())
    with Reflexion() as memory:
        expected = populate(memory, shop)
        memory.export_file(FOLDER / "backup.jsonl")
    with closing(open_store(str(file))) as store:
        expected["rows"] = {table.name: table.count() for table in store.tables}
        assert all(expected["rows"].values()), expected["rows"]
        dump_postgres(postgres.create_database(), store)

    with closing(sqlite3.connect(file)) as db:
        db.execute("VACUUM")
    (FOLDER / "sqlite.db.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    (FOLDER / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
    for name, facts in surfaces().items():
        (FOLDER / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in facts))


def populate(memory, shop):
    """Something of every kind, through the public doors."""
    by_model = memory.generate(TASK, ERROR, previous_attempts=["Used .get('cost')."]).reflection
    retry = analysis("Retry a connection that times out (重试).", rootCause="integration_failure")
    in_unicode = memory.generate("Call the bank", UNICODE_ERROR, analysis=retry).reflection
    wrong = memory.generate("Load", "ImportError: no yaml", analysis=analysis("Vendor it."))
    memory.feedback(wrong.reflection.id, "wrong", note="Install it instead.")
    memory.generate("Tile", "OSError: no disk", analysis=analysis("Prune tiles."), project="maps")

    (shop / "check.sh").write_text("echo 'Error: rounding is off by a cent'; exit 1\n")
    failed = memory.terminal_exec("sh check.sh")
    memory.generate(failure_id=failed.failure_id, analysis=analysis("Keep money in cents."))
    (shop / "check.sh").write_text("echo '2 passed, 0 failed'\n")
    [verified] = memory.terminal_exec("sh check.sh").verified

    for role, note in NOTES.items():
        memory.generate("Ship a release", what_worked=note, role=role)
    [pattern] = memory.patterns(threshold=0).patterns
    lesson = memory.accept(pattern.id, text="Test the edge cases first.", is_global=True).lesson

    task = memory.start("Add coupons", "A coupon lowers the total.")
    tried = {"success": False, "reason": "The total rose.", "analysis": analysis("Mind the sign.")}
    memory.evaluate(task.task_id, "Added the discount.", **tried)
    correction = {"issue": "A table lock blocks orders.", "recommendation": "Lock one row."}
    memory.review(
        "design", "Lock stock.", review={"verdict": "revise", "corrections": [correction]}
    )

    conversation = Session(shop)
    conversation.start()
    conversation.fail("ValueError: the coupon has expired")
    conversation.edit()
    advised = conversation.another()
    advised.fail("KeyError: 'ZONE'", "make")
    advised.succeed("ZONE=eu make")
    assert advised.another("three").fail("KeyError: 'ZONE'", "make")
    memory.pin("Run the tests with uv.")
    memory.forget(memory.pin("Run the tests with tox.").lesson.id)
    conversation.say(RULE)
    with closing(Workspace(conversation=conversation.id)) as workspace:
        kept = remember(workspace, RememberRequest(rule=RULE, said=RULE, before=["git push"]))
    assert kept.authority == "person"
    assert RULE in advised.held("git push")
    memory.generate("Draw", what_worked="Cache the tiles.", project="atlas")
    memory.rename_project("atlas", "globe")
    memory.stats()
    return {
        "project": "shop",
        "recalls": {
            ERROR: by_model.id,
            "连接超时": in_unicode.id,
            "rounding is off by a cent": verified,
            lesson.text: lesson.id,
        },
        "openTask": task.task_id,
        "madeUpToken": cli_json("token", "create", "ci")["token"],
    }


def dump_postgres(url, source):
    """The same records, in a PostgreSQL store."""
    with Reflexion(db=url, project="") as memory:
        memory.import_file(FOLDER / "backup.jsonl")
    with closing(open_store(url)) as store:
        for name in TRANSIENT:
            getattr(store, name).add(*getattr(source, name).all())
    dump = [PREFIX / "bin" / "pg_dump", "--no-owner", url]
    text = subprocess.check_output(dump, env={"PATH": os.defpath})
    (FOLDER / "postgres.sql.gz").write_bytes(gzip.compress(text, mtime=0))
