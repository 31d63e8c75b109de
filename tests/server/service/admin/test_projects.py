"""Renaming and merging projects, and what follows them."""

import os
import time
from contextlib import closing
from tempfile import TemporaryFile

import pytest

from reflexion import InvalidInput, NotFound, Reflexion, StoreError
from reflexion.service.base.workspace import Workspace
from tests.support.cli import cli, cli_json
from tests.support.forks import fork
from tests.support.hooks import Session
from tests.support.http import Caller, application, new_token
from tests.support.postgres import sql
from tests.support.repositories import git, repository
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.server import ToolError
from tests.support.waiting import eventually

OTHER = "Only the other project knows this."


@pytest.fixture
def learn(memory):
    return lambda project, lesson=LESSON: memory.generate(
        TASK, ERROR, analysis=analysis(lesson), project=project
    )


@pytest.fixture
def twins(memory, learn, tmp_path):
    """Two projects that have the same reflection, fix and pinned lesson."""
    names = [str(tmp_path / name) for name in ("a", "b")]
    for name in names:
        Session(repository(tmp_path / name), name).fix()
        learn(name)
        memory.pin("Run the linter first.", project=name)
    learn(names[0], OTHER)
    return names


def everything(store):
    entries = store.db.rows("SELECT * FROM search_entries ORDER BY number")
    return [table.all() for table in store.tables], entries


def test_a_rename_moves_everything_and_the_old_name_goes_on_working(memory, learn, session, store):
    session.fix()
    learn(None)
    [old] = memory.projects().projects
    assert "is now shop" in cli("project", "rename", ".", "shop").stdout
    memory.rename_project("shop", "store")

    records, entries = everything(store)
    assert {each.project for table in records for each in table} - {"*"} == {"store"}
    assert {each["project"] for each in entries} == {"store"}
    assert LESSON in session.another().fail()
    assert learn("shop").status == "merged"
    [listed] = cli_json("project", "list")["projects"]
    assert (listed["aliases"], listed["isCurrent"]) == ([old.name, "shop"], True)
    assert "was shop" in cli("project", "list").stdout
    memory.rename_project("store", "shop")
    assert memory.projects().projects[0].aliases == [old.name, "store"]


def test_a_wrong_call_says_what_to_do_and_changes_nothing(memory, learn, store):
    learn("a"), learn("b"), memory.rename_project("b", "c")
    before = everything(store)
    for new, told in (
        ("c", "project merge"),
        ("b", "earlier name"),
        ("a", "already"),
        ("*", "every"),
    ):
        with pytest.raises(InvalidInput, match=told):
            memory.rename_project("a", new)
    with pytest.raises(InvalidInput, match="nothing to merge"):
        memory.merge_projects("b", "c")
    with pytest.raises(NotFound, match="project list"):
        memory.merge_projects("a", "typo")
    assert everything(store) == before


def test_a_merge_joins_what_says_the_same(memory, twins, store):
    source, into = twins
    assert memory.merge_projects(source, into).joined == {
        "reflections": 1,
        "fixes": 1,
        "lessons": 1,
    }

    found = memory.query(ERROR, project=source)
    assert sorted(found.applicable_lessons) == [OTHER, LESSON]
    assert sorted(each.occurrences for each in found.matches) == [1, 2]
    [fix], [lesson] = store.fixes.all(), store.lessons.all()
    assert (fix.worked, lesson.pinned) == (2, True)
    assert {each.fix_id for each in store.failures.all() if each.fix_id} == {fix.id}
    indexed = {(each["subject_id"], each["project"]) for each in everything(store)[1]}
    assert indexed == {(each.id, into) for each in (*store.reflections.all(), lesson)}


def test_a_lesson_that_is_joined_still_holds_its_acts(memory, session):
    memory.pin("Lint first.", before=["git push"], project="old")
    memory.pin("Lint first.", before=["git commit"])
    assert memory.merge_projects("old", ".").joined == {"lessons": 1}
    assert "Lint first." in session.held("git push")
    assert "Lint first." in session.another().held("git commit")


def test_a_merge_leaves_each_person_their_own_rule(memory, store):
    for project, author in ("old", "ana"), ("new", "ben"):
        store.lessons.update(memory.pin("Lint first.", project=project).lesson, author=author)
    memory.merge_projects("old", "new")
    assert [each.author for each in store.lessons.all(project="new")] == ["ana", "ben"]


def test_default_is_emptied_but_stays_the_place_for_no_project(memory, learn):
    learn("default"), learn("shop", OTHER)
    memory.merge_projects("default", "shop")
    assert memory.query(ERROR, project="default").applicable_lessons == []


def test_what_an_older_server_writes_under_the_old_name_is_found_and_merged(memory, learn, store):
    learn("old"), memory.rename_project("old", "new")
    [alias] = store.aliases.all()
    store.aliases.delete([alias.id])
    learn("old", OTHER)
    store.aliases.add(alias)
    assert sorted(memory.query(ERROR, project="new").applicable_lessons) == [OTHER, LESSON]
    memory.merge_projects("old", "new")
    assert [(each.name, each.reflections) for each in memory.projects().projects] == [("new", 2)]


