"""`import`: reads a whole file first, so that a damaged one changes nothing, and then stores it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pydantic import Field

from reflexion.service.messages import Result, WritingRequest
from reflexion.service.surveys import discard_surveys
from reflexion.service.transfer.csv_files import csv_entries
from reflexion.service.transfer.json_files import is_json, json_entries
from reflexion.service.transfer.loading import Loader
from reflexion.service.transfer.rows import Row, read_rows
from reflexion.service.transfer.text import Unreadable, decode
from reflexion.service.workspace import Workspace
from reflexion_store import ReflexionError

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
        rows = read_file(file.read_bytes(), notes)
    except OSError as error:
        raise ReflexionError(f"Cannot read {file}: {error.strerror}.") from error
    except Unreadable as error:
        raise ReflexionError(f"{file}, {error} Nothing was imported.") from None
    imported = _load(workspace, request, rows, progress)
    embedded = workspace.store.search.embed_missing(progress=partial(progress, "Embedding"))
    if problem := workspace.store.search.status().problem:
        notes.append(f"Recall works by keywords until vectors are filled in. {problem}")
    return imported.model_copy(update={"embedded": embedded, "notes": [*notes, *imported.notes]})


def read_file(data: bytes, notes: list[str]) -> list[Row]:
    """The format is told by the content, since names mislead."""
    text = decode(data, notes)
    if not text.strip():
        raise Unreadable(1, "The file is empty")
    return read_rows(json_entries(text) if is_json(text) else csv_entries(text), notes)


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
    return Imported(rows=len(rows), notes=list(loader.notes), **loader.tally)
