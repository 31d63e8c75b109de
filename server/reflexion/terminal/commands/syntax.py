"""Split a command line into simple commands.

shlex forgets what was quoted, so it cannot tell `grep '>' f` from `grep > f`.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

MOST_PARTS = 2000
PIPES = ("|", "|&")
TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?P<redirect>(?:\d|&|\*)?(?:>>|>\||>&|>|<<<|<<-?|<&|<)(?!\())
      | (?P<operator>&&|\|\||\|&|[<>]\(|[|;&\n()])
      | \\\n
      | (?P<word>(?:\$\((?:[^()]|\([^()]*+\))*+\)? | `[^`]*+`? | '[^']*+'? | "(?:[^"\\]|\\.)*+"?
                  | \\. | [^\s|&;()<>])++)""",
    re.VERBOSE | re.DOTALL,
)
QUOTING = re.compile(r"""'([^']*+)'?|"((?:[^"\\]|\\.)*+)"?|\\(\W)""", re.DOTALL)
SUBSTITUTION = re.compile(r"""^'[^']*+'|\$\((?!\()((?:[^()]|\([^()]*+\))*+)\)?|`([^`]*+)`?""")
NO_FILE = re.compile(r"/dev/(?:null|stdout|stderr|tty)|\$null|nul|\d|-", re.IGNORECASE)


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
