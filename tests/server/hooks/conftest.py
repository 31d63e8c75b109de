import pytest

from tests.support.hooks import Session
from tests.support.samples import ERROR, TASK, analysis


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """Only the tests of the deadline may depend on how busy the machine is."""
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "30")


@pytest.fixture
def session(project):
    return Session(project)


@pytest.fixture
def lesson(memory):
    """The id of a reflection on the sample error."""
    return memory.generate(task=TASK, error=ERROR, analysis=analysis()).reflection.id
