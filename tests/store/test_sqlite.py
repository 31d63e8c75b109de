"""The file: where it goes, who can read it, and what happens to it in an upgrade."""

import sqlite3
import stat
from contextlib import closing

import pytest

from reflexion_store import StoreError, open_store
from reflexion_store.records import ModelCall
from reflexion_store.sqlite import migrations
from reflexion_store.sqlite.database import SqliteDatabase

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
    monkeypatch.setitem(migrations.STEPS, "m999_broken", lambda db: db.execute("no such thing"))
    with pytest.raises(StoreError):
        SqliteDatabase(path)
    assert schema(path) == before


def test_a_newer_store_is_refused_and_left_untouched(tmp_path, monkeypatch):
    path = tmp_path / "r.db"
    with monkeypatch.context() as newer:
        newer.setitem(migrations.STEPS, "m999_future", lambda db: None)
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
