"""Hands a hook to a server that is running, which spares it the second that loading would take.

An agent waits for this after each command, so it imports only what the interpreter has built in:
`socket`, `json`, `re` and `pathlib` would each cost more than all the rest of it.
"""

import marshal
import os
import sys

from reflexion import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from collections.abc import Sequence

TIMEOUT_VARIABLE = "REFLEXION_HOOK_TIMEOUT_S"
TIMEOUT_S = 1.5
"""With the interpreter's start, this stays under 2 s."""
GREETING_S = 0.25
"""A server that is stopped, or too busy to greet in this time, is passed over."""
MAX_PAYLOAD_BYTES = 32 * 2**20
GREETING = b"!"
DEFAULT_CLIENT = "claude-code"

_PLACES: tuple[str, ...] = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
# With these, libpq chooses a database where the URL does not.
_PLACES += ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE", "PGSERVICEFILE")
_IRRELEVANT_TO_HOOKS = ("PLUGIN", "LOG", "HOOK_TIMEOUT_S", "BACKEND", "MAX_TOKENS", "TERMINAL")


def hand_over(server: "socket", client: str, payload: bytes) -> bool:
    """Print the server's answer to a hook. False if the server has gone without giving one."""
    try:
        server.settimeout(timeout_s() + GREETING_S)
        server.sendall(marshal.dumps((client, dict(os.environ), _folder(), payload)))
        server.shutdown(1)
        if answer := b"".join(iter(lambda: server.recv(2**16), b"")):
            os.write(1, answer.removeprefix(GREETING))
        return bool(answer)
    except OSError as error:
        return isinstance(error, TimeoutError)  # No time is left to answer in this process.


def timeout_s() -> float:
    """A hook's time limit. It is not in the settings, since reading those is itself timed."""
    try:
        given = float(os.environ.get(TIMEOUT_VARIABLE, ""))
    except ValueError:
        return TIMEOUT_S
    return given if 0 < given <= 60 else TIMEOUT_S


def client_in(arguments: "Sequence[str]") -> str:
    """The value of `--client`. Other arguments are ignored: exiting 2 would block the agent."""
    words = [*"=".join(arguments).split("="), DEFAULT_CLIENT]
    return words[words.index("--client") + 1] if "--client" in words else DEFAULT_CLIENT


def sockets_folder() -> str | None:
    """The folder of the servers' sockets. None on Windows, or if it is not ours alone.

    It is not under the home folder or TMPDIR, as a socket's path can have about 100 bytes.
    """
    if sys.platform == "win32":
        return None
    folder = f"/tmp/reflexion-{os.getuid()}"
    try:
        if not os.path.lexists(folder):
            os.mkdir(folder, 0o700)
        status = os.lstat(folder)
    except OSError:
        return None
    return folder if (status.st_uid, status.st_mode & 0o177777) == (os.getuid(), 0o40700) else None


def setup_name() -> str:
    """A hash of the installation, the store and the settings, which names a socket."""
    from _blake2 import blake2b

    ours = {k: v for k, v in os.environ.items() if k.startswith("REFLEXION_") or k in _PLACES}
    setup = {
        k: v
        for k, v in ours.items()
        if v and k.removeprefix("REFLEXION_") not in _IRRELEVANT_TO_HOOKS
    }
    if "://" not in (db := setup.get("REFLEXION_DB", "://")):
        setup["REFLEXION_DB"] = os.path.abspath(os.path.expanduser(db))
    if setup.get("REFLEXION_PROJECT", "").startswith("."):
        setup["folder"] = _folder()
    return blake2b(
        ascii((__version__, __file__, sorted(setup.items()))).encode(), digest_size=12
    ).hexdigest()


def connect() -> "socket | None":
    """A connection to a running server that has our store and settings, if there is one."""
    if not (folder := sockets_folder()):
        return None
    import _socket

    prefix = setup_name()
    for name in [each for each in os.listdir(folder) if each.startswith(prefix)][:4]:
        server = _socket.socket(_socket.AF_UNIX)
        try:
            server.settimeout(GREETING_S)
            server.connect(f"{folder}/{name}")
            if server.recv(1) == GREETING:
                return server
        except ConnectionRefusedError:
            _remove(f"{folder}/{name}")  # Its server was killed.
        except OSError:
            pass
        server.close()
    return None


def _remove(path: str) -> None:
    try:  # noqa: SIM105
        os.unlink(path)
    except OSError:
        pass


def read_stdin() -> bytes | None:
    """The hook's payload, or None if it does not end in time."""
    import select

    chunks, room = [], MAX_PAYLOAD_BYTES
    while select.select([0], [], [], timeout_s())[0]:
        chunks.append(os.read(0, min(room, 2**20)))
        room -= len(chunks[-1])
        if not (chunks[-1] and room):
            return b"".join(chunks)
    return None


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return "/"
