"""A repository that git refuses, because another user owns it, is read but not trusted."""

import subprocess

import pytest

from reflexion.terminal import worktree
from tests.support.cli import finding


def git(folder, *arguments):
    who = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


def repository(folder, *options):
    git(folder, "init", *options)
    (folder / "prices.py").write_text("KEY = 'cost'\n")
    (folder / ".gitattributes").write_text("*.py filter=mark\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Start")


@pytest.fixture
def disown(monkeypatch):
    return lambda: monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")


@pytest.mark.parametrize("kind", ["plain", "sha256", "worktree"])
def test_its_edits_have_diffs_and_what_it_ignores_stays_out(project, disown, kind):
    repository(project, *["--object-format=sha256"] * (kind == "sha256"))
    git(project, "pack-refs", "--all")
    (project / ".git" / "info" / "exclude").write_text("customers.txt\n")
    if kind == "worktree":
        git(project, "worktree", "add", project := project.with_name("linked"))
    disown()
    before = worktree.snapshot(project, redact=str)
    (project / "prices.py").write_text("KEY = 'price'\n")
    (project / "customers.txt").write_text("Ann\n")
    changes = worktree.changes(before, redact=str)
    assert changes.files == ["prices.py"]
    assert "-KEY = 'cost'" in changes.diff


def test_no_program_that_it_or_its_submodule_names_is_run(project, home, disown):
    (inner := project / "inner").mkdir()
    for folder in (inner, project):
        repository(folder)
    for folder in (inner, project):
        git(folder, "config", "filter.mark.clean", f"touch {home}/{folder.name}; cat")
        (folder / "prices.py").write_text("KEY = 'tsoc'\n")  # At one size, git must compare them.
    worktree.git.status(project)
    assert {mark.name for mark in home.iterdir()} == {"inner", "project"}
    for mark in home.iterdir():
        mark.unlink()

    disown()
    assert "prices.py" in worktree.git.status(project)[1]
    assert list(home.iterdir()) == []


def test_doctor_says_how_to_trust_it_and_when_git_fails(project, disown):
    repository(project)
    disown()
    said = finding("git")
    assert said.startswith("warning: Git refuses")
    git(project, *said.split("`")[1].split()[1:])
    assert finding("git") == f"ok: {project}"
    (project / ".git" / "index").write_text("damaged")
    assert "fixes there have no diffs" in finding("git")
