import base64
import os
import random
import subprocess
import tempfile
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import pytest

from reflexion.terminal.worktree import Changes, changes, snapshot
from reflexion.terminal.worktree.diff import read_diff


def redact(text):
    return text.replace("hunter2", "[redacted]")


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Work")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def watch(folder):
    before = snapshot(folder, redact=redact)
    return lambda **options: changes(before, redact=redact, **options)


@pytest.fixture
def plain(tmp_path):
    folder = tmp_path / "project"
    write(folder, {"app.py": "a = 1\nb = 2\n", "old.py": "gone\n", ".gitignore": "local/\n*.cfg\n"})
    return folder


@pytest.fixture
def repo(plain):
    git(plain, "init")
    commit(plain)
    return plain


@pytest.fixture(params=["repo", "plain", "no commits"])
def project(request, plain):
    if request.param == "no commits":
        git(plain, "init")
        return plain
    return request.getfixturevalue(request.param)


def test_added_changed_and_deleted_files_are_shown(project):
    since = watch(project)
    write(project, {"app.py": "a = 1\nb = 3\n", "src/né w.py": "new\n"})
    (project / "old.py").unlink()
    assert since() == Changes(
        ["app.py", "old.py", "src/né w.py"],
        "--- app.py\n-b = 2\n+b = 3\n--- old.py\n-gone\n--- src/né w.py\n+new",
    )


def test_rewriting_the_same_text_and_leaving_artefacts_is_no_change(project):
    since = watch(project)
    made = ["__pycache__/a.pyc", ".pytest_cache/v", ".coverage", "node_modules/a/b.js", "run.log"]
    write(project, dict.fromkeys([*made, "app.db-wal", "target/debug/app"], "x"))
    write(project, {"app.py": "a = 1\nb = 2\n"})
    assert since() == Changes([], "")


def test_what_the_check_itself_wrote_is_no_change(project):
    since = watch(project)
    write(project, {"app.py": "fixed\n", "counter.txt": "2"})
    started = time.time()
    os.utime(project / "counter.txt", (started + 1, started + 1))
    assert since(until=started).files == ["app.py"]


def test_a_removed_sql_comment_is_not_read_back_as_the_name_of_a_file(project):
    write(project, {"schema.sql": "-- orders\nCREATE TABLE order (id int);\n"})
    before = snapshot(project, redact=redact)
    write(project, {"schema.sql": "CREATE TABLE orders (id int);\n"})
    lines = read_diff(changes(before, redact=redact).diff)
    assert [line.path for line in lines] == ["schema.sql"] * 3


def test_secrets_and_ignored_files_are_never_kept_or_shown(project):
    hidden = [".env", "local/notes.txt", "site.cfg", "deploy.pem"]
    write(project, {**dict.fromkeys(hidden, "private"), "app.py": "key = 'hunter2'\n"})
    before = snapshot(project, redact=redact)
    write(project, {**dict.fromkeys(hidden, "private too"), "app.py": "token = 'hunter2'\n"})
    found = changes(before, redact=redact)
    assert found.files == [".env", "app.py", "deploy.pem"]
    assert found.diff == "--- app.py\n-key = '[redacted]'\n+token = '[redacted]'"
    kept = zlib.decompress(base64.b64decode(before))
    assert b"private" not in kept
    assert b"hunter2" not in kept


def test_an_ignored_env_file_is_named_only(repo):
    write(repo, {".gitignore": ".env\n", ".env": "A=1"})
    since = watch(repo)
    write(repo, {".env": "A=22"})
    assert since() == Changes([".env"], "")


def test_a_file_that_has_since_been_ignored_is_not_shown(project):
    write(project, {"draft.txt": "private\n"})
    since = watch(project)
    write(project, {".gitignore": "draft.txt\n", "draft.txt": "private too\n"})
    assert "private" not in since().diff


def test_a_link_is_not_followed(project, tmp_path):
    write(tmp_path, {"outside": "private"})
    since = watch(project)
    (project / "link").symlink_to(tmp_path / "outside")
    assert since() == Changes(["link"], "")


