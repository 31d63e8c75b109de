"""Read test counts, lint findings, build verdicts, coverage and timings out of output."""

from reflexion.terminal.signals.failure import is_failure
from reflexion.terminal.signals.reading import read_signals
from reflexion.terminal.signals.signal import Signal, SignalType

__all__ = ["Signal", "SignalType", "is_failure", "read_signals"]
