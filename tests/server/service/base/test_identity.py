"""Which folders are one project, and which are not."""

import shutil
import time

import pytest

from reflexion import Reflexion
from reflexion.service.lessons.upgrade import rename_projects
from tests.support.cli import cli
from tests.support.hooks import Session
from tests.support.repositories import git, repository
from tests.support.samples import ERROR, LESSON, TASK, analysis

pytestmark = pytest.mark.usefixtures("migrated")

API = "https://github.com/acme/api.git"
SITE = "dev.azure.com/acme/web/_git/site"


def learn(folder, lesson=LESSON, **options):
    with Reflexion(cwd=folder) as memory:
        memory.generate(TASK, ERROR, analysis=analysis(lesson), **options)


def lessons(folder, **options):
    with Reflexion(cwd=folder) as reader:
        return reader.query(ERROR, **options).applicable_lessons


def remove(folder):
    shutil.rmtree(folder)
    time.sleep(0.02)  # A file's time is a tick behind the clock.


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
    learn(tmp_path / "worktree")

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


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("ssh://git@ssh.github.com:443/acme/api.git", "github.com/acme/api"),
        ("ssh://git@altssh.gitlab.com:443/acme/web/api.git", "gitlab.com/acme/web/api"),
        ("ssh://git@altssh.bitbucket.org:443/acme/api.git", "bitbucket.org/acme/api"),
        ("ssh://git@git.example.com:7999/WEB/api.git", "git.example.com/scm/web/api"),
        ("https://ann@git.example.com/scm/web/api.git", "git.example.com/scm/web/api"),
        ("https://acme@dev.azure.com/acme/web/_git/site", SITE),
        ("git@ssh.dev.azure.com:v3/acme/web/site", SITE),
        ("acme@vs-ssh.visualstudio.com:v3/acme/web/site", SITE),
        ("https://acme.visualstudio.com/DefaultCollection/web/_git/site", SITE),
        ("https://dev.azure.com/acme/_git/site", "dev.azure.com/acme/site/_git/site"),
        ("https://ssh.example.com/acme/api", "ssh.example.com/acme/api"),
    ],
)
def test_a_hosts_ssh_and_https_forms_have_one_name(project, url, expected):
    assert name(project, url) == expected


GH = '[url "https://github.com/"]\n\tinsteadOf = gh:\n'
ORIGIN = '[remote "origin"]\n\turl = gh:acme/api\n'


@pytest.mark.parametrize(
    ("local", "users"),
    [
        (ORIGIN + GH, ""),
        (ORIGIN, GH + '[URL "https://example.com/"] INSTEADOF = g\n'),
        (ORIGIN, "[include]\npath = ~/more\n"),
        (ORIGIN, '[includeIf "gitdir:project/"]\npath = more\n'),
        (f'[remote.origin]\r\nurl = "{API}" ; x\r\nurl = https://example.com/b\r\n', ""),
        ('[remote "origin"] url = https://github.com/\\\nacme/api # x\n', ""),
        (f'[remote "origin"]\nurl = {API}\n', '[url "x:"]\npushInsteadOf = https://\n'),
    ],
)
def test_the_origin_is_the_one_that_git_would_fetch_from(project, home, local, users):
    with (repository(project) / ".git" / "config").open("a") as config:
        config.write(local)
    (home / ".gitconfig").write_text(users)
    (home / "more").write_text(GH)
    assert name(project, git(project, "remote", "get-url", "origin")) == "github.com/acme/api"
    assert name(project) == "github.com/acme/api"


def test_an_ssh_alias_of_one_machine_does_not_rename_the_teams_project(project):
    git(repository(project, API), "config", "url.work:.insteadOf", "https://github.com/")
    assert name(project) == "github.com/acme/api"


def test_no_file_that_can_be_committed_names_the_project(project):
    git(repository(project, API), "config", "include.path", "../.gitconfig")
    (project / ".gitconfig").write_text('[url "https://example.com/"]\ninsteadOf = https://\n')
    (project / ".reflexion.toml").write_text('project = "other"\n')
    (project / ".gitmodules").write_text('[submodule "inner"]\npath = inner\n')
    assert name(project) == "github.com/acme/api"
    assert name(repository(project / "inner")) == str(project / "inner")


def test_a_folder_keeps_its_lessons_through_init_and_a_first_remote(project, tmp_path, session):
    learn(project)
    git(tmp_path, "clone", repository(project), "local")
    git(project, "remote", "add", "origin", API)
    assert LESSON in session.fail()
    assert lessons(project) == lessons(tmp_path / "local") == [LESSON]
    assert lessons(repository(tmp_path / "clone", API)) == [LESSON]


def test_a_later_repository_at_the_same_path_takes_nothing_over(tmp_path):
    folder = tmp_path / "app"
    learn(repository(folder))
    remove(folder)
    assert lessons(repository(folder, "https://example.com/unrelated")) == []

    learn(repository(moved := tmp_path / "moved"))
    cli("project", "rename", moved, "shop")
    assert name(moved) == "shop"
    remove(moved)
    assert lessons(repository(moved)) == []
    learn(moved, "Another repository's lesson.")
    assert lessons(tmp_path, project="shop") == [LESSON]


def test_a_chosen_name_outlasts_a_first_remote(project):
    learn(repository(project))
    cli("project", "rename", ".", "shop")
    git(project, "remote", "add", "origin", API)
    assert (name(project), name(project, API)) == ("shop", "shop")


