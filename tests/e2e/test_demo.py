import os
import subprocess
import sys
from pathlib import Path

import pytest

from reflexion.cli.demo import PREPARED_ANALYSIS, PREPARED_FOR_RELEASE
from tests.support.cli import cli_forked
from tests.support.samples import CHECKOUT, reply

# Installing needs the machine's own pip settings, which a temporary home would hide.
MACHINE = dict(os.environ)


def test_with_no_key_the_analysis_is_labelled_and_the_users_store_is_left_alone(home):
    result = cli_forked("demo")
    printed = result.stdout.decode()
    assert result.returncode == 0, result.stderr
    assert "prepared for the demo" in printed
    assert "is kept, and verifies r_" in printed
    assert "Use `--channel=beta` for `release.py`." in printed
    assert "about 2 commands" in printed
    assert printed.count(PREPARED_ANALYSIS["lesson"]) == 2
    assert "Ran: python release.py --channel=beta" in printed
    assert printed.count(PREPARED_FOR_RELEASE["lesson"]) == 2
    assert not Path(os.environ["REFLEXION_DB"]).exists()
    assert not list(home.rglob("*.db"))


def test_with_a_key_claude_writes_the_analysis(claude):
    claude.will_say(reply("Convert text to numbers first."), reply("Name the channel."))
    printed = cli_forked("demo").stdout.decode()
    assert "prepared" not in printed
    assert printed.count("Convert text to numbers first.") == 2
    assert "TypeError" in claude.prompts[0]
    assert printed.count("Name the channel.") == 2


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    def run(*command):
        subprocess.run(command, check=True, env=MACHINE, cwd=tmp_path)

    run(sys.executable, "-m", "venv", "venv")
    pip = tmp_path / "venv" / "bin" / "pip"
    run(pip, "wheel", "--quiet", "--no-deps", CHECKOUT)
    [wheel] = tmp_path.glob("*.whl")
    for package in (wheel, f"git+{CHECKOUT.as_uri()}"):
        run(pip, "install", "--quiet", "--no-compile", package)
        # With no `env`, it would also inherit the COLUMNS that readline sets behind Python's back.
        demo = [pip.with_name("reflexion"), "demo"]
        printed = subprocess.check_output(demo, text=True, env=os.environ)
        assert "TEMP_PATH" not in printed
        assert "about 2 commands" in printed
        assert printed.count(PREPARED_ANALYSIS["lesson"]) == 2
        run(pip, "uninstall", "--quiet", "--yes", "reflexion-mcp")
