"""All that is known of each client: how it is set up, and what its hooks say."""

from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from reflexion.clients.edits import Edit
    from reflexion.service.admin.doctor import Health

CLIENTS = {"claude-code": "claude_code", "claude-desktop": "claude_desktop"}
"""Each client's name with its module, which is imported when it is first needed."""


class Client(Protocol):
    def install(self, *, allow: bool) -> "tuple[list[Edit], str]":
        """The edits that are missing, and what to tell the user once they are made."""

    def uninstall(self) -> "list[Edit]": ...

    def examine(self) -> "tuple[Health, str]": ...


def client_named(name: str) -> Client:
    return cast(Client, import_module(f"{__name__}.{CLIENTS[name]}"))
