"""The parts of a command line, and the programs that they run, without wrappers such as `npx`.

shlex forgets what was quoted, so it cannot tell `grep '>' f` from `grep > f`.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from reflexion.terminal.commands.table import PROGRAMS
from reflexion.text.regex import regex

MOST_PARTS = 2000
PIPES = ("|", "|&")
TOKEN = regex(
    r"""(?P<comment>\#[^\n]*)
      | (?P<redirect>(?:\d|&|\*)?(?:>>|>\||>&|>|<<<|<<-?|<&|<)(?!\())
      | (?P<operator>&&|\|\||\|&|[<>]\(|[|;&\n()])
      | \\\n
      | (?P<word>(?:\$\((?:[^()]|\([^()]*+\))*+\)? | `[^`]*+`? | '[^']*+'? | "(?:[^"\\]|\\.)*+"?
                  | \\. | [^\s|&;()<>])++)""",
    re.VERBOSE | re.DOTALL,
)
QUOTING = regex(r"""'([^']*+)'?|"((?:[^"\\]|\\.)*+)"?|\\(\W)""", re.DOTALL)
SUBSTITUTION = regex(r"""^'[^']*+'|\$\((?!\()((?:[^()]|\([^()]*+\))*+)\)?|`([^`]*+)`?""")
NO_FILE = regex(r"/dev/(?:null|stdout|stderr|tty)|\$null|nul|\d|-", re.IGNORECASE)

DEEPEST = 4
END_CHARS = 300
OWN_TEST = "./test"
"""A project's `bin/test` or `script/test`, which is not the shell's `test`."""
KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"}
KEYWORDS |= {"and", "or", "not", "begin", "end"}
ASSIGNMENT = regex(r"[A-Za-z_]\w*+=")
DURATION = regex(r"[\d.]++[smhd]?")


@dataclass(slots=True)
class Part:
    """A simple command, and the operator that joins it to the one before."""

    operator: str = ""
    words: list[str] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)
    document: str = ""

    @property
    def piped(self) -> bool:
        return self.operator in PIPES

    @property
    def files_written(self) -> list[str]:
        targets = (unquote(target) for arrow, target in self.redirects if ">" in arrow)
        return [target for target in targets if not NO_FILE.fullmatch(target)]

    def substitutions(self) -> Iterator[str]:
        for word in self.words:
            for found in SUBSTITUTION.finditer(word) if "$(" in word or "`" in word else ():
                if inner := found[1] or found[2]:
                    yield inner


def split(command: str) -> list[Part]:
    """The parts in order, words still quoted. Malformed input gives a best guess, not an error."""
    parts = [Part()]
    awaited: list[tuple[Part, str]] = []
    arrow, at = "", 0
    while token := TOKEN.search(command, at):
        if len(parts) + len(awaited) > MOST_PARTS:
            # The rest is not read, so it counts as a program of which nothing is known.
            return [*parts, Part(";", ["eval", shlex.quote(command[at:])])]
        at = token.end()
        if token["redirect"]:
            arrow = token[0]
        elif token["operator"]:
            while token[0] == "\n" and awaited:
                part, delimiter = awaited.pop(0)
                part.document, at = _here_document(command, at, delimiter)
            if token[0] != "\n" or parts[-1].words or parts[-1].operator == ")":
                parts.append(Part(token[0]))
        elif token["word"] and arrow:
            parts[-1].redirects.append((arrow, token[0]))
            if arrow in ("<<", "<<-"):
                awaited.append((parts[-1], unquote(token[0])))
            arrow = ""
        elif token["word"]:
            parts[-1].words.append(token[0])
    return parts


def unquote(word: str) -> str:
    if "'" not in word and '"' not in word and "\\" not in word:
        return word
    return QUOTING.sub(lambda found: found[1] or found[2] or found[3] or "", word)


def _here_document(command: str, start: int, delimiter: str) -> tuple[str, int]:
    end = re.compile(rf"^\t*+{re.escape(delimiter)}$", re.MULTILINE).search(command, start)
    return (command[start : end.start()], end.end()) if end else (command[start:], len(command))


class Call(NamedTuple):
    """A program by its bare, lower-case name. It is empty where a part only redirects."""

    program: str
    arguments: tuple[str, ...]
    operator: str = ""
    writes_file: bool = False
    wrappers: tuple[str, ...] = ()

    @property
    def piped(self) -> bool:
        return self.operator in PIPES

    @property
    def operands(self) -> list[str]:
        return [each for each in self.arguments if each and not each.startswith("-")]

    @property
    def line(self) -> str:
        """The call as text, short enough for any pattern. Options are at one end or the other."""
        line = " ".join((self.program, *self.arguments))
        return line if len(line) <= 2 * END_CHARS else f"{line[:END_CHARS]} {line[-END_CHARS:]}"


@lru_cache(maxsize=128)  # One command is asked many questions.
def calls_of(command: str) -> list[Call]:
    """Every call in order, those inside `sh -c` and `$(...)` included."""
    calls = _calls(command, DEEPEST)
    read = list(islice(calls, MOST_PARTS))
    return [*read, Call("eval", ())] if next(calls, None) else read


def call_of(part: Part) -> Call:
    wrappers, words = _unwrapped([unquote(word) for word in part.words])
    program = _bare(words[0]) if words else ""
    return Call(program, tuple(words[1:]), part.operator, bool(part.files_written), wrappers)


def _calls(command: str, depth: int) -> Iterator[Call]:
    if depth < 0:
        yield Call("eval", (command,))
        return
    for part in split(command):
        for inner in part.substitutions():
            yield from _calls(inner, depth - 1)
        call = call_of(part)
        if script := script_of(call, part):
            if call.writes_file:
                yield Call("", (), writes_file=True)
            yield from _calls(script, depth - 1)
        elif call.program or call.writes_file:
            yield call


def script_of(call: Call, part: Part) -> str:
    if not PROGRAMS.has("shell", call.program):
        return ""
    for option, value in zip(call.arguments, call.arguments[1:], strict=False):
        if re.fullmatch(r"-[a-z]{0,4}c|--?command", option, re.IGNORECASE):
            return value
    return part.document


def _unwrapped(words: list[str]) -> tuple[tuple[str, ...], list[str]]:
    """The wrappers' names, and the words that they run."""
    at, wrappers = 0, list[str]()
    while at < len(words):
        program = _bare(words[at])
        pair = " ".join([program, *words[at + 1 : at + 2]])
        if words[at] in KEYWORDS or ASSIGNMENT.match(words[at]):
            at += 1
        elif pair in ("command -v", "command -V"):
            return (), ["which", *words[at + 2 :]]
        elif wrapper := next((name for name in (pair, program) if name in _wrappers()), None):
            wrappers.append(wrapper)
            at += len(wrapper.split())
            while at < len(words) and (words[at].startswith("-") or DURATION.fullmatch(words[at])):
                at += 2 if words[at] in _wrappers()[wrapper] else 1
        else:
            break
    return tuple(wrappers), words[at:]


@cache
def _wrappers() -> dict[str, list[str]]:
    """Each wrapper, with those of its options that take a value."""
    rows = PROGRAMS.sections["names"]["wrappers"]
    return {name: options.split() for names, options, *_ in rows for name in names.split("|")}


@lru_cache(maxsize=256)
def _bare(program: str) -> str:
    """`.venv/bin/python3.12` and `Python.exe` are `python`; `eslint@9` is `eslint`."""
    if re.fullmatch(r"[\w.][\w./-]*/test", program):
        return OWN_TEST
    name = program.replace("\\", "/").rpartition("/")[2].lower()
    name = re.sub(r"\.(?:exe|cmd|bat)$|(?<=.)@.*", "", name, flags=re.DOTALL)
    return re.sub(r"^(python|pip)[\d.]++$", r"\1", "python" if name == "py" else name)
