"""What a command line says that it writes, for when the files themselves cannot be read."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from reflexion.terminal.commands.calls import DEEPEST, Call, Part, call_of, script_of, split
from reflexion.text.regex import regex

_MAY_WRITE = regex(r">(?!&| ?/dev/null)|\b(?:tee|sed|perl|python[\d.]*|rm|mv|cp|touch|patch)\b")
_IN_PLACE = regex(r"-[a-zA-Z0]{0,3}i.*|--in-place.*")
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
    folder, parts = "", split(command) if _MAY_WRITE.search(command) else []
    for earlier, part in zip([Part(), *parts], parts, strict=False):
        call = call_of(part)
        if call.program in ("cd", "pushd"):
            folder = posixpath.join(folder, *call.arguments[:1])
            continue
        script = script_of(call, part) if depth else ""
        for write in (
            writes_of(script, depth - 1) if script else writes_of_part(part, call, earlier)
        ):
            if write.path and not re.search(r"[$`*~\0]", folder + write.path):
                yield write._replace(path=posixpath.join(folder, write.path))


def operands_of(call: Call) -> list[str]:
    return [each for each in call.arguments if each and not each.startswith("-")]


def scripts_of(call: Call) -> list[str]:
    """The arguments that tell sed, perl or the like what to change."""
    pairs = zip(call.arguments, call.arguments[1:], strict=False)
    scripts = [script for option, script in pairs if re.fullmatch(r"-[a-z]{0,3}e", option)]
    return scripts or operands_of(call)[:1]


def writes_of_part(part: Part, call: Call, earlier: Part) -> Iterator[Write]:
    operands = operands_of(call)
    match call.program:
        case "cat" | "echo" | "printf" if not part.piped:
            appends = any(">>" in arrow for arrow, _ in part.redirects)
            for path in part.files_written[:1]:
                yield Write(path, _printed(part, call), is_whole=not appends)
        case "tee":
            text = part.document or (_printed(earlier, call_of(earlier)) if part.piped else "")
            for path in operands if text else ():
                yield Write(path, text, is_whole="-a" not in call.arguments)
        case "sed" | "perl" if any(map(_IN_PLACE.fullmatch, call.arguments)):
            yield from _in_place(call, operands)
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


def _in_place(call: Call, operands: list[str]) -> Iterator[Write]:
    scripts = scripts_of(call)
    for path in (each for each in operands if each not in scripts):
        for script in scripts:
            if inserted := _INSERTION.fullmatch(script):
                yield Write(path, _unescaped(inserted[1]))
            # A lone word that is swapped for another may be a password, with no label to show it.
            elif (swap := _SUBSTITUTION.search(script[:2000])) and re.search(r"[\s=(]", swap[3]):
                yield Write(path, _unescaped(swap[3]), _unescaped(swap[2]))
            else:
                yield Write(path)


def _unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", lambda e: {"n": "\n", "t": "\t"}.get(e[1], e[1]), text)
