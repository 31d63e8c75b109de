"""The schema: that it is SQLite's, where it lives, and what happens to it in an upgrade."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from reflexion_store import StoreError, migrations, open_store
from tests.support.postgres import sql

KINDS = {"TEXT": "text", "INTEGER": "bigint", "REAL": "double precision", "BLOB": "bytea"}
OWN = ("_", "sqlite_", "search_terms", "search_signs")
"""What each backend keeps in its own way: applied steps, and the index."""
OURS = "FROM information_schema.columns WHERE table_schema = 'reflexion'"


def schema(url):
    return (
        sql(url, f"SELECT table_name, column_name, data_type {OURS} ORDER BY 1, 2"),
        sql(url, "SELECT indexdef FROM pg_indexes WHERE schemaname = 'reflexion' ORDER BY 1"),
    )


def create_at_step(url, count, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(migrations, "STEPS", dict(list(migrations.STEPS.items())[:count]))
        open_store(url).close()
    row = "'c_1', 'p', '2026-01-01T00:00:00+00:00', 'f', 'm', 1, 2"
    sql(url, f"INSERT INTO reflexion.model_calls VALUES ({row})")


def test_both_backends_have_the_same_tables_and_columns(url, tmp_path):
    with closing(open_store(str(tmp_path / "r.db"))) as sqlite:
        rows = sqlite.db.rows(
            "SELECT t.name AS owner, c.name, c.type"
            " FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        )
    theirs = {
        (row["owner"], row["name"], KINDS[row["type"]])
        for row in rows
        if not row["owner"].startswith(OWN)
    }
    assert {column for column in schema(url)[0] if not column[0].startswith(OWN)} == theirs


def test_all_text_sorts_by_its_bytes_in_a_database_that_does_not(url):
    assert sql(url, "SELECT 'a' < 'B'") == [(True,)]
    texts = f"{OURS} AND data_type = 'text' AND table_name <> '_migrations'"
    assert sql(url, f"SELECT DISTINCT collation_name {texts}") == [("C",)]


def test_an_applications_tables_of_the_same_names_are_left_alone(blank):
    sql(blank, "CREATE TABLE tasks AS SELECT 'theirs' AS title")
    with closing(open_store(blank)) as store:
        assert store.tasks.count() == 0
    assert sql(blank, "SELECT * FROM tasks") == [("theirs",)]
    assert sql(blank, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("tasks",)]


def test_a_schema_that_is_not_ours_is_left_untouched(blank):
    sql(blank, "CREATE SCHEMA reflexion CREATE TABLE orders (id int)")
    before = schema(blank)
    with pytest.raises(StoreError, match="another program's"):
        open_store(blank)
    assert schema(blank) == before


def test_a_role_needs_no_more_than_a_schema_that_was_made_for_it(blank, as_member):
    [(name, role)] = sql(as_member, "SELECT current_database(), current_user")
    sql(blank, f"REVOKE CREATE ON DATABASE {name} FROM {role}")
    with pytest.raises(StoreError, match=r"permission denied.*role that owns"):
        open_store(as_member)
    sql(blank, f"CREATE SCHEMA reflexion AUTHORIZATION {role}")
    with closing(open_store(as_member)) as store:
        assert store.failures.count() == 0


def test_a_database_that_cannot_hold_every_text_is_refused(postgres):
    latin = postgres.create_database("TEMPLATE template0 ENCODING LATIN1")
    with pytest.raises(StoreError, match=r"LATIN1.*--encoding UTF8"):
        open_store(latin)


@pytest.mark.parametrize("count", range(1, len(migrations.STEPS)))
def test_each_older_schema_upgrades_to_a_fresh_one_with_its_rows(blank, url, monkeypatch, count):
    create_at_step(blank, count, monkeypatch)
    with closing(open_store(blank)) as store:
        assert store.model_calls.get("c_1").output_tokens == 2
    assert schema(blank) == schema(url)


def test_an_upgrade_that_dies_midway_changes_nothing(blank, tmp_path, monkeypatch):
    create_at_step(blank, 1, monkeypatch)
    before = schema(blank)
    (tmp_path / "dies.sql").write_text("SELECT pg_terminate_backend(pg_backend_pid())")
    monkeypatch.setitem(migrations.STEPS, "m999_dies", tmp_path / "dies.sql")
    with pytest.raises(StoreError):
        open_store(blank)
    assert schema(blank) == before


def test_many_can_open_a_new_store_at_once(blank, url):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: open_store(blank).close(), range(8)))
    assert schema(blank) == schema(url)


def test_a_newer_store_is_refused_and_left_untouched(url):
    sql(url, "UPDATE reflexion._migrations SET name = 'm999_future' WHERE name = 'm004_lessons'")
    before = sql(url, "SELECT * FROM reflexion._migrations")
    with pytest.raises(StoreError, match=r"newer Reflexion.*m999_future.*Upgrade"):
        open_store(url)
    assert sql(url, "SELECT * FROM reflexion._migrations") == before
