"""A diff short enough to be read as part of a lesson."""

import difflib
from collections.abc import Mapping

DIFF_CHARS = 600
LINE_CHARS = 160
MOST_LINES = 1000


def short_diff(edits: Mapping[str, tuple[str, str]]) -> str:
    """Each path with its removed and added lines. Small edits leave their room to larger ones."""
    sections = {path: lines for path, edit in edits.items() if (lines := _changed_lines(*edit))}
    room = DIFF_CHARS
    shown = {}
    for done, path in enumerate(sorted(sections, key=lambda path: len("".join(sections[path])))):
        shown[path] = _section(path, sections[path], room // (len(sections) - done))
        room -= len(shown[path]) + 1
    return "\n".join(shown[path] for path in sections)


def _changed_lines(before: str, after: str) -> list[str]:
    old, new = before.splitlines(), after.splitlines()
    # difflib is quadratic at worst, so it gets a bounded stretch from the first difference on.
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    old, new = (lines[start : len(lines) - end][:MOST_LINES] for lines in (old, new))
    lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
    return [_clipped(line, LINE_CHARS) for line in lines if line[0] != "@" and line[1:].strip()]


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _section(path: str, lines: list[str], room: int) -> str:
    header = f"--- {path}"
    # What was added is the fix, so removed lines give way first.
    if len("\n".join([header, *lines])) > room:
        removed = [line for line in lines if line[0] == "-"]
        added = [line for line in lines if line[0] == "+"]
        if removed and added:
            lines = [_clipped("\n".join(removed), room // 4), *added]
    return _clipped("\n".join([header, *lines]), room)


def _clipped(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - 1] + "…"
