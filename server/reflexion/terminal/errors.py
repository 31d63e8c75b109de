"""What the terminal engine raises."""


class TerminalError(Exception):
    """A command could not be started. A command that starts and then fails is data instead."""
