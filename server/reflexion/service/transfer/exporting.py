"""`export`: a backup, or trajectories, as the store was at one moment."""

from pathlib import Path
from typing import BinaryIO

from reflexion.service.files import atomic_write
from reflexion.service.messages import Request, Result
from reflexion.service.transfer.backup import write_backup, write_line
from reflexion.service.transfer.trajectories import trajectories
from reflexion.service.workspace import Workspace
from reflexion_store import InvalidInput

OWNER_ONLY = 0o600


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
