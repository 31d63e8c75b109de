"""What a client tells a hook.

A payload on stdin has JSON's types. Through the server, every value is text and a missing one is
empty. Both are read here, with the standard library alone, since a hook's start-up time counts.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

END_CHARS = 64_000
"""Kept of each end of a long text, so that a payload of any size is handled in time."""
MAX_NOTIFICATIONS = 20

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class BadPayload(Exception):
    pass


@dataclass(frozen=True)
class Fields:
    """A JSON object. A value that is missing, or of another type, reads as empty."""

    values: Mapping[str, object]

    def text(self, name: str) -> str:
        value = self.values.get(name)
        return _UNSTORABLE.sub("\ufffd", _ends(value)) if isinstance(value, str) else ""

    def number(self, name: str) -> int | None:
        digits = re.fullmatch(r"(-?\d{1,9})(?:\.\d++)?", str(self.values.get(name)))
        return int(digits[1]) if digits else None

    def flag(self, name: str) -> bool:
        return self.values.get(name) in (True, "true")

    def fields(self, name: str) -> "Fields":
        value = self.values.get(name)
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        return Fields(value if isinstance(value, dict) else {})


@dataclass(frozen=True)
class Notification:
    """The end of a background command, which arrives as if the user had typed it."""

    task_id: str
    exit_code: int
    output_file: str

    def output(self) -> str:
        return read_output(self.output_file)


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


def notifications(prompt: str) -> Iterator[Notification]:
    """A command that was killed, and a subagent's task, have no exit code and are left out."""
    for block in prompt.split("<task-notification>")[1 : 1 + MAX_NOTIFICATIONS]:
        tags = dict(re.findall(r"<(task-id|status|output-file)>([^<]*+)</\1>", block))
        code = re.search(r"exit code (\d{1,3})\)?</summary>", block)
        if code and "task-id" in tags and tags.get("status") in ("completed", "failed"):
            yield Notification(tags["task-id"], int(code[1]), tags.get("output-file", ""))


def read_output(file: str) -> str:
    """Both ends of the output that a client saved, or nothing if the file is gone."""
    with suppress(OSError):
        if Path(file).is_file():
            with Path(file).open("rb") as stream:
                data = stream.read(2 * END_CHARS)
                stream.seek(max(len(data), Path(file).stat().st_size - 2 * END_CHARS))
                text = _ends((data + stream.read(2 * END_CHARS)).decode(errors="replace"))
            return re.sub(r"\n\[exited with code \d++\]\s*+\Z", "", f"\n{text}").strip()
    return ""


def _ends(text: str) -> str:
    if len(text) <= 2 * END_CHARS:
        return text
    return f"{text[:END_CHARS]}\n[the middle is omitted]\n{text[-END_CHARS:]}"
