"""Reads a TOML file of patterns. Each row is a pattern, an example and a counter-example."""

import re
import tomllib
from functools import cached_property
from pathlib import Path

SECTIONS = {
    "calls": r"\A(?:{})(?=$|[ =])",
    "words": r"\A(?:{})\Z",
    "texts": r"(?:{})",
}
"""How a section's patterns match: at the start of a command, as a whole, or anywhere."""


class PatternTable:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._compiled: dict[str, re.Pattern[str]] = {}

    @cached_property
    def sections(self) -> dict[str, dict[str, list[list[str]]]]:
        return tomllib.loads(self._file.read_text("utf-8"))

    def has(self, name: str, text: str) -> bool:
        """Whether a row of the list with this name matches the text."""
        return self.pattern(name).search(text) is not None

    def pattern(self, name: str) -> re.Pattern[str]:
        if name not in self._compiled:
            [section] = (each for each in SECTIONS if name in self.sections.get(each, ()))
            rows = "|".join(f"(?:{row[0]})" for row in self.sections[section][name])
            self._compiled[name] = re.compile(SECTIONS[section].format(rows), re.DOTALL)
        return self._compiled[name]


PROGRAMS = PatternTable(Path(__file__).with_name("programs.toml"))
