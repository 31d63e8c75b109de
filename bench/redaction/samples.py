"""The labelled texts, with made-up values in their slots."""

import re
from base64 import b64encode
from pathlib import Path
from random import Random
from string import ascii_letters, ascii_lowercase, digits
from typing import NamedTuple
from uuid import UUID

WORDS = ["amber", "falcon", "winter", "maple", "orbit", "tiger", "velvet", "harbor", "cactus"]
MIXED = {"password": ["word", "symbols", "16"], "key": ["20", "32", "hex32", "base64", "lower"]}
PART = 6
"""A value has leaked if this many of its characters are left in a row."""


class Sample(NamedTuple):
    template: str
    text: str
    values: list[str]

    def leaks_in(self, cleaned: str) -> bool:
        parts = (v[at : at + PART] for v in self.values for at in range(len(v) - PART + 1))
        return any(part in cleaned and part not in self.template for part in parts)


def samples(name: str, seed: int) -> list[Sample]:
    """`name` is `secrets` or `harmless`."""
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [_filled(line, Random(f"{seed}{line}")) for line in lines if not line.startswith("## ")]


def _filled(template: str, dice: Random) -> Sample:
    text = template.replace("‹private›", "PRIVATE KEY").replace("⏎", "\n").replace("␛", "\x1b")
    parts = re.split(r"‹(\w+)›", text)
    parts[1::2] = values = [_value(slot, dice) for slot in parts[1::2]]
    return Sample(template, "".join(parts), values)


def _value(slot: str, dice: Random) -> str:
    def of(alphabet: str, length: int) -> str:
        return "".join(dice.choices(alphabet, k=length))

    match slot := dice.choice(MIXED.get(slot, [slot])):
        case "word":
            return f"{dice.choice(WORDS).title()}{dice.choice(WORDS)}{of(digits, 2)}"
        case "symbols":
            return f"{of(ascii_letters, 3)}{of(digits, 1)}{of(ascii_letters + '!@#%^*-_', 10)}"
        case "phrase" | "words":
            return ("-" if slot == "phrase" else " ").join(dice.sample(WORDS, 4))
        case "lower":
            return of(ascii_lowercase + digits, 28)
        case "base64":
            return b64encode(dice.randbytes(30)).decode()
        case "uuid":
            return str(UUID(bytes=dice.randbytes(16), version=4))
    if slot.isdigit():
        return of(ascii_letters + digits, int(slot))
    return of(digits + ("abcdef" if slot.islower() else "ABCDEF"), int(slot[3:]))
