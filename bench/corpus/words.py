"""Names as programmers make them, from a vocabulary that keeps growing as more are drawn."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from random import Random

TEMPLATES = tomllib.loads(Path(__file__).with_name("templates.toml").read_text("utf-8"))
COMMON: list[str] = TEMPLATES["words"].split()
SYLLABLES = [c + v for c in "bcdfghklmnprstvz" for v in ("a", "e", "i", "o", "u", "ar", "en", "ol")]


def word(dice: Random) -> str:
    """Ranks follow a power law with no end: past the common words come made-up product names."""
    rank = int(40 * (dice.paretovariate(0.9) - 1))
    if rank < len(COMMON):
        return COMMON[rank]
    syllables = []
    while rank:
        rank, digit = divmod(rank, len(SYLLABLES))
        syllables.append(SYLLABLES[digit])
    return "".join(syllables)


def _words(dice: Random, fewest: int, most: int) -> list[str]:
    return [word(dice) for _ in range(dice.randint(fewest, most))]


def _pascal(dice: Random) -> str:
    return "".join(map(str.title, _words(dice, 2, 3)))


def names(dice: Random) -> dict[str, str]:
    """What makes a failure itself, and stays when it happens again."""
    return {
        "word": word(dice),
        "other": word(dice),
        "name": "_".join(_words(dice, 2, 3)),
        "field": "_".join(_words(dice, 2, 2)),
        "Type": _pascal(dice),
        "Other": _pascal(dice),
        "package": "-".join(_words(dice, 1, 2)),
        "ENV": "_".join(_words(dice, 2, 3)).upper(),
        "version": f"{dice.randint(0, 9)}.{dice.randint(0, 30)}.{dice.randint(0, 9)}",
        "code": str(dice.randint(400, 504)),
        "port": str(dice.randint(3000, 9999)),
    }


INCIDENTALS: dict[str, Callable[[Random], str]] = {
    "path": lambda dice: "/".join(_words(dice, 2, 3)),
    "line": lambda dice: str(dice.randint(1, 900)),
    "n": lambda dice: str(dice.randint(1, 99)),
    "hex": lambda dice: f"{dice.getrandbits(40):010x}",
    "time": lambda dice: "2025-03-14T{:02}:{:02}:{:02}Z".format(*dice.choices(range(24), k=3)),
    "any": lambda dice: "_".join(_words(dice, 1, 2)),
    "Any": _pascal,
}
"""What differs each time that a failure is printed."""
