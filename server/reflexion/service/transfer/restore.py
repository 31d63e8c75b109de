"""Puts a backup's records into a store, which may hold some of them, or others, already."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from reflexion.service.base.workspace import EVERY_PROJECT
from reflexion.service.lessons import index, upgrade
from reflexion.service.lessons.reflections import absorb
from reflexion.service.transfer.backup import Backup, lasting_tables
from reflexion.text.signature import lesson_key
from reflexion_store import Store
from reflexion_store.records import (
    AcceptedLesson,
    Alias,
    Decision,
    Link,
    PatternStatus,
    Record,
    Reflection,
)
from reflexion_store.sql import batches
from reflexion_store.tables.lessons import ids_after
from reflexion_store.tables.table import R, Table

_REFERENCES = {"reflectionId", "reflectionIds", "lessonId", "fromId", "toId", "sourceId"}


class Restorer:
    """One backup's restoring. A record that the store has already stays as it is there."""

    def __init__(self, store: Store, backup: Backup, project: str | None) -> None:
        self.tally: Counter[str] = Counter()
        self.notes: list[str] = []
        self._store = store
        self._records: dict[str, list[Any]] = {
            name: [_moved(record, project) for record in records.values()]
            for name, records in backup.items()
        }
        self._renamed: dict[str, str] = {}
        if project:  # Where they lead is not where the records go.
            self._records["aliases"] = []

    def restore(self, progress: Callable[[int, int], None]) -> None:
        """One transaction, so that no record is ever there without those it links to."""
        store, records = self._store, self._records
        total = sum(map(len, records.values()))
        with store.transaction():
            self._settle_names()
            incoming: list[Reflection] = records["reflections"]
            records["reflections"] = list(self._distinct_reflections(incoming))
            records["lessons"] = list(self._distinct_lessons())
            for table in lasting_tables(store):
                records[table.name] = self._add(table, records[table.name])
            self._update_known(incoming)
            self._index(progress)

        failures = {each.id for each in records["failures"]}
        explained = {each.failure_id for each in records["occurrences"]}
        self.tally.update(
            {name: len(records[name]) for name in ("reflections", "fixes", "lessons")}
        )
        self.tally.update(failures=len(failures), pending=len(failures - explained))
        self.tally["known"] = total - sum(map(len, records.values())) - self.tally["merged"]

    def _settle_names(self) -> None:
        """Records follow this store's renames, and an alias takes no name that is in use here."""
        store, records = self._store, self._records
        ours = {alias.id: alias for alias in store.aliases.all()}
        theirs = {alias.id for alias in records["aliases"]} - ours.keys()
        for table in records.values():
            table[:] = [_followed(each, ours.get(each.project)) for each in table]
        taken = {EVERY_PROJECT, *(each.project for each in ours.values())}
        taken |= {each for each in theirs if store.projects.is_used(each)}
        for alias in list(records["aliases"]):
            if alias.id in taken or alias.project in {*theirs, EVERY_PROJECT}:
                records["aliases"].remove(alias)
                self.notes.append(
                    f"{alias.id} is in use here, so it is no alias of {alias.project}."
                )

    def _distinct_reflections(self, incoming: list[Reflection]) -> Iterator[Reflection]:
        """One that says what another in its project says is merged into that."""
        table = self._store.reflections
        present = table.pluck("id", (each.id for each in incoming))
        first: dict[tuple[str, str], Reflection] = {}
        for each in incoming:
            if each.id in present:
                continue
            twin = table.newest(project=each.project, lesson_key=each.lesson_key)
            twin = twin or first.setdefault((each.project, each.lesson_key), each)
            if twin is each:
                yield each
            else:
                self._renamed[each.id] = twin.id

    def _distinct_lessons(self) -> Iterator[AcceptedLesson]:
        """Every store counts its lessons from L001, so an id alone does not say which is meant."""
        store = self._store
        lessons: list[AcceptedLesson] = self._records["lessons"]
        decisions: list[Decision] = self._records["decisions"]
        same = self._lessons_known_here(lessons, decisions)
        erased = {(each.id, each.created_at) for each in store.erased_lessons.all()}
        returning = {each.id for each in lessons if (each.id, each.created_at) in erased}
        taken, wanted = store.lessons.ids_given(), _lesson_ids(lessons, decisions)
        unused = ids_after({*taken, *wanted, *(e.id for e in self._records["erased_lessons"])})
        fresh = {each: next(unused) for each in sorted((wanted & taken) - same.keys() - returning)}
        self._renamed |= same | fresh
        for lesson in lessons:
            if lesson.id in fresh:
                self.notes.append(f"{lesson.id} was taken, so that lesson is {fresh[lesson.id]}.")
            if lesson.id not in same:
                yield lesson.model_copy(update={"id": fresh.get(lesson.id, lesson.id)})

    def _lessons_known_here(
        self, lessons: list[AcceptedLesson], decisions: list[Decision]
    ) -> dict[str, str]:
        """Those with the wording of one of ours, or from a pattern that we made a lesson of."""
        ours = {(e.project, lesson_key(e.text)): e.id for e in self._store.lessons.all()}
        made = {each.id: each.lesson_id for each in self._store.decisions.all()}
        pairs = [
            *((each.id, ours.get((each.project, lesson_key(each.text)))) for each in lessons),
            *((each.lesson_id, made.get(each.id)) for each in decisions),
        ]
        return {theirs: here for theirs, here in pairs if theirs and here}

    def _add(self, table: Table[Any], records: list[Any]) -> list[Any]:
        """Returns those that were new."""
        store = self._store
        if table is store.decisions:  # A person's decision replaces a mere candidate.
            decided = (each.id for each in records if each.status is not PatternStatus.CANDIDATE)
            ours = table.among(decided)
            table.delete(each.id for each in ours if each.status is PatternStatus.CANDIDATE)
        present = table.pluck("id", (each.id for each in records))
        new = [self._repointed(each) for each in records if each.id not in present]
        if table is store.erased_lessons:  # Here its id may be that of a lesson which is in use.
            new = [each for each in new if not store.lessons.get(each.id)]
        if table is store.links:
            new = list(self._distinct_links(new))
        if table is store.occurrences:  # Its reflection may have been edited out of the file.
            explained = store.reflections.pluck("id", (each.reflection_id for each in new))
            new = [each for each in new if each.reflection_id in explained]
        table.add(*new)
        return new

    def _repointed(self, record: R) -> R:
        if not self._renamed:
            return record
        return record.model_validate(self._renaming("", record.model_dump(mode="json")))

    def _renaming(self, name: str, value: object) -> object:
        match value:
            case dict():
                return {key: self._renaming(key, item) for key, item in value.items()}
            case list():
                return [self._renaming(name, item) for item in value]
            case str() if name in _REFERENCES:
                return self._renamed.get(value, value)
        return value

    def _distinct_links(self, links: list[Link]) -> Iterator[Link]:
        ours = self._store.links.among((each.from_id for each in links), by="from_id")
        seen = {(each.from_id, each.type, each.to_id) for each in ours}
        withdrawn = _lesson_ids([], self._store.decisions.all())
        withdrawn -= {each.id for each in (*self._store.lessons.all(), *self._records["lessons"])}
        for link in links:
            ends = link.from_id, link.type, link.to_id
            if ends not in seen and link.from_id != link.to_id and link.to_id not in withdrawn:
                seen.add(ends)
                yield link

    def _update_known(self, incoming: list[Reflection]) -> None:
        """One of ours that gained occurrences counts them, and takes the latest change of state."""
        store = self._store
        new = {each.id for each in self._records["reflections"]}
        grown = self._referred_to_by("occurrences", "events")
        for theirs in incoming:
            here = self._renamed.get(theirs.id, theirs.id)
            if theirs.id in new or here not in grown:
                continue
            self.tally["merged"] += 1
            occurrences = store.occurrences.count(reflection_id=here)
            ours = absorb(store, store.reflections.resolve(here), theirs, occurrences=occurrences)
            if states := [e.state for e in store.events.all(reflection_id=here) if e.state]:
                store.reflections.update(ours, state=states[-1])

    def _index(self, progress: Callable[[int, int], None]) -> None:
        store, records = self._store, self._records
        for page in batches(each.id for each in records["failures"]):
            upgrade.reread(store, store.failures.among(page))
        upgrade.settle_pins(store)
        # A new link to a global lesson widens a reflection's reach.
        supporters = store.links.pluck("from_id", (e.id for e in store.lessons.all()), by="to_id")
        linked = supporters & {link.from_id for link in records["links"]}
        changed = sorted(self._referred_to_by("occurrences", "events") | linked)
        ids = list(dict.fromkeys([*(each.id for each in records["reflections"]), *changed]))
        done = 0
        for batch in batches(ids):
            index.changed(store, EVERY_PROJECT, reflections=batch, lessons=batch)
            progress(done := done + len(batch), len(ids))
        index.changed(store, EVERY_PROJECT, lessons=[e.id for e in records["lessons"]])

    def _referred_to_by(self, *tables: str) -> set[str]:
        return {each.reflection_id for name in tables for each in self._records[name]}


def _moved(record: Record, project: str | None) -> Record:
    if project is None or record.project == EVERY_PROJECT:
        return record
    return record.model_copy(update={"project": project})


def _followed(record: Record, alias: Alias | None) -> Record:
    """What came after a path was given up may be another repository's."""
    if alias is None or (Path(alias.id).is_absolute() and record.created_at > alias.created_at):
        return record
    return _moved(record, alias.project)


def _lesson_ids(lessons: Iterable[AcceptedLesson], decisions: Iterable[Decision]) -> set[str]:
    """A pattern keeps the id of a lesson that was withdrawn."""
    return {each.id for each in lessons} | {each.lesson_id for each in decisions if each.lesson_id}
