import io
import json
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

from reflexion import Reflexion
from reflexion.service.transfer.backup import TRANSIENT, checksum, lasting_tables
from reflexion.service.transfer.commands import read_file
from reflexion.service.transfer.formats import Unreadable
from reflexion_store.records import Bookmark, Event, ModelCall, Showing
from tests.support.cli import cli, cli_json
from tests.support.histories import COVERAGE, accept_coverage, backup, import_rows, live_a_past
from tests.support.samples import ERROR, LESSON, TASK, analysis


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """Inside it, commands use a second store."""

    @contextmanager
    def second_store():
        with monkeypatch.context() as patch:
            patch.setenv("REFLEXION_DB", str(tmp_path / "second.db"))
            with Reflexion() as other:
                yield other

    return second_store


def restore(text, *flags):
    Path("backup.jsonl").write_text(text, encoding="utf-8")
    return cli_json("import", "backup.jsonl", *flags)


def test_a_round_trip_gives_equal_bytes_and_equal_recall(memory, store, elsewhere):
    past = live_a_past(memory)
    memory.retire(past.members[2], note="Đường → 失败 🙂\u2028")
    project = store.reflections.get(past.plain).project
    store.model_calls.add(ModelCall(project=project, subject_id="f_1", model="m"))
    # A second redaction would alter this, as it may alter text that was cut after the first.
    store.events.add(Event(project=project, reflection_id="r", kind="helped", cause="token=ab12"))
    store.projects.point("an-earlier-name", at=project)
    store.bookmarks.put(Bookmark(id="b_1", project="*", place="{}", heard="start@1 "))
    store.showings.add(
        Showing(project=project, occasion="a", agent="", moment="briefing", characters=120)
    )
    memory.forget(memory.pin("Be brief.").lesson.id)
    first = backup()
    queries = (ERROR, "FileNotFoundError: ready is missing", COVERAGE[1])

    exported = {json.loads(line).get("table") for line in first.splitlines()}
    assert {table.name for table in store.tables} - exported <= TRANSIENT
    assert not exported & TRANSIENT
    with elsewhere() as other:
        restore(first)
        assert backup() == first
        for query in queries:
            assert other.query(query).matches
            assert other.query(query) == memory.query(query)
        again = restore(first)
        assert again["known"] == again["rows"]
        assert backup() == first


def test_a_global_lesson_with_its_own_wording_reaches_other_projects_again(memory, elsewhere):
    accept_coverage(memory, text="Measure branch coverage before each release.", is_global=True)
    saved = backup()
    with elsewhere() as other:
        restore(saved)
        found = other.query("measure branch coverage before each release", project="unrelated")
        assert found.matches[0].id == "L001"


def test_joining_two_stores_merges_equal_reflections_and_renumbers_lessons(memory, elsewhere):
    memory.generate(TASK, ERROR, analysis=analysis(), role="qa")
    accept_coverage(memory, text="Cover the code.")
    saved = backup()
    with elsewhere() as other:
        ours = other.generate("Sum it", "KeyError: 'sum'", analysis=analysis()).reflection.id
        _, lesson = accept_coverage(other, text="Write tests first.")
        joined = restore(saved)
        assert (joined["reflections"], joined["merged"], joined["lessons"]) == (0, 5, 1)
        assert joined["notes"] == ["L001 was taken, so that lesson is L002."]
        assert other.show(lesson).lesson.text == "Write tests first."
        assert len(other.show("L002").members) == len(other.show(lesson).members) == 4
        assert other.show(ours).reflection.occurrences == 2
        assert other.query(ERROR).matches[0].id == ours
        once = backup()
        restore(saved)
        assert backup() == once


def test_a_lesson_with_the_wording_of_one_of_ours_is_that_lesson(memory, elsewhere):
    accept_coverage(memory, text="Cover the code.")
    saved = backup()
    with elsewhere() as other:
        accept_coverage(other, text="cover code")
        assert restore(saved)["lessons"] == 0
        assert other.playbook().lessons == 1


def test_a_later_backup_brings_its_occurrences_states_and_decisions(memory, elsewhere):
    reflection = memory.generate(TASK, ERROR, analysis=analysis()).reflection.id
    for number, text in enumerate(COVERAGE):
        memory.generate(f"Task {number}", what_worked=text)
    [pattern] = memory.patterns(threshold=0).patterns
    earlier = backup()
    memory.generate("Sum it", "KeyError: 'sum'", analysis=analysis())
    memory.retire(reflection)
    memory.accept(pattern.id)
    later = backup()
    with elsewhere() as other:
        restore(earlier)
        restore(later)
        assert backup() == later
        assert not other.query(ERROR).matches
        other.reject(pattern.id)
        rejected = backup()
        restore(later)
        assert backup() == rejected


def test_one_project_can_be_exported_and_put_under_another_name(memory, elsewhere):
    memory.generate(TASK, ERROR, analysis=analysis(), project="shop")
    memory.generate(TASK, ERROR, analysis=analysis("Stay home."), project="api")
    saved = cli("export", "--project", "shop").stdout
    with elsewhere() as other:
        restore(saved, "--project", "store")
        assert other.query(ERROR, project="store").applicable_lessons == [LESSON]
        assert other.stats(scope="all").total_reflections == 1


