"""`install`, `uninstall` and `doctor` for Codex, Gemini CLI and OpenCode."""

import json
import subprocess
import sys
import tomllib

import pytest

from reflexion.clients import codex
from tests.support.cli import cli, cli_json, finding
from tests.support.samples import CHECKOUT

pytestmark = pytest.mark.usefixtures("migrated")
every_client = pytest.mark.parametrize("client", ["codex", "gemini", "opencode"])

CONFIGS = {
    "comments": '# Mine.\nmodel = "o" # 完成\n\n[mcp_servers.a]\ncommand = "a"\n\n# Look.\n[tui]\nx = 1\n',  # noqa: E501
    "windows": '\ufeff# Mine.\r\nmodel = "o"\r\n',
    "dotted": 'mcp_servers.a.command = "a"\nmodel = "o"\n',
    "inline": 'mcp_servers = {a = {command = "a"}}\n',
}
THEIR_HOOK = {"hooks": [{"type": "command", "command": "say done"}]}


@pytest.fixture
def config(home):
    (home / ".codex").mkdir()
    return home / ".codex" / "config.toml"


def files_in(folder):
    files = (f for f in folder.rglob("*") if f.is_file() and f.suffix != ".before-reflexion")
    return {file: file.read_bytes() for file in files}


def append(file, text):
    file.write_text(file.read_text() + text)


@every_client
def test_a_dry_run_changes_nothing_and_nothing_of_ours_outlasts_uninstall(client, home):
    for command, again in (("install", "already"), ("uninstall", "not set up")):
        before = files_in(home)
        planned = cli_json(command, client, "--dry-run")
        assert files_in(home) == before
        done = cli_json(command, client)
        assert planned["written"] + planned["removed"] == done["written"] + done["removed"] != []
        assert again in cli(command, client).stdout
    assert {content.strip() for content in files_in(home).values()} <= {b"", b"{}"}


@pytest.mark.parametrize("text", CONFIGS.values(), ids=list(CONFIGS))
def test_a_config_comes_back_as_it_was_saved(config, text):
    config.write_bytes(text.encode())
    cli("install", "codex")
    installed = config.read_bytes().decode()
    server = tomllib.loads(installed.lstrip("\ufeff"))["mcp_servers"]["reflexion"]
    assert server["env"] == {"REFLEXION_PLUGIN": "1"}
    assert installed.startswith(text[:-2])
    assert installed.count("\r\n") in (0, installed.count("\n"))
    cli("uninstall", "codex")
    assert config.read_bytes().decode() == text


def test_an_entry_made_by_hand_is_taken_over_and_the_comment_after_it_stays(config):
    rest = "# Look.\n[tui]\nx = 1\n"
    entry = '[mcp_servers.reflexion]\ncommand = "reflexion"\nenv = { A = "b" }\nenv_vars = ["C"]\n'
    config.write_text(f"{entry}\n{rest}")
    cli("install", "codex")
    server = tomllib.loads(config.read_text())["mcp_servers"]["reflexion"]
    assert (server["command"], server["env"]["A"]) == (sys.executable, "b")
    assert {"C", "REFLEXION_DB", "XDG_DATA_HOME"} <= {*server["env_vars"]}
    cli("uninstall", "codex")
    assert config.read_text() == rest


def test_hooks_keep_their_positions_since_codex_trusts_them_by_that(config, monkeypatch):
    file = config.with_name("hooks.json")
    file.write_text(json.dumps({"hooks": {"PostToolUse": [THEIR_HOOK]}}))
    cli("install", "codex")
    hooks = json.loads(file.read_text())
    hooks["hooks"]["PostToolUse"].append(THEIR_HOOK)
    file.write_text(json.dumps(hooks))
    monkeypatch.setattr(sys, "executable", "/moved/python")
    cli("install", "codex")
    first, ours, last = json.loads(file.read_text())["hooks"]["PostToolUse"]
    assert first == last == THEIR_HOOK
    assert ours["hooks"][0]["command"].startswith("/moved/python ")
    cli("uninstall", "codex")
    assert json.loads(file.read_text()) == {"hooks": {"PostToolUse": [THEIR_HOOK] * 2}}


