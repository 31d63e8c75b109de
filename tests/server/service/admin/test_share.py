"""`share` writes a file that a stranger's clone recalls, and that tells nothing of this machine."""

import re
import shutil
import subprocess
import sys

import pytest

from reflexion import InvalidInput, NotFound, Reflexion
from tests.support.cli import cli
from tests.support.samples import APPROACH, ERROR, LESSON, TASK, analysis

UNSET = "Traceback (most recent call last):\nKeyError: 'CHANNEL'"


@pytest.fixture
def clone(project, new_location):
    """Gives another person's memory, with an empty store, in a copy of the checkout."""
    with Reflexion(cwd=project.with_name("clone"), db=new_location()) as theirs:

        def pull():
            shutil.copytree(project, project.with_name("clone"), dirs_exist_ok=True)
            return theirs

        yield pull


@pytest.fixture
def fix(session, store):
    session.fail(UNSET, "python3 release.py")
    session.succeed("CHANNEL=beta python3 release.py")
    return store.fixes.newest().id


def git(*words):
    author = ("-c", "user.name=Dev", "-c", "user.email=dev@example.com")
    subprocess.run(["git", *author, *words], check=True, capture_output=True)


def test_a_fix_becomes_a_file_that_a_clone_recalls(fix, project, clone):
    path = cli("share", fix[:8]).stdout.splitlines()[0]
    assert re.fullmatch(r"\.reflexion/lessons/for-release-py-use-channel-beta-\w{6}\.md", path)
    assert (project / path).read_text().partition("<!--")[0] == (
        "For `release.py`, use `CHANNEL=beta`.\n\n## When\n\n```\nKeyError: 'CHANNEL'\n```\n\n"
    )
    assert clone().query("E   KeyError: 'CHANNEL'").matches[0].file == path
    assert clone().query("E   KeyError: 'REGION'").matches == []


def test_the_original_is_not_said_twice_even_once_the_file_is_reworded(
    memory, session, fix, lesson, project
):
    for file in memory.share(fix, lesson).files:
        path = project / file.file
        path.write_text(f"Ask Sam.\n\n## When{path.read_text().partition('## When')[2]}")
    for error in (UNSET, ERROR):
        recalled = memory.query(error)
        assert (recalled.applicable_lessons, recalled.fixes) == (["Ask Sam."], [])
        assert recalled.suggested_approaches == []
    assert "CHANNEL=beta" not in session.another().fail(UNSET, "python3 release.py")

    shutil.rmtree(project / ".reflexion")
    assert memory.query(UNSET).fixes[0].id == fix


def test_a_fix_that_was_learned_from_a_file_is_not_said_beside_it(memory, fix, project):
    (project / ".reflexion" / "lessons").mkdir(parents=True)
    (project / ".reflexion/lessons/a.md").write_text(f"Set `CHANNEL=beta`.\n# When\n{UNSET}")
    recalled = memory.query(UNSET)
    assert (len(recalled.matches), recalled.fixes) == (1, [])


def test_a_reflection_brings_its_approach_and_each_error_once(memory, lesson, clone):
    for error in (ERROR, UNSET, "Exit code 1"):
        memory.generate(TASK, error, analysis=analysis())
    [file] = memory.share(lesson).files
    assert file.text == f"{LESSON}\n\n{APPROACH}"
    assert sorted(file.errors) == ["KeyError: 'CHANNEL'", "KeyError: 'cost'"]
    assert clone().query(ERROR).applicable_lessons == [file.text]


def test_an_edit_is_not_shared_since_no_file_can_tell_where_it_was_undone(memory, session, store):
    failed = "E   assert 4 == 5\nFAILED test_cart.py::test_total - assert 4 == 5"
    git("init")
    session.fail(failed, "pytest")
    session.edit()
    session.succeed("pytest", "===== 1 passed in 0.1s =====")
    with pytest.raises(InvalidInput, match="only where it has been undone"):
        memory.share(store.fixes.newest().id)


def test_a_pinned_lesson_stays_pinned_and_hides_no_other_stores_lesson(memory, clone):
    shared = memory.share(memory.pin("Never push to main.").lesson.id)
    assert "every briefing holds it" in shared.notes[0]
    assert memory.briefing().text.count("Never push") == 1
    assert clone().pin("Sign each commit.").lesson.id == "L001"
    assert re.findall("\n> (.*)", clone().briefing().text) == [
        "Sign each commit.",
        "Never push to main.",
    ]


