"""`import` and `export`. A file is read to its end first, so that a damaged one changes nothing."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO

from pydantic import Field

from reflexion.service.base.arguments import Request, Result, WritingRequest
from reflexion.service.base.files import atomic_write
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons import index
from reflexion.service.lessons.upgrade import rename_projects
from reflexion.service.transfer.backup import (
    Backup,
    is_backup,
    lasting_tables,
    read_backup,
    write_backup,
    write_line,
)
from reflexion.service.transfer.formats import (
    Unreadable,
    csv_entries,
    is_json,
    json_entries,
    pieces_of,
)
from reflexion.service.transfer.load import Loader, drafted
from reflexion.service.transfer.restore import Restorer
from reflexion.service.transfer.rows import IN_MEMORY_BYTES, Pile, Row, read_rows
from reflexion_store import InvalidInput, ReflexionError, Store
from reflexion_store.records import Failure, Fix, Occurrence, Outcome, Reflection
from reflexion_store.tables.table import Table

ROWS_PER_TRANSACTION = 500
ROWS_PER_WORKER, MOST_WORKERS = 1000, 4
"""Fewer rows are drafted in about the time that a process takes to start."""
SOON_EMBEDDED = 100
VECTORS_FOLLOW = (
    "They can be recalled by their words now. Their vectors are made when a query needs them, "
    "or all at once by `reflexion doctor`."
)

OnProgress = Callable[[str, int, int], None]
"""Told a stage's name, how much of it is done, and how much there is."""

OWNER_ONLY = 0o600

_OF_FAILURE = ("error", "stackTrace", "code", "previousAttempts", "command", "exitCode")
_OF_REFLECTION = (
    *("whyItFailed", "rootCause", "lesson", "nextTimeApproach", "confidence"),
    *("whatWorked", "state"),
)


class Imported(Result):
    rows: int = Field(description="The rows in the file, or the records in a backup.")
    reflections: int = Field(0, description="New reflections.")
    merged: int = Field(0, description="Lessons that joined a reflection which says the same.")
    failures: int = 0
    pending: int = Field(0, description="New failures that came with no lesson.")
    fixes: int = Field(0, description="New fixes, which only a backup holds.")
    lessons: int = Field(0, description="Accepted lessons, which only a backup holds.")
    known: int = Field(0, description="Rows that the store had already.")


def import_file(
    workspace: Workspace,
    request: WritingRequest,
    file: Path,
    progress: OnProgress = lambda *_: None,
    stream: BinaryIO | None = None,
    *,
    cores: int = 1,
) -> Imported:
    """With a `stream`, that is read, and `file` only names it.

    With several `cores` it starts processes, each of which imports the program's main module.
    """
    workspace.project(request.project).require_enabled()
    notes: list[str] = []
    try:
        with nullcontext(stream) if stream else file.open("rb") as source:
            content = read_file(source, lasting_tables(workspace.store), notes)
    except OSError as error:
        raise ReflexionError(f"Cannot read {file}: {error.strerror}.") from error
    except InvalidInput as error:
        raise ReflexionError(f"{file}: {error} Nothing was imported.") from None
    except Unreadable as error:
        raise ReflexionError(f"{file}, {error} Nothing was imported.") from None
    if isinstance(content, Pile):
        imported = _load(workspace, request, content, progress, cores)
    else:
        imported = _restore(workspace, request, content, progress)
    notes += imported.notes
    if workspace.settings.embeddings != "off" and imported.reflections > SOON_EMBEDDED:
        notes.append(VECTORS_FOLLOW)
    return imported.model_copy(update={"notes": notes})


def read_file(stream: IO[bytes], tables: list[Table[Any]], notes: list[str]) -> Pile[Row] | Backup:
    """The format is told by the content, since names mislead."""
    if not stream.seekable():
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            return read_file(copy, tables, notes)
    rest = pieces_of(stream, notes)
    pieces = chain([top := next(rest)], rest)
    if not top.strip():
        raise Unreadable(1, "The file is empty")
    if not is_json(top):
        return read_rows(csv_entries(pieces), notes)
    entries = json_entries(pieces)
    first = list(islice(entries, 1))
    if first and is_backup(first[0]):
        return read_backup(chain(first, entries), tables, notes)
    return read_rows(chain(first, entries), notes)


def _restore(
    workspace: Workspace, request: WritingRequest, backup: Backup, progress: OnProgress
) -> Imported:
    project = workspace.project(request.project).name if request.project else None
    restorer = Restorer(workspace.store, backup, project)
    restorer.restore(partial(progress, "Restoring"))
    rename_projects(workspace.store)
    workspace.names.forget()
    rows = sum(map(len, backup.values()))
    return Imported.model_validate({"rows": rows, "notes": restorer.notes, **restorer.tally})


