"""Stores rows as `generate` would, each once however often it is imported."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from reflexion.service.base.arguments import Intake, without_own_output
from reflexion.service.lessons.failures import Report, draft_failure
from reflexion.service.lessons.generate import READ_AS_OTHER, read_given, unknown_cause
from reflexion.service.lessons.lifecycle import move
from reflexion.service.lessons.reflections import Origin, learn
from reflexion.service.transfer.rows import Row
from reflexion.text.signature import is_generic, lesson_key
from reflexion_store import Store
from reflexion_store.records import Analysis, Failure, Occurrence, State, now

IMPORT = "import"


@dataclass(frozen=True, kw_only=True)
class _RowOrigin(Origin):
    occurrence_id: str
    created_at: datetime

    def occurrence(self, reflection_id: str, *, cached: bool = False) -> Occurrence:
        stamp = {"id": self.occurrence_id, "created_at": self.created_at}
        return super().occurrence(reflection_id, cached=cached).model_copy(update=stamp)


@dataclass(frozen=True)
class _Draft:
    """A row redacted and cut, with the ids that it will have. Its cycle is not settled."""

    row: Row
    project: str
    role: str
    task: str
    what_worked: str
    failure: Failure | None
    analysis: Analysis | None
    occurrence_id: str


class Loader:
    """One file's loading. `tally` counts what became of its rows."""

    def __init__(self, store: Store, role: str) -> None:
        self.tally: Counter[str] = Counter()
        self.notes: dict[str, None] = {}
        self._store = store
        self._role = role
        self._moments: defaultdict[str, dict[datetime | None, int]] = defaultdict(dict)

    def load(self, rows: Sequence[tuple[str, Row]]) -> None:
        """Store rows, each in its project, in one transaction."""
        # Drafting takes no lock, which gives other processes their turn to write.
        drafts = [self._draft(project, row) for project, row in rows]
        with self._store.transaction():
            for draft in drafts:
                self.tally.update(self._keep(draft) or ["known"])

    def _draft(self, project: str, row: Row) -> _Draft:
        texts = (row.task, row.error, row.stack_trace, row.code, row.what_worked)
        intake, role = Intake(*texts, *row.previous_attempts), row.role or self._role
        given = read_given(row.analysis) if row.analysis else None
        if row.analysis and unknown_cause(row.analysis):  # Once, however many rows have one.
            self.notes[f"At least one `rootCause` {READ_AS_OTHER}"] = None
        analysis = intake.keep_analysis(given) if given else None
        failure = None
        if without_own_output(row.error).strip():
            told = {"task_id", "task", "error", "stack_trace", "code", "previous_attempts"}
            details = row.model_dump(by_alias=False, include={*told, "command", "exit_code"})
            failure = draft_failure(Report(project=project, role=role, **details), intake)
        task = failure.task if failure else intake.keep("task", row.task)
        what_worked = intake.keep("whatWorked", row.what_worked)
        self.notes |= dict.fromkeys(intake.notes)

        said = (failure.error, failure.stack_trace, failure.code) if failure else ()
        event = self._identify(row, project, task, *said)
        failure = failure and failure.model_copy(update={"id": f"f_{event}"})
        occurrence_id = f"o_{_digest(event, lesson_key(analysis.lesson) if analysis else '')}"
        return _Draft(row, project, role, task, what_worked, failure, analysis, occurrence_id)

    def _identify(self, row: Row, *texts: str) -> str:
        """Equal for one event however it was saved, even by a spreadsheet that drops seconds."""
        minute = row.timestamp and row.timestamp.replace(second=0, microsecond=0)
        key = _digest(row.task_id, row.role, row.cycle, minute, *texts)
        moments = self._moments[key]
        return _digest(key, moments.setdefault(row.timestamp, len(moments)))

    def _keep(self, draft: _Draft) -> list[str]:
        """Returns what was added."""
        if self._is_known(draft):
            return []
        store, row, added = self._store, draft.row, []
        cycle = store.cycles.next(draft.project, row.task_id) if row.cycle is None else row.cycle
        created_at = row.timestamp or now()
        failure = draft.failure and store.failures.get(draft.failure.id)
        if draft.failure and not failure:
            failure = self._add_failure(draft.failure, cycle, created_at)
            added.append("failures")
        if not draft.analysis:
            return [*added, "pending"] if added else []
        origin = _RowOrigin(
            project=draft.project,
            role=draft.role,
            cycle=failure.cycle if failure else cycle,
            task=draft.task,
            task_id=row.task_id,
            failure=failure,
            outcome=row.outcome,
            what_worked=draft.what_worked,
            occurrence_id=draft.occurrence_id,
            created_at=created_at,
        )
        # Marked as cached, since an old analysis must not answer for the model in the next hour.
        reflection, is_new = learn(
            store, draft.analysis, origin, model=IMPORT, cached=True, embed=False
        )
        if created_at < reflection.created_at and row.timestamp:
            store.reflections.update(reflection, created_at=created_at)
        if is_new and row.state == State.RETIRED:
            move(store, reflection, State.RETIRED, "imported as retired")
        return [*added, "reflections" if is_new else "merged"]

    def _is_known(self, draft: _Draft) -> bool:
        """It was imported before, or it is a trajectory that this project exported."""
        store, row = self._store, draft.row
        if draft.analysis:
            ids = filter(None, [draft.occurrence_id, row.occurrence_id])
            return any(each.project == draft.project for each in store.occurrences.among(ids))
        exported = store.failures.get(row.failure_id) if row.failure_id else None
        return exported is not None and exported.project == draft.project

    def _add_failure(self, draft: Failure, cycle: int, created_at: datetime) -> Failure:
        failures = self._store.failures
        is_explained = failures.has_reflection(draft.project, draft.signature)
        repeated = is_explained and not is_generic(draft.signature)
        settled = {"cycle": cycle, "created_at": created_at, "repeated": repeated}
        failure = draft.model_copy(update=settled)
        failures.add(failure)
        return failure


def _digest(*parts: object) -> str:
    text = "\0".join(" ".join(str(part).split()) for part in parts)
    return hashlib.blake2b(unicodedata.normalize("NFKC", text).encode(), digest_size=8).hexdigest()
