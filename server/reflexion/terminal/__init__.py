"""Run commands, and read what their output says. Only the names that are listed here are public."""

from reflexion.terminal.heat import Heat, Tier
from reflexion.terminal.process import Stream
from reflexion.terminal.run import Execution, execute
from reflexion.terminal.shells import Shell, TerminalError, find_shell
from reflexion.terminal.signals import Signal, SignalType, read_signals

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
