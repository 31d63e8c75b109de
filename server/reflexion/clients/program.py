"""How a client starts this installation of Reflexion, whatever its PATH and its folder."""

import shutil
import subprocess
import sys

from reflexion.clients.edits import Json

PATIENCE_S = 20


def launch(*arguments: str) -> Json:
    """The arguments are a list, so no shell reads them and a space in a path needs no quotes."""
    # Without -P, a project's own `click.py` or `reflexion/` would be imported in place of ours.
    return {"command": sys.executable, "args": ["-P", "-m", "reflexion", *arguments]}


def fault_of(server: Json) -> str | None:
    """Why a client could not start this entry of its settings, if it could not."""
    command, args = str(server.get("command")), server.get("args")
    if not shutil.which(command):
        return f"{command} does not exist"
    ours = launch("serve")["args"]
    if not isinstance(args, list) or args[: len(ours)] != ours:
        return None  # Someone's own way of starting it is not ours to run.
    try:
        trial = [command, *launch("--version")["args"]]
        subprocess.run(trial, capture_output=True, timeout=PATIENCE_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return f"{command} cannot run Reflexion"
    return None
