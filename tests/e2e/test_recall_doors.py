"""Which lessons come back, as the command line and the hooks tell it."""

import shutil
import subprocess

import pytest

from reflexion.search.embeddings import download, locate
from tests.support.cli import cli_json
from tests.support.histories import import_rows
from tests.support.hooks import Session
from tests.support.samples import ERROR, LESSON, TASK

MODEL = "Xenova/all-MiniLM-L6-v2"
STORED = {"task": TASK, "error": ERROR, "lesson": LESSON}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "30")


def test_among_200_lessons_a_new_error_gets_silence_and_a_moved_one_its_lesson(project):
    errors = ["pip: no matching distribution for lib{}x", "docker: failed to build image app{}x"]
    others = [
        {"error": errors[n % 2].format(n), "lesson": f"Pin the version of lib{n}x."}
        for n in range(200)
    ]
    import_rows(STORED, *others)
    gpu = "RuntimeError: CUDA driver version is insufficient; failed to use the GPU"
    assert cli_json("query", gpu)["matches"] == []
    assert Session(project).fail(gpu, "./train") == ""

    moved = ERROR.replace("prices.py", "cart.py").replace("line 12", "line 90")
    nearest = cli_json("query", moved, "--min-relevance", 0)
    scores = [match["relevance"] for match in nearest["matches"]]
    assert nearest["applicableLessons"][0] == LESSON
    assert scores[0] > scores[1] >= scores[2]
    assert LESSON in Session(project).fail(moved)


def test_hooks_take_a_subfolder_a_symlink_and_a_worktree_for_one_project(tmp_path, store):
    root, namesake = tmp_path / "a" / "api", tmp_path / "b" / "api"
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C"]
    for folder in (root, namesake):
        (folder / "src" / "deep").mkdir(parents=True)
        subprocess.run([*git, folder, "init", "-q"], check=True)
    subprocess.run([*git, root, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run([*git, root, "worktree", "add", "-q", tmp_path / "worktree"], check=True)
    (tmp_path / "link").symlink_to(root)
    import_rows(STORED, flags=["--project", root])

    for folder in (root, root / "src" / "deep", tmp_path / "link", tmp_path / "worktree"):
        assert LESSON in Session(folder, id=str(folder)).fail()
    assert len({failure.project for failure in store.failures.all()}) == 1
    assert Session(namesake).fail() == ""


@pytest.mark.slow
def test_doctor_tells_of_another_models_vectors_and_makes_them_anew(tmp_path, monkeypatch):
    def embeddings():
        return next(each for each in cli_json("doctor")["findings"] if each["part"] == "embeddings")

    if not locate(MODEL):
        download(MODEL)
    files, other = locate(MODEL), tmp_path / "other"
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", MODEL)
    import_rows(STORED)
    assert "1 made now" in embeddings()["detail"]

    monkeypatch.setenv("REFLEXION_EMBEDDINGS", str(other))
    recalled = cli_json("query", "KeyError: 'cost'")
    assert (recalled["applicableLessons"], recalled["semantic"]) == ([LESSON], False)
    assert "another model's" in embeddings()["detail"]

    other.mkdir()
    shutil.copy(files.tokenizer, other)
    shutil.copy(files.weights, other / "model.onnx")
    assert "1 in place of another model's" in embeddings()["detail"]
    assert cli_json("query", LESSON)["semantic"]
