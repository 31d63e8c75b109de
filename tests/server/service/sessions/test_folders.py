"""`learn` files a folder that is gone under its repository, and never joins two repositories."""

import shutil
from itertools import count
from pathlib import Path

import pytest

from tests.support.cli import cli, cli_json
from tests.support.logs import LONG_AGO, Transcript
from tests.support.repositories import git, repository

pytestmark = pytest.mark.usefixtures("migrated")

APP, WEB = "github.com/acme/app", "github.com/acme/web"
PUSHED = "To github.com:acme/{}.git\n   1a2b3c4..5d6e7f8  main -> main"
ME = "/Users/me"


@pytest.fixture
def failed_in():
    """Writes a conversation with one failure, and returns its log."""
    numbers, clock = count(), [LONG_AGO]

    def write(folder, pushed_to="", **options):
        log = Transcript(Path(folder), f"s{next(numbers)}", clock=clock, **options)
        log.fail()
        if pushed_to:
            log.succeed("git push", PUSHED.format(pushed_to))
        return log

    return write


@pytest.fixture
def filed(store):
    def learn(*arguments):
        cli("learn", *arguments)
        return [each.project for each in store.failures.all()]

    return learn


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("git push -u origin fix 2>&1 | tail", PUSHED.format("app")),
        ("git pull", "From https://me:secret@github.com/acme/app\n * branch main -> FETCH_HEAD"),
        ("git remote -v", "origin\tgit@github.com:acme/app.git (fetch)"),
        ("git config --get remote.origin.url", "https://github.com/Acme/App.git"),
        ("gh pr create --fill", "https://github.com/acme/app/pull/7"),
        ("go test ./...", "ok  \tgithub.com/acme/app/store\t0.1s"),
    ],
)
def test_what_a_command_printed_names_the_repository(failed_in, filed, line, output):
    failed_in("/gone/a").succeed(line, output)
    failed_in("/gone/a")

    assert filed() == [APP, APP]


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("cd ../web && git push", PUSHED.format("web")),
        ("git -C /gone/web push", PUSHED.format("web")),
        ('cd "$OTHER" && git push', PUSHED.format("web")),
        ("git fetch vendor", "From github.com:acme/web"),
        ("git clone https://github.com/acme/web /gone/web", ""),
        ("gh pr create -R acme/web", "https://github.com/acme/web/pull/7"),
        ("cat notes.txt", PUSHED.format("web")),
    ],
)
def test_what_is_about_another_repository_names_nothing(failed_in, filed, line, output):
    log = failed_in("/gone/a")
    log.succeed(line, output)
    if "gh pr" in line:
        log.note("pr-link", prUrl=output)

    assert filed() == ["/gone/a"]


def test_rows_and_commands_tie_worktrees_to_their_repository(failed_in, filed):
    main = failed_in("/gone/main")
    main.note("pr-link", prUrl="https://github.com/acme/app/pull/7")
    main.succeed("git worktree add -b fix ../added origin/main")
    main.succeed("git worktree list", "/gone/main  1a2b3c4 [main]\n/else/listed  5d6e7f8 [x]")
    main.succeed("git commit -m x", "[main 9f8e7d6] Round the prices")
    main.note("worktree-state", worktreeSession={"originalCwd": "/gone/main", "worktreePath": "/w"})
    for folder in ("/gone/added", "/else/listed", "/w"):
        failed_in(folder)
    failed_in("/else/clone").succeed("git log --oneline", "9f8e7d6 Round the prices")

    assert filed() == [APP] * 5


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("code/app", "code/app/.claude/worktrees/a"),
        ("code/app/.worktrees/me/a", "code/app/.worktrees/b"),
        ("code/app/.conductor/oslo", "code/app"),
        ("code/app", "code/app.worktrees/a"),
        ("code/app", "code/app-worktrees/a"),
        ("code/app", "code/app.fix-login"),
        ("code/app", "code/app/packages/cli"),
        ("code/app/packages/cli", "code/app"),
        ("conductor/workspaces/app/oslo", "conductor/workspaces/app/lima"),
        (".cursor/worktrees/app/abc", ".cursor/worktrees/app/xyz"),
        (".claude-worktrees/app/a", ".claude-worktrees/app/b"),
        ("worktrees/app/feat/a", "worktrees/app/b"),
        ("worktrees/github.com/acme/app/a", "worktrees/github.com/acme/app/b"),
    ],
)
def test_the_layouts_of_worktree_tools_are_known(failed_in, filed, one, other):
    failed_in(f"{ME}/{one}", "app", branch="main")
    failed_in(f"{ME}/{other}", branch="fix/login")

    assert filed() == [APP, APP]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("work/app", "play/app"),
        ("code/app", "code/app-web"),
        ("code/app", "conductor/workspaces/app/oslo"),
        (".codex/worktrees/1a2b/app", ".codex/worktrees/3c4d/app"),
        (".cursor/worktrees/app/a", ".cursor/worktrees/web/a"),
        ("code/.worktrees/app/a", "code/.worktrees/web/a"),
        ("git-worktrees/app/a", "git-worktrees/web/a"),
        ("worktrees/github.com/acme/app/a", "worktrees/github.com/acme/web/a"),
        ("acme/app", "acme"),
        ("app", ""),
    ],
)
def test_a_name_or_a_common_parent_joins_nothing(failed_in, filed, one, other):
    failed_in(f"{ME}/{one}", "app", branch="main")
    failed_in(f"{ME}/{other}")

    assert filed() == [APP, f"{ME}/{other}".rstrip("/")]


