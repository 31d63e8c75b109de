"""How far the service has got with rewriting the rows of an earlier release."""

from reflexion_store.database import Database
from reflexion_store.records import Failure
from reflexion_store.tables.table import Table


class Upgrade:
    """A migration adds a row to `upgrade`. The service then reads every failure, in order of id."""

    def __init__(self, db: Database, failures: Table[Failure]) -> None:
        self._db, self._failures = db, failures

    def place(self) -> str | None:
        """The id of the last failure that was read, or None if the store is up to date."""
        return min(
            (row["place"] for row in self._db.rows("SELECT place FROM upgrade")), default=None
        )

    def failures_after(self, place: str, limit: int) -> list[Failure]:
        sql = f"SELECT id FROM failures WHERE id > ? ORDER BY id LIMIT {limit:d}"
        found = self._failures.among(row["id"] for row in self._db.rows(sql, [place]))
        return sorted(found, key=lambda failure: failure.id)

    def move_to(self, place: str | None) -> None:
        """None ends the upgrade."""
        if place is None:
            self._db.execute("DELETE FROM upgrade")
        else:
            self._db.execute("UPDATE upgrade SET place = ? WHERE place < ?", [place, place])
