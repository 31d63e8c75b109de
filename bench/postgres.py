"""Query and write times on PostgreSQL as the store grows, with embeddings.

python -m bench.postgres [--sizes N...] [--rounds N]

The rows and vectors are copied from the cached SQLite stores, and the GIN and HNSW indexes are
built after them, as a restore from `pg_dump` builds them.
"""

import argparse
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean, quantiles

import numpy as np
import psycopg

from bench.client import serve
from bench.memories import REFLEXION
from bench.stores import cached_store, scratch
from bench.timing import Target, Times, conclude, interleave, print_table, spread
from bench.workload import QUERIES, WARM_UP_ROUNDS, WRITE, Session
from reflexion.search.entries import indexed
from reflexion_store import open_store
from tests.support.postgres import Postgres

SETTINGS = {"shared_buffers": "1GB", "maintenance_work_mem": "1GB", "max_wal_size": "4GB"}
GROWTH = 3


def load(source: Path, url: str) -> None:
    store = open_store(url)
    db, index = store.db, store.index.finder
    with (
        closing(db),
        closing(sqlite3.connect(source)) as sqlite,
        psycopg.connect(url, autocommit=True, options="-c search_path=reflexion") as target,
    ):
        shared = "SELECT tablename FROM pg_tables WHERE schemaname = 'reflexion'"
        for [table] in target.execute(shared).fetchall():
            if table not in ("_migrations", "search_terms"):
                rows = sqlite.execute(f"SELECT * FROM {table}")
                target.execute(f"TRUNCATE {table}")
                _copy(target, f"{table} ({', '.join(each[0] for each in rows.description)})", rows)

        [model] = sqlite.execute("SELECT model FROM search_entries").fetchone()
        profiles = sqlite.execute("SELECT number, terms FROM search_profiles")
        stored = sqlite.execute("SELECT number, vector FROM search_vectors")
        vectors = {number: _vector(blob) for number, blob in stored}
        with db.transaction():  # The first vector makes the model's table.
            index.add_vectors(model, dict([vectors.popitem()]))
        with _search_indexes_rebuilt(target), db.transaction():
            index.add_terms({number: indexed(terms) for number, terms in profiles})
            index.add_vectors(model, vectors)
        target.execute("VACUUM ANALYZE")
        target.execute("CHECKPOINT")


def _copy(target: psycopg.Connection, table: str, rows: Iterable[Sequence[object]]) -> None:
    with target.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _vector(blob: bytes) -> list[float]:
    vector = np.frombuffer(blob, np.int8)
    return list(vector / np.linalg.norm(vector))


@contextmanager
def _search_indexes_rebuilt(target: psycopg.Connection) -> Iterator[None]:
    indexes = target.execute(
        "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef ~ 'USING (gin|hnsw)'"
    ).fetchall()
    for name, _ in indexes:
        target.execute(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        target.execute(definition)


def p95(times: Times) -> float:
    return quantiles(times, n=20, method="inclusive")[-1]


def compare(urls: Mapping[int, str], rounds: int) -> int:
    """Time a server on each store, which is given by its size. Returns the exit code."""
    with scratch() as folder, ExitStack() as stack:
        sessions = {}
        for size, url in sorted(urls.items()):
            sessions[size] = Session(replace(REFLEXION, start=partial(serve, url)), size, folder)
            stack.enter_context(sessions[size].client)
        measures = {
            (size, what): take
            for size, session in sessions.items()
            for what, take in session.measures.items()
        }
        interleave(measures, WARM_UP_ROUNDS)
        times = interleave(measures, rounds)

    rows = [
        [f"{what}, ms", *(spread(times[size, what]) for size in sessions)]
        for what in (*QUERIES, WRITE)
    ]
    rows.append(["Repeats found", *(f"{mean(each.found):.0%}" for each in sessions.values())])
    print_table(["Median (95th percentile)", *(f"{size:,}" for size in sessions)], rows)
    small, large = min(sessions), max(sessions)
    return conclude(
        [
            Target(
                f"{what}, p95, {large:,} / {small:,}",
                p95(times[large, what]) / p95(times[small, what]),
                GROWTH,
            )
            for what in QUERIES
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=300)
    args = parser.parse_args()
    with Postgres(durable=True, **SETTINGS) as postgres:
        urls = {size: postgres.create_database() for size in args.sizes}
        for size, url in urls.items():
            load(cached_store(size), url)
        return compare(urls, args.rounds)


if __name__ == "__main__":
    sys.exit(main())
