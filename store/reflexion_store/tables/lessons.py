"""Accepted and pinned lessons. People type their short ids, so an id is never given twice."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from reflexion_store.database import Database
from reflexion_store.records import AcceptedLesson, ErasedLesson
from reflexion_store.sql import Where, marks
from reflexion_store.tables.table import OLDEST_FIRST, Table


class Lessons(Table[AcceptedLesson]):
    """Whatever deletes a lesson here leaves its id in `erased`."""

    def __init__(self, db: Database, erased: Table[ErasedLesson]) -> None:
        super().__init__(db, "lessons", AcceptedLesson)
        self._erased = erased

    def add(self, *records: AcceptedLesson) -> None:
        with self._db.transaction():
            self._erased.delete(each.id for each in records)
            super().add(*records)

    def delete(self, values: Iterable[str], *, by: str = "id") -> int:
        with self._db.transaction():
            gone = self.among(values, by=by)
            self._erased.add(*(ErasedLesson.model_validate(dict(each)) for each in gone))
            return super().delete(each.id for each in gone)

    def with_triggers(self, projects: Sequence[str]) -> list[AcceptedLesson]:
        """Those that come up before an act in these projects, oldest first."""
        reach = f"(is_global = 1 OR project IN ({marks(projects)}))"
        where = Where(f"before <> '[]' AND retired = 0 AND {reach}", projects)
        return self._select(where, OLDEST_FIRST)

    def ids_given(self) -> set[str]:
        """The id of every lesson that the store has or had."""
        rows = self._db.rows(
            "SELECT id FROM lessons UNION SELECT id FROM erased_lessons"
            " UNION SELECT lesson_id FROM decisions WHERE lesson_id IS NOT NULL"
        )
        return {row["id"] for row in rows}

    def next_id(self) -> str:
        return next(ids_after(self.ids_given()))


def ids_after(ids: Iterable[str]) -> Iterator[str]:
    """Lessons' ids, counted on from the highest of these."""
    highest = max((int(each[1:]) for each in ids), default=0)
    return (f"L{number:03d}" for number in count(highest + 1))
