"""`prune` and `forget`, which must reach the server's files or say that they did not."""

import random
from contextlib import closing

import pytest

from reflexion_store import open_store
from reflexion_store.postgres import space
from reflexion_store.records import ModelCall
from tests.support.cli import cli_json
from tests.support.histories import import_rows


def wordy_rows(count):
    dice = random.Random(0)
    for day in range(count):
        words = " ".join("".join(dice.choices("abcdefghijklmnop", k=7)) for _ in range(200))
        yield {"error": f"OSError: {words}", "lesson": f"Mind step {day}.", "cycle": day + 1}


def test_a_size_is_about_reached_and_a_dry_run_foretells_it(store):
    import_rows(*wordy_rows(400))
    rehearsed = cli_json("prune", "--max-size", "4MB", "--dry-run")
    assert store.reflections.count() == 400

    pruned = cli_json("prune", "--max-size", "4MB")
    assert pruned["removed"] == rehearsed["removed"]
    assert pruned["bytesBefore"] > 6e6
    assert pruned["bytesAfter"] == store.db.size_bytes() == pytest.approx(4e6, rel=0.2)


def test_a_table_that_an_export_is_reading_is_not_waited_for_but_named(store, url):
    with closing(open_store(url)) as exporter, exporter.db.snapshot():
        exporter.failures.count()
        assert "`VACUUM FULL reflexion.failures`" in store.db.compact()
    assert store.db.compact() == space.ELSEWHERE


def test_a_large_table_is_rewritten_only_once_much_of_it_is_deleted(store, monkeypatch):
    calls = [ModelCall(project="p", subject_id=f"f_{n}", model="m" * 1000) for n in range(2000)]
    store.model_calls.add(*calls)
    monkeypatch.setattr(space, "QUICK_BYTES", 1e6)
    store.model_calls.delete([calls[0].id])
    assert "reflexion.model_calls" in store.db.compact()

    before = store.db.size_bytes()
    store.model_calls.delete(each.id for each in calls[:1000])
    assert store.db.compact() == space.ELSEWHERE
    assert store.db.size_bytes() < before - 1e6
