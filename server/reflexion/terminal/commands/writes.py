"""What a command line says that it writes, for when the files themselves cannot be read."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from reflexion.terminal.commands.calls import DEEPEST, Call, Part, call_of, script_of, split
from reflexion.terminal.commands.place import Place
from reflexion.text.regex import regex

_MAY_WRITE = regex(r">(?!&| ?/dev/null)|\b(?:tee|sed|perl|python[\d.]*|rm|mv|cp|touch|patch)\b")
_IN_PLACE = regex(r"-[a-zA-Z0]{0,3}i.*|--in-?place.*")
_SUBSTITUTION = regex(r"s([/|#@,])((?:\\.|(?!\1).)*+)\1((?:\\.|(?!\1).)*+)\1", re.DOTALL)
_INSERTION = regex(r"(?:\d++(?:,\d++)?|\$|/(?:\\.|[^/])++/) ?[aic](?:\\\n?| )(.++)", re.DOTALL)
OPENS_TO_WRITE = regex(
    r"""\.write_(?:text|bytes)\(|\bopen\([^()]{0,200}, ?\\?["'][wa]"""
    r"|(?:write|append)File|File\.write"
)
_QUOTED_FILE = regex(r"""["']([\w./-]{1,200}\.[a-z]{1,4})["']""")


class Write(NamedTuple):
    path: str
    """From the folder that the line began in."""
    after: str = ""
    """Empty if only the file is known."""
    before: str = ""
    is_whole: bool = False


def writes_of(command: str, depth: int = DEEPEST) -> Iterator[Write]:
    """A program's saved output is no edit, and is left out."""
    place, parts = Place(), split(command) if _MAY_WRITE.search(command) else []
    for earlier, part in pairwise([Part(), *parts]):
        place.follow(part, call := call_of(part))
        script = script_of(call, part) if depth else ""
        writes = writes_of(script, depth - 1) if script else writes_of_part(part, call, earlier)
        for write in writes:
            if write.path and not re.search(r"[$`*~\0]", place.folder + write.path):
                yield write._replace(path=posixpath.join(place.folder, write.path))


def edited_in_place(call: Call) -> list[str]:
    """The files that sed, perl or the like is told to rewrite."""
    is_in_place = any(map(_IN_PLACE.fullmatch, call.arguments))
    scripts = scripts_of(call)
    return [each for each in call.operands if is_in_place and each not in scripts]


def scripts_of(call: Call) -> list[str]:
    """The arguments that tell sed, perl or the like what to change."""
    pairs = pairwise(call.arguments)
    scripts = [script for option, script in pairs if re.fullmatch(r"-[a-z]{0,3}e", option)]
    return scripts or call.operands[:1]


def writes_of_part(part: Part, call: Call, earlier: Part) -> Iterator[Write]:
    operands = call.operands
    match call.program:
        case "cat" | "echo" | "printf" if not part.piped:
            appends = any(">>" in arrow for arrow, _ in part.redirects)
            for path in part.files_written[:1]:
                yield Write(path, _printed(part, call), is_whole=not appends)
        case "tee":
            text = part.document or (_printed(earlier, call_of(earlier)) if part.piped else "")
            for path in operands if text else ():
                yield Write(path, text, is_whole="-a" not in call.arguments)
        case "sed" | "perl":
            yield from (_edit(path, e) for path in edited_in_place(call) for e in scripts_of(call))
        case "python" if OPENS_TO_WRITE.search(code := part.document or " ".join(operands)):
            yield from map(Write, _QUOTED_FILE.findall(code)[:1])
        case "rm" | "mv" | "touch":
            yield from map(Write, operands)
        case "cp":
            yield from map(Write, operands[-1:])


def _printed(part: Part, call: Call) -> str:
    if call.program not in ("echo", "printf"):
        return part.document if call.program == "cat" else ""
    text = " ".join(each for each in call.arguments if each not in ("-e", "-n"))
    return text if call.program == "echo" and "-e" not in call.arguments else _unescaped(text)


def _edit(path: str, script: str) -> Write:
    if inserted := _INSERTION.fullmatch(script):
        return Write(path, _unescaped(inserted[1]))
    # A lone word that is swapped for another may be a password, with no label to show it.
    if (swap := _SUBSTITUTION.search(script[:2000])) and re.search(r"[\s=(]", swap[3]):
        return Write(path, _unescaped(swap[3]), _unescaped(swap[2]))
    return Write(path)


def _unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", lambda e: {"n": "\n", "t": "\t"}.get(e[1], e[1]), text)
