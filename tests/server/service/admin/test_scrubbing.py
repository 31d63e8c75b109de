import json
import os
import subprocess
import zlib
from base64 import b64decode, b64encode
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from reflexion.text.redact import REDACTED
from reflexion.text.signature import lesson_key
from reflexion_store.records import Fix, Memo
from tests.support.cli import cli, cli_json
from tests.support.histories import backup, live_a_past
from tests.support.logs import Transcript
from tests.support.postgres import bytes_in_tables
from tests.support.samples import analysis

SECRET, OTHER = (f"Zq{n}x7Lm2" + "Vb9Tr4Kw" for n in range(2))
CHECK = f"test -f open || {{ echo 'LoginError: refused --db-password {SECRET}'; exit 1; }}"


@contextmanager
def before_redaction():
    """Stores text as a release with fewer patterns did."""
    with patch("reflexion.service.base.arguments.redact", lambda text, known=(): text):
        yield


def learn(memory, secret=SECRET, **options):
    error = f"LoginError: the gateway refused DB_PASSWORD_PROD={secret}"
    lesson = analysis(f"Stop sending {secret} to the gateway.")
    with before_redaction():
        return memory.generate("Log in", error, analysis=lesson, **options).reflection


def stored_bytes():
    location = os.environ["REFLEXION_DB"]
    if "://" in location:
        return bytes_in_tables(location).lower()
    return b"".join(file.read_bytes() for file in Path(location).parent.glob("*.db*")).lower()


def test_a_secret_leaves_every_table_the_index_and_the_free_pages(memory):
    live_a_past(memory)
    reflection = learn(memory)
    with before_redaction():
        memory.terminal_exec(CHECK)
        memory.review("plan", f"Use token={SECRET}", review={"verdict": "approved"})
        memory.generate("Rotate", what_worked=f"Revoke {SECRET} first.")
    memory.patterns(threshold=0)
    assert SECRET.lower().encode() in stored_bytes()
    assert {"failures", "runs", "checks", "reviews"} < memory.prune(redact=True).redacted.keys()
    assert SECRET.lower().encode() not in stored_bytes()
    assert (
        memory.show(reflection.id).reflection.lesson == f"Stop sending {REDACTED} to the gateway."
    )
    assert memory.prune(redact=True).redacted == {}


def test_the_failure_and_the_lesson_are_known_when_they_come_again(memory, store):
    first = learn(memory)
    memory.prune(redact=True)
    error = f"LoginError: the gateway refused DB_PASSWORD_PROD={OTHER}"
    again = memory.generate("Again", error, analysis=analysis(first.lesson.replace(SECRET, OTHER)))
    assert again.reflection.id == first.id
    assert len({each.signature for each in store.failures.all()}) == 1


def test_lessons_that_differed_only_in_a_secret_are_merged(memory, store):
    first, second = learn(memory), learn(memory, OTHER)
    assert second.id in memory.prune(redact=True).notes[0]
    [left] = store.reflections.all()
    assert (left.id, left.occurrences, left.lesson_key) == (first.id, 2, lesson_key(left.lesson))
    assert memory.query("LoginError: the gateway refused").applicable_lessons == [left.lesson]


def test_a_watched_check_loses_its_secrets_and_still_finds_its_fix(memory, store):
    subprocess.run(["git", "init", "-q"], check=True)
    Path("settings.py").write_text(f'db_password: str = "{OTHER}"\nport = 1\n')
    with before_redaction():
        memory.terminal_exec(CHECK)
    assert OTHER.encode() in zlib.decompress(b64decode(store.checks.all()[0].snapshot))
    memory.prune(redact=True)
    [check], [failure] = store.checks.all(), store.failures.all()
    assert OTHER.encode() not in zlib.decompress(b64decode(check.snapshot))
    assert check.signature == failure.signature
    Path("settings.py").write_text(f'db_password: str = "{OTHER}"\nport = 2\n')
    Path("open").touch()
    memory.terminal_exec(CHECK)
    [fix] = store.fixes.all()
    assert "+port = 2" in fix.diff
    assert "-db_password" not in fix.diff


