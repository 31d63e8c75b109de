"""Read test counts, lint findings, build verdicts, coverage and timings out of output."""

from reflexion.terminal.signals.formats import Signal, SignalType
from reflexion.terminal.signals.reading import read_signals

__all__ = ["Signal", "SignalType", "read_signals"]
