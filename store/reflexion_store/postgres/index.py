"""Finding candidates in PostgreSQL: GIN for terms, and pgvector's HNSW for meaning."""

import hashlib
from array import array
from collections.abc import Mapping, Sequence

from reflexion_store.database import Row
from reflexion_store.errors import StoreError
from reflexion_store.index import Hashes, Vector
from reflexion_store.postgres.database import PostgresDatabase
from reflexion_store.postgres.pool import SCHEMA
from reflexion_store.sql import Where

TABLE_PREFIX = "search_graph_"

OLDEST = (0, 8)
"""The first that goes on searching until enough neighbours have passed a filter."""
SETTINGS = "SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.max_scan_tuples = 2000"
"""Without these, a filter would see only the first 40 neighbours. An older one refuses them."""

# Not in our own schema, where dropping the store would take another application's vectors along.
# Another process may be doing the same, or the role may not be allowed to: a second look tells.
CREATE = """DO $$ BEGIN
    CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
EXCEPTION WHEN insufficient_privilege OR unique_violation OR duplicate_object
    OR read_only_sql_transaction OR invalid_schema_name THEN NULL;
END $$"""


class PostgresIndex:
    """Each model has a table of its own, made with its first vector: HNSW needs one size."""

    def __init__(self, db: PostgresDatabase) -> None:
        self._db = db
        self._searched: set[str] = set()
        self._schema: str | None = None

    def vector_problem(self) -> str | None:
        """While pgvector is missing, every use looks again, so installing it needs no restart."""
        if self._schema:
            return None
        found = self._pgvector()
        if found and not found["version"]:
            self._db.maintain(CREATE)
            found = self._pgvector()
        if not found:
            return "The PostgreSQL server lacks pgvector. Install pgvector 0.8 or later on it."
        if not found["version"]:
            return (
                "pgvector is not enabled in this database, and this role may not enable it. "
                "As a superuser, run `CREATE EXTENSION vector` there."
            )
        if tuple(map(int, found["version"].split(".")[:2])) < OLDEST:
            return (
                f"pgvector {found['version']} is too old. Install 0.8 or later on the server, "
                "and run `ALTER EXTENSION vector UPDATE`."
            )
        self._db.add_settings(SETTINGS)
        self._schema = found["schema"]
        return None

    def add_terms(self, terms: Mapping[int, Hashes]) -> None:
        self._db.execute_many(
            "INSERT INTO search_terms (number, terms) VALUES (?, ?)",
            ((number, _signed(hashes)) for number, hashes in terms.items()),
        )

    def add_vectors(self, model: str, vectors: Mapping[int, Vector]) -> None:
        if not vectors:
            return
        size = len(next(iter(vectors.values())))
        table, tables = _table(model, size), self._tables()
        if table not in tables:
            self._create(table, size)
        self._delete(tables, list(vectors))
        self._db.execute_many(
            f"INSERT INTO {table} (number, vector) VALUES (?, ?)",
            ((number, _spell(vector)) for number, vector in vectors.items()),
        )

    def replace_terms(self, old: Mapping[int, Hashes], new: Mapping[int, Hashes]) -> None:
        self._delete(["search_terms"], list(old))
        self.add_terms(new)

    def remove(self, terms: Mapping[int, Hashes]) -> None:
        self._delete(["search_terms", *self._tables()], list(terms))

    def by_terms(self, weights: Mapping[int, int], where: Where, limit: int) -> dict[int, int]:
        # Each OFFSET keeps a subquery apart: every term is one look-up in the index, and the
        # filter is tried on the best entries first, until enough have passed.
        rows = self._db.rows(
            f"""SELECT number, weight FROM (
                    SELECT number, sum(weight) AS weight
                    FROM unnest(?::int[], ?::int[]) AS wanted (term, weight), LATERAL (
                        SELECT number FROM search_terms WHERE terms @> ARRAY[term] OFFSET 0
                    ) AS holders
                    GROUP BY number ORDER BY weight DESC, number DESC OFFSET 0
                ) AS found WHERE {_passes(where)} ORDER BY weight DESC, number DESC LIMIT ?""",
            (
                _signed(list(weights)),
                _array(list(weights.values())),
                *where.params,
                limit,
            ),
        )
        return {row["number"]: row["weight"] for row in rows}

    def by_vector(self, model: str, vector: Vector, where: Where, limit: int) -> Sequence[int]:
        table = _table(model, len(vector))
        if table not in self._searched and table not in self._tables():
            return []
        self._searched.add(table)  # None is ever dropped, so it need not be looked for again.
        distance = f"vector OPERATOR({self._vector_schema()}.<#>) ?"
        params = (*where.params, _spell(vector), limit)
        rows = self._db.rows(
            f"SELECT number FROM {table} AS found WHERE {_passes(where)}"
            f" ORDER BY {distance} LIMIT ?",
            params,
        )
        if len(rows) < limit:
            # The walk gave up before enough had passed the filter, so measure all that pass.
            # A sum is an order that the index cannot give.
            rows = self._db.rows(
                f"SELECT number FROM search_entries JOIN {table} USING (number) WHERE {where.sql}"
                f" ORDER BY ({distance}) + 0, number DESC LIMIT ?",
                params,
            )
        return [row["number"] for row in rows]

    def _vector_schema(self) -> str:
        """Where pgvector's types and operators are, quoted as SQL needs it."""
        problem = self.vector_problem()
        if not self._schema:
            raise StoreError(problem)
        return self._schema

    def _pgvector(self) -> Row | None:
        rows = self._db.rows(
            "SELECT extversion AS version, extnamespace::regnamespace::text AS schema"
            " FROM pg_available_extensions LEFT JOIN pg_extension ON extname = name"
            " WHERE name = 'vector'"
        )
        return rows[0] if rows else None

    def _tables(self) -> list[str]:
        rows = self._db.rows(
            "SELECT relname FROM pg_class WHERE relname >= ? AND relname < ?"
            " AND relnamespace = ?::regnamespace AND relkind = 'r'",
            (TABLE_PREFIX, f"{TABLE_PREFIX}~", SCHEMA),
        )
        return [row["relname"] for row in rows]

    def _create(self, table: str, size: int) -> None:
        home = self._vector_schema()
        self._db.execute(
            f"CREATE TABLE {table} (number bigint PRIMARY KEY, vector {home}.halfvec({size:d}));"
            f" CREATE INDEX ON {table} USING hnsw (vector {home}.halfvec_ip_ops)"
        )

    def _delete(self, tables: list[str], numbers: list[int]) -> None:
        for table in tables:
            self._db.execute(f"DELETE FROM {table} WHERE number = ANY(?)", [_array(numbers)])


def _table(model: str, size: int) -> str:
    return f"{TABLE_PREFIX}{hashlib.blake2b(model.encode(), digest_size=6).hexdigest()}_{size}"


def _passes(where: Where) -> str:
    """Whether the row `found` passes. It is no join, which the planner could turn around."""
    return f"(SELECT true FROM search_entries WHERE number = found.number AND {where.sql})"


def _array(numbers: list[int]) -> str:
    """psycopg would take ten times as long, looking at the type of each."""
    return f"{{{','.join(map(str, numbers))}}}"


def _signed(hashes: Hashes) -> str:
    """PostgreSQL has no integer without a sign."""
    return _array(array("i", array("I", hashes).tobytes()).tolist())


def _spell(vector: Vector) -> str:
    """Four digits are as many as half precision keeps."""
    return f"[{','.join(['%.4g'] * len(vector))}]" % tuple(vector)