@pytest.mark.parametrize("other", ["wt/worktrees/x/a", "wt/worktrees/x/b", "wt/worktrees/x/a/lib"])
def test_two_origins_stay_two_projects_wherever_they_were(failed_in, filed, other):
    failed_in(f"{ME}/wt/worktrees/x/a", "app")
    failed_in(f"{ME}/{other}", "web")

    assert filed() == [APP, WEB]


def test_a_windows_log_is_one_project_however_its_paths_are_written(failed_in, filed, store):
    log = failed_in("D:\\Shop")
    log.call("Edit", {"file_path": "D:\\Shop\\src\\a.py", "old_string": "a=1", "new_string": "a=2"})
    log.succeed()
    log.another(log.id, folder="D:\\Shop\\src").fail("KeyError: 1", "make")
    log.fail("KeyError: 2", "cd /d/Shop/docs && make")
    log.fail("KeyError: 3", 'cd "D:\\Shop\\web" && make')
    failed_in("d:/shop/.claude/worktrees/a")

    assert filed() == ["D:\\Shop"] * 5
    assert store.fixes.all()[0].files == ["src/a.py"]


def test_a_folder_of_one_letter_is_no_drive(failed_in, filed):
    failed_in("/w/gone")

    assert filed() == ["/w/gone"]


@pytest.fixture
def app(project):
    """A repository with no remote, whose worktree `far/away` was deleted."""
    app = repository(project / "app")
    git(app, "worktree", "add", project.parent / "far/away")
    shutil.rmtree(project.parent / "far")
    return app


def test_a_live_repository_gets_the_worktrees_that_it_lists(failed_in, filed, app, project, store):
    failed_in(project.parent / "far/away").fix("KeyError: 'a'", "make")

    assert set(filed()) == {str(app)}
    assert store.fixes.all()[0].files == ["prices.py"]


def test_a_live_worktree_names_its_gone_neighbours(failed_in, filed, app, home):
    git(app, "worktree", "add", home / "conductor/workspaces/app/oslo")
    (left_over := home / "conductor/workspaces/app/lima").mkdir()
    failed_in(left_over)
    failed_in(app / ".claude/worktrees/a").fix("KeyError: 'a'", "make")
    failed_in(app / "build/gone")

    assert set(filed()) == {str(app)}


def test_a_folder_that_holds_repositories_does_not_join_them(failed_in, filed):
    log = failed_in(f"{ME}/acme")
    for name in ("app", "web"):
        log.succeed(f"cd {ME}/acme/{name} && git push", PUSHED.format(name))
        log.fail(command=f"cd {ME}/acme/{name} && make")
    log.fail(command=f"cd {ME}/acme/notes && make")

    assert filed() == [f"{ME}/acme", APP, WEB, f"{ME}/acme"]


def test_a_gone_worktree_of_a_project_that_is_switched_off_is_left_out(
    failed_in, filed, app, project
):
    (app / ".reflexion.toml").write_text("enabled = false\n")
    failed_in(project.parent / "far/away")

    assert filed() == []


def test_a_pull_request_leads_to_the_fork_that_is_checked_out(failed_in, filed, app):
    git(app, "remote", "add", "origin", "https://github.com/me/app")
    git(app, "remote", "add", "upstream", "https://github.com/acme/app")
    failed_in("/gone/a").note("pr-link", prUrl="https://github.com/acme/app/pull/7")

    assert filed() == ["github.com/me/app"]


def test_learning_again_mends_a_split_store(failed_in, filed, store):
    for folder in ("/gone/a", "/gone/b"):
        failed_in(folder).fix("KeyError: 'a'", "make")
    assert set(filed()) == {"/gone/a", "/gone/b"}
    later = Transcript(Path("/gone/a"), "later")
    later.succeed("git worktree remove ../b && git push", PUSHED.format("app"))

    assert cli_json("learn", "--dry-run")["merged"] == {"/gone/a": APP, "/gone/b": APP}
    assert store.failures.count(project=APP) == 0
    assert filed() == [APP] * 4
    assert [fix.worked for fix in store.fixes.all()] == [2]


def test_a_split_store_is_mended_though_its_logs_are_gone(failed_in, filed, store):
    failed_in("/gone/a")
    log = failed_in("/gone/b")
    filed()
    shutil.rmtree(log.file.parent)
    store.projects.move("/gone/a", "/D:\\shop\\.worktrees\\a")  # As release 0.2.0 named it.
    store.projects.move("/gone/b", "/d/shop/.worktrees/b")

    assert filed() == ["D:\\shop"] * 2


def test_a_named_project_takes_all_logs_and_what_they_gave_before(failed_in, filed):
    failed_in("/gone/a")
    filed()
    failed_in("/gone/b", "web")

    assert filed("--project", "shop") == filed() == ["shop", "shop"]
