"""Filters, repeats, changes, and other processes."""

import itertools
import string
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reflexion.search.entries import SAVE_EVERY

LOCKED = "sqlite3.OperationalError: database is locked"
NAMES = ["".join(letters) + "ix" for letters in itertools.product(string.ascii_lowercase, repeat=3)]


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({"project": "blog"}, {"project": "blog"}),
        ({"project": None}, {"project": "blog"}),
        ({"role": "qa"}, {"role": "qa"}),
        ({"root_cause": "race_condition"}, {"root_cause": "race_condition"}),
        ({"confidence": 0.75}, {"min_confidence": 0.75}),
        ({"confidence": 0.8}, {"high_confidence_only": True}),
        ({"state": "verified"}, {"high_confidence_only": True}),
    ],
)
def test_a_filter_applies_before_the_best_are_chosen(shelf, fields, allowed):
    shelf.add("wanted", "the database is locked by the backup", "Wait for it.", **fields)
    shelf.add_all(shelf.document(name, LOCKED, "Use WAL mode.") for name in NAMES[:60])
    assert shelf.subjects("database locked", **allowed) == ["wanted"]
    assert shelf.subjects(LOCKED, min_relevance=0, **allowed) == ["wanted"]


def test_a_filter_applies_before_the_nearest_vectors_are_chosen(open_shelf, model):
    shelf = open_shelf(model)
    shelf.add("disk", "No space left on device", "Prune old images.", project="blog")
    shelf.add("css", "The button is blue", "Use a theme.", project="blog")
    shelf.add_all(shelf.document(name, lesson="storage full") for name in NAMES[:140])
    assert shelf.subjects("storage full", project="blog", top_k=1, min_relevance=0) == ["disk"]


def test_common_words_are_searched_when_the_rare_ones_are_in_another_project(shelf):
    shelf.add("wanted", "upload failed: quota exceeded", "Prune the bucket.", project="blog")
    shelf.add_all(shelf.document(name, lesson=name, project="blog") for name in NAMES[:70])
    shelf.add_all(shelf.document(f"s{n}", "upload failed: quota exceeded") for n in range(1001))
    shelf.add("rare", "zeppelin")
    found = shelf.find(
        "zeppelin upload failed: quota exceeded", project="blog", top_k=1, min_relevance=0
    )
    assert [hit.subject_id for hit in found.hits] == ["wanted"]


def test_each_error_behind_a_subject_is_searchable(shelf):
    errors = [LOCKED, "Error: listen EADDRINUSE: address already in use"]
    ids = [shelf.add("stop", error, "Stop the earlier server.") for error in errors]
    assert [shelf.find(q).hits[0].document_id for q in ("database locked", "EADDRINUSE")] == ids


def test_a_repeated_failure_is_kept_once_and_scores_as_it_did(shelf):
    def failure(n):
        error = f"12:00:{n % 60:02} /tmp/run{n}/job.py:{n}: {LOCKED} (pid {n}, port {n})"
        return shelf.document("locked", error, "Use WAL mode.", task=f"Run {n}")

    shelf.add_all([failure(0)])
    before = shelf.find("sqlite says that it is locked").hits
    shelf.add_all(map(failure, range(1, 500)))
    assert shelf.search.status().documents == 1
    assert shelf.find("sqlite says that it is locked").hits == before != []


def test_a_subject_with_many_errors_does_not_crowd_out_another(shelf):
    shelf.add("quiet", "upload rejected: the quota is used up", "Ask for more.")
    shelf.add_all(shelf.document("loud", f"upload rejected: quota {n}") for n in NAMES[:200])
    assert sorted(shelf.subjects("upload rejected quota")) == ["loud", "quiet"]


def test_another_process_s_changes_are_seen_at_once(either, open_shelf):
    other = open_shelf(either.search.status().model or "off")
    assert either.subjects("database locked") == []
    other.add("locked", LOCKED, "Use WAL mode.")
    assert either.subjects("database locked") == ["locked"]
    other.index.update("locked", state="retired", confidence=0.7, root_cause="other")
    assert either.subjects(LOCKED, min_relevance=0) == []
    other.index.update("locked", state="verified", confidence=0.9, root_cause="api_misuse")
    assert either.subjects(LOCKED, root_cause="api_misuse", min_confidence=0.9) == ["locked"]
    other.remove(["locked"])
    assert either.subjects(LOCKED, min_relevance=0) == []


def test_scores_depend_on_what_is_stored_and_not_on_how_it_got_there(shelf, open_shelf):
    shelf.add("locked", LOCKED, "Use WAL mode.")
    alone = shelf.find("the sqlite database is busy", min_relevance=0).hits
    for name in NAMES[: SAVE_EVERY + 10]:
        shelf.add(name, f"database {name} is busy")
    crowded = shelf.find("the sqlite database is busy", min_relevance=0)
    assert crowded == open_shelf().find("the sqlite database is busy", min_relevance=0)

    open_shelf().remove(NAMES[: SAVE_EVERY + 10])
    assert shelf.find("the sqlite database is busy", min_relevance=0).hits == alone


@pytest.mark.sqlite
def test_removal_leaves_no_text_behind(either):
    either.add("kept", LOCKED, "Use WAL mode.")
    either.add("gone", "zanzibar is unreachable", "Avoid zanzibar.", task="Visit zanzibar")
    either.remove(["gone", "never stored"])
    either.db.compact()
    assert b"zanzibar" not in Path(either.db.location).read_bytes()
    assert either.subjects("zanzibar", min_relevance=0) == ["kept"]


def test_adding_is_undone_with_the_caller_s_transaction(shelf):
    def add_and_fail():
        with shelf.db.transaction():
            shelf.add("locked", LOCKED, "Use WAL mode.")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        add_and_fail()
    assert shelf.subjects(LOCKED, min_relevance=0) == []


def test_threads_write_and_search_at_once(either):
    def write_and_find(name):
        either.add(name, f"{name} is unreachable", f"Restart {name}.")
        return either.subjects(name)[:1]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(write_and_find, NAMES[:24])) == [[name] for name in NAMES[:24]]
