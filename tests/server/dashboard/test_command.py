import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from reflexion.dashboard.app import open_in_browser
from tests.support.cli import cli
from tests.support.dashboard import Site
from tests.support.server import PATIENCE_S, REFLEXION
from tests.support.waiting import eventually


@contextmanager
def running(*arguments, stop=signal.SIGINT, **env):
    """Yields the printed URL, and then holds the command to a clean stop."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*REFLEXION, *arguments], env=os.environ | env, **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.send_signal(stop)
            printed, logged = process.communicate(timeout=PATIENCE_S)
    lines = [line for line in logged.splitlines() if "is new: it has no records" not in line]
    assert (process.returncode, printed, len(lines)) == (0, "", 1), logged


def fake_browser(folder, name):
    script = folder / name
    script.write_text(f'#!/bin/sh\necho "$1" > {folder}/opened\n')
    script.chmod(0o755)
    return str(script)


def test_it_prints_its_url_opens_it_and_stops_on_ctrl_c(tmp_path):
    opened = tmp_path / "opened"
    with running("dashboard", "--project", "shop", BROWSER=fake_browser(tmp_path, "fox")) as url:
        assert url.endswith("&project=shop")
        assert eventually(lambda: opened.exists() and opened.read_text().strip()) == url
        assert Site(url).read("overview")["isEmpty"]


@pytest.mark.slow
def test_the_sample_is_labelled_and_leaves_nothing_behind(tmp_path, claude):
    env = {"TMPDIR": str(tmp_path), "BROWSER": fake_browser(tmp_path, "fox")}
    with running("demo", "--dashboard", "--no-open", stop=signal.SIGTERM, **env) as url:
        site = Site(url)
        assert site.read("overview")["isSample"]
        assert site.read("task")["task"]["status"] == "open"
        assert len(site.read("success", by="week")["trend"]["periods"]) >= 6
        assert site.read("patterns")["total"] >= 5
        figures = site.read("success")
        assert min(figures["advice"].values()) > 0
        assert site.read("causes")["causes"]
    assert [each.name for each in tmp_path.iterdir()] == ["fox"]
    assert not Path(os.environ["REFLEXION_DB"]).exists()
    assert not claude.prompts


def test_a_taken_port_is_an_error_and_its_occupant_is_not_used():
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = occupant.getsockname()[1]
        result = cli("dashboard", "--port", port, exit_code=1)
        occupant.setblocking(False)
        with pytest.raises(BlockingIOError):
            occupant.accept()
    assert result.stdout == ""
    assert f"port {port}: Address already in use. Choose another with --port" in result.stderr


@pytest.mark.parametrize(("name", "starts"), [("lynx", 0), ("w3m", 0), ("firefox", 1)])
def test_a_text_mode_browser_is_never_started(name, starts, tmp_path, monkeypatch):
    threads = []
    monkeypatch.setenv("BROWSER", fake_browser(tmp_path, name))
    monkeypatch.setattr("webbrowser._tryorder", None)  # It reads BROWSER only once.
    monkeypatch.setattr("threading.Thread.start", lambda thread: threads.append(thread))
    open_in_browser("http://127.0.0.1/")
    assert len(threads) == starts
