"""A full disk, a read-only folder and a damaged file: what is said, what is kept, what mends it."""

import json
import os
import random
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from reflexion import Reflexion, StoreError, hook
from tests.support.cli import cli, cli_json
from tests.support.hooks import Session
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.server import REFLEXION, ToolError

pytestmark = pytest.mark.sqlite
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")

PAGE_BYTES = 4096
# Root heeds a file's mode once it lacks CAP_DAC_OVERRIDE. For anyone else, this call does nothing.
HEEDING_MODES = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(24, 1); os.execv(sys.argv[1], sys.argv[1:])"
)


@pytest.fixture
def file():
    """A closed store with one lesson, and a backup of it."""
    with Reflexion() as memory:
        memory.generate(TASK, ERROR, analysis=analysis())
        memory.export_file("backup.jsonl")
    return Path(os.environ["REFLEXION_DB"])


def note(server, text):
    return server.call("reflexion_generate", task=TASK, whatWorked=text)["reflection"]["lesson"]


def lessons():
    return {each["lesson"] for each in cli_json("list", "--limit", 1000)["reflections"]}


def finding_on_the_store(**options):
    return cli_json("doctor", **options)["findings"][0]


def spoil(file, start, length):
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(random.Random(0).randbytes(length))


def spoil_table(file, table):
    with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    spoil(file, (page - 1) * PAGE_BYTES, PAGE_BYTES)


def move_away(file, place, suffixes=("", "-wal", "-shm")):
    for each in (Path(f"{file}{suffix}") for suffix in suffixes):
        if each.exists():
            each.rename(place / each.name)


def leave_writes_in_the_wal(start_server, count):
    server = start_server()
    noted = [note(server, f"Step {number} worked.") for number in range(count)]
    server.process.kill()
    server.process.wait()
    return noted


@linux_only
def test_a_full_disk_refuses_writes_keeps_the_rest_and_needs_no_restart(file, server_process):
    acknowledged, process = {LESSON}, psutil.Process(server_process.process.pid)
    _, most = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (500_000, most))
    with pytest.raises(ToolError, match=r"Cannot use the store.*is not full"):
        acknowledged.update(note(server_process, f"Step {number} worked.") for number in range(100))
    assert len(acknowledged) > 1
    assert server_process.call("reflexion_query", query=ERROR)["applicableLessons"] == [LESSON]

    process.rlimit(psutil.RLIMIT_FSIZE, (most, most))
    acknowledged.add(note(server_process, "There is room again."))
    assert lessons() == acknowledged
    assert finding_on_the_store()["health"] == "ok"


