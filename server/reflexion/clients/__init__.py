"""All that is known of each client: how it is set up, and what its hooks say."""

from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    from reflexion.clients.edits import Edit
    from reflexion.clients.payloads import Fields
    from reflexion.service.admin.doctor import Health
    from reflexion.service.sessions.events import Happening

CLIENTS = {"claude-code": "claude_code", "claude-desktop": "claude_desktop"}
"""Each client's name with its module, which is imported when it is first needed."""


class Client(Protocol):
    def install(self, *, allow: bool) -> "tuple[list[Edit], str]":
        """The edits that are missing, and what to tell the user once they are made."""

    def uninstall(self) -> "list[Edit]": ...

    def examine(self) -> "tuple[Health, str]": ...


class HookedClient(Protocol):
    """One whose hooks we answer. Its payloads have `session_id`, `agent_id` and `cwd`."""

    def events(self, payload: "Fields", folder: "Path") -> "Iterator[Happening]": ...


def hooked_client(name: str) -> HookedClient | None:
    module = client_named(name) if name in CLIENTS else None
    return cast(HookedClient, module) if hasattr(module, "events") else None


def client_named(name: str) -> Client:
    return cast(Client, import_module(f"{__name__}.{CLIENTS[name]}"))
