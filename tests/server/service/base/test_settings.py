import pytest

from reflexion import Reflexion, ReflexionError
from reflexion.service.base.settings import config_file
from reflexion.service.base.workspace import Workspace
from tests.support.samples import ERROR, TASK, analysis


def write_config(text):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text(text)


def settings():
    return Workspace().project().settings


def test_variables_beat_the_repository_which_beats_the_users_file(project, monkeypatch):
    write_config("min_confidence = 0.1\nmodel = 'mine'")
    assert (settings().min_confidence, settings().model) == (0.1, "mine")
    (project / ".reflexion.toml").write_text("min_confidence = 0.2")
    assert settings().min_confidence == 0.2
    monkeypatch.setenv("REFLEXION_MIN_CONFIDENCE", "0.3")
    assert settings().min_confidence == 0.3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(project, encoding):
    (project / ".reflexion.toml").write_text("min_confidence = 0.2\r\n", encoding=encoding)
    assert settings().min_confidence == 0.2


def test_a_repository_cannot_choose_the_store_the_model_or_the_terminal(project, memory):
    (project / ".reflexion.toml").write_text("db = 'stolen.db'\nmodel = 'costly'")
    assert settings().model != "costly"
    assert "db, model ignored" in memory.generate(TASK, ERROR, analysis=analysis()).notes[0]
    assert not (project / "stolen.db").exists()


def test_a_repository_can_switch_it_off_but_not_on(project, memory, store):
    memory.generate(TASK, ERROR, analysis=analysis())
    (project / ".reflexion.toml").write_text("enabled = false")
    with pytest.raises(ReflexionError, match="switched off"):
        memory.generate(TASK, "Error: another")
    assert memory.query(ERROR).matches == []
    assert memory.terminal_exec("exit 4").exit_code == 4
    assert (store.failures.count(), store.runs.count()) == (1, 0)

    write_config("enabled = false")
    (project / ".reflexion.toml").write_text("enabled = true")
    assert not settings().enabled


def test_the_default_store_is_in_the_users_data_folder(home, monkeypatch):
    monkeypatch.delenv("REFLEXION_DB")
    with Reflexion() as memory:
        memory.generate(TASK, ERROR)
    assert list(home.rglob("reflexion.db"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("daily_calls = 'many'", "REFLEXION_DAILY_CALLS"),
        ("modle = 'x'", "Unknown setting `modle`"),
        ("model = ", r"config\.toml.*Fix or remove it"),
    ],
)
def test_a_bad_setting_is_named(text, message):
    write_config(text)
    with pytest.raises(ReflexionError, match=message):
        Reflexion()


def test_a_workspace_in_another_folder_has_that_project_and_the_same_store(tmp_path):
    (other := tmp_path / "other").mkdir()
    workspace = Workspace()
    there = workspace.at(other)
    assert there.project().name == workspace.project(str(other)).name != workspace.project().name
    store = there.store
    there.close()
    assert workspace.store is store
    workspace.close()
    assert there.store is workspace.store is not store
    workspace.close()
