"""The store's file, those that lie beside it, and what to tell a user when they fail."""

import errno
import os
import sqlite3
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reflexion_store.errors import BUSY, UNKNOWN, StoreError, unusable

# A -wal file that stays behind takes the last writes with it, and spoils a file put in its place.
DAMAGED = (
    "It is damaged, and was left as it is. Move it to another folder, with its -wal and -shm "
    "files. A new store then starts, which `reflexion import` can fill from a backup. If you have "
    "just put a copy in its place, stop every client and delete only the -wal and -shm files."
)
NO_DATABASE = f"{DAMAGED} If it never was a store, set REFLEXION_DB to another path."
UNWRITABLE = (
    "Make its folder and the files in it writable for you, or set REFLEXION_DB to another path."
)
FULL = "Free some disk space, then try again."
ADVICE = {
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: "Check that the disk works and is not full, then try again.",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: NO_DATABASE,
    sqlite3.SQLITE_READONLY: UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: UNWRITABLE,
}

SMALLEST_PAGE_BYTES = 512

# The last row is of folders that a virtual machine shares with its host.
NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "sshfs"),
    *("ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "juicefs"),
    *("rclone", "s3fs", "gcsfuse", "gvfsd-fuse"),
    *("9p", "drvfs", "virtiofs", "vboxsf", "vmhgfs-fuse", "prl_fs", "grpcfuse", "fakeowner"),
}


def network_file_system(file: Path) -> str | None:
    """The kind of network file system that holds the file. SQLite's locks are not safe on one."""
    import psutil

    path = os.path.realpath(file.expanduser())
    if path.startswith("\\\\") and not path.startswith(("\\\\?\\", "\\\\.\\")):
        return "a Windows share"
    try:
        mounts = psutil.disk_partitions(all=True)
    except OSError:
        return None
    above = [mount for mount in mounts if Path(path).is_relative_to(mount.mountpoint)]
    if not above:
        return None
    # Of two mounts at one place, the later hides the earlier.
    mount = max(reversed(above), key=lambda each: len(each.mountpoint))
    is_known = mount.fstype.lower().removeprefix("fuse.") in NETWORK_FILE_SYSTEMS
    return mount.fstype if is_known or "remote" in mount.opts.split(",") else None


def explain(error: sqlite3.Error, path: Path) -> StoreError:
    if str(error).startswith("Could not decode"):  # Python's own, which goes on to quote the text.
        return unusable(str(path), "a text in it is not UTF-8", DAMAGED)
    return unusable(str(path), str(error), ADVICE.get(code_of(error), UNKNOWN))


def is_damage(error: sqlite3.Error) -> bool:
    return code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def code_of(error: BaseException) -> int:
    """The primary result code, without the detail that extended codes add in the high bits."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


@dataclass(frozen=True)
class Files:
    main: Path

    @cached_property
    def wal(self) -> Path:
        return self._beside("-wal")

    @cached_property
    def damage_mark(self) -> Path:
        """Tells every process that one has met damage, as a check at each start would be slow."""
        return self._beside("-damaged")

    def prepare(self) -> None:
        """Create the file if there is none. Refuse what SQLite would take for sound, and spoil."""
        try:
            self.main.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._refuse_remains()
            # SQLite would make the file world-readable. Its WAL files copy the mode given here.
            if not self.main.exists():
                self.main.touch(mode=0o600)
        except OSError as error:
            advice = FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else UNWRITABLE
            reason = f"Cannot create the store at {self.main}: {error.strerror}."
            raise StoreError(f"{reason} {advice}") from error

    def identity(self) -> tuple[int, int] | None:
        try:
            status = self.main.stat()
        except OSError:
            return None
        return status.st_dev, status.st_ino

    def size_bytes(self) -> int:
        return _size_bytes(self.main) + self.wal_bytes()

    def wal_bytes(self) -> int:
        return _size_bytes(self.wal)

    def is_newer_than_wal(self) -> bool:
        """That is seldom so: just after a checkpoint, or when the file was replaced."""
        try:
            wal = self.wal.stat()
            return wal.st_size > 0 and self.main.stat().st_mtime_ns > wal.st_mtime_ns
        except OSError:
            return False

    def _refuse_remains(self) -> None:
        # In this order, since a process that is creating the store fills them in the other.
        has_wal_or_shm = _size_bytes(self.wal) + _size_bytes(self._beside("-shm")) > 0
        size = _size_bytes(self.main)
        if has_wal_or_shm and size < SMALLEST_PAGE_BYTES:
            raise unusable(
                str(self.main),
                f"it is missing or empty, but its last writes may be in {self.wal.name}",
                "If you moved it, move its -wal and -shm files too. "
                "To start a new store, stop every client and delete what is left of the three.",
            )
        if not has_wal_or_shm and size % SMALLEST_PAGE_BYTES and self.main.is_file():
            raise unusable(str(self.main), "it is cut off, or is not a database", NO_DATABASE)

    def _beside(self, suffix: str) -> Path:
        """SQLite follows a symlink, and keeps its files beside the target."""
        return Path(f"{os.path.realpath(self.main)}{suffix}")


def _size_bytes(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0
