"""The rules of causes.toml. They name a failure's causes, and keep those from being cut."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

_NAME = r"""['"`‘]?(?<![\w@./+-])([\w@./+-]{0,200}[\w+])['"`’]?"""


class Rule(NamedTuple):
    kind: str
    clue: str
    pattern: str
    example: str
    name: str

    def search(self, line: str) -> re.Match[str] | None:
        return _compiled(self.pattern).search(line)


@cache
def rules() -> list[Rule]:
    table = tomllib.loads(Path(__file__).with_name("causes.toml").read_text("utf-8"))
    return [
        Rule(kind, clue, pattern.replace("NAME", _NAME), example, name)
        for kind, rows in table.items()
        for clue, pattern, example, name in rows
    ]


_compiled = cache(re.compile)  # Several times quicker to ask than the cache of `re`.


@cache
def clues() -> list[tuple[str, Rule]]:
    """Each text that a line must hold, with the rule that is then worth trying."""
    return [(clue, rule) for rule in rules() for clue in rule.clue.split("|")]