def test_backups_carry_aliases_and_follow_them(memory, learn, new_location, tmp_path):
    learn("old", OTHER), memory.export_file(before := tmp_path / "before")
    memory.forget(memory.list(project="old").reflections[0].id)
    (
        learn("old"),
        memory.rename_project("old", "new"),
        memory.export_file(after := tmp_path / "after"),
    )
    with Reflexion(db=new_location()) as empty, Reflexion(db=new_location()) as namesake:
        empty.import_file(after), empty.import_file(before)
        assert [(e.name, e.aliases, e.reflections) for e in empty.projects().projects] == [
            ("new", ["old"], 2)
        ]
        namesake.import_file(before)
        assert "in use here" in namesake.import_file(after).notes[0]
        assert namesake.query(ERROR, project="old").applicable_lessons == [OTHER]


def test_an_export_can_be_piped_in(learn, new_location, monkeypatch):
    learn("shop")
    exported = cli("export").stdout
    monkeypatch.setenv("REFLEXION_DB", new_location())
    assert cli_json("import", "-", input=exported)["reflections"] == 1


def test_a_token_follows_a_rename_and_gains_no_reach(memory, learn):
    learn("shop"), learn("vault", OTHER), memory.rename_project("vault", "safe")
    with application() as client:
        shop, admin = (Caller(client, new_token(*e)) for e in (["ci", "--project=shop"], ["all"]))
        memory.rename_project("shop", "store")
        for named in {}, {"project": "shop"}, {"project": "store"}, {"scope": "all"}:
            assert shop.call("reflexion_query", query=ERROR, **named)["applicableLessons"] == [
                LESSON
            ]
        for named in "vault", "safe":
            with pytest.raises(ToolError, match="for store alone"):
                shop.call("reflexion_query", query=ERROR, project=named)
            found = admin.call("reflexion_query", query=ERROR, project=named)
            assert found["applicableLessons"] == [OTHER]

        assert "ci was for store alone" in memory.merge_projects("store", "safe").notes[0]
        assert shop.post().status_code == 401


def test_a_merge_keeps_tokens_when_asked(learn):
    learn("a"), learn("b"), new_token("ci", "--project=a")
    assert "ci now reaches" in cli("project", "merge", "a", "b", "--keep-tokens").stdout
    assert cli_json("token", "list")["tokens"][0]["project"] == "b"


def test_a_locked_store_delays_no_name_and_loses_no_lesson(memory, learn, project, store):
    learn(None)
    git(repository(project), "remote", "add", "origin", "https://example.com/shop")
    with store.transaction():
        started = time.monotonic()
        assert memory.query(ERROR).applicable_lessons == [LESSON]
        assert time.monotonic() - started < 10  # A write waits 30 s.
    assert [each.name for each in memory.projects().projects] == ["example.com/shop"]


def test_a_store_that_cannot_be_used_leaves_the_folders_name(project):
    with closing(Workspace(db=project)) as workspace:
        assert workspace.project().name == str(project)
        with pytest.raises(StoreError):
            _ = workspace.store


def test_a_capture_that_waited_out_an_outage_follows_a_rename(memory, learn, session, monkeypatch):
    learn(None), memory.rename_project(".", "shop")

    def refuse(*_, **__):
        raise StoreError("The store is away.")

    with monkeypatch.context() as patch:
        patch.setattr("reflexion.service.base.workspace.open_store", refuse)
        session.fail("OSError: the disk is gone")
    listed = cli_json("project", "list")["projects"]
    assert [(each["name"], each["failures"]) for each in listed] == [("shop", 2)]


def test_a_hook_knows_the_name_without_asking_the_server(postgres, memory, learn):
    learn(None), memory.rename_project(".", "shop"), memory.query(ERROR)
    with closing(Workspace()) as workspace:
        url = os.environ["REFLEXION_DB"]
        sql(url, "UPDATE reflexion.aliases SET project = 'store'")
        sql(url, "TRUNCATE reflexion.failures, reflexion.reflections")
        assert workspace.project(hurried=True).name == "shop"
        workspace.expire()
        assert workspace.project(hurried=True).name == "store"


def test_a_merge_that_is_killed_half_way_leaves_both_as_they_were(memory, twins, store, request):
    """A trigger holds it at its first deletion of a twin, when every record has been moved."""
    url, is_postgres = os.environ["REFLEXION_DB"], request.config.getoption("postgres")
    before = everything(store)
    trigger = "CREATE TRIGGER hold BEFORE DELETE ON reflections"
    if is_postgres:
        store.db.execute(
            "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN PERFORM pg_sleep(1); RETURN OLD; END'"
        )
        store.db.execute(f"{trigger} FOR EACH ROW EXECUTE FUNCTION hold()")
    else:
        # More than the cache holds, so that the half-done merge reaches the disk.
        store.db.execute("CREATE TABLE ballast (bytes BLOB)")
        store.db.execute(
            "CREATE VIEW endless AS WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n)"
            " SELECT * FROM n"
        )
        store.db.execute(
            f"{trigger} BEGIN INSERT INTO ballast VALUES (zeroblob(100000000));"
            " SELECT COUNT(*) FROM endless; END"
        )

    def is_held():
        if is_postgres:
            return sql(url, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        return store.db.size_bytes() > 10**7

    with TemporaryFile() as file:
        merging = fork("project", "merge", *twins, stdin=file, stdout=file, stderr=file)
        try:
            eventually(is_held)
        finally:
            merging.kill()
        assert merging.wait(30) < 0
    store.db.execute("DROP TRIGGER hold" + " ON reflections" * is_postgres)
    assert everything(store) == before
    assert not store.db.problems()
    assert memory.merge_projects(*twins).joined["reflections"] == 1