@pytest.mark.parametrize(
    ("client", "name", "content", "said"),
    [
        ("codex", ".codex/config.toml", b"model = ", "not TOML"),
        ("codex", ".codex/config.toml", "a = 1".encode("utf-16"), "not TOML in UTF-8"),
        ("codex", ".codex/config.toml", b"mcp_servers = 1", "not a map"),
        ("codex", ".codex/config.toml", b'mcp_servers.reflexion.url = "x"', "remote server"),
        ("codex", ".codex/config.toml", b'plugins."reflexion@reflexion".enabled = true', "remove"),
        ("codex", ".codex/hooks.json", b"// Mine.\n{}", "not JSON"),
        ("gemini", ".gemini/extensions/reflexion/gemini-extension.json", b"{}", "Move it away"),
        ("gemini", ".gemini/policies/reflexion.toml", b"# Mine.", "Move it away"),
        ("opencode", ".config/opencode/plugins/reflexion.js", b"// Mine.", "Move it away"),
    ],
)
def test_a_refusal_changes_nothing(home, client, name, content, said):
    (home / name).parent.mkdir(parents=True)
    (home / name).write_bytes(content)
    assert said in " ".join(cli("install", client, exit_code=1).stderr.split())
    cli("uninstall", client, exit_code=int(said.startswith("not")))
    assert files_in(home) == {home / name: content}


@pytest.mark.parametrize("client", ["codex", "gemini"])
def test_no_allow_takes_the_permission_back(home, client):
    cli("install", client)
    assert "reflexion_generate" in str(files_in(home))
    cli("install", client, "--no-allow")
    assert "reflexion_generate" not in str(files_in(home))


@pytest.mark.parametrize(
    ("client", "variable"),
    [("codex", "CODEX_HOME"), ("gemini", "GEMINI_CLI_HOME"), ("opencode", "XDG_CONFIG_HOME")],
)
def test_a_client_that_was_moved_is_followed(home, monkeypatch, client, variable):
    monkeypatch.setenv(variable, str(home / "moved"))
    cli("install", client)
    assert files_in(home) == files_in(home / "moved") != {}


@pytest.mark.parametrize("client", ["codex", "gemini"])
def test_a_hook_runs_from_a_folder_with_a_space_and_on_a_bare_path(home, monkeypatch, client):
    (home / "Al's tools").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(home / "Al's tools" / "bin" / "python"))
    cli("pin", "Prices are in cents.")
    [file] = (name for name in cli_json("install", client)["written"] if "hooks.json" in name)
    [group] = json.loads((home / file).read_text())["hooks"]["SessionStart"]
    command = """PATH=; echo '{"hook_event_name": "SessionStart"}' | """
    with subprocess.Popen(command + group["hooks"][0]["command"], shell=True, stdout=-1) as hook:
        assert b"Prices are in cents." in hook.stdout.read()


def test_doctor_says_what_keeps_codex_from_capturing(config):
    assert "Hooks need review" in " ".join(cli("install", "codex").stdout.split())
    assert "trust the hooks" in finding("codex")
    key = f"{config.with_name('hooks.json')}:post_tool_use:0:0"
    append(config, f'[hooks.state."{key}"]\ntrusted_hash = "sha256:0"\n')
    assert "too old" in finding("codex")
    append(config, f'[hooks.state."{key.replace(":post_", ":pre_")}"]\ntrusted_hash = "sha256:0"\n')
    assert finding("codex").startswith("ok: server and hooks")
    append(config, "[features]\nhooks = false\n")
    assert "features.hooks" in finding("codex")
    config.write_text(config.read_text().replace('= "1"', '= "1"\nREFLEXION_DB = "other.db"'))
    assert "another store" in finding("codex")
    config.with_name("hooks.json").unlink()
    assert "reflexion install codex" in finding("codex")


def test_doctor_says_what_keeps_gemini_from_capturing(home):
    cli("install", "gemini")
    (home / ".gemini/settings.json").write_text('// Mine.\n{"hooksConfig": {"enabled": false}}')
    assert "hooksConfig.enabled" in finding("gemini")
    choices = {"reflexion": {"overrides": [f"!{home}/*"]}}
    (home / ".gemini/extensions/extension-enablement.json").write_text(json.dumps(choices))
    assert "gemini extensions enable" in finding("gemini")


def test_the_plugin_gives_codex_what_install_does():
    folder = CHECKOUT / "plugin" / ".codex-plugin"
    hooks = json.loads((folder / "hooks.json").read_text())["hooks"]
    assert {event: group.get("matcher", "") for event, [group] in hooks.items()} == codex.MATCHERS
    server = json.loads((folder / "mcp.json").read_text())["mcpServers"]["reflexion"]
    assert server["env_vars"] == codex.VARIABLES
