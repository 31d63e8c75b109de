"""Claude Desktop starts the servers in its config file, with almost no environment."""

import os
import sys
from pathlib import Path

import platformdirs

from reflexion.clients.edits import Edit, JsonFile, install_problem, launch, not_set_up, our_server
from reflexion.service.base.settings import Health, Layers
from reflexion_store.store import is_postgres

NAME, SERVER = "claude-desktop", "reflexion"
PLACES = ("REFLEXION_DB", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "HF_HOME")
"""Variables that move our files. Without them, its server would open another store."""


def install(*, allow: bool) -> tuple[list[Edit], str]:
    """Whatever the user added to our entry, such as a key in `env`, stays."""
    config = JsonFile(config_file())
    # The app's own working folder is undefined, and would pass for a project. A home is none.
    serve = launch("serve", "--cwd", str(Path.home()))
    our_server(config).update(serve)
    for name in PLACES:
        if place := os.environ.get(name):
            absolute = place if "://" in place else str(Path(place).expanduser().absolute())
            config.section("mcpServers", SERVER, "env", kind=dict)[name] = absolute
    # libpq takes what the URL leaves out from these. The password is not written to a file.
    for name, value in os.environ.items() if is_postgres(Layers().settings.db) else ():
        if name.startswith("PG") and name != "PGPASSWORD":
            config.section("mcpServers", SERVER, "env", kind=dict)[name] = value
    return config.edits(), "Quit Claude Desktop and open it again, and it has Reflexion's tools."


def uninstall() -> list[Edit]:
    config = JsonFile(config_file())
    if config.section("mcpServers", kind=dict).pop(SERVER, None) is None:
        return []
    config.drop_if_empty("mcpServers")
    return config.edits()


def examine() -> tuple[Health, str]:
    config = JsonFile(config_file())
    if not (server := our_server(config)):
        return not_set_up(NAME)
    if found := install_problem(NAME, server):
        return found
    return "ok", f"server in {config.file}"


def config_file() -> Path:
    folder = platformdirs.user_config_path("Claude", appauthor=False, roaming=True)
    if sys.platform == "win32":  # A packaged build keeps a private copy of the roaming folder.
        packaged = platformdirs.user_data_path().glob("Packages/Claude_*/LocalCache/Roaming/Claude")
        folder = next(packaged, folder)
    elif sys.platform == "darwin":  # It heeds no XDG variable there.
        folder = Path.home() / "Library" / "Application Support" / "Claude"
    return folder / "claude_desktop_config.json"