def test_an_open_task_loses_a_check_that_would_become_another_command(memory, store):
    task = store.tasks.get(memory.start("Log in", "It works", check="true").task_id)
    store.tasks.update(task, command=CHECK)
    assert task.id in memory.prune(redact=True).notes[0]
    assert store.tasks.get(task.id).command is None


def test_a_memo_stays_json(memory, store):
    value = json.dumps([f'deploy --token "{SECRET}"', "/srv"])
    store.memos.add(Memo(project="p", conversation="c", kind="k", subject="s", value=value))
    memory.prune(redact=True)
    assert json.loads(store.memos.all()[0].value) == [f'deploy --token "{REDACTED}"', "/srv"]


def test_it_says_so_when_it_finds_no_secret():
    cli("note", "Run the linter first.")
    assert "Found no secret" in cli("prune", "--redact").stdout
    assert "secret" not in cli("prune").stdout


def test_a_dry_run_foretells_it_and_a_project_limits_it(memory, store):
    learn(memory, project="shop")
    other = learn(memory, project="blog")
    before = backup()
    foretold = cli_json("prune", "--redact", "--project", "shop", "--dry-run")["redacted"]
    assert (foretold, backup()) == ({"failures": 1, "reflections": 1}, before)
    assert (
        "Redacted 1 failure, 1 reflection." in cli("prune", "--redact", "--project", "shop").output
    )
    assert [each.id for each in store.reflections.all() if SECRET in each.lesson] == [other.id]


@pytest.mark.parametrize("redact", [False, True])
def test_nothing_else_is_changed(memory, redact):
    live_a_past(memory)
    if not redact:
        learn(memory)
    before = backup()
    assert (memory.prune(redact=redact).redacted, backup()) == ({}, before)


def test_private_files_leave_fixes_commands_and_snapshots(memory, store, project):
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".gitignore").write_text("local.py\n")
    Path("app.py").write_text("a = 1\n")
    memory.terminal_exec("test -f open || { echo 'LoginError: refused'; exit 1; }")
    [check] = store.checks.all()
    tree = json.loads(zlib.decompress(b64decode(check.snapshot)))
    tree["texts"]["token.txt"] = "plum"
    snapshot = b64encode(zlib.compress(json.dumps(tree).encode())).decode()
    store.checks.update(check, snapshot=snapshot)
    [run] = store.runs.all()
    store.runs.update(run, command="echo plum >> .env; cat > local.py <<EOF\nOWNER = 'plum'\nEOF")
    diff = f"--- local.py\n+OWNER = 'plum'\n--- app.py\n+a = 2\n--- .vault_pass\n+{SECRET}"
    store.fixes.add(fix_of(run, diff=diff, commands=["echo plum"]))
    cli("note", f"The vault opens with {SECRET}.")

    memory.prune(redact=True)

    assert store.fixes.all()[0].diff == "--- app.py\n+a = 2"
    assert b"plum" not in stored_bytes() + zlib.decompress(
        b64decode(store.checks.all()[0].snapshot)
    )
    assert SECRET.lower().encode() not in stored_bytes()
    assert memory.prune(redact=True).redacted == {}


@pytest.mark.parametrize(("conversation", "lines"), [("one", 2), ("heard by hooks", 4)])
def test_of_a_checkout_that_is_gone_only_learned_lines_are_in_doubt(
    memory, store, tmp_path, conversation, lines
):
    Transcript(tmp_path / "gone").fail("app.py:1: error: Name 'a' is not defined")
    memory.learn()
    diff = "--- app.py\n+a = 2\n--- local.py\n+OWNER = 'plum'"
    store.fixes.add(fix_of(store.runs.all()[0], diff=diff, conversations=[conversation]))
    memory.prune(redact=True)
    assert store.fixes.all()[0].diff.splitlines() == diff.splitlines()[:lines]


def fix_of(run, **fields):
    return Fix(
        project=run.project, failure_id=run.failure_id, signature="s", run_id=run.id, **fields
    )