@linux_only
def test_on_a_full_disk_commands_say_what_was_done_and_what_was_not(file, memory, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # The limit would cut those files too.
    [reflection] = memory.list().reflections
    backup, process = Path("backup.jsonl").read_bytes(), psutil.Process()
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    try:
        process.rlimit(psutil.RLIMIT_FSIZE, (500, limits[1]))
        exported = cli("export", "backup.jsonl", exit_code=1).stderr
        finding = finding_on_the_store(exit_code=1)
        process.rlimit(psutil.RLIMIT_FSIZE, (file.stat().st_size, limits[1]))
        *_, told = cli_json("forget", reflection.id, "--yes")["notes"]
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert "It is unchanged. Free some disk space" in exported
    assert [each.read_bytes() for each in Path().iterdir()] == [backup]
    assert "is not full" in finding["detail"]
    assert "until `reflexion prune`" in told
    assert lessons() == set()
    assert cli_json("prune")["notes"] == []
    assert LESSON.encode() not in b"".join(map(Path.read_bytes, file.parent.iterdir()))


@linux_only
@pytest.mark.parametrize("locked", ["folder", "file"])
def test_a_read_only_store_is_left_alone_and_works_once_it_is_writable(file, start_server, locked):
    before = file.read_bytes()
    (file.parent if locked == "folder" else file).chmod(0o500)
    server = start_server(command=[sys.executable, "-c", HEEDING_MODES, *REFLEXION, "serve"])
    with pytest.raises(ToolError, match="Make its folder and the files in it writable"):
        note(server, "Not now.")
    assert file.read_bytes() == before

    for each in (file.parent, *file.parent.iterdir()):
        each.chmod(0o700)
    assert {LESSON, note(server, "Now it works.")} == lessons()


DAMAGE = {
    "header": lambda file: spoil(file, 0, 100),
    "schema": lambda file: spoil(file, 100, PAGE_BYTES),
    "middle": lambda file: spoil_table(file, "reflections"),
    "cut in half": lambda file: os.truncate(file, 40 * PAGE_BYTES),
    "cut by a little": lambda file: os.truncate(file, file.stat().st_size - 100),
    "cut to a byte": lambda file: os.truncate(file, 1),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_never_written_to_and_the_advice_works(file, project, tmp_path, damage):
    DAMAGE[damage](file)
    before, advice = file.read_bytes(), "Move it to another folder, with its -wal and -shm"
    assert advice in cli("list", exit_code=1).stderr
    assert advice in cli("generate", "--task", "t", "--error", "e", exit_code=1).stderr
    assert advice in cli("prune", exit_code=1).stderr
    assert advice in finding_on_the_store(exit_code=1)["detail"]
    assert Session(project).fail() == ""
    assert advice in hook.last_error()[1]
    assert file.read_bytes() == before

    move_away(file, tmp_path)
    cli("import", "backup.jsonl")
    assert lessons() == {LESSON}
    assert (tmp_path / file.name).read_bytes() == before


def test_damage_that_only_doctor_meets_stops_writes_but_not_an_export(file):
    spoil_table(file, "tokens")
    assert finding_on_the_store(exit_code=1)["health"] == "error"
    assert "damaged" in cli("note", "Not now.", exit_code=1).stderr
    assert cli("export").stdout == Path("backup.jsonl").read_text()


def test_a_server_follows_its_store_from_a_damaged_file_to_a_new_one(file, start_server, tmp_path):
    spoil_table(file, "reflections")
    server = start_server()
    with pytest.raises(ToolError, match="damaged"):
        note(server, "Not now.")
    move_away(file, tmp_path)
    assert {note(server, "In a new store.")} == lessons()

    move_away(file, tmp_path)
    cli("import", "backup.jsonl")
    assert {LESSON, note(server, "In a third store.")} == lessons()
    server.stop()
    assert list(file.parent.iterdir()) == [file]


def test_the_wal_of_a_killed_server_outlives_whatever_befalls_the_file(file, start_server):
    noted = leave_writes_in_the_wal(start_server, 3)
    wal, sound = Path(f"{file}-wal"), file.read_bytes()
    writes = wal.read_bytes()
    for damaged in (b"", random.Random(0).randbytes(len(sound))):
        file.write_bytes(damaged)
        assert "-wal and -shm" in cli("list", exit_code=1).stderr
        assert (file.read_bytes(), wal.read_bytes()) == (damaged, writes)
    file.unlink()
    assert "its last writes may be in" in cli("list", exit_code=1).stderr

    file.write_bytes(sound)
    assert lessons() == {LESSON, *noted}


def test_a_copy_that_is_put_beside_a_later_wal_is_not_spoilt_by_it(file, start_server):
    copy = file.read_bytes()
    rows = [{"error": f"OSError: disk{n} is gone", "lesson": f"Mount disk{n}."} for n in range(100)]
    Path("rows.json").write_text(json.dumps(rows))
    cli("import", "rows.json")
    leave_writes_in_the_wal(start_server, 1)
    file.write_bytes(copy)
    assert "delete only the -wal and -shm" in cli("list", exit_code=1).stderr
    for suffix in ("-wal", "-shm"):
        Path(f"{file}{suffix}").unlink()
    cli("note", "It takes writes again.")
    assert lessons() == {LESSON, "It takes writes again."}


def test_no_new_store_starts_beside_the_shared_memory_of_a_deleted_one(file, start_server):
    note(start_server(), "The server holds the store open.")
    cli("prune")
    file.unlink()
    assert "stop every client" in cli("note", "Not here.", exit_code=1).stderr


def test_a_store_inside_the_project_keeps_its_locks_while_edits_are_watched(
    start_server, project, monkeypatch
):
    monkeypatch.setenv("REFLEXION_DB", str(project / "memory"))
    server = start_server()
    noted = {note(server, "Before the command.")}
    server.call("terminal_exec", command="exit 1")
    cli("list")  # The last one to close a store deletes its WAL, and locks tell who is last.
    noted.add(note(server, "After the command."))
    assert lessons() == noted


def test_a_damaged_wal_costs_the_writes_from_there_on_and_no_others(file, start_server):
    noted, wal = leave_writes_in_the_wal(start_server, 6), Path(f"{file}-wal")
    spoil(wal, wal.stat().st_size // 2, 100)
    kept = lessons() - {LESSON}
    assert 0 < len(kept) < len(noted)
    assert kept == set(noted[: len(kept)])
    assert finding_on_the_store()["health"] == "ok"


@pytest.mark.parametrize("spoilt", [b'["reflexion"\x01', b'["reflexion"\xff'])
def test_a_damaged_record_is_an_error_that_says_what_to_do(file, spoilt):
    file.write_bytes(file.read_bytes().replace(b'["reflexion",', spoilt))
    with Reflexion() as memory, pytest.raises(StoreError, match=r"damaged.*`reflexion import`"):
        memory.list()
