"""`install` and `uninstall` change only what is ours, and `doctor` says what is amiss."""

import errno
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from reflexion import Reflexion, __version__
from reflexion.clients import claude_code, claude_desktop
from reflexion.clients.edits import fault_of, launch
from tests.support.cli import cli, cli_json, finding
from tests.support.hooks import real_payload
from tests.support.samples import CHECKOUT

THEIRS = {
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say 完成"}]}]},
    "permissions": {"allow": ["Bash(ls)"], "deny": ["Read(.env)"]},
    "mcpServers": {"other": {"command": "other"}},
}


@pytest.fixture(params=["claude-code", "claude-desktop"])
def client(request):
    return request.param


@pytest.fixture
def plugin(home):
    return home / ".claude" / "skills" / "reflexion"


def settings_of(client):
    is_code = client == "claude-code"
    file = Path.home() / ".claude" / "settings.json" if is_code else claude_desktop.config_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_twice_in_and_once_out_leaves_the_settings_as_they_were(client, home, plugin):
    file = settings_of(client)
    file.write_text(before := json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n")
    file.chmod(0o640)
    cli("install", client)
    installed = files_in(home)
    assert "reflexion" in file.read_text()
    assert file.with_name(f"{file.name}.before-reflexion").read_text() == before
    assert "already" in cli("install", client).stdout
    assert files_in(home) == installed

    cli("uninstall", client)
    assert (file.read_text(), file.stat().st_mode & 0o777) == (before, 0o640)
    assert not plugin.exists()
    assert "not set up" in cli("uninstall", client).stdout


@pytest.mark.parametrize("again", [("uninstall",), ("install", "--no-allow")])
def test_the_backup_stays_the_state_before_the_install(client, again):
    file = settings_of(client)
    backup = file.with_name(f"{file.name}.before-reflexion")
    for theirs in THEIRS, THEIRS | {"theme": "dark"}:
        file.write_text(before := json.dumps(theirs))
        cli("install", client)
        cli(*again, client)
        assert backup.read_text() == before


def test_a_dry_run_names_the_files_and_touches_none(client, home):
    for command in ("install", "uninstall"):
        before = files_in(home)
        planned = cli_json(command, client, "--dry-run")["written"]
        assert files_in(home) == before
        assert planned == cli_json(command, client)["written"] != []


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"permissions": [], "mcpServers": null}'])
def test_settings_that_cannot_be_understood_are_left_alone(client, home, text):
    settings_of(client).write_text(text)
    for command in ("install", "uninstall"):
        assert "Nothing was changed" in cli(command, client, exit_code=1).stderr
    assert files_in(home) == {settings_of(client): text.encode()}


def test_a_write_that_fails_leaves_the_settings_whole(client, monkeypatch):
    file = settings_of(client)
    file.write_text(before := json.dumps(THEIRS))

    def sync(descriptor):
        if any(file.parent.glob(f".{file.name}.????????.tmp")):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", sync)
    assert f"Cannot write {file}: No space" in cli("install", client, exit_code=1).stderr
    assert (file.read_text(), list(file.parent.glob("*.tmp"))) == (before, [])


def test_linked_settings_stay_linked(client, home):
    (home / "dotfiles.json").write_text("\ufeff{}")
    settings_of(client).symlink_to(home / "dotfiles.json")
    cli("install", client)
    assert "reflexion" in (home / "dotfiles.json").read_text()


def test_the_commands_run_from_a_folder_with_a_space_and_on_a_bare_path(
    home, plugin, project, monkeypatch, start_server, store
):
    (home / "my tools").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(home / "my tools" / "bin" / "python"))
    (project / "click.py").write_text("raise SystemExit('The project was imported.')")
    cli("install", "claude-code")
    cli("install", "claude-desktop")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("REFLEXION_HOOK_TIMEOUT_S", "30")

    hooks = json.loads((plugin / "hooks" / "hooks.json").read_text())["hooks"]
    [hook] = hooks["SessionStart"][0]["hooks"]
    payload = json.dumps(real_payload("PostToolUseFailure.bash", project)).encode()
    subprocess.run([hook["command"], *hook["args"]], input=payload, check=True)
    code, desktop = (
        json.loads(file.read_text())["mcpServers"]["reflexion"]
        for file in (plugin / ".mcp.json", claude_desktop.config_file())
    )
    assert (code["command"], code["args"]) == (desktop["command"], desktop["args"][:4])
    monkeypatch.delenv("REFLEXION_DB")
    server = start_server(command=[desktop["command"], *desktop["args"]], **desktop["env"])
    stats = server.call("reflexion_stats")
    assert (stats["project"], stats["totalFailures"]) == (None, 1)  # Wherever it was started.
    assert "reflexion_hook" not in server.tools()

    cli("uninstall", "claude-code")
    assert store.failures.count() == 1


def test_desktop_keeps_what_the_user_added_to_our_entry():
    ours = {"command": "old", "env": {"ANTHROPIC_API_KEY": "made-up"}}
    settings_of("claude-desktop").write_text(json.dumps({"mcpServers": {"reflexion": ours}}))
    cli("install", "claude-desktop")
    server = json.loads(claude_desktop.config_file().read_text())["mcpServers"]["reflexion"]
    assert (server["command"], server["env"]["ANTHROPIC_API_KEY"]) == (sys.executable, "made-up")


