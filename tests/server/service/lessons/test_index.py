"""Entries that an earlier release wrote, before this one started or beside it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from reflexion import Reflexion
from reflexion.search import entries
from reflexion.search.embeddings import download, locate
from reflexion.search.profiles import Mark, Query
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons import index
from reflexion_store.sql import Where
from tests.support.cli import cli
from tests.support.samples import analysis
from tests.support.waiting import eventually

MODEL = "Xenova/all-MiniLM-L6-v2"
NAMES = ("yaml", "requests", "lxml", "redis", "celery")
LOUD = "linting\na.go:3:2: `conn.Close` is not checked (errcheck)\n[lint] ERROR: task failed"


def missing(name):
    return f"ModuleNotFoundError: No module named '{name}'"


@pytest.fixture
def learn_as_before(monkeypatch):
    """As format 1 had it: no marks, and the loudest line for a message."""

    def learn(memory, *errors):
        with monkeypatch.context() as patch:
            patch.setattr(entries, "FORMAT", 1)
            patch.setattr(Query, "marks", {mark: [] for mark in Mark})
            patch.setattr("reflexion.search.profiles._sharpened", lambda reading, _: reading)
            for error in errors:
                memory.generate("Build", error, analysis=analysis(lesson=f"Mend {error}"))

    return learn


def outdated(store):
    return len(store.index.outdated(entries.FORMAT, 100))


def state_of(store):
    counts = entries.Rarity(store.index).current()
    return [row["terms"] for row in store.index.terms_after(0, 100)], counts.packed()


def test_processes_that_rebuild_at_once_leave_what_indexing_anew_would(
    memory, store, learn_as_before, monkeypatch
):
    monkeypatch.setattr(index, "REWRITTEN_AT_ONCE", 2)
    learn_as_before(memory, *map(missing, NAMES))

    def rebuild(_):
        with closing(Workspace()) as workspace:
            return index.rebuild(workspace.store)

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(rebuild, range(3))) == len(NAMES)
    rebuilt = state_of(store)
    [cause] = Query(missing("lxml")).marks[Mark.CAUSE]
    assert store.index.finder.by_terms({cause: 1}, Where(), 9) == {3: 1}
    index.changed(store, "*", reflections=[each.id for each in store.reflections.all()])
    assert state_of(store) == rebuilt


def test_an_old_entry_answers_at_once_and_is_rewritten_behind_the_answer(
    memory, store, learn_as_before
):
    for name in NAMES[:2]:  # The second is an old server's, which was still running.
        learn_as_before(memory, missing(name))
        assert outdated(store) == 1
        assert name in memory.query(f"app.py:3: {missing(name)}").applicable_lessons[0]
        eventually(lambda: not outdated(store))


def test_doctor_finishes_a_rebuild_that_was_cut_short(memory, store, learn_as_before, monkeypatch):
    learn_as_before(memory, *map(missing, NAMES))
    monkeypatch.setattr(index, "REWRITTEN_AT_ONCE", 2)
    monkeypatch.setattr(index, "PAUSE_S", 60)
    with Reflexion() as brief:
        brief.query(missing("yaml"))
    assert outdated(store) == 3
    assert "3 indexed anew" in " ".join(cli("doctor").stdout.split())


def test_only_an_entry_whose_text_changed_needs_another_vector(migrated, store, learn_as_before):
    if not locate(MODEL):
        download(MODEL)
    with Reflexion(embeddings=MODEL) as memory:
        learn_as_before(memory, missing("yaml"), LOUD)
        memory._workspace.search.embed_missing()
    [model] = store.index.count_by_model()
    assert index.rebuild(store) == 2
    assert store.index.without_vectors(model, None) == [2]


def test_a_later_release_s_entries_are_left_alone(lesson, store):
    store.db.execute("UPDATE search_entries SET format = ?", [entries.FORMAT + 1])
    assert index.rebuild(store) == 0
