"""What every backend must do with records."""

import os
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest

from reflexion_store import InvalidInput, NotFound, StoreError, open_store
from reflexion_store.records import Failure, LinkType


def failure(**fields):
    known = {"project": "p", "role": "r", "cycle": 1, "signature": "s", "task": "t", "error": "e"}
    return Failure(**known | fields)


def test_a_record_comes_back_as_it_went_in(store):
    record = failure(error="Đường → 失败 🙂 '?%s", previous_attempts=["a", '"b"'], captured=True)
    store.failures.add(record)
    assert store.failures.get(record.id) == record


def test_every_table_has_exactly_the_columns_of_its_record(store):
    for table in store.tables:
        columns = ", ".join(table.record.model_fields)
        assert store.db.rows(f"SELECT {columns} FROM {table.name}") == []


def test_an_update_leaves_the_other_fields_to_other_writers(store):
    record = failure()
    store.failures.add(record)
    store.failures.update(record, task="new task")
    store.failures.update(record, flaky=True)
    assert store.failures.get(record.id) == record.model_copy(
        update={"task": "new task", "flaky": True}
    )


def test_times_sort_whatever_their_zone(store):
    noon = datetime(2026, 1, 1, 12, tzinfo=UTC)
    later = failure(created_at=noon + timedelta(microseconds=1))
    earlier = failure(created_at=noon.astimezone(timezone(timedelta(hours=9))))
    store.failures.add(later, earlier)
    assert store.failures.all() == [earlier, later]
    assert store.failures.count(since=later.created_at) == 1


def test_an_id_resolves_by_a_unique_prefix_only(store):
    store.failures.add(failure(id="f_ab1"), failure(id="f_ab2"))
    assert store.failures.resolve("f_ab2").id == "f_ab2"
    with pytest.raises(InvalidInput, match="f_ab1, f_ab2"):
        store.failures.resolve("f_a")
    for prefix in ("f_%", "f_b", ""):
        with pytest.raises(NotFound):
            store.failures.resolve(prefix)
    with pytest.raises(NotFound):
        store.failures.resolve("f_ab2", project="another")


def test_a_transaction_that_fails_keeps_nothing_not_even_a_nested_one(store):
    record = failure()

    def write_twice():
        with store.transaction():
            with store.transaction():
                store.failures.add(record)
            store.failures.add(record)

    with pytest.raises(StoreError):
        write_twice()
    assert store.failures.count() == 0


def test_transactions_that_read_and_then_write_take_turns(store):
    def add_ten():
        for _ in range(10):
            with store.transaction():
                store.failures.add(failure(cycle=store.cycles.next("p")))

    threads = [threading.Thread(target=add_ten) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(each.cycle for each in store.failures.all()) == list(range(1, 41))


def test_many_ids_are_handled_in_batches(store):
    records = [failure() for _ in range(1200)]
    store.failures.add(*records)
    assert len(store.failures.among(each.id for each in records)) == 1200
    assert store.failures.delete(each.id for each in records) == 1200


def test_a_link_is_made_once(store):
    for _ in range(2):
        store.links.connect("f_1", LinkType.TRIGGERS, "r_1", project="p")
    assert [link.from_id for link in store.links.around("r_1", 10)] == ["f_1"]


def test_ids_sort_by_their_bytes_whatever_the_language(store):
    noon, ids = datetime(2026, 1, 1, tzinfo=UTC), ["f-b", "f_B", "f_a", "fa", "fé"]
    store.failures.add(*(failure(id=each, created_at=noon) for each in reversed(ids)))
    assert [each.id for each in store.failures.all()] == ids


def test_looking_for_a_nul_finds_nothing(store):
    assert store.failures.get("f_\0") is None


def test_a_question_mark_or_a_percent_sign_in_quotes_is_no_placeholder(store):
    assert store.db.rows("SELECT 'it''s ?%s' || ? AS text", ["!"]) == [{"text": "it's ?%s!"}]


def test_sums_and_averages_are_plain_numbers(store):
    store.failures.add(failure(cycle=2**40), failure(cycle=1))
    [row] = store.db.rows("SELECT SUM(cycle) AS total, AVG(cycle) AS mean FROM failures")
    assert [(type(each), each) for each in row.values()] == [(int, 2**40 + 1), (float, 2**39 + 0.5)]


@pytest.fixture
def impatient():
    """The same store, as another process has it that soon gives up on a lock."""
    with closing(open_store(os.environ["REFLEXION_DB"], lock_timeout_s=0.5)) as opened:
        yield opened


def test_a_snapshot_stays_as_it_was_and_holds_no_writer_up(store, impatient):
    with store.db.snapshot():
        assert store.failures.count() == 0
        impatient.failures.add(failure())
        assert store.failures.count() == 0
    assert store.failures.count() == 1


def test_a_writer_keeps_other_writers_out_but_nobody_who_opens_or_reads(store, request):
    with store.transaction():
        store.failures.add(failure())
        other = request.getfixturevalue("impatient")
        assert other.failures.count() == 0
        with pytest.raises(StoreError, match="Another process"):
            other.failures.add(failure())
    other.failures.add(failure())
    assert store.failures.count() == 2
