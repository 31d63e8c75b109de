"""What a command line does, judged from its text. This informs; it guards nothing."""

from reflexion.terminal.commands.effects import can_change, check_of, only_looks

__all__ = ["can_change", "check_of", "only_looks"]
