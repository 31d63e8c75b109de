"""A store whose signatures and causes an earlier release worked out by other rules."""

from contextlib import closing

import pytest

from reflexion import Reflexion
from reflexion.service.lessons import upgrade
from reflexion.text.shorten import shorten
from reflexion_store import migrations, open_store
from reflexion_store.records import Failure, Fix, FixKind, Run

ERROR = "mise ERROR no task lint:all found"
LOG = f"2031-04-05T06:07:08.1234567Z Linting\n2031-04-05T06:07:09.1234567Z {ERROR}"


def mark_as_behind(store):
    store.db.execute("INSERT INTO upgrade VALUES ('')")


def add_old_fix(store):
    same = {"project": "shop", "signature": "0123456789abcdef"}
    failure = Failure(role="agent", cycle=1, task="Lint", error=LOG, **same)
    store.failures.add(failure)
    named = dict.fromkeys(("cause", "family"), "signature: 0123456789abcdef")
    same |= {"failure_id": failure.id, "run_id": "", "commands": ["mise install"]}
    store.fixes.add(Fix(kind=FixKind.SETUP, **same, **named))


def test_a_fix_gets_the_cause_that_its_failure_has_today(store, monkeypatch):
    monkeypatch.setattr(upgrade, "AT_ONCE", 2)
    for _ in range(3):
        add_old_fix(store)
    mark_as_behind(store)
    upgrade.upgrade(store, 0)
    assert store.upgrade.place()
    with Reflexion(project="shop") as memory:
        assert {fix.cause for fix in memory.list().fixes} == {"script: lint:all"}
    assert store.upgrade.place() is None
    assert {failure.error for failure in store.failures.all()} == {LOG}


@pytest.mark.sqlite
def test_a_store_of_0_1_0_with_only_successes_gets_todays_names_too(tmp_path, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(migrations, "STEPS", dict(list(migrations.STEPS.items())[:8]))
        with closing(open_store(db := str(tmp_path / "old.db"))) as old:
            row = ["r_1", "ssh.github.com/acme/api", "2026-01-01T00:00:00+00:00"]
            old.db.execute(
                "INSERT INTO reflections (id, project, created_at) VALUES (?, ?, ?)", row
            )
    with Reflexion(db=db) as memory:
        assert [each.name for each in memory.projects().projects] == ["github.com/acme/api"]


NO_YAML = "No module named 'yaml'"
# What release 0.2.0 stored of a fix for `pytest`, the line that had passed, and whether it is told.
OLD_FIXES = {
    "an install": ({"kind": "setup", "commands": ["uv sync"]}, "pytest", True),
    "a runner": ({"kind": "command", "adds": ["uv run pytest"], "drops": ["pytest"]}, "", True),
    "a deletion": ({"kind": "setup", "commands": ["rm -rf .*", "uv sync"]}, "pytest", False),
    "half a fix": ({"kind": "setup", "commands": ["uv sync"]}, "uv run pytest", False),
    "other words": ({"kind": "command", "adds": ["PYTHONPATH=TEMP_PATH"]}, "", False),
    "a rerun": ({"kind": "retry", "worked": 49}, "", False),
    "an edit elsewhere": ({"files": ["a.py"], "diff": "--- a.py\n-a = 1\n+a = 2"}, "", False),
}


@pytest.mark.parametrize(("fields", "passed", "is_told"), OLD_FIXES.values(), ids=OLD_FIXES)
def test_a_stored_fix_is_judged_as_a_new_one_is(store, fields, passed, is_told):
    same = {"project": "shop", "signature": ""}
    failure = Failure(role="a", cycle=1, task="Test", error=NO_YAML, command="pytest", **same)
    ran = {"command": passed, "folder": "", "exit_code": 0, "duration_ms": 1, "heat": 0}
    run = Run(project="shop", role="a", cycle=1, **ran)
    same |= {"failure_id": failure.id, "run_id": run.id, "cause": "module: yaml", "job": "pytest"}
    store.failures.add(failure)
    store.runs.add(run)
    store.fixes.add(Fix(**same, **fields))
    mark_as_behind(store)
    with Reflexion(project="shop") as memory:
        assert (bool(memory.query(NO_YAML).fixes), memory.list().fixes[0].offered) == (is_told,) * 2


def test_an_imported_fix_does_too(memory, store, tmp_path):
    add_old_fix(store)
    memory.export_file(tmp_path / "old.jsonl", project="")
    with Reflexion(db=str(tmp_path / "new.db"), project="shop") as other:
        other.import_file(tmp_path / "old.jsonl")
        assert [fix.cause for fix in other.list().fixes] == ["script: lint:all"]


def test_a_failure_that_comes_back_is_known_as_a_repeat(memory, store):
    first = memory.generate("Lint", LOG, analysis={"lesson": "The task is named lint."})
    store.failures.update(store.failures.get(first.failure_id), signature="0123456789abcdef")
    mark_as_behind(store)
    upgrade.upgrade(store, 10)
    again = memory.generate("Lint again", f"Linting\n{ERROR}")
    assert store.failures.get(again.failure_id).repeated


def test_a_long_log_that_was_stored_without_its_error_is_still_found(memory, store):
    def log(tool):
        lines = [f"Setting up {tool} {n}" for n in range(400)]
        lines += ["##[group]Run make", "##[endgroup]", "The totals differ."]
        lines += ["##[error]Process completed with exit code 1.", "Post job cleanup.", *lines[:400]]
        return "\n".join(f"2031-04-05T06:07:08.1234567Z {line}" for line in lines)

    stored = memory.generate("CI", "No error yet", analysis={"lesson": "Round the totals."})
    old = store.failures.update(
        store.failures.get(stored.failure_id), error=shorten(log("go"), 8000)
    )
    assert "totals" not in old.error
    upgrade.reread(store, [old])
    assert memory.query(log("go")).applicable_lessons == ["Round the totals."]
