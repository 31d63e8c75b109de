"""Stores rows as `generate` would, each once however often it is imported."""

import hashlib
import multiprocessing
import os
import signal
import threading
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from datetime import datetime

from reflexion.search.entries import Digest
from reflexion.service.base.arguments import OWN_SECRETS, Intake, without_own_output
from reflexion.service.lessons.failures import Report, draft_failure
from reflexion.service.lessons.generate import READ_AS_OTHER, read_given, unknown_cause
from reflexion.service.lessons.lifecycle import move
from reflexion.service.lessons.reflections import Origin, ReflectionLesson, learn
from reflexion.service.transfer.rows import Row
from reflexion.text.redact import secrets_of
from reflexion.text.signature import is_generic, lesson_key
from reflexion_store import ReflexionError, Store
from reflexion_store.records import Analysis, Failure, Occurrence, State, now

IMPORT = "import"

Placed = tuple[str, str, Row]
"""A row's project and role, and the row."""


@dataclass(frozen=True, kw_only=True)
class _RowOrigin(Origin):
    occurrence_id: str
    created_at: datetime

    def occurrence(self, reflection_id: str, *, cached: bool = False) -> Occurrence:
        stamp = {"id": self.occurrence_id, "created_at": self.created_at}
        return super().occurrence(reflection_id, cached=cached).model_copy(update=stamp)


@dataclass(frozen=True)
class Draft:
    """A row redacted, cut, signed and digested: most of the work, and none that needs the store."""

    row: Row
    project: str
    role: str
    task: str
    what_worked: str
    failure: Failure | None
    analysis: Analysis | None
    digest: Digest | None
    notes: list[str]


def drafted(
    batches: Iterable[Sequence[Placed]], workers: int
) -> Generator[list[Draft], None, None]:
    """In their order. Workers stay only a batch ahead each, so that memory stays bounded."""
    if workers < 2:
        yield from map(_drafts, batches)
        return
    ahead: deque[Future[list[Draft]]] = deque()
    try:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _obey) as pool:
            for batch in batches:
                ahead.append(pool.submit(_drafts, batch))
                if len(ahead) > workers:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
    except BrokenExecutor:
        raise ReflexionError("A process of the import was killed. Import again to go on.") from None


def _obey() -> None:
    """A worker leaves Ctrl-C to its parent, and ends with it even if that is killed."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


def _drafts(rows: Sequence[Placed]) -> list[Draft]:
    token = OWN_SECRETS.set(secrets_of(os.environ))
    try:
        return [_draft(*each) for each in rows]
    finally:
        OWN_SECRETS.reset(token)


def _draft(project: str, role: str, row: Row) -> Draft:
    texts = (row.task, row.error, row.stack_trace, row.code, row.what_worked)
    intake = Intake(*texts, *row.previous_attempts)
    given = read_given(row.analysis) if row.analysis else None
    if row.analysis and unknown_cause(row.analysis):
        intake.remarks.append(f"At least one `rootCause` {READ_AS_OTHER}")
    analysis = intake.keep_analysis(given) if given else None
    failure = None
    if without_own_output(row.error).strip():
        told = {"task_id", "task", "error", "stack_trace", "code", "previous_attempts"}
        details = row.model_dump(by_alias=False, include={*told, "command", "exit_code"})
        failure = draft_failure(Report(project=project, role=role, **details), intake)
    task = failure.task if failure else intake.keep("task", row.task)
    what_worked = intake.keep("whatWorked", row.what_worked)
    error = failure.whole_error if failure else ""
    digest = Digest.of(error=error, lesson=analysis.lesson, task=task) if analysis else None
    return Draft(row, project, role, task, what_worked, failure, analysis, digest, intake.notes)


class Loader:
    """One file's loading. `tally` counts what became of its rows."""

    def __init__(self, store: Store) -> None:
        self.tally: Counter[str] = Counter()
        self.notes: dict[str, None] = {}
        self._store = store
        self._moments: defaultdict[str, dict[datetime | None, int]] = defaultdict(dict)

    def load(self, drafts: Sequence[Draft]) -> None:
        """Store them in one transaction."""
        with self._store.transaction():
            for draft in drafts:
                self.notes |= dict.fromkeys(draft.notes)
                self.tally.update(self._keep(draft) or ["known"])

    def _identify(self, draft: Draft) -> tuple[str, str]:
        """The ids of its failure and its occurrence.

        They are equal for one event however it was saved, even by a spreadsheet that drops seconds.
        """
        row, failure = draft.row, draft.failure
        said = (failure.error, failure.stack_trace, failure.code) if failure else ()
        minute = row.timestamp and row.timestamp.replace(second=0, microsecond=0)
        key = _hash(row.task_id, row.role, row.cycle, minute, draft.project, draft.task, *said)
        moments = self._moments[key]
        event = _hash(key, moments.setdefault(row.timestamp, len(moments)))
        lesson = lesson_key(draft.analysis.lesson) if draft.analysis else ""
        return f"f_{event}", f"o_{_hash(event, lesson)}"

    def _keep(self, draft: Draft) -> list[str]:
        """Returns what was added."""
        failure_id, occurrence_id = self._identify(draft)
        if self._is_known(draft, occurrence_id):
            return []
        store, row, added = self._store, draft.row, []
        cycle = store.cycles.next(draft.project, row.task_id) if row.cycle is None else row.cycle
        created_at = row.timestamp or now()
        failure = draft.failure and store.failures.get(failure_id)
        if draft.failure and not failure:
            failure = self._add_failure(draft.failure, failure_id, cycle, created_at)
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
            occurrence_id=occurrence_id,
            created_at=created_at,
        )
        # Marked as cached, since an old analysis must not answer for the model in the next hour.
        reflection, is_new = learn(
            store, draft.analysis, origin, model=IMPORT, cached=True, digest=draft.digest
        )
        if created_at < reflection.created_at and row.timestamp:
            store.reflections.update(reflection, created_at=created_at)
        if is_new and row.state == State.RETIRED:
            move(store, ReflectionLesson.of(reflection), State.RETIRED, "imported as retired")
        return [*added, "reflections" if is_new else "merged"]

    def _is_known(self, draft: Draft, occurrence_id: str) -> bool:
        """It was imported before, or it is a trajectory that this project exported."""
        store, row = self._store, draft.row
        if draft.analysis:
            ids = filter(None, [occurrence_id, row.occurrence_id])
            return any(each.project == draft.project for each in store.occurrences.among(ids))
        exported = store.failures.get(row.failure_id) if row.failure_id else None
        return exported is not None and exported.project == draft.project

    def _add_failure(self, draft: Failure, id_: str, cycle: int, created_at: datetime) -> Failure:
        failures = self._store.failures
        is_explained = failures.has_reflection(draft.project, draft.signature)
        repeated = is_explained and not is_generic(draft.signature)
        settled = {"id": id_, "cycle": cycle, "created_at": created_at, "repeated": repeated}
        failure = draft.model_copy(update=settled)
        failures.add(failure)
        return failure


def _hash(*parts: object) -> str:
    text = "\0".join(" ".join(str(part).split()) for part in parts)
    return hashlib.blake2b(unicodedata.normalize("NFKC", text).encode(), digest_size=8).hexdigest()
