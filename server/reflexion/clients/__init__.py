"""All that is known of each client: how it is set up, and what its hooks and its logs say."""

from typing import TYPE_CHECKING, Protocol, cast

from reflexion.loading import load

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from pathlib import Path

    from reflexion.clients.edits import Edit
    from reflexion.clients.payloads import Fields
    from reflexion.service.base.settings import Health
    from reflexion.service.sessions.events import Log, SessionEvent

CLIENTS = {
    "claude-code": "claude_code",
    "claude-desktop": "claude_desktop",
    "codex": "codex",
    "gemini": "gemini",
    "opencode": "opencode",
}
"""Each client's name with its module, which is imported when it is first needed."""


class Client(Protocol):
    def install(self, *, allow: bool) -> "tuple[list[Edit], str]":
        """The edits that are missing, and what to tell the user once they are made."""

    def uninstall(self) -> "list[Edit]": ...

    def examine(self) -> "tuple[Health, str]": ...


class HookedClient(Protocol):
    """A client whose hooks we answer. Its payloads have `session_id`, `agent_id` and `cwd`."""

    def events(self, payload: "Fields", folder: "Path") -> "Iterator[SessionEvent]": ...

    def refusal(self, reason: str) -> dict[str, str | dict[str, str]]:
        """The output with which a hook stops a call."""

    def has_old_hooks(self) -> bool:
        """Whether it is set up with hooks that report no call before it runs."""


class LoggingClient(Protocol):
    """A client that keeps logs of conversations. Their readers share `clients/logs.py`."""

    def log_files(self) -> "Iterable[Path]":
        """The files in its usual place. None of them is opened."""

    def logs(self, file: "Path") -> "Iterable[Log] | None":
        """The conversations in any file, or None if it is not this client's.

        There are none in a subagent's file that is read as a part of its parent's.
        """


def logging_clients() -> dict[str, LoggingClient]:
    modules = {name: client_named(name) for name in CLIENTS}
    return {name: cast(LoggingClient, m) for name, m in modules.items() if hasattr(m, "logs")}


def hooked_client(name: str) -> HookedClient | None:
    module = client_named(name) if name in CLIENTS else None
    return cast(HookedClient, module) if hasattr(module, "events") else None


def can_hold(name: str) -> bool:
    from reflexion_store import ReflexionError

    try:
        return (hooked := hooked_client(name)) is not None and not hooked.has_old_hooks()
    except ReflexionError:  # Its settings cannot be read, so the rules are briefed to be safe.
        return False


def start_folder(name: str, payload: "Fields", environment: "Mapping[str, str]") -> str:
    """Where a hook's conversation began. A client may know better, through its `began_in`."""
    if began_in := getattr(hooked_client(name), "began_in", None):
        return str(began_in(payload))
    return environment.get("CLAUDE_PROJECT_DIR") or payload.text("cwd")


def client_named(name: str) -> Client:
    return cast(Client, load(f"{__name__}.{CLIENTS[name]}"))
