"""`import`: reads a whole file first, so that a damaged one changes nothing, and then stores it."""

from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import Field

from reflexion.service.lessons.surveys import discard_surveys
from reflexion.service.messages import Result, WritingRequest
from reflexion.service.transfer.backup import Backup, is_backup, lasting_tables, read_backup
from reflexion.service.transfer.csv_files import csv_entries
from reflexion.service.transfer.json_files import is_json, json_entries
from reflexion.service.transfer.loading import Loader
from reflexion.service.transfer.problems import Unreadable
from reflexion.service.transfer.restoring import Restorer
from reflexion.service.transfer.rows import Row, read_rows
from reflexion.service.transfer.text import decode
from reflexion.service.workspace import Workspace
from reflexion_store import ReflexionError
from reflexion_store.tables.table import Table

ROWS_PER_TRANSACTION = 500

Progress = Callable[[str, int, int], None]
"""Told a stage's name, how much of it is done, and how much there is."""


class Imported(Result):
    rows: int = Field(description="The rows in the file, or the records in a backup.")
    reflections: int = Field(0, description="New reflections.")
    merged: int = Field(0, description="Lessons that joined a reflection which says the same.")
    failures: int = 0
    pending: int = Field(0, description="New failures that came with no lesson.")
    lessons: int = Field(0, description="Accepted lessons, which only a backup holds.")
    known: int = Field(0, description="Rows that the store had already.")
    embedded: int = 0


def import_file(
    workspace: Workspace, request: WritingRequest, file: Path, progress: Progress = lambda *_: None
) -> Imported:
    workspace.project(request.project).require_enabled()
    notes: list[str] = []
    try:
        content = read_file(file.read_bytes(), lasting_tables(workspace.store), notes)
    except OSError as error:
        raise ReflexionError(f"Cannot read {file}: {error.strerror}.") from error
    except Unreadable as error:
        raise ReflexionError(f"{file}, {error} Nothing was imported.") from None
    if isinstance(content, list):
        imported = _load(workspace, request, content, progress)
    else:
        imported = _restore(workspace, request, content, progress)
    search = workspace.store.search
    embedded = search.embed_missing(progress=partial(progress, "Embedding"))
    notes += imported.notes
    if (status := search.status()).model and status.problem:
        notes.append(f"Recall works by keywords until vectors are filled in. {status.problem}")
    return imported.model_copy(update={"embedded": embedded, "notes": notes})


def read_file(data: bytes, tables: list[Table[Any]], notes: list[str]) -> list[Row] | Backup:
    """The format is told by the content, since names mislead."""
    text = decode(data, notes)
    if not text.strip():
        raise Unreadable(1, "The file is empty")
    if not is_json(text):
        return read_rows(csv_entries(text), notes)
    entries = json_entries(text)
    first = list(islice(entries, 1))
    if first and is_backup(first[0]):
        return read_backup(chain(first, entries), tables, notes)
    return read_rows(chain(first, entries), notes)


def _restore(
    workspace: Workspace, request: WritingRequest, backup: Backup, progress: Progress
) -> Imported:
    project = workspace.project(request.project).name if request.project else None
    restorer = Restorer(workspace.store, backup, project)
    restorer.restore(partial(progress, "Restoring"))
    rows = sum(map(len, backup.values()))
    return Imported.model_validate({"rows": rows, "notes": restorer.notes, **restorer.tally})


def _load(
    workspace: Workspace, request: WritingRequest, rows: list[Row], progress: Progress
) -> Imported:
    named = {row.project for row in rows}
    projects = {each: workspace.project(request.project or each).name for each in named}
    loader = Loader(workspace.store, workspace.role(request.role))
    for start in range(0, len(rows), ROWS_PER_TRANSACTION):
        batch = rows[start : start + ROWS_PER_TRANSACTION]
        loader.load([(projects[row.project], row) for row in batch])
        progress("Importing", start + len(batch), len(rows))
    for project in set(projects.values()):
        discard_surveys(workspace.store, project)
    return Imported.model_validate({"rows": len(rows), "notes": [*loader.notes], **loader.tally})
