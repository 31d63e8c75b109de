"""Having the pgvector extension, or knowing why not."""

from reflexion_store.database import Row
from reflexion_store.errors import StoreError
from reflexion_store.postgres.database import PostgresDatabase

OLDEST = (0, 8)
"""The first that goes on searching until enough neighbours have passed a filter."""

# Not in our own schema, where dropping the store would take another application's vectors along.
# Another process may be doing the same, or the role may not be allowed to: a second look tells.
CREATE = """DO $$ BEGIN
    CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
EXCEPTION WHEN insufficient_privilege OR unique_violation OR duplicate_object
    OR read_only_sql_transaction OR invalid_schema_name THEN NULL;
END $$"""


class Pgvector:
    """While it is missing, every use looks again, so that installing it needs no restart."""

    def __init__(self, db: PostgresDatabase) -> None:
        self._db = db
        self._schema: str | None = None

    def problem(self) -> str | None:
        if self._schema:
            return None
        found = self._look()
        if found and not found["version"]:
            self._db.maintain(CREATE)
            found = self._look()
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
        self._schema = found["schema"]
        return None

    def schema(self) -> str:
        """Where its types and operators are, quoted as SQL needs it."""
        problem = self.problem()
        if not self._schema:
            raise StoreError(problem)
        return self._schema

    def _look(self) -> Row | None:
        rows = self._db.rows(
            "SELECT extversion AS version, extnamespace::regnamespace::text AS schema"
            " FROM pg_available_extensions LEFT JOIN pg_extension ON extname = name"
            " WHERE name = 'vector'"
        )
        return rows[0] if rows else None
