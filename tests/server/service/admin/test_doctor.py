import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.cli import cli_json

pytestmark = pytest.mark.sqlite


@pytest.fixture
def examine(monkeypatch):
    """What `doctor` says of SQLite, given the mounts above a local root."""

    def run(*mounts):
        table = [
            SimpleNamespace(mountpoint=str(place), fstype=kind, opts=options)
            for place, kind, options in [("/", "ext4", "rw"), *mounts]
        ]
        monkeypatch.setattr("psutil.disk_partitions", lambda **_: table)
        [found] = (each for each in cli_json("doctor")["findings"] if each["part"] == "sqlite")
        return f"{found['health']}: {found['detail']}"

    return run


@pytest.mark.parametrize(
    ("kind", "options"), [("nfs4", "rw"), ("fuse.sshfs", "rw"), ("NTFS", "rw,remote")]
)
def test_a_store_on_a_network_file_system_is_warned_of_even_behind_a_link(
    examine, home, monkeypatch, kind, options
):
    (home / "share").mkdir()
    (home / "link").symlink_to("share")
    monkeypatch.setenv("REFLEXION_DB", "~/link/reflexion.db")
    said = examine((home / "share", "autofs", "rw"), (home / "share", kind, options))
    assert said.startswith(f"warning: The store is on a network file system ({kind})")


def test_only_the_mount_that_holds_the_store_counts(examine):
    folder = Path(os.environ["REFLEXION_DB"]).parent
    mounts = [(folder.parent, "nfs", "rw"), (folder, "xfs", "rw"), (folder / "refl", "nfs", "rw")]
    assert examine(*mounts).startswith("ok")
