"""The room that the tables take, and giving back what deleted rows leave."""

from collections.abc import Callable

from reflexion_store.database import Database, Row
from reflexion_store.postgres.pool import SCHEMA

PAGE_BYTES = 8192
# As measured on freshly built indexes. HNSW also keeps a copy of each vector.
BTREE_ENTRY_BYTES, HNSW_NODE_BYTES = 56, 360
GIN_TERM_BYTES, GIN_POSTING_BYTES = 52, 4
PAGE_FILL = 0.92

QUICK_BYTES = 128 * 2**20
WORTH_REWRITING = 0.75
"""A table that is slow to rewrite is left until its rows would fit in this share of it."""

ELSEWHERE = (
    "PostgreSQL's write-ahead log, replicas and backups keep deleted text until they expire."
)


def size_bytes(db: Database) -> int:
    return sum(table["size"] for table in _tables(db))


def used_bytes(db: Database) -> int:
    """An estimate, since a file shrinks only after the deletion is committed."""
    return sum(_used(db, table) for table in _tables(db))


def compact(db: Database, maintain: Callable[[str], None]) -> str:
    """Rewrite the tables, one at a time. Each is closed to others while that lasts."""
    left = []
    for table in _tables(db):
        is_quick = table["size"] < QUICK_BYTES and not table["search_index"]
        if is_quick or _used(db, table) < table["size"] * WORTH_REWRITING:
            # Waiting for a table that an export is reading would hold up everybody behind us.
            maintain(f"VACUUM (FULL, ANALYZE, SKIP_LOCKED) {SCHEMA}.{table['name']}")
        [now] = db.rows("SELECT pg_relation_filenode(?::regclass) AS file", [table["name"]])
        if now["file"] == table["file"] and not table["search_index"]:  # Those hold no text.
            left.append(f"{SCHEMA}.{table['name']}")
    if not left:
        return ELSEWHERE
    return (
        f"{ELSEWHERE} So do the files of tables that were too large or too busy to rewrite now; "
        f"at a quiet time, run `VACUUM FULL {', '.join(left)}`."
    )


def _tables(db: Database) -> list[Row]:
    return db.rows(
        """SELECT t.oid::regclass::text AS name, pg_total_relation_size(t.oid) AS size,
                  pg_relation_filenode(t.oid) AS file, t.reltoastrelid <> 0 AS has_toast,
                  count(*) FILTER (WHERE amname = 'btree') AS btrees,
                  max(amname) FILTER (WHERE amname <> 'btree') AS search_index
           FROM pg_class t LEFT JOIN pg_index ON indrelid = t.oid
           LEFT JOIN pg_class i ON i.oid = indexrelid LEFT JOIN pg_am ON pg_am.oid = i.relam
           WHERE t.relnamespace = ?::regnamespace AND t.relkind = 'r'
           GROUP BY t.oid ORDER BY 1""",
        [SCHEMA],
    )


def _used(db: Database, table: Row) -> int:
    [live] = db.rows(
        "SELECT count(*) AS n, coalesce(sum(pg_column_size(t.*)), 0) AS bytes"
        f" FROM {table['name']} t"
    )
    indexes = table["btrees"] + bool(table["search_index"])
    # An index has a page even when it is empty, and the last page of anything is seldom full.
    pages = indexes + table["has_toast"] + (1 + indexes) * bool(live["n"])
    used = pages * PAGE_BYTES + live["bytes"] / PAGE_FILL
    used += live["n"] * table["btrees"] * BTREE_ENTRY_BYTES
    if table["search_index"] == "hnsw":
        used += live["bytes"] + live["n"] * HNSW_NODE_BYTES
    elif table["search_index"] == "gin":
        [terms] = db.rows(
            "SELECT count(*) AS n, coalesce(sum(holders), 0) AS postings FROM"
            " (SELECT count(*) AS holders FROM search_terms, unnest(terms) term GROUP BY term) t"
        )
        used += terms["n"] * GIN_TERM_BYTES + terms["postings"] * GIN_POSTING_BYTES
    return int(used)
