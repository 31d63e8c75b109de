"""`reflexion hook` hands its payload to a running server that has its store and settings."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from reflexion import relay
from reflexion.service.base.settings import config_file
from tests.support.cli import cli_process
from tests.support.hooks import context_in, real_payload
from tests.support.samples import LESSON
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")


@pytest.fixture
def listening(start_server):
    def start(**environment):
        server = start_server(**environment)
        folder = Path(relay.sockets_folder())
        eventually(
            lambda: (
                list(folder.glob(f"*-{server.process.pid}"))
                and not list(folder.glob(f"new-{server.process.pid}"))
            )
        )
        [server.socket] = folder.glob(f"*-{server.process.pid}")
        return server

    return start


def fail(project, error="", **environment):
    """What the hook adds, and whether it had to load the service."""
    payload = real_payload("PostToolUseFailure.bash", project)
    payload["error"] += error
    given = json.dumps(payload).encode()
    ended = cli_process("hook", input=given, PYTHONPROFILEIMPORTTIME="1", **environment)
    assert ended.returncode == 0
    return context_in(ended.stdout, "PostToolUseFailure"), b"pydantic" in ended.stderr


def test_of_several_servers_the_one_with_its_store_answers(
    listening, lesson, project, store, new_location, tmp_path
):
    listening(REFLEXION_DB=new_location())
    listening(REFLEXION_ROLE="qa")
    server = listening(cwd=tmp_path)
    secret = "Zx81kQp0w" * 2
    told, has_loaded = fail(project, f"\nsent {secret}", SHOP_TOKEN=secret)
    assert (LESSON in told, has_loaded) == (True, False)
    failure = store.failures.newest(captured=True)
    assert (failure.project, failure.role, secret in failure.error) == (
        str(project),
        "agent",
        False,
    )
    assert (server.socket.stat().st_mode & 0o777, server.socket.parent.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )
    server.stop()
    assert not server.socket.exists()


@pytest.mark.parametrize("fate", ["killed", "stopped", "outdated"])
def test_a_server_that_cannot_answer_is_passed_over(listening, lesson, project, store, fate):
    server = listening()
    if fate == "killed":
        server.process.kill()
        server.process.wait()
    elif fate == "stopped":
        os.kill(server.process.pid, signal.SIGSTOP)
    else:
        config_file().parent.mkdir(parents=True)
        config_file().write_text("min_confidence = 0.1")
    told, has_loaded = fail(project)
    if fate == "stopped":
        os.kill(server.process.pid, signal.SIGCONT)
    assert (LESSON in told, has_loaded, store.failures.count(captured=True)) == (True, True, 1)
    assert server.socket.exists() == (fate != "killed")


def test_a_server_that_libpq_could_lead_to_another_database_is_not_asked(monkeypatch):
    name = relay.setup_name()
    monkeypatch.setenv("REFLEXION_MAX_TOKENS", "100")  # Gemini CLI keeps this from a server.
    assert relay.setup_name() == name
    monkeypatch.setenv("PGDATABASE", "team")
    assert relay.setup_name() != name


def test_a_server_that_lacks_the_password_is_passed_over(
    postgres, listening, lesson, project, store, monkeypatch
):
    url = os.environ["REFLEXION_DB"].replace(f":{postgres.password}", "")
    monkeypatch.setenv("REFLEXION_DB", url)
    listening()
    told, has_loaded = fail(project, PGPASSWORD=postgres.password)
    assert (LESSON in told, has_loaded, store.failures.count(captured=True)) == (True, True, 1)


def test_a_folder_that_is_another_users_is_not_used(monkeypatch):
    someone_else = 2_000_000_000 + os.getpid()
    monkeypatch.setattr(os, "getuid", lambda: someone_else)
    assert relay.sockets_folder() is None
    Path(f"/tmp/reflexion-{someone_else}").rmdir()
