"""What a client tells a hook.

A payload on stdin has JSON's types. Through the server, every value is text and a missing one is
empty. Both are read here, with the standard library alone, since a hook's start-up time counts.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reflexion.text.clean import storable
from reflexion.text.regex import regex

MAX_ID_CHARS = 200
END_CHARS = 64_000
"""Kept of each end of a long text, so that a payload of any size is handled in time."""
INTERRUPTED = 130
"""The exit code after Ctrl-C, which says nothing of the command."""
REMEMBER = "reflexion_remember"
"""Each client puts a prefix of its own before this tool's name."""

_PATCHED = regex(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.++)")


class BadPayload(Exception):
    pass


@dataclass(frozen=True)
class Fields:
    """A JSON object. A value that is missing, or of another type, reads as empty."""

    values: Mapping[str, object]

    def text(self, name: str) -> str:
        value = self.values.get(name)
        return storable(ends(value)) if isinstance(value, str) else ""

    def number(self, name: str) -> int | None:
        digits = re.fullmatch(r"(-?\d{1,9})(?:\.\d++)?", str(self.values.get(name)))
        return int(digits[1]) if digits else None

    def flag(self, name: str) -> bool:
        return self.values.get(name) in (True, "true")

    def fields(self, name: str) -> "Fields":
        value = self._decoded(name)
        return Fields(value if isinstance(value, dict) else {})

    def each(self, name: str) -> "list[Fields]":
        """The objects in a list."""
        value = self.values.get(name)
        return [Fields(e) for e in value if isinstance(e, dict)] if isinstance(value, list) else []

    def sent_list(self, name: str) -> "list[Fields]":
        """As `each`, for a list that may have come through the server as text."""
        return Fields({name: self._decoded(name)}).each(name)

    def _decoded(self, name: str) -> object:
        if isinstance(value := self.values.get(name), str):
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        return value


def parse(data: bytes) -> Fields:
    if not data.strip():
        raise BadPayload("The payload is empty. Send the hook's JSON on stdin.")
    try:
        values = json.loads(data.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError) as error:
        raise BadPayload(f"The payload is not JSON: {error}.") from None
    if not isinstance(values, dict):
        raise BadPayload("The payload is not a JSON object.")
    return Fields(values)


def ends(text: str) -> str:
    if len(text) <= 2 * END_CHARS:
        return text
    return f"{text[:END_CHARS]}\n[the middle is omitted]\n{text[-END_CHARS:]}"


def refusal(reason: str) -> dict[str, str | dict[str, str]]:
    """The output that stops a call in Claude Code and Codex. Our OpenCode plugin reads it too."""
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def patched(patch: str, folder: Path) -> list[Path]:
    """The files of a patch in the form that Codex and OpenCode take."""
    return [(folder / name.strip()).resolve() for name in _PATCHED.findall(patch)]


def command_in(payload: Fields) -> str:
    if not (line := payload.fields("tool_input").text("command").strip()):
        raise BadPayload("The payload has no `tool_input.command`.")
    return line
