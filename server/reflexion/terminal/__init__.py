"""Run commands, read what their output says, and see what changed between two runs."""

from reflexion.terminal.commands import can_change, check_of, only_looks
from reflexion.terminal.heat import Heat, Tier, heat_of, heat_over_time
from reflexion.terminal.outcome import Ending, Verdict, is_failure, judge
from reflexion.terminal.process import Stream, stop_all
from reflexion.terminal.run import Execution, execute
from reflexion.terminal.shells import (
    Shell,
    TerminalError,
    available_shells,
    find_shell,
    shell_version,
)
from reflexion.terminal.signals import Signal, SignalType, read_signals
from reflexion.terminal.worktree import Changes, changes, snapshot
from reflexion.terminal.worktree.git import ignoring_rule, root_of

__all__ = [
    "Changes",
    "Ending",
    "Execution",
    "Heat",
    "Shell",
    "Signal",
    "SignalType",
    "Stream",
    "TerminalError",
    "Tier",
    "Verdict",
    "available_shells",
    "can_change",
    "changes",
    "check_of",
    "execute",
    "find_shell",
    "heat_of",
    "heat_over_time",
    "ignoring_rule",
    "is_failure",
    "judge",
    "only_looks",
    "read_signals",
    "root_of",
    "shell_version",
    "snapshot",
    "stop_all",
]
