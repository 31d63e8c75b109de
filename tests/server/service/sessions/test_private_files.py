"""Neither hooks nor `learn` keep the content of a private file."""

import subprocess

import pytest

from tests.support.hooks import Session
from tests.support.logs import Transcript

pytestmark = pytest.mark.usefixtures("migrated")


def everything(store):
    return str([table.all() for table in store.tables])


@pytest.mark.parametrize("is_repository", [True, False])
def test_learn_keeps_the_name_of_an_ignored_file_and_not_its_lines(
    memory, store, project, is_repository
):
    if is_repository:
        subprocess.run(["git", "init", "-q"], check=True)
    (project / ".gitignore").write_text("customers/\n")
    log = Transcript(project)
    log.fail()
    log.edit("Ann Plum\n", "customers/list.csv")
    log.edit()
    log.succeed()

    memory.learn()

    [fix] = store.fixes.all()
    assert "customers/list.csv" in fix.files
    assert "+key = 'price'" in fix.diff
    assert "Plum" not in everything(store)


def test_hooks_keep_nothing_that_a_command_writes_into_a_secret_file(store, project):
    session = Session(project)
    session.fail(command="echo Plum | tee .env && ./deploy.sh")
    session.succeed("cat >> token.txt <<EOF\nPlum\nEOF")
    session.succeed("echo Plum | tee .vault_pass")
    session.succeed("sed -i s/Pear/Plum/ .env && ./deploy.sh")

    assert "./deploy.sh" in everything(store)
    assert "Plum" not in everything(store)


@pytest.mark.parametrize("door", [Session, Transcript])
@pytest.mark.parametrize(
    ("line", "is_kept"),
    [
        ("cat token.txt; false", False),
        ("head -n 3 < .env | sort && ./run.sh", False),
        ("grep -n OWNER .env; ./run.sh", False),
        ("sh -c 'echo $(cat ~/.aws/config); ./run.sh'", False),
        ("cd secrets; cat owner; ../run.sh", False),
        ("cat notes.txt; false", True),
        ("grep -A 3 token app.py; ./run.sh", True),
        ("grep -q OWNER .env && ./run.sh", True),
        ("export $(cat .env | xargs) && ./run.sh", True),
        ("cat token.txt | ./run.sh", True),
        ("cat .env > copy; sed -i s/a/b/ .env; ./run.sh", True),
    ],
)
def test_the_output_of_a_line_that_prints_a_secret_file_is_not_kept(
    memory, store, project, door, line, is_kept
):
    door(project).fail("PlumRuntimeError: cannot log in", line)
    memory.learn()

    assert (store.failures.count(), "Plum" in everything(store)) == (1, is_kept)


def test_that_a_secret_file_is_missing_is_kept(store, project):
    missing = "cat: .env: No such file or directory"
    Session(project).fail(f"Plum\n{missing}", "cat token.txt .env && ./run.sh")
    assert store.failures.all()[0].error == missing


@pytest.mark.parametrize("door", [Session, Transcript])
def test_what_a_command_writes_into_an_ignored_file_is_not_kept(memory, store, project, door):
    subprocess.run(["git", "init", "-q"], check=True)
    (project / ".gitignore").write_text("local.py\n")
    agent = door(project)
    agent.fail(command="echo \"OWNER = 'Plum'\" > local.py && ./run.sh")
    agent.succeed("cat > local.py <<EOF\nOWNER = 'Plum'\nEOF\necho 'LIMIT = 5' > app.py")
    agent.succeed("./run.sh")
    memory.learn()

    assert "LIMIT = 5" in everything(store)
    assert "Plum" not in everything(store)


@pytest.mark.parametrize(
    ("line", "output", "is_source"),
    [
        ("git status", "Changes not staged:\n\tmodified:   app/rates.py", True),
        ("git status --short", "?? app/rates.py", True),
        ("git diff", "diff --git a/app/rates.py b/app/rates.py", True),
        ("cd app && git add rates.py", "", True),
        ("git commit -m Work", " create mode 100644 app/rates.py", True),
        ("ruff check", "app/rates.py:1:1: F401 `os` imported but unused", True),
        ("pytest", "app/rates.py:3: DeprecationWarning\n1 passed in 1s", True),
        ("ls app", "rates.py", False),
        ("ls app; pytest", "rates.py\n1 passed in 1s", False),
        ("git status --short", " M rates.py", False),
        ("git status --ignored", "Ignored files:\n\tapp/rates.py", False),
        ("git diff", "diff --git a/.gitignore b/.gitignore\n+app/rates.py", False),
        ("git commit -m 'Ignore app/rates.py'", "[main 1a2b] Ignore app/rates.py", False),
    ],
)
def test_of_a_checkout_that_is_gone_only_source_is_kept(
    memory, store, tmp_path, line, output, is_source
):
    log = Transcript(tmp_path / "gone")
    log.fail("RuntimeError: cannot log in", "./run.sh")
    log.edit("OWNER = 'Plum'\n", "app/rates.py")
    log.succeed("echo Plum >> app/rates.py")
    log.succeed("./run.sh")
    log.succeed(line, output)

    memory.learn()

    assert store.fixes.all()[0].files == ["app/rates.py"]
    assert ("Plum" in everything(store)) is is_source
