"""Moves a default store that release 0.1.0 made under AppData to today's data folder."""

import shutil
from pathlib import Path

import platformdirs

from reflexion.service.base.settings import STORE_FILE, data_folder
from reflexion_store import StoreError, open_store


def move_old_store(db: str) -> None:
    """Do nothing unless `db` is the default store, and does not exist yet."""
    if (new := data_folder() / STORE_FILE) != Path(db) or new.exists():
        return
    usual = platformdirs.user_data_path("reflexion", appauthor=False)
    private = sorted(usual.parent.glob("Packages/Claude_*/LocalCache/Local/reflexion"))
    files = (folder / STORE_FILE for folder in (usual, *private))
    if not (old := next(filter(Path.is_file, files), None)):
        return
    open_store(str(old)).close()  # The last to close it moves the -wal file's writes into it.
    try:
        if Path(f"{old}-wal").exists():
            raise OSError("another program has it open")
        new.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.move(old, new)
    except OSError as error:
        raise StoreError(f"Cannot move {old} to {new}: {error}. Close every client.") from error
