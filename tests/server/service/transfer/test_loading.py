import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from reflexion.service.base.arguments import WritingRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.transfer import commands
from tests.support.cli import cli, cli_json
from tests.support.histories import backup, bytes_on_disk, import_rows
from tests.support.samples import ERROR, LESSON, TASK, analysis, shared_data

ROW = {"id": "T-1", "task": TASK, "error": ERROR, **analysis()}


def test_an_imported_row_is_recalled_and_calls_no_model(memory, claude):
    import_rows(ROW | {"role": "qa", "cycle": 4, "timestamp": "2026-02-03T10:15:00Z"})
    [match] = memory.query(ERROR).matches
    story = memory.show(match.id)
    assert match.task_id == "T-1"
    assert (story.reflection.lesson, story.reflection.model) == (LESSON, "import")
    for record in (story.reflection, *story.failures):
        assert (record.role, record.cycle) == ("qa", 4)
        assert record.created_at == datetime(2026, 2, 3, 10, 15, tzinfo=UTC)
    assert not claude.requests


def test_an_error_alone_waits_until_a_later_import_brings_its_lesson(memory):
    assert import_rows({"id": "T-1", "task": TASK, "error": ERROR})["pending"] == 1
    assert memory.stats().pending_failures == 1
    import_rows(ROW)
    assert (memory.stats().total_failures, memory.stats().pending_failures) == (1, 0)


def test_a_lesson_alone_is_a_reflection_with_no_failure(memory):
    import_rows({"task": TASK, "error": "", "lesson": LESSON})
    assert (memory.stats().total_reflections, memory.stats().total_failures) == (1, 0)


def test_equal_lessons_merge_and_their_failures_count_as_repeats(memory):
    imported = import_rows(ROW, ROW | {"id": "T-2", "lesson": LESSON.upper()})
    assert (imported["reflections"], imported["merged"]) == (1, 1)
    assert memory.list().reflections[0].occurrences == 2
    assert memory.stats().repeat_rate == 0.5


def test_the_same_data_saved_another_way_adds_nothing():
    row = {"task": "Build", "error": "E1\nE2", "lesson": "Pin it."}
    times = ("2026-03-25T08:00:07.5Z", "2026-03-25T08:00:41Z")
    import_rows(*(row | {"timestamp": time} for time in times), {"error": "E3"})
    before = backup()
    assert '"occurrences": 2' in before
    table = 'Date;Task;Error;Lesson\r\n;;E3;\r\n25.03.2026 08:00;Build;"E1\r\nE2";Pin it.\r\n'
    Path("rows.csv").write_bytes(table.encode("utf-16"))
    assert cli_json("import", "rows.csv", "--role", "qa")["known"] == 2
    assert cli_json("import", "rows.jsonl")["known"] == 3
    assert backup() == before


def test_an_import_does_not_answer_for_the_model_from_the_cache(memory):
    import_rows(ROW)
    assert memory.generate(TASK, ERROR).status == "needs_analysis"


def test_the_project_flag_moves_every_row_and_the_role_flag_fills_in(store):
    rows = {"lesson": "A", "project": "shop", "role": "qa"}, {"lesson": "B"}
    import_rows(*rows, flags=["--project", "api", "--role", "ops"])
    import_rows(rows[0])
    stored = [(each.project, each.role, each.cycle) for each in store.reflections.all()]
    assert stored == [("api", "qa", 1), ("api", "ops", 2), ("shop", "qa", 1)]


def test_secrets_are_redacted_and_long_text_is_cut(store):
    secret = "tr0ub4dor-and-3"
    row = {"error": f"API_KEY={secret}\n" + "noise\n" * 5000, "lesson": f"Never print {secret}."}
    assert import_rows(row)["notes"] == ["`error` was cut to 8,000 characters."]
    assert secret.encode() not in bytes_on_disk(store)


def test_an_interrupted_import_is_finished_by_the_next(monkeypatch, store):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "ROWS_PER_TRANSACTION", 2)
    file, workspace = Path("rows.csv"), Workspace()
    file.write_text("lesson\nOne\nTwo\nThree\n")
    with pytest.raises(KeyboardInterrupt):
        commands.import_file(workspace, WritingRequest(), file, interrupt)
    workspace.close()
    again = cli_json("import", file)
    assert (again["known"], again["reflections"], store.occurrences.count()) == (2, 1, 3)


def test_a_large_file_is_drafted_by_several_processes_with_the_same_result(
    monkeypatch, new_location
):
    rows = "".join(f"Pin lib{n % 5},ImportError: no name 'v{n}'\n" for n in range(7))
    (file := Path("rows.csv")).write_text(f"lesson,error\n{rows}")
    monkeypatch.setattr(commands, "ROWS_PER_TRANSACTION", 2)
    monkeypatch.setattr(commands, "ROWS_PER_WORKER", 3)

    def stored(cores):
        with closing(Workspace(db=new_location())) as ours:
            imported = commands.import_file(ours, WritingRequest(), file, cores=cores)
            entries = "SELECT document_id, terms FROM search_entries NATURAL JOIN search_profiles"
            return imported, ours.store.db.rows(f"{entries} ORDER BY number")

    imported, entries = stored(cores=2)
    assert (imported.reflections, imported.merged, len(entries)) == (5, 2, 7)
    assert (imported, entries) == stored(cores=1)


def test_an_import_makes_no_vectors_and_says_how_they_follow(monkeypatch, store):
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", "Xenova/all-MiniLM-L6-v2")
    monkeypatch.setattr(commands, "SOON_EMBEDDED", 1)
    Path("rows.csv").write_text("lesson\nPin numpy\nPin scipy\n")
    assert "`reflexion doctor`" in cli_json("import", "rows.csv")["notes"][0]
    assert store.index.count_by_model() == {"": 2}


def test_a_real_teams_history_is_read_whole(store):
    result = cli("import", shared_data("team-history/rotation.json"))
    assert "Note" not in result.output
    assert store.occurrences.count() > 100
    for each in store.reflections.all():
        assert each.what_worked
        assert "What worked:" not in each.what_worked + each.lesson


@pytest.mark.parametrize(
    "analysis",
    [
        {"lesson": "Wait.", "rootCause": "luck"},
        "<root_cause>luck</root_cause><lesson>Wait.</lesson>",
    ],
)
def test_unknown_root_causes_are_noted_once(project, analysis):
    rows = [{"task": "Sum", "error": f"KeyError: '{key}'", "analysis": analysis} for key in "ab"]
    (project / "rows.json").write_text(json.dumps(rows))
    [note] = cli_json("import", "rows.json")["notes"]
    assert "read as `other`" in note
