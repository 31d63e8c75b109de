"""Git's configuration, read as git reads it. A desktop client's PATH may have no `git` to ask."""

import os
import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from reflexion.text.regex import regex

MAX_BYTES, MAX_INCLUDE_DEPTH = 2**20, 3

Entry = tuple[str, str, str, str]
"""A section, its subsection, a key and its value."""

_ITEM = regex(
    r"""[#;][^\n]*+
    | \[ (?P<section>[\w-]++) (?: \.(?P<dotted>[\w.-]++) | [ \t]++"(?P<sub>(?:[^"\\\n]|\\.)*+)" )?\]
    | (?P<key>[A-Za-z][\w-]*+) [ \t]*+
      (?: = (?P<value> (?: [^"\\#;\n] | \\[\s\S] | "(?:[^"\\\n]|\\[\s\S])*+"? )*+ ) )?""",
    re.VERBOSE,
)
_QUOTING = regex(r'"|\\\n|\\(.)')


def configuration(git: Path, checkouts: tuple[Path, ...]) -> list[Entry]:
    """The system's, the user's, then the repository's. No file of a checkout is ever included."""
    env, home = os.environ, os.path.expanduser("~")
    system = env.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")
    users = [f"{env.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config", f"{home}/.gitconfig"]
    files = [] if env.get("GIT_CONFIG_NOSYSTEM") else [system]
    files += [env["GIT_CONFIG_GLOBAL"]] if "GIT_CONFIG_GLOBAL" in env else users

    def expanded(file: Path | str, depth: int) -> Iterator[Entry]:
        for entry in entries(file):
            section, condition, key, value = entry
            is_wanted = section == "include" or (
                section == "includeif" and _holds(condition, Path(file), git)
            )
            if not (is_wanted and key == "path" and depth < MAX_INCLUDE_DEPTH):
                yield entry
                continue
            other = Path(os.path.realpath(Path(file).parent / _at_home(value)))
            if other.is_relative_to(git) or not any(map(other.is_relative_to, checkouts)):
                yield from expanded(other, depth + 1)

    return [entry for file in (*files, f"{git}/config") for entry in expanded(file, 0)]


def entries(file: Path | str) -> tuple[Entry, ...]:
    return _parsed(text_of(file))


@lru_cache(maxsize=16)  # Every call reads the same few files.
def _parsed(text: str) -> tuple[Entry, ...]:
    section = subsection = ""
    found = []
    for item in _ITEM.finditer(text):
        if item["section"]:
            section = item["section"].lower()
            subsection = _unquoted(item["sub"] or (item["dotted"] or "").lower())
        elif item["key"]:
            value = _unquoted((item["value"] or "").strip())
            found.append((section, subsection, item["key"].lower(), value))
    return tuple(found)


def rewritten(url: str, config: list[Entry]) -> str:
    """The URL as the longest `insteadOf` that fits it rewrites it."""
    rules = [
        (prefix, base)
        for section, base, key, prefix in config
        if (section, key) == ("url", "insteadof") and url.startswith(prefix)
    ]
    prefix, base = max(rules, key=lambda rule: len(rule[0]), default=("", ""))
    return base + url.removeprefix(prefix)


def text_of(file: Path | str, limit: int = MAX_BYTES) -> str:
    """A file's text. It is empty if unreadable, and for a pipe, which would block."""
    try:
        if not stat.S_ISREG((status := os.stat(file)).st_mode):
            return ""
        with open(file, "rb", buffering=0) as stream:
            data = stream.read(min(status.st_size, limit))
    except (OSError, ValueError):
        return ""
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\0", "")


def _holds(condition: str, file: Path, git: Path) -> bool:
    kind, _, pattern = condition.partition(":")
    if kind not in ("gitdir", "gitdir/i"):
        return False
    ending = "/*" if pattern.endswith("/") else ""
    path = file.parent / pattern if pattern.startswith("./") else Path(_at_home(pattern))
    whole = Path(os.path.realpath(path)) if path.is_absolute() else "*" / path
    fold = str.lower if kind == "gitdir/i" else str
    glob = fold(whole.as_posix().replace("**/", "*") + ending)
    return fnmatchcase(fold(git.as_posix()), glob)


def _at_home(path: str) -> str:
    return f"{Path.home()}{path[1:]}" if path.startswith("~/") else path


def _unquoted(text: str) -> str:
    return _QUOTING.sub(lambda found: found[1] or "", text)