def test_desktop_gets_the_variables_of_libpq_but_for_the_password(monkeypatch):
    given = {"REFLEXION_DB": "postgresql:///", "PGDATABASE": "team", "PGPASSWORD": "made-up"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    cli("install", "claude-desktop")
    server = json.loads(claude_desktop.config_file().read_text())["mcpServers"]["reflexion"]
    assert (server["env"]["PGDATABASE"], "PGPASSWORD" in server["env"]) == ("team", False)


def test_the_permissions_can_be_declined_and_the_folder_moved(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    cli("install", "claude-code", "--no-allow")
    assert [each.name for each in tmp_path.iterdir()] == ["skills"]


def test_a_skill_of_the_same_name_is_neither_replaced_nor_removed(plugin, home):
    plugin.mkdir(parents=True)
    (plugin / "README.md").write_text("Mine.")
    assert "holds something else" in cli("install", "claude-code", exit_code=1).stderr
    cli("uninstall", "claude-code")
    assert files_in(home) == {plugin / "README.md": b"Mine."}


def test_the_plugin_is_not_installed_beside_its_marketplace_copy():
    settings_of("claude-code").write_text('{"enabledPlugins": {"reflexion@reflexion": true}}')
    assert "claude plugin uninstall" in cli("install", "claude-code", exit_code=1).stderr


def test_every_file_of_the_plugin_is_installed_under_the_packages_version():
    source = CHECKOUT / "plugin"
    names = {file.relative_to(source).as_posix() for file in files_in(source)}
    assert {name for name in names if not name.startswith(".codex")} == {*claude_code.FILES}
    versions = [json.loads(file.read_text())["version"] for file in source.glob("*/plugin.json")]
    assert versions == [__version__] * 2


@pytest.mark.parametrize(
    ("client", "cured"),
    [
        ("claude-code", "ok: plugin in"),
        ("claude-desktop", "ok: server in"),
        ("codex", "warning: Nothing is captured"),
        ("gemini", "ok"),
        ("opencode", "ok"),
    ],
)
def test_doctor_notices_a_program_that_has_gone_and_gives_the_cure(client, cured, monkeypatch):
    assert finding(client).startswith("ok: not set up")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/gone/python")
        cli("install", client)
    expected = f"error: /gone/python does not exist. Run `reflexion install {client}`."
    assert finding(client, exit_code=1) == expected
    cli("install", client)
    assert finding(client).startswith(cured)


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [
        ("settings.json", '{"disableAllHooks": true}', "Remove `disableAllHooks`"),
        ("settings.json", '{"enabledPlugins": {"reflexion@skills-dir": false}}', "plugin enable"),
        ("skills/reflexion/hooks/hooks.json", "{}", "reflexion install claude-code"),
    ],
)
def test_doctor_notices_a_plugin_that_would_capture_nothing(home, name, text, cure):
    cli("install", "claude-code")
    (home / ".claude" / name).write_text(text)
    found = finding("claude-code")
    assert found.startswith("warning")
    assert cure in found


@pytest.mark.parametrize(
    ("started_as", "pythonpath", "modules"),
    [
        ("installed", "src", ["types", "reflexion", "secrets", "click"]),
        ("by 0.1.0", "src", ["secrets", "random", "click", "mcp"]),
        ("by name", "{project}/src", ["secrets", "logging", "click", "mcp"]),
        ("by name", "{home}/src", ["secrets", "logging"]),
    ],
)
def test_modules_on_pythonpath_replace_none_of_ours_and_stay_there_for_commands(
    project, home, start_server, started_as, pythonpath, modules
):
    pythonpath = pythonpath.format(project=project, home=home)
    (project / pythonpath).mkdir()
    for module in modules:
        (project / pythonpath / f"{module}.py").write_text("raise SystemExit('Imported.')")
    entry = launch("serve")
    command = {
        "installed": [entry["command"], *entry["args"]],
        "by 0.1.0": [sys.executable, "-P", "-m", "reflexion", "serve"],
        "by name": [str(Path(sys.executable).with_name("reflexion")), "serve"],
    }
    server = start_server(command=command[started_as], PYTHONPATH=pythonpath)
    assert f"<{pythonpath}>" in str(
        server.call("terminal_exec", command='printf "<%s>" $PYTHONPATH')
    )


def test_an_installation_that_is_found_through_pythonpath_goes_on_heeding_it(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT / "server"))
    assert launch("serve")["args"][0] == "-P"


def test_doctor_still_tries_an_entry_that_an_earlier_version_wrote():
    entry = {"command": sys.executable, "args": ["-P", "-m", "reflexion", "serve"]}
    assert fault_of(entry) is None
    assert fault_of(entry | {"command": "false"}) == "false cannot run Reflexion"


NEW, OLD = ".reflexion", "AppData/Local/reflexion"
APP = "AppData/Local/Packages/Claude_abc/LocalCache/Local/reflexion"


@pytest.mark.sqlite
@pytest.mark.parametrize("folder", [OLD, APP])
def test_on_windows_an_old_store_moves_out_of_appdata_once_nobody_uses_it(
    home, monkeypatch, folder
):
    monkeypatch.delenv("REFLEXION_DB")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "AppData" / "Local"))
    monkeypatch.setattr("reflexion.service.base.settings.sys", SimpleNamespace(platform="win32"))
    with Reflexion(db=str(home / folder / "reflexion.db")) as old:
        old.generate("Ship", what_worked="Ship on Mondays.")
        assert "Close every client" in cli("doctor", "--json", exit_code=1).stdout
    assert finding("store").startswith(f"ok: {home / NEW / 'reflexion.db'},")
    with Reflexion() as new:
        assert new.stats().total_reflections == 1
