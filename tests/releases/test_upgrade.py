"""What release 0.1.0 itself, from git, installs and stores still works with today's code."""

import json
import os
import subprocess
import sys

import pytest

from reflexion import Reflexion
from tests.support.claude_code import HARNESS, bash, needs_claude_code, run_claude
from tests.support.cli import cli, finding
from tests.support.samples import CHECKOUT, ERROR, LESSON
from tests.support.server import REFLEXION, ServerProcess

pytestmark = pytest.mark.slow

RELEASE = "3ebdf9331c66ced667237ad3953dab161a3078a2"
PACKAGES = ("server", "prompts", "store")


@pytest.fixture(scope="module")
def old_tree(new_folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip("this clone's history does not reach release 0.1.0")
    folder = new_folder("release")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture
def as_old(old_tree):
    """The variables with which our own interpreter runs that release."""
    variables = {"PYTHONPATH": os.pathsep.join(str(old_tree / each) for each in PACKAGES)}
    asked = [sys.executable, "-c", "import reflexion; print(reflexion.__file__)"]
    assert str(old_tree) in subprocess.check_output(asked, env=os.environ | variables, text=True)
    return variables


@pytest.fixture
def no_store_yet(request, monkeypatch):
    if request.config.getoption("postgres"):
        monkeypatch.setenv("REFLEXION_DB", request.getfixturevalue("postgres").create_database())


def test_claude_desktop_as_it_was_installed_starts_todays_server(as_old, home, lesson):
    (home / ".config" / "Claude").mkdir(parents=True)
    subprocess.run([*REFLEXION, "install", "claude-desktop"], env=os.environ | as_old, check=True)
    [file] = home.rglob("claude_desktop_config.json")
    entry = json.loads(file.read_text())["mcpServers"]["reflexion"]
    with ServerProcess(command=[entry["command"], *entry["args"]], **entry.get("env", {})) as new:
        answer = new.call("reflexion_query", query=ERROR)
    assert (answer["applicableLessons"], answer["fixes"]) == ([LESSON], [])
    assert finding("claude-desktop").startswith("ok")


@needs_claude_code
def test_claude_code_as_it_was_installed_gets_todays_advice(as_old, home, tmp_path, memory):
    subprocess.run([*REFLEXION, "install", "claude-code"], env=os.environ | as_old, check=True)
    script = json.loads((HARNESS / "scripts" / "fail-edit-pass.json").read_text())
    options = {"path": (), "HOME": home, "REFLEXION_HOOK_TIMEOUT_S": "4.5"}
    run_claude(tmp_path, script=script, **options)
    again = run_claude(tmp_path, script=script | {"steps": [bash("python3 check.py")]}, **options)
    assert 'item["price"]' in again.added_context
    assert memory.stats(scope="all").advice.shown == 1
    assert not finding("claude-code").startswith("error")


def exec_as_old(as_old, command):
    given = [*REFLEXION, "terminal", "exec", "--json", command]
    return json.loads(subprocess.run(given, env=os.environ | as_old, capture_output=True).stdout)


def test_a_command_that_was_failing_at_the_upgrade_still_proves_its_fix(
    as_old, no_store_yet, project
):
    (project / "job.py").write_text("raise KeyError('zone')")
    failure_id = exec_as_old(as_old, "python3 job.py")["failureId"]
    (project / "job.py").write_text("print('zone')")
    passed = cli("terminal", "exec", "--json", "python3 job.py")
    assert json.loads(passed.stdout)["fixed"] == failure_id


def test_its_fix_by_an_install_is_said_as_that_and_not_as_the_files_that_it_wrote(
    as_old, no_store_yet, project
):
    error = "Error: Cannot find module 'left-pad'"

    def ran(command, event="PostToolUse", **rest):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(project)}
        payload = json.dumps({"hook_event_name": event, "session_id": "s"} | call | rest)
        patient = os.environ | as_old | {"REFLEXION_HOOK_TIMEOUT_S": "60"}
        subprocess.run([*REFLEXION, "hook"], input=payload.encode(), env=patient, check=True)

    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    ran("node app.js", "PostToolUseFailure", error=f"Exit code 1\n{error}")
    (project / "package.json").write_text('{"dependencies": {"left-pad": "1.0"}}')
    for command in ("npm install left-pad", "node app.js"):
        ran(command, tool_response={"stdout": "done"})
    with Reflexion() as new:
        assert new.query(error).fixes[0].text == "First run `npm install left-pad`."
