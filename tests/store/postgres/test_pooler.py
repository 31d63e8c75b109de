"""Behind a pooler in transaction mode, each transaction may get another server connection."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import psycopg

from reflexion import Reflexion
from reflexion_store import open_store
from reflexion_store.postgres.index import PostgresIndex
from reflexion_store.records import ModelCall
from reflexion_store.sql import Where
from tests.support.postgres import sql
from tests.support.samples import ERROR, LESSON, TASK, analysis

SESSION_STATE = """
    SELECT name, setting FROM pg_settings WHERE source = 'session'
        AND name <> 'application_name' -- PgBouncer itself sets this for each client.
    UNION ALL SELECT name, statement FROM pg_prepared_statements
    UNION ALL SELECT locktype, mode FROM pg_locks
        WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT name, statement FROM pg_cursors"""


def test_the_store_works_and_leaves_nothing_for_the_next_client(postgres, blank):
    with postgres.pooler(blank, size=1) as url:
        before = sql(url, SESSION_STATE)
        with Reflexion(db=url) as memory, closing(open_store(url)) as store:
            stored = memory.generate(TASK, ERROR, analysis=analysis()).reflection
            for _ in range(6):  # psycopg would prepare a statement at its sixth use.
                assert memory.query(ERROR).applicable_lessons == [LESSON]
            assert memory.stats().total_reflections == 1
            calls = [ModelCall(project="p", subject_id="f_1", model="m") for _ in range(50)]
            store.model_calls.add(*calls)
            index, vector = PostgresIndex(store.db), np.ones(4, np.float32)
            assert index.vector_problem() is None
            index.add_vectors("model", {1: vector})
            assert index.by_vector("model", vector, Where(), 1) == [1]
            assert "too busy" not in str(memory.forget(stored.id).notes)
            assert sql(url, SESSION_STATE) == before


def test_writers_keep_their_turns_whatever_other_clients_left_behind(postgres, url):
    def pin(number):
        with Reflexion(db=pooled) as memory:
            return memory.pin(f"Follow rule {number}.").lesson.id

    with postgres.pooler(url, size=3) as pooled:
        with ExitStack() as stack:
            for _ in range(3):
                other = stack.enter_context(psycopg.connect(pooled))
                other.execute("SET search_path = shop")
                other.execute("SET default_transaction_isolation = 'repeatable read'")
        with ThreadPoolExecutor(8) as threads:
            assert sorted(threads.map(pin, range(16))) == [f"L{n:03d}" for n in range(1, 17)]
        assert sql(pooled, "SHOW search_path") == [("shop",)]
