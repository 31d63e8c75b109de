"""A lesson as Markdown: read as people write it, and written so that it reads back the same."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token

from reflexion.text.regex import regex
from reflexion_store import InvalidInput

_FRONT_MATTER = regex(r"\A---[ \t]*\n(?=[\w-]+:)(?s:.*?)\n---[ \t]*(?:\n|\Z)")
_CONFLICT = regex(r"(?m)^(<{7}|>{7}) ")
_WHEN = regex(r"(?i)[#*_ ]*+when[*_: ]*+")
_LONGER_WHEN = regex(r"(?i)[*_]*when(?: (?:it|this|you|to)\b[\w ]{0,20})[*_:]*")
_BEFORE = regex(r"(?i)[#*_ ]*+before[*_: ]*+")
_COMMENT = regex(r"(?s)<!--.*?(?:-->|\Z)")
_ORIGINS = regex(r"<!-- shared from ([\w ]++)-->")


class Written(NamedTuple):
    lesson: str
    errors: Sequence[str] | None
    """None with no `When` heading."""
    origins: Sequence[str] = ()
    """What tells the records that it was shared from, however it has been reworded since."""
    before: Sequence[str] | None = None
    """None with no `Before` heading."""


class _Block(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def parse(source: str) -> Written:
    """Raises `InvalidInput`, whose message goes on from the file's name."""
    source = _FRONT_MATTER.sub("", re.sub(r"\r\n?", "\n", source).replace("\ufeff", ""))
    if len({*_CONFLICT.findall(source)}) == 2:
        raise InvalidInput("holds a merge conflict. Resolve it.")
    lines, blocks = source.split("\n"), list(_blocks(_parser().parse(source)))
    origins = [" ".join(_ORIGINS.findall(e.text)) for e in blocks if e.kind == "html_block"]
    when = next((at for at, block in enumerate(blocks) if _is_when(block, at)), len(blocks))
    before = next((at for at, block in enumerate(blocks) if at and _is_before(block)), len(blocks))
    end = min(when, before)
    lesson = _lesson(lines[: blocks[end].start] if blocks[end:] else lines, blocks[:end])
    if not lesson:
        raise InvalidInput("holds no lesson. Write what to do, before any `When` heading.")
    of_when = blocks[when : before if before > when else None]
    of_before = blocks[before : when if when > before else None]
    errors = list(_errors(of_when)) if of_when else None
    acts = list(_acts(of_before)) if of_before else None
    return Written(lesson, errors, " ".join(origins).split(), acts)


def compose(written: Written) -> str:
    """A lesson that would be taken for markup, such as a `When` heading of its own, is fenced."""
    rest = ["## When", *map(fenced, written.errors)] if written.errors else []
    rest += ["## Before", fenced("\n".join(written.before))] if written.before else []
    rest.append(f"<!-- shared from {' '.join(written.origins)} -->\n")
    plain = "\n\n".join([written.lesson, *rest])
    with suppress(InvalidInput):
        if parse(plain) == written:
            return plain
    return "\n\n".join([fenced(written.lesson), *rest])


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


@cache
def _parser() -> MarkdownIt:
    """Blocks only: `__init__` and `<module>` in an error are no markup."""
    return MarkdownIt("commonmark").disable(["inline", "reference"])


def _blocks(tokens: Sequence[Token]) -> Iterator[_Block]:
    for at, token in enumerate(tokens):
        if token.type == "inline":
            opener = tokens[at - 1]
            kind, place = opener.type.removesuffix("_open"), opener.map
        else:
            kind, place = token.type, token.map
        if place and token.content.strip():
            yield _Block(kind, token.content.strip("\n"), *place)


def _is_when(block: _Block, at: int) -> bool:
    """`**When**` and `When:` look like a heading too. A title may begin with the word."""
    if block.kind == "heading":
        return bool(_WHEN.fullmatch(block.text) or (at and _LONGER_WHEN.fullmatch(block.text)))
    return block.kind == "paragraph" and bool(_WHEN.fullmatch(block.text.partition("\n")[0]))


def _is_before(block: _Block) -> bool:
    is_a_line = block.kind in ("heading", "paragraph")
    return is_a_line and bool(_BEFORE.fullmatch(block.text.partition("\n")[0]))


def _acts(blocks: Sequence[_Block]) -> Iterator[str]:
    """Each line is one, or each of its code spans."""
    heading, *after = blocks
    for block in [heading._replace(text=heading.text.partition("\n")[2]), *after]:
        for line in _COMMENT.sub("", block.text).splitlines() if block.kind != "heading" else ():
            yield from re.findall("`([^`]++)`", line) or filter(None, [line.strip()])


def _lesson(lines: list[str], blocks: Sequence[_Block]) -> str:
    """As it was typed, but for a heading's marks, and the comments that a reviewer may not see."""
    for block in reversed(blocks):
        if block.kind == "heading":
            lines[block.start : block.end] = [block.text]
        elif block.kind == "html_block":
            lines[block.start : block.end] = _COMMENT.sub("", block.text).splitlines()
    text = "\n".join(line.rstrip() for line in lines)
    return re.sub(r"\n{3,}", "\n\n", text).strip() if blocks else ""


def _errors(blocks: Sequence[_Block]) -> Iterator[str]:
    when, *after = blocks
    for block in [when._replace(text=when.text.partition("\n")[2]), *after]:
        if block.kind in ("fence", "code_block"):
            yield block.text
        elif block.kind != "heading" and (text := _COMMENT.sub("", block.text).strip()):
            yield from _of_paragraph(text)


def _of_paragraph(text: str) -> list[str]:
    """Code spans with nothing else are an error each. A line that only leads in is none."""
    [inline] = _span_parser().parseInline(text)
    spans = [each.content for each in inline.children or () if each.type == "code_inline"]
    prose = " ".join(each.content for each in inline.children or () if each.type == "text")
    if spans and {*re.findall(r"\w+", prose.lower())} <= {"or", "and"}:
        return spans
    return [] if text.endswith(":") and ": " not in text else [unescapeAll(text)]


@cache
def _span_parser() -> MarkdownIt:
    return MarkdownIt("zero").enable("backticks")
