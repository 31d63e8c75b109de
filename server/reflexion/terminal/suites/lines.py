"""Source as lines of tokens, without its comments and layout, and those lines as statements."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from reflexion.text.regex import regex

SPACE = "\0"
"""Stands for white space within a string, which is one token between « and »."""

_LEXERS = {"kt": "kotlin", "kts": "kotlin", "cc": "cpp", "cxx": "cpp", "bats": "sh", "jsx": "tsx"}
_LEXERS |= dict.fromkeys(("js", "mjs", "cjs", "mts", "cts"), "ts")
_QUOTES = regex(r"""(?s)[a-zA-Z]{0,2}(["'`])(.*)\1""")
_STYLES = (
    (regex(r"\( (\w++) \) (?== >)"), r"\1 "),
    (regex(r"(^|[({] )(?:let|var) (?=[\w{[])(?:mut )?"), r"\1const "),
    (regex(r" ?;$"), ""),
)
_CONTINUES = regex(r"[{.>]|(?:end|else|elif|except|finally|rescue|ensure|fi|done)\b")
_IS_A_MARK = regex(r"@ (?!test «)|# \[|\[ [A-Z]")


class Line(NamedTuple):
    indent: int
    text: str
    """Its tokens, with a space between each two."""
    source: str

    @property
    def opens(self) -> int:
        """How many more brackets it opens than it closes."""
        return sum((each in "([{") - (each in ")]}") for each in self.text.split())


def lines_of(path: str, source: str) -> list[Line]:
    source = source.removeprefix("\ufeff")
    if path.endswith(".py"):
        source = tidied_python(source) or source
    if path.endswith(".go"):  # The comment that ends an example is what it checks.
        source = re.sub(r"// Output:.*+(?:\n\s*+//.*+)*+", lambda e: e[0].replace("//", ""), source)
    rows: list[tuple[list[str], list[str]]] = [([], [])]
    for is_string, text in _stretches(path, source):
        if is_string:
            bare = found[2] if (found := _QUOTES.fullmatch(text)) else text
            bare = re.sub(r"\s", SPACE, re.sub(r"""\\(?=["'])""", "", bare))
            rows[-1][0].append(f"«{bare}»")
            rows[-1][1].append(text)
            continue
        for number, piece in enumerate(text.split("\n")):
            rows += [([], [])] * (number > 0)
            rows[-1][0].extend(re.findall(r"\w++|\S", piece))
            rows[-1][1].append(piece)
    if not path.endswith(".py"):
        _drop_wrapping([tokens for tokens, _ in rows])
    lines = []
    for tokens, pieces in rows:
        text, written = " ".join(filter(None, tokens)), "".join(pieces).expandtabs(4)
        for style, usual in _STYLES:
            text = style.sub(usual, text)
        if text:
            lines.append(Line(len(written) - len(written.lstrip()), text, written))
    return lines


def _drop_wrapping(rows: Sequence[list[str]]) -> None:
    """Blanks the parentheses, and the leading `|`, with which a formatter wraps a long value."""
    places = [(row, at) for row in rows for at in range(len(row))]
    tokens, opened = ["", *(row[at] for row, at in places), ""], list[int]()
    for number, token in enumerate(tokens):
        needless = [number] if token == "|" and tokens[number - 1] in ",=<:" else []
        if token == "(":
            opened.append(number)
        elif token == ")" and opened:
            start = opened.pop()
            is_a_value = tokens[start - 1] in ("return", "?", ":", "=")
            is_a_value = is_a_value or tokens[start - 2 : start] == ["=", ">"]
            if is_a_value and tokens[number + 1] not in set("+-*/%.&|=<>?"):
                needless = [start, number]
        for row, at in (places[each - 1] for each in needless):
            row[at] = ""


def _stretches(path: str, source: str) -> Iterator[tuple[bool, str]]:
    """The source without its comments, in stretches that are or are not a string."""
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String
    from pygments.util import ClassNotFound

    extension = path.rpartition(".")[2]
    try:
        lexer = get_lexer_by_name(_LEXERS.get(extension, extension))
    except ClassNotFound:
        lexer = get_lexer_by_name("text")
    tokens = (
        (kind in String, text if is_code else "\n" * text.endswith("\n"))
        for kind, text in lexer.get_tokens(source)
        for is_code in [kind in Comment.Preproc or not (kind in Comment or kind in String.Doc)]
    )
    for is_string, stretch in groupby(tokens, lambda each: each[0] and each[1].strip("\n") != ""):
        yield is_string, "".join(text for _, text in stretch)


def statements_of(lines: Sequence[Line]) -> Iterator[tuple[Sequence[Line], Sequence[Line]]]:
    """Yield the decorators or attributes of each statement, and its lines."""
    first = at = 0
    while at < len(lines):
        end = end_of_statement(lines, at)
        if not _IS_A_MARK.match(lines[at].text) or lines[end - 1].text.endswith("}"):
            yield lines[first:at], lines[at:end]
            first = end
        at = end


def end_of_statement(lines: Sequence[Line], start: int) -> int:
    """A statement goes on while a bracket is open, and over the lines indented below it."""
    depth, indent = lines[start].opens, lines[start].indent
    for at in range(start + 1, len(lines)):
        line = lines[at]
        continues = line.indent == indent and _CONTINUES.match(line.text)
        if depth <= 0 and (line.text[0] in ")]}" or not (line.indent > indent or continues)):
            return at
        depth += line.opens
    return len(lines)


def tidied_python(source: str) -> str | None:
    """Python in one layout, without what only a linter or a type checker cares for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.unparse(_Tidy().visit(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return None


class _Tidy(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        match node := self.generic_visit(node):
            case ast.arg():
                node.annotation = None
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                node.returns = None
            case ast.AnnAssign(value=ast.expr() as value):
                return ast.Assign([node.target], value, lineno=0)
            case ast.JoinedStr(values=[ast.Constant() as text]):
                return text
            case ast.Compare(ops=[ast.Eq() | ast.NotEq() as op], comparators=[ast.Constant(None)]):
                node.ops = [ast.Is() if isinstance(op, ast.Eq) else ast.IsNot()]
            case ast.UnaryOp(ast.Not(), ast.Compare(ops=[ast.In() | ast.Is() as op]) as compared):
                compared.ops = [ast.NotIn() if isinstance(op, ast.In) else ast.IsNot()]
                return compared
        return node
