"""Without pgvector, recall runs on terms and says so; with it, vectors follow."""

import pytest

from reflexion import Reflexion
from reflexion.search.embeddings import download, locate
from tests.support.cli import cli_json
from tests.support.postgres import sql
from tests.support.samples import ERROR, LESSON, TASK, analysis

MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
def with_model(isolated, monkeypatch):
    if not locate(MODEL):
        download(MODEL)
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", MODEL)


PROSE = LESSON
"""An error that is stored would be found without the model."""


def store_and_recall(memory):
    memory.generate(TASK, ERROR, analysis=analysis())
    recalled = memory.query(PROSE)
    assert recalled.applicable_lessons == [LESSON]
    return recalled


def embeddings_finding():
    return next(each for each in cli_json("doctor")["findings"] if each["part"] == "embeddings")


def test_it_is_enabled_where_the_role_may_and_outside_our_schema(memory, url):
    assert store_and_recall(memory).semantic
    home = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
    assert sql(url, home) == [("public",)]


def test_it_is_found_in_whatever_schema_it_is_in(memory, url):
    sql(url, 'CREATE SCHEMA "Add-ons"; CREATE EXTENSION vector SCHEMA "Add-ons"')
    assert store_and_recall(memory).semantic


def test_a_role_that_may_not_enable_it_is_told_how_and_needs_no_restart(
    blank, as_member, monkeypatch
):
    monkeypatch.setenv("REFLEXION_DB", as_member)
    with Reflexion() as memory:
        recalled = store_and_recall(memory)
        assert not recalled.semantic
        assert "CREATE EXTENSION vector" in recalled.notes[0]
        assert embeddings_finding()["health"] == "warning"

        sql(blank, "CREATE EXTENSION vector")
        assert "1 made now" in embeddings_finding()["detail"]
        recalled = memory.query(PROSE)
        assert (recalled.semantic, recalled.notes) == (True, [])


def test_a_server_that_lacks_it_is_named_in_a_note(memory, url):
    """The server has it, so this database is given an empty list of what is available."""
    sql(url, "ALTER VIEW pg_available_extensions RENAME TO hidden")
    sql(url, "CREATE VIEW reflexion.pg_available_extensions AS SELECT * FROM hidden LIMIT 0")
    recalled = store_and_recall(memory)
    assert not recalled.semantic
    assert "lacks pgvector" in recalled.notes[0]


def test_one_that_is_too_old_is_not_used(memory, monkeypatch):
    monkeypatch.setattr("reflexion_store.postgres.index.OLDEST", (99, 0))
    recalled = store_and_recall(memory)
    assert not recalled.semantic
    assert "too old" in recalled.notes[0]


def test_nothing_is_asked_of_it_while_embeddings_are_off(url):
    with Reflexion(embeddings="off") as memory:
        assert store_and_recall(memory).notes == []
    assert sql(url, "SELECT FROM pg_extension WHERE extname = 'vector'") == []
