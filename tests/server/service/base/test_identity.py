"""Which folders are one project, and which are not."""

import subprocess

import pytest

from reflexion import Reflexion
from tests.support.samples import ERROR, LESSON, TASK, analysis


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True)


def repository(folder, origin=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder


def name(folder, named=None):
    with Reflexion(cwd=folder) as memory:
        return (
            memory.show(memory.generate(TASK, ERROR, project=named).failure_id).failures[0].project
        )


def test_root_subfolder_symlink_and_worktree_share_lessons_and_a_namesake_does_not(tmp_path):
    root, namesake = repository(tmp_path / "a" / "api"), repository(tmp_path / "b" / "api")
    (root / "src" / "deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to(root)
    git(root, "worktree", "add", tmp_path / "worktree")
    with Reflexion(cwd=tmp_path / "worktree") as writer:
        writer.generate(TASK, ERROR, analysis=analysis())

    def lessons(folder, **options):
        with Reflexion(cwd=folder) as reader:
            return reader.query(ERROR, **options).applicable_lessons

    for folder in root, root / "src" / "deep", tmp_path / "link":
        assert lessons(folder) == [LESSON]
    assert lessons(namesake) == []
    assert lessons(namesake, scope="all") == [LESSON]
    assert lessons(namesake, project=str(root / "src")) == [LESSON]


@pytest.mark.parametrize(
    "origin",
    [
        "git@github.com:Acme/api.git",
        "https://github.com/acme/api",
        "https://ann:p%40ss@w0rd@GitHub.com/acme/api.git/",
        "ssh://git@github.com:22/acme/api.git",
    ],
)
def test_every_spelling_of_an_origin_is_one_project_with_no_credentials(tmp_path, origin):
    assert name(repository(tmp_path, origin)) == "github.com/acme/api"
    assert name(tmp_path, origin) == "github.com/acme/api"


def test_a_local_clone_belongs_to_its_source(tmp_path):
    source = repository(tmp_path / "source")
    git(tmp_path, "clone", source, "clone")
    assert name(tmp_path / "clone") == name(source)


def test_folders_that_differ_in_punctuation_or_accents_stay_distinct(tmp_path):
    folders = [tmp_path / each for each in ("my-app", "my_app", "my.app", "mý-app", "项目", "工程")]
    for folder in folders:
        folder.mkdir()
    assert len({name(folder) for folder in folders}) == len(folders)


def test_an_argument_beats_the_variable_which_beats_the_folder(tmp_path, monkeypatch):
    repository(tmp_path, "https://github.com/acme/api")
    monkeypatch.setenv("REFLEXION_PROJECT", "from-variable")
    assert (name(tmp_path), name(tmp_path, "from-argument")) == ("from-variable", "from-argument")


def test_a_repository_of_dotfiles_does_not_swallow_the_home_folder(home):
    repository(home)
    (home / "scratch").mkdir()
    assert (name(home), name(home / "scratch")) == ("default", str(home / "scratch"))
