"""A server that restarts, drops a connection or is not there at all."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from reflexion import Reflexion
from reflexion_store import StoreError, open_store
from reflexion_store.postgres import database, pool
from reflexion_store.records import ModelCall
from tests.support.cli import cli
from tests.support.postgres import sql
from tests.support.waiting import eventually

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


def call():
    return ModelCall(project="p", subject_id="f_1", model="m")


def drop_connections(url):
    sql(url, f"SELECT pg_terminate_backend(pid, 10000) {OTHERS}")


@pytest.mark.parametrize("crash", [False, True])
def test_the_next_write_and_read_after_a_restart_succeed(own_postgres, own_store, crash):
    own_store.model_calls.add(call())
    own_postgres.restart(crash=crash)
    own_store.model_calls.add(call())
    own_postgres.restart(crash=crash)
    assert own_store.model_calls.count() == 2


def test_calls_fail_while_the_server_is_down_and_work_once_it_is_back(own_postgres, own_store):
    own_postgres.stop()
    for _ in range(2 * pool.SIZE):
        with pytest.raises(StoreError, match="Check that the server is running"):
            own_store.model_calls.add(call())
    own_postgres.start()
    assert own_store.model_calls.count() == 0


def test_a_server_that_was_started_before_its_database_serves_once_that_is_up(own_postgres):
    url = own_postgres.create_database()
    own_postgres.stop()
    with Reflexion(db=url) as memory:
        with pytest.raises(StoreError):
            memory.stats()
        own_postgres.start()
        assert memory.stats().total_reflections == 0


def test_a_whole_pool_of_dead_connections_costs_no_call(store, url):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(store.db.rows, ["SELECT pg_sleep(0.2)"] * 4))
    drop_connections(url)
    store.model_calls.add(call())
    assert store.model_calls.count() == 1


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_write_that_loses_its_connection_is_an_error_and_is_not_repeated(store, url, goes_on):
    def write():
        with store.transaction():
            store.model_calls.add(call())
            drop_connections(url)
            if goes_on:
                store.model_calls.add(call())

    with pytest.raises(StoreError):
        write()
    assert store.model_calls.count() == 0


def test_a_commit_that_got_no_answer_says_that_it_is_in_doubt(store, url):
    sql(
        url,
        """CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END';
           CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON reflexion.model_calls
           INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION die()""",
    )
    with pytest.raises(StoreError, match="whole or not at all"):
        store.model_calls.add(call())


def test_a_transaction_that_hides_a_failed_statement_is_not_reported_as_saved(store):
    def write():
        with store.transaction():
            store.model_calls.add(call())
            with suppress(StoreError):
                store.db.execute("DELETE FROM no_such_table")

    with pytest.raises(StoreError, match="part of the write failed"):
        write()
    assert store.model_calls.count() == 0


def test_a_writer_that_falls_silent_loses_the_lock_and_its_write(store, url, monkeypatch):
    def sleep_while_writing():
        with closing(open_store(url)) as sleeper, ExitStack() as stack:
            with monkeypatch.context() as patch:
                patch.setattr(database, "ABANDONED_AFTER", "1s")
                stack.enter_context(sleeper.transaction())
            sleeper.model_calls.add(call(), call())
            store.model_calls.add(call())

    with pytest.raises(StoreError):
        sleep_while_writing()
    assert store.model_calls.count() == 1


def test_many_threads_share_a_few_connections_and_closing_leaves_none(url):
    with closing(open_store(url)) as store, ThreadPoolExecutor(3 * pool.SIZE) as threads:
        pids = threads.map(store.db.rows, ["SELECT pg_backend_pid(), pg_sleep(0.05)"] * 48)
        assert 1 < len({row["pg_backend_pid"] for [row] in pids}) <= pool.SIZE
    eventually(lambda: sql(url, f"SELECT count(*) {OTHERS}") == [(0,)])


def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        started = time.monotonic()
        with pytest.raises(StoreError, match=r"no answer within 0\.2 s"):
            open_store(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/x", lock_timeout_s=0.2)
        assert time.monotonic() - started < 10


def test_a_host_that_is_no_name_is_an_error():
    with pytest.raises(StoreError, match="name is not valid"):
        open_store("postgresql://a..b/team")


def test_an_unreachable_database_is_an_error_and_no_file_is_made(monkeypatch, isolated):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/team"
        monkeypatch.setenv("REFLEXION_DB", f"postgresql://ann:made-up@{address}")
        said = " ".join(cli("note", "It worked.", exit_code=1).stderr.split())
    assert f"postgresql://ann@{address}" in said
    assert "Connection refused" in said
    assert not [path for path in isolated.rglob("*") if path.is_file()]
