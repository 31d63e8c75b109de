"""Finds what a command line writes into private files or prints of them, to keep it unstored."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from reflexion.terminal.commands.calls import (
    ASSIGNMENT,
    DEEPEST,
    NO_FILE,
    Call,
    Part,
    call_of,
    script_of,
    split,
    unquote,
)
from reflexion.terminal.commands.place import Place
from reflexion.terminal.commands.programs import shows_text
from reflexion.terminal.commands.writes import OPENS_TO_WRITE, edited_in_place, scripts_of
from reflexion.terminal.worktree.privacy import is_secret
from reflexion.text.redact import masked
from reflexion.text.regex import regex

IsPrivate = Callable[[str], bool]

MOST_PASSAGES = 100
"""A line that has more is not kept at all."""

_PRINTS = ("echo", "printf", "write-output")
_EDITS = ("sed", "perl", "awk", "gawk", "jq", "yq")
_INTERPRETS = ("python", "node", "ruby", "php", "bun", "deno")
_SAVES = ("tee", "sponge", "out-file", "tee-object")
_SETS = ("set-content", "add-content")
_MAY_WRITE = regex(
    rf"<<|\b(?:(?:{'|'.join(_PRINTS + _EDITS)}|[SsAa][edt]{{2}}-[Cc]ontent|Write-Output) "
    rf"|(?:{'|'.join(_INTERPRETS)})[\d.]*+ -[cepr] )"
)
_SEARCHES = regex(r"[efz]?grep|rg|ag|ack|sed|[gm]?awk|jq|yq")
_ONLY_COUNTS = regex(r"-[a-zA-Z]{0,4}[qclL][a-zA-Z]{0,4}|--quiet|--count")
_QUOTED_PATH = regex(r"""["']([\w.~/-]{1,200}+)\\?["']""")
_PATCHED_PATH = regex(r"(?m)^(?:\*\*\* (?:Add|Update) File: |\+\+\+ (?:b/)?)(\S++)")
_VARIABLE = regex(r"\$\{?(\w++)\}?")
_GAP = regex(r"(?:\s|\\\n|\d?>>? ?[^\s>]++)*+")
"""What can stand between two words of a command."""


class Passage(NamedTuple):
    """Words of a command, still quoted, or a here-document."""

    words: tuple[str, ...]
    follows: str = ""
    """The word before them, which tells them from the same words elsewhere in the line."""

    def spans_in(self, text: str) -> list[tuple[int, int]]:
        if self.words[0] not in text:
            return []
        leads = re.finditer(re.escape(self.follows[-100:]) or r"(?m)^|cat ", text)
        starts = (_past_gap(text, e.end()) if self.follows else e.end() for e in leads)
        return [(start, end) for start in starts if (end := self._end(text, start))]

    def _end(self, text: str, at: int) -> int | None:
        for number, word in enumerate(self.words):
            at = _past_gap(text, at) if number else at
            if not text.startswith(word, at):
                return None
            at += len(word)
        return None if text[at : at + 1].isalnum() else at

    @property
    def values(self) -> list[str]:
        """Its lines, and what they assign. The command's output may repeat any of them."""
        text = "\n".join(map(unquote, self.words[:100])) if self.follows else self.words[0]
        lines = [line.strip() for line in re.split(r"\n|\\n", text)][:100]
        assigned = (re.split(r"[=:]", line, maxsplit=1)[-1].strip(" \"',;") for line in lines)
        return [*lines, *assigned]


def _past_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at


def without(passages: Iterable[Passage], text: str) -> str:
    return masked(text, [span for each in passages for span in each.spans_in(text)])


@lru_cache(maxsize=8)  # Each text is read as it comes in, and again when it is cleaned.
def secret_passages(line: str) -> Sequence[Passage]:
    """The passages that a line writes to a file whose name alone makes it private."""
    return private_passages(line, is_secret)


def private_passages(line: str, is_private: IsPrivate) -> list[Passage]:
    """The passages written to private files. Paths start at the folder where the line began."""
    found = list(islice(_passages(line, is_private, DEEPEST), MOST_PASSAGES + 1))
    return [Passage((line.strip(),))] if found[MOST_PASSAGES:] else found


def files_printed(line: str, depth: int = DEEPEST) -> Iterator[str]:
    """The files whose text may be in a line's output, from the folder where it began."""
    parts, place = split(line) if depth else [], Place()
    for number, part in enumerate(parts):
        place.follow(part, call := call_of(part))
        if script := script_of(call, part):
            paths = list(files_printed(script, depth - 1))
        elif call.program in _PRINTS:
            paths = [e for inner in part.substitutions() for e in files_printed(inner, depth - 1)]
        else:
            paths = _files_read(part, call) if shows_text(call) and not _targets(part, call) else []
        if paths:
            *_, last = part, *takewhile(lambda each: each.piped, parts[number + 1 :])
            if not last.files_written and (last is part or shows_text(call_of(last))):
                yield from (posixpath.join(place.folder, e.replace("\\", "/")) for e in paths)


def _files_read(part: Part, call: Call) -> list[str]:
    operands, is_grep = call.operands, call.program.endswith(("grep", "rg"))
    if is_grep and any(map(_ONLY_COUNTS.fullmatch, call.arguments)):
        return []
    if _SEARCHES.fullmatch(call.program):
        # What is looked for, such as `token`, comes first, or after the number of an option.
        operands = operands[2 if operands[2:] and operands[0].isdigit() else 1 :]
    return [*operands, *(unquote(path) for arrow, path in part.redirects if arrow == "<")]


def _passages(line: str, is_private: IsPrivate, depth: int) -> Iterator[Passage]:
    parts = split(line) if depth and _MAY_WRITE.search(line) else []
    assigned = [word.split("=", 1) for e in parts for word in e.words if ASSIGNMENT.match(word)]
    variables = {name: unquote(value) for name, value in assigned}
    calls = list(map(call_of, parts))
    moves = [call.operands for call in calls if call.program in ("mv", "cp", "install")]
    renamed = {move[0]: move[-1] for move in moves if move}
    place = Place()

    def filled(path: str) -> str:
        return _VARIABLE.sub(lambda e: variables.get(e[1], e[0]), path).replace("\\", "/")

    def is_private_here(path: str) -> bool:
        paths = filter(None, (path, renamed.get(path)))
        return any(is_private(posixpath.join(filled(place.folder), filled(e))) for e in paths)

    for number, (part, call) in enumerate(zip(parts, calls, strict=True)):
        place.follow(part, call)
        targets = _targets(part, call)
        found = [e for each in _feeding(parts, number) for e in _literals(each)] if targets else []
        if found and any(map(is_private_here, targets)):
            yield from found
            used = {name for each in found for name in _VARIABLE.findall(" ".join(each.words))}
            yield from (Passage((e,), f"{name}=") for name, e in assigned if e and name in used)
        elif call.program not in (*_PRINTS, "git", "gh"):
            yield from _in_scripts(part, is_private_here, depth - 1)


def _in_scripts(part: Part, is_private: IsPrivate, depth: int) -> Iterator[Passage]:
    """The private passages in a script that is handed to `sh -c`, `ssh` or the like."""
    yield from _passages(part.document, is_private, depth)
    for before, word in zip(part.words, part.words[1:], strict=False):
        inner = list(islice(_passages(unquote(word), is_private, depth), MOST_PASSAGES + 1))
        is_escaped = not all(each.spans_in(word) for each in inner)
        yield from [Passage((word,), before)] if is_escaped else inner


def _targets(part: Part, call: Call) -> list[str]:
    """The files that a part writes to."""
    paths = [unquote(to) for arrow, to in part.redirects if ">" in arrow and arrow[0] != "2"]
    paths += _PATCHED_PATH.findall(part.document)
    operands = call.operands
    if call.program in _SAVES:
        paths += operands
    elif call.program in _SETS:
        paths += [each for each in operands if not re.search(r"[\s=]", each)]
    elif call.program == "dd":
        paths += [each[3:] for each in operands if each.startswith("of=")]
    elif call.program in _EDITS:
        paths += edited_in_place(call)
    elif call.program in _INTERPRETS:
        code = part.document or " ".join(operands)
        paths += _QUOTED_PATH.findall(code) if OPENS_TO_WRITE.search(code) else []
        paths = [each for each in paths if "." in each or "/" in each][:10]
    return [each for each in paths if not NO_FILE.fullmatch(each)]


def _feeding(parts: Sequence[Part], last: int) -> Sequence[Part]:
    """The part, with the pipeline or the group whose output it takes."""
    first, depth = last, 0
    while first > max(0, last - MOST_PASSAGES):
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
    # In a log, a time stands before each line, and a here-document would seem never to end.
    if part.document.strip() and not call.program[:1].isdigit():
        yield Passage((part.document.rstrip("\n"),))
    yield from (Passage((text,), arrow) for arrow, text in part.redirects if arrow == "<<<")
    start = len(part.words) - len(call.arguments)
    words = list(enumerate(part.words))[start:]
    if call.program in _PRINTS and words:
        yield Passage(tuple(part.words[start:]), part.words[start - 1])
    elif call.program in (*_EDITS, *_INTERPRETS, *_SETS):
        scripts = set(scripts_of(call) if call.program in ("sed", "perl") else ())
        for at, word in words:
            follows_arg = call.program == "jq" and part.words[at - 2] == "--arg"
            is_text = re.search(r"[\s=(]", word) or part.words[at - 1].lower() == "-value"
            if unquote(word) in scripts or follows_arg or is_text:
                yield Passage((word,), part.words[at - 1])
