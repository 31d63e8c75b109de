"""Every test gets its own home, project folder and store, and cannot reach a real model.

The store is a SQLite file, or with `--postgres` a new database on a throwaway server.
"""

import gc
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from reflexion import Reflexion
from reflexion_store import open_store
from tests.support.claude import FakeClaude
from tests.support.hooks import Session
from tests.support.postgres import NOT_INSTALLED, Postgres, bytes_in_tables, is_installed, name_of
from tests.support.samples import ERROR, TASK, analysis
from tests.support.server import Server, ServerProcess

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")
CLEARED = ("ANTHROPIC_", "CLAUDE", "REFLEXION_", "XDG_", "GIT_", "NO_COLOR", "COLUMNS", "PG")
CLEARED += ("CODEX_", "GEMINI_", "OPENAI_")
TESTS = Path(__file__).parent
STORELESS = [TESTS / "server" / name for name in ("text", "terminal", "patterns")]


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run on PostgreSQL, not on SQLite")


def pytest_configure(config):
    if config.getoption("postgres") and not is_installed():
        raise pytest.UsageError(NOT_INSTALLED)
    sys.dont_write_bytecode = False  # Or each run rewrites every test's assertions afresh.


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the imports make lives to the end of the run, so collecting among it is wasted."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_ignore_collect(collection_path, config):
    left_out = STORELESS if config.getoption("postgres") else [TESTS / "store" / "postgres"]
    return collection_path in left_out or None


def pytest_collection_modifyitems(config, items):
    if config.getoption("postgres"):
        left_out = [item for item in items if item.get_closest_marker("sqlite")]
        items[:] = [item for item in items if item not in left_out]
        config.hook.pytest_deselected(items=left_out)


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    """The server that the tests share. One that stops a server starts a `Postgres` of its own."""
    if not pytestconfig.getoption("postgres"):
        pytest.skip("needs --postgres; `make test-postgres` runs it")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def template_database(postgres):
    """The name of a database with an empty store, which is quicker to copy than to migrate."""
    url = postgres.create_database()
    open_store(url).close()
    return name_of(url)


@pytest.fixture(scope="session")
def template_file(new_folder):
    """An empty SQLite store, which is quicker to copy than to migrate."""
    file = new_folder("template") / "reflexion.db"
    open_store(str(file)).close()
    return file


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """pytest's own `mktemp` lists all the earlier folders to number the next."""
    base = tmp_path_factory.getbasetemp().resolve()
    return lambda name: Path(tempfile.mkdtemp(prefix=name, dir=base))


@pytest.fixture
def new_location(request, new_folder):
    """Each call gives the place of another empty store, of the kind that is under test."""
    if not request.config.getoption("postgres"):
        yield lambda: str(new_folder("data") / "store" / "reflexion.db")
        return
    server, template = map(request.getfixturevalue, ("postgres", "template_database"))
    with ExitStack() as stack:

        def create():
            url = server.create_database(f"TEMPLATE {template} STRATEGY FILE_COPY")
            stack.callback(server.drop_database, url)
            return url

        yield create


@pytest.fixture(autouse=True)
def isolated(new_folder, monkeypatch, new_location):
    for name in [name for name in os.environ if name.startswith(CLEARED)]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each server compiles afresh.
    sandbox = new_folder("sandbox")
    for name in ("home", "project"):
        (sandbox / name).mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(sandbox / "home"))
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    monkeypatch.setenv("REFLEXION_DB", new_location())
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", "off")
    monkeypatch.setenv("SHELL", "bash")
    # Only the tests of the deadline may depend on how busy the machine is.
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "30")
    monkeypatch.chdir(sandbox / "project")
    return sandbox


@pytest.fixture(autouse=True)
def files_of_the_server(request, isolated, monkeypatch):
    """With `--postgres`, a module that looks at the store's bytes is given those of its tables."""
    if request.config.getoption("postgres") and hasattr(request.module, "bytes_on_disk"):
        url = os.environ["REFLEXION_DB"]
        monkeypatch.setattr(request.module, "bytes_on_disk", lambda _: bytes_in_tables(url))


@pytest.fixture
def migrated(request, isolated):
    """Spares a test the migrations. One that is about the SQLite file creates its own."""
    if request.config.getoption("postgres") or request.node.get_closest_marker("sqlite"):
        return
    file = Path(os.environ["REFLEXION_DB"])
    if not file.parent.exists():
        file.parent.mkdir(mode=0o700)
        shutil.copy(request.getfixturevalue("template_file"), file)


@pytest.fixture
def project(isolated):
    """The working folder, which is no git repository."""
    return isolated / "project"


@pytest.fixture
def home(isolated):
    return isolated / "home"


@pytest.fixture
def claude(monkeypatch, home):
    """A scripted Messages API on loopback, which the real SDK is pointed at."""
    with FakeClaude() as fake:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-for-tests")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        # It speaks no TLS, and each of the SDK's clients would load every root certificate.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(home))
        yield fake


@pytest.fixture
def memory(migrated):
    with Reflexion() as opened:
        yield opened


@pytest.fixture
def store(migrated):
    """The same store that `memory` and the servers use, for a look at the rows."""
    opened = open_store(os.environ["REFLEXION_DB"])
    yield opened
    opened.close()


@pytest.fixture
def start_server():
    """Starts `reflexion serve` as a process. Keywords are `cwd`, `command` and variables."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(ServerProcess(**options))


@pytest.fixture
def server_process(start_server):
    return start_server()


@pytest.fixture
def server(migrated):
    """The MCP server in this process, for every test whose subject is not the process."""
    with Server() as opened:
        yield opened


@pytest.fixture
def session(project, migrated):
    """A conversation in a client, whose hooks are answered in this process."""
    return Session(project)


@pytest.fixture
def lesson(memory):
    """The id of a reflection on the sample error."""
    return memory.generate(task=TASK, error=ERROR, analysis=analysis()).reflection.id