def test_only_the_edit_since_the_failure_is_shown_for_a_dirty_file(repo):
    write(repo, {"app.py": "a = 5\nb = 2\n", "old.py": "dirty\n"})
    since = watch(repo)
    write(repo, {"app.py": "a = 5\nb = 3\n"})
    assert since() == Changes(["app.py"], "--- app.py\n-b = 2\n+b = 3")


def test_reverting_a_dirty_file_is_a_change(repo):
    write(repo, {"app.py": "a = 5\nb = 2\n"})
    since = watch(repo)
    git(repo, "checkout", "app.py")
    assert since().diff == "--- app.py\n-a = 5\n+a = 1"


def test_committing_is_no_change_but_a_committed_edit_is(project):
    write(project, {"old.py": "dirty\n"})
    since = watch(project)
    git(project, "init")
    commit(project)
    assert since().files == []
    write(project, {"app.py": "a = 1\nb = 3\n"})
    commit(project)
    assert since() == Changes(["app.py"], "--- app.py\n-b = 2\n+b = 3")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such mode.")
def test_making_a_script_executable_is_a_change(project):
    since = watch(project)
    (project / "app.py").chmod(0o755)
    assert since() == Changes(["app.py"], "")


def test_a_check_in_a_subfolder_sees_the_whole_repository(repo):
    (repo / "tests").mkdir()
    since = watch(repo / "tests")
    write(repo, {"app.py": "fixed\n"})
    assert since().files == ["app.py"]


def test_a_project_in_an_ignored_folder_is_watched_by_itself(repo):
    write(repo, {"local/demo/a.py": "1\n"})
    since = watch(repo / "local/demo")
    write(repo, {"local/demo/a.py": "2\n"})
    assert since().files == ["a.py"]


def test_an_edit_in_a_nested_repository_is_noticed(repo):
    write(repo, {"vendor/a.py": "1\n"})
    git(repo / "vendor", "init")
    since = watch(repo)
    assert since().files == []
    write(repo, {"vendor/b.py": "2\n"})
    assert since().files == ["vendor/b.py"]


def test_nothing_is_written_to_the_repository(repo):
    def state():
        return {path: path.stat().st_mtime_ns for path in repo.rglob("*")}

    write(repo, {"app.py": "dirty\n", "old.py": "gone\n"})
    before = state()
    watch(repo)()
    assert state() == before


def test_snapshot_and_diff_stay_small_however_much_changed(project):
    noise = random.Random(0)
    write(
        project,
        {f"{n}.txt": base64.encodebytes(noise.randbytes(30_000)).decode() for n in range(20)},
    )
    before = snapshot(project, redact=redact)
    write(project, {f"{n}.txt": "new line\n" * 500 for n in range(20)})
    found = changes(before, redact=redact)
    assert len(before) <= 200_000
    assert len(found.files) == 20
    assert len(found.diff) <= 600
    assert "+new line" in found.diff


def test_the_root_a_home_folder_and_a_missing_folder_are_not_known(plain, monkeypatch):
    monkeypatch.setenv("HOME", str(plain))
    monkeypatch.setenv("USERPROFILE", str(plain))
    assert [watch(folder)() for folder in (plain.anchor, plain, plain / "gone")] == [None] * 3


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_folder_that_cannot_be_entered_hides_no_other_file():
    names = [f"{letter}.py" for letter in "abcdefghijklmnopqrst"]
    with ExitStack() as stack:
        if os.geteuid() == 0:  # No folder is closed to root.
            os.seteuid(65534)
            stack.callback(os.seteuid, 0)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        since = watch(folder)
        for name in names:
            write(folder, {name: "a = 1\n"})
            (folder / f"{name}-data").mkdir(mode=0)
        assert since().files == names


def test_a_damaged_snapshot_is_not_known():
    assert changes("not a snapshot", redact=redact) is None


def test_an_empty_git_folder_above_makes_no_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    write(tmp_path, {"shop/a.py": "one\n"})
    before = snapshot(tmp_path / "shop", redact=redact)
    write(tmp_path, {"shop/a.py": "three\n"})
    assert changes(before, redact=redact).files == ["a.py"]
