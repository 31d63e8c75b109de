import stat
from pathlib import Path

import pytest

from tests.support.cli import cli, cli_forked
from tests.support.histories import backup
from tests.support.samples import ERROR, TASK, analysis


def test_import_says_what_it_added_and_draws_no_bar_in_a_pipe():
    Path("rows.csv").write_text("error,lesson,source\nE1,Pin it.,a\nE2,Pin it.,b\nE3,,c\n")
    result = cli("import", "rows.csv")
    assert result.stdout.splitlines() == [
        "Read 3 rows: 1 new reflection, 1 merged, 3 failures (1 with no reflection).",
        "Note: Ignored these fields: source.",
    ]
    assert result.stderr == ""


def test_import_counts_a_backups_fixes(session, new_location, monkeypatch):
    session.fail("KeyError: 'CHANNEL'", "python3 release.py")
    session.succeed("CHANNEL=beta python3 release.py")
    cli("export", "backup.jsonl")
    monkeypatch.setenv("REFLEXION_DB", str(new_location()))
    assert ", 1 fix." in cli("import", "backup.jsonl").stdout
    assert "fix" not in cli("import", "backup.jsonl").stdout


def test_a_file_that_is_cut_off_changes_nothing_and_exits_1():
    before = backup()
    Path("rows.jsonl").write_text('{"lesson": "Pin it."}\n{"lesson": "Wait fo')
    assert (
        "rows.jsonl, line 2: The file is cut off" in cli("import", "rows.jsonl", exit_code=1).stderr
    )
    assert backup() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_an_export_to_a_full_disk_says_that_it_is_incomplete():
    with Path("/dev/full").open("wb") as full:
        ended = cli_forked("export", stdout=full)
    assert ended.stderr.startswith(b"Error: Cannot write the export: No space")
    assert ended.returncode


def test_a_missing_file_exits_1():
    assert "Cannot read absent.csv" in cli("import", "absent.csv", exit_code=1).stderr


def test_a_backup_file_equals_stdout_and_is_its_owners_alone(memory):
    memory.generate(TASK, ERROR, analysis=analysis())
    file = Path("backup.jsonl")
    file.touch(mode=0o644)
    assert cli("export", file).stdout == "Wrote 4 records to backup.jsonl.\n"
    assert file.read_text() == backup()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(Path().iterdir()) == [file]


def test_export_replaces_neither_the_store_nor_a_folder(store, project):
    assert "is the store itself" in cli("export", store.db.location, exit_code=2).stderr
    assert "not a regular file" in cli("export", project, exit_code=2).stderr
