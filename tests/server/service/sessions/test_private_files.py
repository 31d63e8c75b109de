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
