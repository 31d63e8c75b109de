"""Finds the text that a command line writes into private files, so that it is not stored."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from reflexion.terminal.commands.calls import (
    ASSIGNMENT,
    DEEPEST,
    NO_FILE,
    Call,
    Part,
    call_of,
    split,
    unquote,
)
from reflexion.terminal.commands.writes import OPENS_TO_WRITE, operands_of, scripts_of
from reflexion.terminal.worktree.privacy import is_secret
from reflexion.text.redact import masked

IsPrivate = Callable[[str], bool]

_PRINTS = ("echo", "printf", "write-output")
_EDITS = ("sed", "perl", "awk", "gawk", "jq", "yq")
_INTERPRETS = ("python", "node", "ruby", "php", "bun", "deno")
_SAVES = ("tee", "sponge", "out-file", "tee-object")
_SETS = ("set-content", "add-content")
_MAY_WRITE = re.compile(
    rf"<<|\b(?:(?:{'|'.join(_PRINTS + _EDITS)}|[SsAa][edt]{{2}}-[Cc]ontent|Write-Output) "
    rf"|(?:{'|'.join(_INTERPRETS)})[\d.]*+ -[cepr] )"
)
_IN_PLACE = re.compile(r"-[a-zA-Z0]{0,3}i.*|--in-?place.*")
_QUOTED_PATH = re.compile(r"""["']([\w.~/-]{1,200}+)\\?["']""")
_PATCHED_PATH = re.compile(r"(?m)^(?:\*\*\* (?:Add|Update) File: |\+\+\+ (?:b/)?)(\S++)")
_VARIABLE = re.compile(r"\$\{?(\w++)\}?")
_GAP = r"(?:\s|\\\n|\d?>>? ?[^\s>]++)++"
"""What can stand between two words of a command."""


class Passage(NamedTuple):
    """Words of a command, still quoted, or a here-document."""

    words: tuple[str, ...]
    follows: str = ""
    """The word before them, which tells them from the same words elsewhere in the line."""

    def spans_in(self, text: str) -> list[tuple[int, int]]:
        if self.words[0] not in text:
            return []
        lead = re.escape(self.follows) + f"(?:{_GAP})?" if self.follows else r"(?m:^)|cat "
        words = _GAP.join(map(re.escape, self.words))
        return [each.span(1) for each in re.finditer(rf"(?:{lead})({words})(?![\w.-])", text)]

    @property
    def values(self) -> list[str]:
        """Its lines, and what they assign. The command's output may repeat any of them."""
        text = "\n".join(map(unquote, self.words)) if self.follows else self.words[0]
        lines = [line.strip() for line in re.split(r"\n|\\n", text)][:100]
        assigned = (re.split(r"[=:]", line, maxsplit=1)[-1].strip(" \"',;") for line in lines)
        return [*lines, *assigned]


def without(passages: Iterable[Passage], text: str) -> str:
    return masked(text, [span for each in passages for span in each.spans_in(text)])


def secret_passages(line: str) -> list[Passage]:
    """Those that go to a file whose name alone makes it private."""
    return list(private_passages(line, is_secret))


def private_passages(line: str, is_private: IsPrivate, depth: int = DEEPEST) -> Iterator[Passage]:
    """`is_private` is given paths from the folder in which the line began."""
    parts = split(line) if depth and _MAY_WRITE.search(line) else []
    assigned = [word.split("=", 1) for e in parts for word in e.words if ASSIGNMENT.match(word)]
    variables = {name: unquote(value) for name, value in assigned}
    calls = list(map(call_of, parts))
    moves = [operands_of(call) for call in calls if call.program in ("mv", "cp", "install")]
    renamed = {move[0]: move[-1] for move in moves if move}
    folder = ""

    def is_private_here(path: str) -> bool:
        paths = (_VARIABLE.sub(lambda e: variables.get(e[1], e[0]), path), renamed.get(path))
        return any(is_private(posixpath.join(folder, p.replace("\\", "/"))) for p in paths if p)

    for number, (part, call) in enumerate(zip(parts, calls, strict=True)):
        if call.program in ("cd", "pushd"):
            folder = posixpath.join(folder, *call.arguments[:1])
        targets = _targets(part, call)
        found = [e for each in _feeding(parts, number) for e in _literals(each)] if targets else []
        if found and any(map(is_private_here, targets)):
            yield from found
            used = {name for each in found for name in _VARIABLE.findall(" ".join(each.words))}
            yield from (Passage((e,), f"{name}=") for name, e in assigned if e and name in used)
        elif call.program not in (*_PRINTS, "git", "gh"):
            yield from _in_scripts(part, is_private_here, depth - 1)


def _in_scripts(part: Part, is_private: IsPrivate, depth: int) -> Iterator[Passage]:
    """Within what is handed to `sh -c`, `ssh` or the like."""
    yield from private_passages(part.document, is_private, depth)
    for before, word in zip(part.words, part.words[1:], strict=False):
        inner = list(private_passages(unquote(word), is_private, depth)) if " " in word else []
        is_escaped = not all(each.spans_in(word) for each in inner)
        yield from [Passage((word,), before)] if is_escaped else inner


def _targets(part: Part, call: Call) -> list[str]:
    """The files that a part writes to."""
    paths = [unquote(to) for arrow, to in part.redirects if ">" in arrow and arrow[0] != "2"]
    paths += _PATCHED_PATH.findall(part.document)
    operands = operands_of(call)
    if call.program in _SAVES:
        paths += operands
    elif call.program in _SETS:
        paths += [each for each in operands if not re.search(r"[\s=]", each)]
    elif call.program == "dd":
        paths += [each[3:] for each in operands if each.startswith("of=")]
    elif call.program in _EDITS and any(map(_IN_PLACE.fullmatch, call.arguments)):
        paths += [each for each in operands if each not in scripts_of(call)]
    elif call.program in _INTERPRETS:
        code = part.document or " ".join(operands)
        paths += _QUOTED_PATH.findall(code) if OPENS_TO_WRITE.search(code) else []
        paths = [each for each in paths if "." in each or "/" in each][:10]
    return [each for each in paths if not NO_FILE.fullmatch(each)]


def _feeding(parts: Sequence[Part], last: int) -> Sequence[Part]:
    """The part, with the pipeline or the group whose output it takes."""
    first, depth = last, 0
    while first:
        part = parts[first]
        depth += part.operator == ")" or part.words[:1] in (["}"], ["done"], ["fi"])
        depth -= part.operator == "(" or part.words[:1] in (["{"], ["do"], ["if"])
        if depth <= 0 and not part.piped:
            break
        first -= 1
    return parts[first : last + 1]


def _literals(part: Part) -> Iterator[Passage]:
    """The text that a part spells out, as against what it reads or computes."""
    call = call_of(part)
    if part.document.strip():
        yield Passage((part.document.rstrip("\n"),))
    yield from (Passage((text,), arrow) for arrow, text in part.redirects if arrow == "<<<")
    start = len(part.words) - len(call.arguments)
    words = list(enumerate(part.words))[start:]
    if call.program in _PRINTS and words:
        yield Passage(tuple(part.words[start:]), part.words[start - 1])
    elif call.program in (*_EDITS, *_INTERPRETS, *_SETS):
        for at, word in words:
            is_script = call.program in ("sed", "perl") and unquote(word) in scripts_of(call)
            follows_arg = call.program == "jq" and part.words[at - 2] == "--arg"
            is_text = re.search(r"[\s=(]", word) or part.words[at - 1].lower() == "-value"
            if is_script or follows_arg or is_text:
                yield Passage((word,), part.words[at - 1])
