"""Where the harnesses run a real client: with no environment, and no network but loopback.

They are scripts that any Python can run, so this imports only the standard library.
"""

import os
import socket
import subprocess
import sys

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
TIMED_OUT = 124


def enter(inside):
    """Start this script again with `--inside`, in new network and PID namespaces."""
    if not inside:
        as_user = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("env", [
            "env", "-i", f"PATH={SYSTEM_PATH}",
            "unshare", *as_user, "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
            sys.executable, "-B", sys.argv[0], "--inside", *sys.argv[1:],
        ])  # fmt: skip
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run.py: not in a fresh loopback-only namespace, so the client was not started")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def environment(out, path):
    """A home and a temporary folder under `out`, and the folders of `path` first on PATH."""
    return {
        "HOME": str(out / "home"),
        "TMPDIR": str(out / "temp"),
        "PATH": ":".join([*map(str, path), SYSTEM_PATH]),
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
    }
