"""Every test gets its own home, project folder and store, and cannot reach a real model."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from reflexion import Reflexion
from reflexion_store import open_store
from tests.support.claude import FakeClaude
from tests.support.server import Server

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")
CLEARED = ("ANTHROPIC_", "CLAUDE", "REFLEXION_", "XDG_", "GIT_", "NO_COLOR", "COLUMNS")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith(CLEARED)]:
        monkeypatch.delenv(name)
    sandbox = tmp_path_factory.mktemp("sandbox").resolve()
    for name in ("home", "project"):
        (sandbox / name).mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(sandbox / "home"))
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    monkeypatch.setenv("REFLEXION_DB", str(sandbox / "store" / "reflexion.db"))
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", "off")
    monkeypatch.setenv("SHELL", "bash")
    monkeypatch.chdir(sandbox / "project")
    return sandbox


@pytest.fixture
def project(isolated):
    """The working folder, which is no git repository."""
    return isolated / "project"


@pytest.fixture
def home(isolated):
    return isolated / "home"


@pytest.fixture
def claude(monkeypatch):
    """A scripted Messages API on loopback, which the real SDK is pointed at."""
    with FakeClaude() as fake:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-for-tests")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        yield fake


@pytest.fixture
def memory():
    with Reflexion() as opened:
        yield opened


@pytest.fixture
def store():
    """The same store that `memory` and the servers use, for a look at the rows."""
    opened = open_store(os.environ["REFLEXION_DB"])
    yield opened
    opened.close()


@pytest.fixture
def start_server():
    """Starts `reflexion serve` over stdio. Keywords are `cwd` and environment variables."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Server(**options))


@pytest.fixture
def server(start_server):
    return start_server()
