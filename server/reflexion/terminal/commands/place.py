"""Follows a shell from folder to folder as it works through a command line."""

import posixpath
from collections.abc import Callable

from reflexion.terminal.commands.calls import Call, Part


class Place:
    """Where the shell is. By default, `folder` is the way there from where the line began."""

    def __init__(self, folder: str = "", join: Callable[[str, str], str] = posixpath.join) -> None:
        self.folder, self._join = folder, join
        self._previous, self._pushed, self._outside = folder, list[str](), list[str]()

    def follow(self, part: Part, call: Call) -> bool:
        """Take in the next part of the line. Returns whether it only changes the folder."""
        if part.operator.endswith("("):
            self._outside.append(self.folder)
        elif part.operator == ")" and self._outside:
            self.folder = self._outside.pop()
        if call.program not in ("cd", "pushd", "popd"):
            return False
        left = self.folder
        if call.program == "popd":
            self.folder = self._pushed.pop() if self._pushed else left
        elif "-" in call.arguments:
            self.folder = self._previous
        else:
            self.folder = self._join(left, next(iter(call.operands), "~"))
        self._previous = left
        self._pushed += [left] * (call.program == "pushd")
        return True