def test_an_edited_backup_is_redacted_and_its_keys_follow(memory, elsewhere):
    memory.generate(TASK, ERROR, analysis=analysis())
    edited = backup().replace(LESSON, "Never set API_KEY=abc123def456 here.")
    with elsewhere() as other:
        assert "at line: 3" in restore(edited)["notes"][0]
        assert "abc123def456" not in backup()
        same = analysis(other.list().reflections[0].lesson)
        assert other.generate(TASK, "Another error", analysis=same).status == "merged"


def test_a_damaged_backup_changes_nothing(memory, elsewhere):
    memory.generate(TASK, ERROR, analysis=analysis())
    saved = backup()
    lines = saved.splitlines(keepends=True)
    damages = {
        "line 5: The backup is cut off": "".join(lines[:-1]),
        "line 5: The backup holds 3 records": "".join(lines[:2] + lines[3:]),
        "line 1: A backup must start with": "".join(lines[1:]),
        "line 7: Text follows": saved * 2,
        "line 3: An earlier record has the id": "".join([*lines[:2], lines[1], *lines[3:]]),
        "line 1: The backup has format 3": saved.replace('"format": 2', '"format": 3'),
        "line 5: No table is named 'ties'": saved.replace('"links"', '"ties"'),
        "line 3: `confidence`": saved.replace('"confidence": 0.9', '"confidence": 9'),
        "line 3: The lesson is empty": saved.replace(LESSON, " "),
        "line 2: A number or a time": saved.replace('"cycle": 1', f'"cycle": {10**400}'),
    }
    with elsewhere():
        empty = backup()
        for message, text in damages.items():
            Path("backup.jsonl").write_text(text)
            assert message in cli("import", "backup.jsonl", exit_code=1).stderr
        assert backup() == empty


def changed(saved, index, change):
    """With a true checksum, which anyone can work out."""
    lines = [json.loads(line) for line in saved.splitlines()]
    lines[index]["record"] |= change
    lines[index]["sum"] = checksum(lines[index]["record"])
    return "\n".join(map(json.dumps, lines))


def index_of(table, saved):
    return [json.loads(line).get("table") for line in saved.splitlines()].index(table)


def test_a_backup_with_any_value_changed_is_refused_or_fits_the_store(memory, store):
    live_a_past(memory)
    saved = backup()
    places = [
        (index, field)
        for index, line in enumerate(saved.splitlines())
        for field in json.loads(line).get("record", ())
    ]
    text = st.text(st.sampled_from("aL0 \0\ud800"))
    values = st.none() | st.integers() | st.floats() | text | st.lists(text, max_size=1)

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(places), values)
    def check(place, value):
        index, field = place
        data = changed(saved, index, {field: value}).encode()
        with suppress(Unreadable):
            read = read_file(io.BytesIO(data), lasting_tables(store), [])
            assert sum(map(len, read.values())) == len(saved.splitlines()) - 2
            assert b"\\u0000" not in to_json(read)

    check()


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("lessons", {"id": "first"}, "A lesson's id is like L001"),
        ("reflections", {"cycle": 2**64}, "out of range"),
        ("reflections", {"createdAt": "0001-01-01T00:00:00+05:00"}, "out of range"),
    ],
)
def test_a_true_checksum_does_not_get_a_bad_record_in(memory, elsewhere, table, change, message):
    accept_coverage(memory)
    saved = backup()
    with elsewhere():
        Path("backup.jsonl").write_text(changed(saved, index_of(table, saved), change))
        assert message in cli("import", "backup.jsonl", exit_code=1).stderr


def test_no_backup_brings_a_command_that_evaluate_would_run(memory, elsewhere):
    finished = memory.start("Build", "It builds", check="true").task_id
    memory.evaluate(finished, "Built it")
    unfinished = memory.start("Ship", "It ships", check="touch ran").task_id
    saved = backup()
    assert '"command": "true"' in saved
    assert "touch ran" not in saved
    with elsewhere() as other:
        forged = changed(saved, index_of("tasks", saved) + 1, {"command": "touch ran"})
        assert "Left out the check of an unfinished task" in restore(forged)["notes"][0]
        assert backup() == saved
        assert other.evaluate(unfinished, "Shipped it", success=True).verdict == "success"
    assert not Path("ran").exists()


def test_a_trajectory_names_a_fix_that_was_known_already(session, store):
    for each in session, session.another():
        each.fail("ModuleNotFoundError: No module named 'yaml'")
        each.succeed("pip install pyyaml")
        each.succeed()
    assert store.fixes.count() == 1
    rows = map(json.loads, cli("export", "--trajectories").stdout.splitlines())
    assert [row["fix"] and row["fix"]["commands"] for row in rows] == [["pip install pyyaml"]] * 2


def test_a_trajectory_has_failure_reflection_and_outcome_and_can_be_imported(memory, elsewhere):
    past = live_a_past(memory)
    memory.retire(past.plain)
    rows = [json.loads(line) for line in cli("export", "--trajectories").stdout.splitlines()]
    [fixed] = [row for row in rows if row["reflectionId"] == past.verified]
    assert (fixed["state"], fixed["fix"]["commands"]) == ("verified", ["touch ready"])
    assert "ready is missing" in fixed["error"]
    assert len({tuple(row) for row in rows}) == 1
    assert import_rows(*rows)["known"] == len(rows)
    with elsewhere() as other:
        import_rows(*rows)
        ours, theirs = memory.stats(), other.stats()
        for figure in ("total_reflections", "total_failures", "pending_failures", "by_root_cause"):
            assert getattr(theirs, figure) == getattr(ours, figure)
        assert not other.query(ERROR).matches
