"""Lines that start as a match would, repeat a piece of it without end, and then fail."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from random import Random
from typing import Any, NamedTuple

# The standard library's own parser is private, and so has no types.
parser, compiler = import_module("re._parser"), import_module("re._compiler")

MOST_LINES = 500
LONGEST_PIECE = 5
TAIL = "§\n§"
LETTERS = "aA1 \t/._-:=\"'\n失"


class Line(NamedTuple):
    start: str
    piece: str

    def text(self, length: int) -> str:
        return self.start + self.piece * (length // len(self.piece)) + TAIL

    def __str__(self) -> str:
        return f"{self.start[-30:]!r} + {self.piece[:30]!r} * n"


class Step(NamedTuple):
    text: str
    starts_loop: bool = False


def hostile_lines(pattern: re.Pattern[Any]) -> list[Line]:
    source = pattern.pattern
    source = source.decode("latin-1") if isinstance(source, bytes) else source
    tree, dice = parser.parse(source, pattern.flags), Random(0)
    letters = LETTERS + "".join(sorted(set(re.sub(r"\(\?P<\w+>|\\\w", "", source))))
    lines: set[Line] = set()
    for _ in range(30 + len(source) // 3):
        steps = list(_Walk(letters, dice).through(tree))
        texts = [step.text for step in steps]
        # A search starts afresh at each copy of a beginning.
        lines.update(Line("", "".join(texts[:end])) for end in range(1, len(texts) + 1))
        for at in (at for at, step in enumerate(steps) if step.starts_loop):
            for end in range(at + 1, at + LONGEST_PIECE + 2):
                lines.add(Line("".join(texts[:at]), "".join(texts[at:end])))
    found = sorted(line for line in lines if line.piece)
    return dice.sample(found, min(len(found), MOST_LINES))


class _Walk:
    """One way through a pattern. It keeps to a few letters, since overlap is what backtracks."""

    def __init__(self, letters: str, dice: Random) -> None:
        self._dice = dice
        self._letters = dice.sample(LETTERS, 2) + dice.sample(letters, len(letters))

    def through(self, tree: Any) -> Iterator[Step]:
        literal = ""
        for operation, argument in tree:
            if operation is parser.LITERAL:
                literal += chr(argument)
                continue
            if literal:
                yield Step(literal)
            literal = ""
            yield from self._steps(operation, argument)
        if literal:
            yield Step(literal)

    def _steps(self, operation: Any, argument: Any) -> Iterator[Step]:
        match str(operation):
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, body = argument
                yield from [Step("", starts_loop=True)] * (most > 1)
                if least or self._dice.random() < 0.7:
                    yield from (Step(s.text * max(least, 1), s[1]) for s in self.through(body))
            case "BRANCH":
                yield from self.through(self._dice.choice(argument[1]))
            case "SUBPATTERN":
                yield from self.through(argument[-1])
            case "ATOMIC_GROUP":
                yield from self.through(argument)
            case "ASSERT" | "ASSERT_NOT" if self._dice.random() < 0.5:
                yield from self.through(argument[1])
            case "IN" | "ANY" | "NOT_LITERAL":
                node = (operation, tuple(argument) if operation is parser.IN else argument)
                yield Step(next(filter(_class_of(node).match, self._letters), ""))


@cache
def _class_of(node: tuple[Any, Any]) -> re.Pattern[str]:
    pattern: re.Pattern[str] = compiler.compile(parser.SubPattern(parser.State(), [node]))
    return pattern
