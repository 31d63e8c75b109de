"""Run commands, and read what their output says. Only the names that are listed here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from reflexion.terminal.heat import Heat, Tier
from reflexion.terminal.signals import Signal, SignalType, read_signals

if TYPE_CHECKING:
    from reflexion.terminal.process import Stream
    from reflexion.terminal.run import Execution, execute
    from reflexion.terminal.shells import Shell, TerminalError, find_shell
else:

    def __getattr__(name: str) -> object:
        """A hook runs no command, so what runs them is loaded at first use."""
        for module in ("process", "shells", "run") if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Execution",
    "Heat",
    "Shell",
    "Signal",
    "SignalType",
    "Stream",
    "TerminalError",
    "Tier",
    "execute",
    "find_shell",
    "read_signals",
]
