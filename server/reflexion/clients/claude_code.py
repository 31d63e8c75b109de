"""Claude Code loads a plugin that lies in its skills folder, with no marketplace and no network."""

import json
import os
import shutil
from pathlib import Path

import reflexion
from reflexion.clients.edits import Edit, JsonFile, needed, read
from reflexion.clients.program import fault_of, launch
from reflexion.service.doctor import Health
from reflexion.service.settings import PLUGIN_VARIABLE
from reflexion_store import ReflexionError

SERVERS, HOOKS = ".mcp.json", "hooks/hooks.json"
FILES = (SERVERS, HOOKS, "skills/reflect/SKILL.md", "README.md", ".claude-plugin/plugin.json")
"""The first marks the folder as ours, and the last makes it a plugin."""

ALLOWED = [f"mcp__plugin_reflexion_reflexion__reflexion_{tool}" for tool in ("generate", "query")]
"""These two only add to the memory and read it. The other tools still ask."""

INSTALLED, FROM_MARKETPLACE = "reflexion@skills-dir", "reflexion@reflexion"
REINSTALL = "Run `reflexion install claude-code`."


def install(*, allow: bool) -> list[Edit]:
    folder = _plugin_folder()
    if not _is_ours(folder) and any(folder.glob("*")):
        raise ReflexionError(f"{folder} holds something else. Move it away, and try again.")
    settings = _settings()
    if settings.section("enabledPlugins", kind=dict).get(FROM_MARKETPLACE):
        raise ReflexionError(
            f"The plugin is installed already, from its marketplace. To replace that copy, run "
            f"`claude plugin uninstall {FROM_MARKETPLACE}` first."
        )
    return [*_plugin_edits(folder), *_permission_edits(allow=allow)]


def uninstall() -> list[Edit]:
    folder = _plugin_folder()
    names = reversed(FILES) if _is_ours(folder) else ()
    removals = needed(Edit(folder / name, None, within=folder.parent) for name in names)
    return [*removals, *_permission_edits(allow=False)]


def examine() -> tuple[Health, str]:
    folder, settings = _plugin_folder(), _settings()
    enabled = settings.section("enabledPlugins", kind=dict)
    if enabled.get(FROM_MARKETPLACE):
        if not shutil.which("reflexion"):
            return "error", "The plugin runs `reflexion`, which is not on PATH. Add its folder."
        where = "from its marketplace"
    elif not _is_ours(folder):
        return "ok", "not set up: `reflexion install claude-code` does that"
    elif fault := fault_of(
        JsonFile(folder / SERVERS).section("mcpServers", "reflexion", kind=dict)
    ):
        return "error", f"{fault}. {REINSTALL}"
    elif _plugin_edits(folder):
        return "warning", f"{folder} is from another version or installation. {REINSTALL}"
    elif enabled.get(INSTALLED) is False:
        return "warning", f"The plugin is disabled. Run `claude plugin enable {INSTALLED}`."
    else:
        where = f"in {folder}"
    if settings.data.get("disableAllHooks"):
        return "warning", f"Nothing is captured. Remove `disableAllHooks` from {settings.file}."
    return "ok", f"plugin {where}"


def _config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


def _plugin_folder() -> Path:
    return _config_folder() / "skills" / "reflexion"


def _settings() -> JsonFile:
    return JsonFile(_config_folder() / "settings.json")


def _is_ours(folder: Path) -> bool:
    return PLUGIN_VARIABLE.encode() in (read(folder / SERVERS) or b"")


def _plugin_edits(folder: Path) -> list[Edit]:
    package = Path(reflexion.__file__).parent
    # A wheel carries the plugin inside the package. In a checkout it is at the root.
    source = package / "plugin" if (package / "plugin").is_dir() else package.parents[1] / "plugin"
    files = {name: (source / name).read_bytes() for name in FILES}
    for name in (SERVERS, HOOKS):
        pinned = json.loads(files[name], object_hook=_with_absolute_command)
        files[name] = f"{json.dumps(pinned, indent=2)}\n".encode()
    return needed(Edit(folder / name, content) for name, content in files.items())


def _with_absolute_command(entry: dict[str, list[str]]) -> object:
    return entry | launch(*entry["args"]) if "command" in entry else entry


def _permission_edits(*, allow: bool) -> list[Edit]:
    settings = _settings()
    rules = settings.section("permissions", "allow", kind=list)
    if allow:
        rules += [rule for rule in ALLOWED if rule not in rules]
    elif any(rule in rules for rule in ALLOWED):
        rules[:] = [rule for rule in rules if rule not in ALLOWED]
        settings.drop_if_empty("permissions", "allow")
    else:
        return []
    return settings.edits()
