"""The rules of causes.toml. They name a failure's causes, and keep those from being cut."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

_NAME = r"""['"`‘]?(?<![\w@./+-])([\w@./+-]{0,200}[\w+])['"`’]?"""


class Rule(NamedTuple):
    kind: str
    clue: str
    pattern: str
    example: str
    name: str

    def search(self, line: str) -> re.Match[str] | None:
        return _compiled(self.pattern).search(line)


class Traits(NamedTuple):
    """What holds for every cause of one kind."""

    stage: int
    """How far a job got: 0 is not even started. An earlier cause hides the later ones."""
    is_in_the_code: bool = False
    """The fault lies in the code, and not in how or where the code was run."""
    is_a_finding: bool = False
    """A linter or a compiler states it, with its place."""
    is_vague: bool = False
    """Unrelated mistakes give the same cause."""
    is_installable: bool = False
    """It names something that an install can bring."""
    is_missing_code: bool = False
    """It names a program, a script or a module that is not there."""
    is_free_text: bool = False
    """Its name is a program's own message, with names and numbers that vary."""
    may_be_shortened: bool = False
    """A person may quote only the start of its message."""
    is_a_last_resort: bool = False
    """It is named only if the error has no cause of another kind."""


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("causes.toml").read_text("utf-8"))


@cache
def traits_of(kind: str) -> Traits:
    return Traits(**_table()["traits"][kind])


@cache
def rules() -> list[Rule]:
    return [
        Rule(kind, clue, pattern.replace("NAME", _NAME), example, name)
        for kind, rows in _table().items()
        if kind != "traits"
        for clue, pattern, example, name in rows
    ]


_compiled = cache(re.compile)  # Several times quicker to ask than the cache of `re`.


@cache
def clues() -> list[tuple[str, Rule]]:
    """Each text that a line must hold, with the rule that is then worth trying."""
    return [(clue, rule) for rule in rules() for clue in rule.clue.split("|")]