def _load(
    workspace: Workspace, request: WritingRequest, rows: Pile[Row], progress: OnProgress, cores: int
) -> Imported:
    named = {row.project for row in rows}
    projects = {each: workspace.project(request.project or each).name for each in named}
    loader, role, done = Loader(workspace.store), workspace.role(request.role), 0
    unread = ((projects[row.project], row.role or role, row) for row in rows)
    batches = iter(lambda: list(islice(unread, ROWS_PER_TRANSACTION)), [])
    workers = min(cores, MOST_WORKERS, len(rows) // ROWS_PER_WORKER)
    with closing(drafted(batches, workers)) as drafts:
        for batch in drafts:
            loader.load(batch)
            progress("Importing", done := done + len(batch), len(rows))
    for project in set(projects.values()):
        index.changed(workspace.store, project)
    return Imported.model_validate({"rows": len(rows), "notes": [*loader.notes], **loader.tally})


class ExportRequest(Request):
    trajectories: bool = False


class Exported(Result):
    rows: int


def export_file(workspace: Workspace, request: ExportRequest, file: Path) -> Exported:
    """The file is replaced whole or not at all, and only its owner can read it."""
    store_file = Path(workspace.store.db.location).resolve()
    if str(file.resolve()) in (f"{store_file}{suffix}" for suffix in ("", "-wal", "-shm")):
        raise InvalidInput(f"{file} is the store itself. Name another file.")
    if file.exists() and not file.is_file():
        raise InvalidInput(f"{file} is not a regular file. Name one, or leave it out for stdout.")
    with atomic_write(file, mode=OWNER_ONLY) as stream:
        Path(stream.name).chmod(OWNER_ONLY)  # It was given the mode of the file that it replaces.
        return export_stream(workspace, request, stream)


def export_stream(workspace: Workspace, request: ExportRequest, stream: BinaryIO) -> Exported:
    """Every project is exported, unless one is named."""
    store = workspace.store
    project = workspace.project(request.project).name if request.project else None
    rows = 0
    with store.db.snapshot():
        if request.trajectories:
            for row in trajectories(store, project):
                write_line(stream, row)
                rows += 1
        else:
            rows = write_backup(store, project, stream)
    empty = f"The project {project} has no records." if project else "The store is empty."
    return Exported(rows=rows, notes=[] if rows else [empty])


def trajectories(store: Store, project: str | None) -> Iterator[dict[str, object]]:
    """One for each time that a lesson was drawn, then one for each failure that has none."""
    for page in store.occurrences.pages(project=project):
        failures = {e.id: e for e in store.failures.among(e.failure_id or "" for e in page)}
        reflections = {e.id: e for e in store.reflections.among(e.reflection_id for e in page)}
        fixes = _last_fixes(store, list(failures.values()))
        for each in page:
            failure_id = each.failure_id or ""
            reflection = reflections.get(each.reflection_id)
            yield _row(each, failures.get(failure_id), reflection, fixes.get(failure_id))
    for failed in store.failures.pages(project=project):
        explained = store.occurrences.pluck("failure_id", (f.id for f in failed), by="failure_id")
        fixes = _last_fixes(store, failed)
        yield from (_row(f, f, None, fixes.get(f.id)) for f in failed if f.id not in explained)


def _last_fixes(store: Store, failures: list[Failure]) -> dict[str, Fix]:
    """By failure: the last that was first seen there, else a known one that was used again."""
    fixes = {fix.id: fix for fix in store.fixes.of_failures(failures)}
    reused = {each.id: fixes[each.fix_id] for each in failures if each.fix_id in fixes}
    return reused | {fix.failure_id: fix for fix in fixes.values()}


def _row(
    event: Occurrence | Failure,
    failure: Failure | None,
    reflection: Reflection | None,
    fix: Fix | None,
) -> dict[str, object]:
    """Every row has every key, as the loaders of data sets expect."""
    told = event.model_dump(mode="json")
    failed = failure.model_dump(mode="json") if failure else {}
    learned = reflection.model_dump(mode="json") if reflection else {}
    return {
        "occurrenceId": event.id if isinstance(event, Occurrence) else None,
        "failureId": failed.get("id"),
        "reflectionId": learned.get("id"),
        **{key: told[key] for key in ("project", "role", "cycle", "taskId", "task")},
        "timestamp": told["createdAt"],
        **{key: failed.get(key) for key in _OF_FAILURE},
        **{key: learned.get(key) for key in _OF_REFLECTION},
        "outcome": told.get("outcome", Outcome.FAILURE),
        "fix": fix and fix.model_dump(include={"commands", "files", "diff"}),
    }
