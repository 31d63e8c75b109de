"""The file: where it goes, who can read it, and what happens to it in an upgrade."""

import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from reflexion_store import StoreError, migrations, open_store
from reflexion_store.records import ModelCall
from reflexion_store.sqlite.database import WAL_LIMIT_BYTES, SqliteDatabase

pytestmark = pytest.mark.sqlite

CALL = ModelCall(project="p", subject_id="f_1", model="m")


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def schema(path):
    return sorted(sql(path, "SELECT name, coalesce(sql, '') FROM sqlite_master"))


def create_at_step(path, count, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(migrations, "STEPS", dict(list(migrations.STEPS.items())[:count]))
        SqliteDatabase(path).close()
    sql(path, f"INSERT INTO model_calls VALUES ('c_1', 'p', '{CALL.created_at}', 'f', 'm', 1, 2)")


def test_a_tilde_is_expanded_and_the_files_are_for_their_owner_only(home):
    with closing(open_store("~/deep/folder/r.db")) as store:
        store.model_calls.add(CALL)
        files = list((home / "deep" / "folder").iterdir())
        assert {file.name for file in files} == {"r.db", "r.db-wal", "r.db-shm"}
        assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


@pytest.mark.parametrize("count", range(1, len(migrations.STEPS)))
def test_each_older_schema_upgrades_to_a_fresh_one_with_its_rows(tmp_path, monkeypatch, count):
    create_at_step(tmp_path / "old.db", count, monkeypatch)
    SqliteDatabase(tmp_path / "fresh.db").close()
    with closing(open_store(str(tmp_path / "old.db"))) as store:
        assert store.model_calls.get("c_1").output_tokens == 2
    assert schema(tmp_path / "old.db") == schema(tmp_path / "fresh.db")


def test_an_upgrade_that_dies_midway_changes_nothing(tmp_path, monkeypatch):
    path = tmp_path / "r.db"
    create_at_step(path, 1, monkeypatch)
    before = schema(path)
    (tmp_path / "broken.sql").write_text("no such thing")
    monkeypatch.setitem(migrations.STEPS, "m999_broken", tmp_path / "broken.sql")
    with pytest.raises(StoreError):
        SqliteDatabase(path)
    assert schema(path) == before


def test_a_newer_store_is_refused_and_left_untouched(tmp_path, monkeypatch):
    path = tmp_path / "r.db"
    with monkeypatch.context() as newer:
        (tmp_path / "future.sql").touch()
        newer.setitem(migrations.STEPS, "m999_future", tmp_path / "future.sql")
        SqliteDatabase(path).close()
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"newer Reflexion.*Upgrade"):
        SqliteDatabase(path)
    assert path.read_bytes() == before


def test_a_file_that_is_not_ours_is_left_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    sql(tmp_path / "other.db", "CREATE TABLE orders (id)")
    for file in tmp_path / "notes.txt", tmp_path / "other.db":
        before = file.read_bytes()
        with pytest.raises(StoreError, match="left"):
            SqliteDatabase(file)
        assert file.read_bytes() == before


def test_a_folder_that_cannot_be_made_says_what_to_do(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="REFLEXION_DB"):
        SqliteDatabase(tmp_path / "file" / "r.db")


def test_opening_and_reading_need_no_write_lock_and_a_blocked_write_is_an_error(tmp_path):
    path = str(tmp_path / "r.db")
    with closing(open_store(path)) as writer, writer.transaction():
        with closing(open_store(path, lock_timeout_s=0.05)) as reader:
            assert reader.model_calls.count() == 0
            with pytest.raises(StoreError, match="Another process"):
                reader.model_calls.add(CALL)
        assert writer.model_calls.count() == 0


def add_megabyte(store):
    store.model_calls.add(ModelCall(project="p", subject_id="f_1", model="m" * 2**20))


def test_every_checkpoint_runs_under_the_write_lock_and_the_wal_stays_small(tmp_path, monkeypatch):
    path, connect, were_locked, sizes = tmp_path / "r.db", sqlite3.connect, [], []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    were_locked.append(False)
                except sqlite3.OperationalError:
                    were_locked.append(True)

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    with closing(open_store(str(path))) as store:
        assert store.db.rows("PRAGMA wal_autocheckpoint") == [{"wal_autocheckpoint": 0}]
        for _ in range(10):
            add_megabyte(store)
            sizes.append(Path(f"{path}-wal").stat().st_size)
        assert store.db.compact() is None
    assert were_locked == [True] * 3
    assert max(sizes) < WAL_LIMIT_BYTES + 1.1 * 2**20


def test_closing_checkpoints_only_when_nobody_else_could_write(tmp_path):
    path = tmp_path / "r.db"
    first, last = open_store(str(path)), open_store(str(path))
    before = path.read_bytes()
    first.model_calls.add(CALL)
    first.close()
    assert path.read_bytes() == before
    last.close()
    assert list(tmp_path.iterdir()) == [path]
    assert sql(path, "SELECT id FROM model_calls") == [(CALL.id,)]


def test_a_long_reader_holds_no_write_up_and_the_wal_shrinks_after_it(tmp_path):
    path = str(tmp_path / "r.db")
    with closing(open_store(path, lock_timeout_s=0.1)) as store, closing(open_store(path)) as other:
        with other.db.snapshot():
            other.model_calls.count()
            for _ in range(6):
                add_megabyte(store)
            assert "Another process is reading" in store.db.compact()
        store.model_calls.add(CALL)
        assert Path(f"{path}-wal").stat().st_size <= WAL_LIMIT_BYTES
        assert other.model_calls.count() == 7