def test_a_file_holds_no_secret_and_no_local_path(memory, project, home, clone, monkeypatch):
    text = (
        f"Copy {project}/conf/app.toml, {home}/clients/acme/key.txt, /Users/sam/.npmrc and "
        r"C:\Users\Sam Lee\work\a.ini with opensesame42x, for /usr/bin/env and /api/home/feed."
    )
    error = f"FileNotFoundError: [Errno 2] No such file or directory: '{home}/data/rows.csv'"
    reflection = memory.generate(TASK, error, analysis={"lesson": text}).reflection
    monkeypatch.setenv("DEPLOY_PASSWORD", "opensesame42x")
    [file] = memory.share(reflection.id).files
    assert file.text == (
        r"Copy ./conf/app.toml, ~/key.txt, ~/.npmrc and ~\a.ini with [REDACTED], "
        "for /usr/bin/env and /api/home/feed."
    )
    assert not re.search(f"opensesame|{home.parent.name}", (project / file.file).read_text())
    assert clone().query(error.replace(str(home), "/home/kim")).matches


def test_a_folder_of_this_machine_is_left_out_wherever_it_is(memory):
    pinned = memory.pin(r"Read /mnt/sam/a.csv, D:\sam\b.csv and /v1/users/7.").lesson
    assert memory.share(pinned.id).files[0].text == r"Read .../a.csv, ...\b.csv and /v1/users/7."


@pytest.mark.parametrize("text", ["Mind it.\n\n## When\n\nit rains", "Use:\n```\nx", "<!-- 注意"])
def test_a_lesson_that_looks_like_markup_stays_text(memory, text):
    reflection = memory.generate(TASK, UNSET, analysis={"lesson": text}).reflection
    [file] = memory.share(reflection.id).files
    assert text in file.text
    assert file.errors == ["KeyError: 'CHANNEL'"]


def test_sharing_again_keeps_a_persons_edits(memory, lesson, project):
    path = project / memory.share(lesson).files[0].file
    path.write_text(edited := path.read_text().replace(LESSON, "Ask Sam."))
    assert "already" in memory.share(lesson).notes[0]
    assert [each.read_text() for each in path.parent.iterdir()] == [edited]


def test_two_branches_that_each_share_a_lesson_merge(memory):
    git("init", "--initial-branch=main")
    git("commit", "--allow-empty", "-m", "Begin")
    for branch in ("one", "two"):
        git("switch", "--create", branch, "main")
        assert memory.list().files == []
        alike = f"Before you run any of the integration tests on a laptop, start {branch}."
        memory.share(memory.pin(alike).lesson.id)
        git("add", ".")
        git("commit", "-m", "Share a lesson")
    git("merge", "one", "-m", "Merge")
    assert memory.list().total_files == 2


def test_one_bad_id_writes_nothing(memory, lesson, project):
    theirs = memory.generate(TASK, UNSET, analysis=analysis(), project="other").reflection.id
    with pytest.raises(NotFound, match="reflexion list"):
        memory.share(lesson, "L009")
    with pytest.raises(InvalidInput, match="belongs to other"):
        memory.share(lesson, theirs)
    memory.retire(lesson)
    with pytest.raises(InvalidInput, match="is retired"):
        memory.share(lesson)
    assert not (project / ".reflexion").exists()
    assert memory.share(theirs, project="other").files


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_nothing_is_written_outside_a_checkout(memory, lesson, project, home):
    (project / ".reflexion").symlink_to(home)
    with pytest.raises(InvalidInput, match="leads out"):
        memory.share(lesson)
    with Reflexion(cwd=home) as nowhere, pytest.raises(InvalidInput, match="no project"):
        nowhere.share(lesson)
    assert not (home / "lessons").exists()


@pytest.mark.parametrize(
    ("rules", "is_ignored"),
    [("dist\n.reflexion/", True), ("dist", False), ("*.md\n!.reflexion/lessons/*", False)],
)
def test_share_says_when_git_ignores_the_file(memory, lesson, project, rules, is_ignored):
    git("init", project)
    (project / ".gitignore").write_text(rules)
    note = "Git ignores what was shared, so no clone gets it. Change the rule at .gitignore:2."
    assert memory.share(lesson).notes[1:] == [note] * is_ignored
