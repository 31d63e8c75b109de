"""What a piece of a test does, as tokens, and whether another version does the same."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reflexion.terminal.suites.lines import Line, end_of_statement
from reflexion.text.regex import regex

_CHECK = regex(
    r"(?:await |self \. |\$ this - > |t \. )?(?i:assert|expect|refute|require \.|XCTAssert)(?!ed)"
    r"|\[ (?:InlineData|TestCase|DataRow) |# \[ case "
)
_PRINT = regex(r"(?:print|console \. log|t \. Logf?|println !) \(|pass$")
_OPENS_A_TABLE = regex(
    r"(?:\bfor .{1,100} (?:in|of)|each \(|parametrize \( (?:«\S++|[(\[] [^)\]]{1,200}+[)\]]) ,|\}"
    r"|\b(?!expect|want)(?i:\w*(?:cases|tests|table|examples|params|scenarios))(?: :)? ="
    r"(?: [^=,({]{0,100}\w| &| vec !)?) [\[({]$"
)


class _Piece(NamedTuple):
    tokens: tuple[str, ...]
    is_a_check: bool = False
    """It is an assertion, or a row in a table of cases. More of these make a test no easier."""


@dataclass(frozen=True)
class Code:
    pieces: tuple[_Piece, ...] = ()

    @classmethod
    def joined(cls, codes: Iterable["Code"]) -> "Code":
        return cls(tuple(piece for code in codes for piece in code.pieces))

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        return tuple(token for piece in self.pieces for token in piece.tokens)

    def without(self, token: str) -> "Code":
        return Code(tuple(each for each in self.pieces if each.tokens != (token,)))

    def does_all_of(self, old: "Code") -> bool:
        """Whether it is the old code, with nothing added but checks."""
        at = 0
        for tokens, is_a_check in self.pieces:
            if old.tokens[at : at + len(tokens)] == tokens:
                at += len(tokens)
            elif not is_a_check:
                return False
        return at == len(old.tokens)

    def is_part_of(self, old: "Code") -> bool:
        rest = iter(old.tokens)
        return all(token in rest for token in self.tokens)


def code_of(lines: Sequence[Line], path: str) -> Code:
    is_python = path.endswith(".py")
    words = Counter(re.findall(r"\w++", " ".join(line.text for line in lines)))
    pieces, plain, at = list[_Piece](), list[str](), 0
    while at < len(lines):
        line = lines[at]
        is_check, is_print = _CHECK.match(line.text), _PRINT.match(line.text)
        end = end_of_statement(lines, at) if is_check or is_print else at + 1
        text = " ".join(each.text for each in lines[at:end])
        if at and not is_check:
            text = _without_unused_variable(text, words, is_python=is_python)
        # In Python, the depth of a line says under which `if` or `try` it stands.
        tokens = text.split() + [f">{line.indent - lines[0].indent}"] * (is_python and bool(text))
        if is_check:
            pieces += [*_with_rows(plain), _Piece(_bare(tokens), is_a_check=True)]
            plain = []
        elif not is_print:
            plain += tokens
        at = end
    return Code((*pieces, *_with_rows(plain)))


def _without_unused_variable(text: str, words: Counter[str], *, is_python: bool) -> str:
    """A statement without its unused variable, as a linter would leave it. A call stays."""
    found = re.match(r"(const )?(\w++) = (?!=)", text)
    if not found or not (is_python or found[1]):
        return text
    if text[-1] in "[{" or words[found[2]] > 1:
        return text
    return text[found.end() :] if " ( " in text else ""


def _with_rows(tokens: Sequence[str]) -> Iterator[_Piece]:
    """Split tokens into pieces: one for each row of a table of cases, or other token."""
    row, depth = list[str](), 0
    for at, token in enumerate(tokens):
        if depth == 1 and token in ",)]}":
            yield _Piece(_bare(row), is_a_check=True)
            row = []
        depth += bool(depth) * ((token in "([{") - (token in ")]}"))
        if depth:
            row.append(token)
        elif token not in ",;":
            yield _Piece((token,))
            before = " ".join(tokens[max(0, at - 20) : at + 1]) if token in "([{" else ""
            depth = int(bool(_OPENS_A_TABLE.search(before[-400:])))
    yield _Piece(_bare(row))


def _bare(tokens: Iterable[str]) -> tuple[str, ...]:
    return tuple(each for each in tokens if each not in ",;")