@pytest.mark.parametrize(
    ("urls", "released"),
    [
        (["git@ssh.dev.azure.com:v3/acme/web/site"], "ssh.dev.azure.com/v3/acme/web/site"),
        ([API], "ssh.github.com/acme/api"),
        (["gh:acme/api"], "gh/acme/api"),
        ([API, "https://example.com/mirror"], "example.com/mirror"),
    ],
)
def test_what_0_1_0_stored_under_another_name_is_found(project, home, store, urls, released):
    learn(project, project=released)
    rename_projects(store)
    (home / ".gitconfig").write_text(GH)
    for url in urls:
        git(repository(project), "config", "--add", "remote.origin.url", url)
    assert LESSON in Session(project).fail()
    assert lessons(project) == lessons(home, project=released) == [LESSON]


def test_two_old_names_of_one_repository_are_both_read(project, store):
    learn(project, project="acme.visualstudio.com/web/_git/site")
    learn(project, "The team's lesson.", project="ssh.dev.azure.com/v3/acme/web/site")
    for _ in range(2):
        rename_projects(store)
    repository(project, f"https://{SITE}")
    assert set(lessons(project)) == {LESSON, "The team's lesson."}


def test_where_both_names_hold_records_both_are_read_and_doctor_offers_the_merge(project, session):
    repository(project)
    learn(project)
    session.fix()
    (project / "prices.py").write_text("")
    learn(project, "The team's lesson.", project=API)
    git(project, "remote", "add", "origin", API)
    assert set(lessons(project)) == {LESSON, "The team's lesson."}
    with Reflexion() as memory:
        assert memory.query(ERROR).fixes
    assert "reflexion project merge" in cli("doctor", "--json").stdout


@pytest.mark.parametrize("is_named", [False, True])
def test_a_removed_worktree_stays_its_project(project, tmp_path, is_named):
    learn(repository(project))
    git(project, "worktree", "add", worktree := tmp_path / "feature")
    session = Session(worktree)
    session.start()
    with Reflexion(**{"project" if is_named else "cwd": worktree}) as running:
        git(project, "worktree", "remove", worktree)
        assert running.query(ERROR).applicable_lessons == [LESSON]
    assert LESSON in session.fail()


@pytest.mark.parametrize("is_cloned_first", [False, True])
def test_a_submodule_is_part_of_its_holder_and_recalls_its_own(project, tmp_path, is_cloned_first):
    library = repository(tmp_path / "library")
    learn(library, "The library's lesson.")
    if is_cloned_first:
        git(project, "clone", library, "lib")
    git(repository(project), "submodule", "add", library, "lib")
    learn(project / "lib")
    assert set(lessons(project / "lib")) == {LESSON, "The library's lesson."}
    assert (lessons(project), lessons(library)) == ([LESSON], ["The library's lesson."])


def test_in_a_submodule_its_lesson_files_are_read_too(project, tmp_path):
    git(repository(project), "submodule", "add", repository(tmp_path / "library"), "lib")
    for root in (project, project / "lib"):
        (folder := root / ".reflexion" / "lessons").mkdir(parents=True)
        (folder / "a.md").write_text(f"Ask {root.name}.\n\n## When\n\n{ERROR}")
    (folder / "b.md").write_text("Keep the API stable.")
    ours, theirs = ".reflexion/lessons/a.md", "lib/.reflexion/lessons/a.md"
    with Reflexion(cwd=project / "lib") as memory:
        assert [each.file for each in memory.query(ERROR).matches] == [ours, theirs]
        assert [memory.show(each).file.file for each in ("a", theirs)] == [ours, theirs]
        assert memory.show("b").file.pinned
        assert memory.query(ERROR, project=str(tmp_path / "library")).matches == []
    assert f"({theirs})" in Session(project / "lib").fail(ERROR)
    assert lessons(project) == [f"Ask {project.name}."]


def test_a_folder_of_repositories_recalls_them_and_they_do_not_share(project, monkeypatch):
    api, web = repository(project / "acme" / "api", API), repository(project / "web")
    learn(api)
    cli("project", "rename", api, "shop")
    cli("pin", "A rule of one repository.", "--project", "shop")
    assert lessons(project) == [LESSON]
    assert not Session(project).start()
    learn(project, "The folder's lesson.")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    told = Session(web).fail()
    assert "The folder's lesson." in told
    assert LESSON not in told
    assert lessons(web) == []


def test_a_client_with_no_project_takes_only_its_own_lessons_along(project, home, tmp_path):
    learn(home)
    learn(repository(tmp_path), "Another repository's lesson.")
    (repository(project) / "error").write_text(ERROR)
    with Reflexion(cwd=home) as desktop:
        assert desktop.terminal_exec("cat error; exit 1", cwd=str(project)).lessons == [LESSON]
    assert lessons(project) == []


def test_a_repository_that_is_off_stays_off_in_worktrees_and_submodules(project, tmp_path, store):
    git(repository(project), "worktree", "add", worktree := tmp_path / "feature")
    git(project, "submodule", "add", repository(tmp_path / "library"), "lib")
    (project / ".reflexion.toml").write_text("enabled = false\n")
    (worktree / ".reflexion.toml").write_text("enabled = true\n")
    for folder in worktree, project / "lib":
        Session(folder).fail()
    assert store.failures.count() == 0
