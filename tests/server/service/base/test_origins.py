"""A checkout whose origin changes says once how to bring its lessons along."""

import json
import shlex
import shutil
import time

import pytest

from tests.support.cli import cli
from tests.support.repositories import git, repository
from tests.support.samples import ERROR, LESSON, TASK

pytestmark = pytest.mark.usefixtures("migrated")

OLD, NEW = "https://github.com/me/app", "https://github.com/acme/shop"
MERGE = "reflexion project merge github.com/me/app github.com/acme/shop"


def teach():
    cli("generate", "--task", TASK, "--error", ERROR, "--lesson", LESSON)


def asked():
    done = cli("query", ERROR)
    return " ".join((done.stdout + done.stderr).split())


def test_the_command_that_is_told_once_brings_the_lessons_back(project):
    repository(project, OLD)
    teach()
    git(project, "remote", "set-url", "origin", NEW)

    assert MERGE in asked()
    assert MERGE not in asked()
    cli(*shlex.split(MERGE)[1:])
    assert LESSON in asked()


def test_a_hook_tells_the_person_and_not_the_agent(project):
    repository(project, OLD)
    teach()
    git(project, "remote", "set-url", "origin", NEW)
    start = json.dumps({"hook_event_name": "SessionStart", "session_id": "a", "cwd": str(project)})

    output = json.loads(cli("hook", input=start).stdout)

    assert MERGE in output.pop("systemMessage")
    assert not output
    assert not cli("hook", input=start).stdout


@pytest.mark.parametrize("change", ["spelling", "first remote", "another repository"])
def test_nothing_is_said_where_nothing_was_left_behind(project, monkeypatch, change):
    monkeypatch.chdir(app := repository(project / "app", None if change == "first remote" else OLD))
    teach()
    if change == "another repository":
        shutil.rmtree(app)
        time.sleep(0.02)  # A file's time is a tick behind the clock.
        monkeypatch.chdir(repository(app))
    url = "git@github.com:me/app.git" if change == "spelling" else NEW
    git(app, "config", "remote.origin.url", url)

    assert "project merge" not in asked()
