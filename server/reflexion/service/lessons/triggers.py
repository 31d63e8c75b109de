"""A rule's `before`: the beginnings of commands, and the globs of paths, at which it comes up."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from reflexion.service.base.arguments import Label, as_list
from reflexion.terminal.commands.acts import Act
from reflexion.terminal.commands.calls import Call, call_of, split
from reflexion.terminal.commands.jobs import is_script_runner
from reflexion.text.regex import regex

MOST_TRIGGERS = 20

_WRAPPED = regex(r"`(.*)`|(?:Bash|Edit|Write)\((.*?)(?:[: ]\*)?\)|\$ (.*)")
"""As code, as one of Claude Code's permission rules, or after a prompt."""
_RUN = {"run", "run-script"}
_NAME = regex(r"[^/\\*.{]++")
_CHOICE = regex(r"\{([^{}]*+)\}")


def read_trigger(given: str) -> str:
    text = given.strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = "".join(wrapped.groups("")).strip()
    if len(parts := split(text)) > 1 and not ("/" in text and " " not in text):
        raise ValueError("holds several commands. Give each by itself")
    if not (text.strip("/.") and parts[0].words):
        raise ValueError("names nothing. Give a command, such as `git push`, or a path's glob")
    return text


Triggers = Annotated[
    list[Annotated[Label, AfterValidator(read_trigger)]],
    Field(max_length=MOST_TRIGGERS),
    BeforeValidator(as_list),
]


def is_triggered(triggers: Sequence[str], acts: Sequence[Act], root: Path | None) -> bool:
    """Each trigger is tried both ways, since `./deploy.sh` names a command and a file."""
    return any(
        _runs(trigger, act.call) if act.call else act.file and _names(trigger, act.file, root)
        for act in acts
        for trigger in triggers
    )


def covered(triggers: Sequence[str], act: Act, root: Path | None) -> list[Path]:
    """Those of the files that an act reaches which a trigger names. A command's reads no disk."""
    globs = [each for each in triggers if " " not in each or "/" in each]
    files = act.reach() if globs and act.reach else ()
    return [file for file in files if any(_names(each, file, root) for each in globs)]


@lru_cache(maxsize=1024)
def _as_call(trigger: str) -> Call:
    return call_of(split(trigger)[0])


def _runs(trigger: str, call: Call) -> bool:
    """Its options may stand anywhere, and its other words come first among the call's."""
    wanted = _as_call(trigger)
    if call.wrappers and any(f"{each} ".startswith(f"{trigger} ") for each in call.wrappers):
        return True
    if not call.program or call.program != wanted.program or "--help" in call.arguments:
        return False
    options = [each for each in wanted.arguments if each.startswith("-")]
    words = [each for each in wanted.arguments if each not in (*options, "*")]
    arguments = list(call.arguments)
    if is_script_runner(call.program) and {*words} - _RUN:  # `npm test` is `npm run test`.
        words, arguments = ([e for e in each if e not in _RUN] for each in (words, arguments))
    for earlier, given in pairwise(["", *arguments]):
        may_be_a_value = earlier.startswith("-") and "=" not in earlier
        if words and fnmatchcase(given.removeprefix("./"), words[0].removeprefix("./")):
            del words[0]
        elif not (given.startswith(("-", "+")) or may_be_a_value):
            break
    lacks_sudo = "sudo" in wanted.wrappers and "sudo" not in call.wrappers
    return not (words or lacks_sudo) and all(_has_option(call, each) for each in options)


def _has_option(call: Call, option: str) -> bool:
    """`-rf` is also given by `-fr`, and by `-r -f`."""
    letters = "".join(each for each in call.arguments if re.fullmatch(r"-[A-Za-z]{1,4}", each))
    is_given = any(option in (each, each.partition("=")[0]) for each in call.arguments)
    return is_given or (not option.startswith("--") and {*option} <= {*letters})


def _names(trigger: str, file: Path, root: Path | None) -> bool:
    """`root` is the checkout's. A glob may also be a full path."""
    if _NAME.fullmatch(trigger):  # The command `docker` does not mean the folder `docker/`.
        return file.name == trigger
    path, inside = file.parts, root.parts if root else ("",)
    within = path[len(inside) :] if path[: len(inside)] == inside else ()
    return any(
        _begins_with(within, glob) or (trigger[0] in "/~" and _begins_with(path[1:], glob))
        for glob in _as_globs(trigger)
    )


@lru_cache(maxsize=1024)
def _as_globs(glob: str) -> list[list[str]]:
    """As in `.gitignore`: a name matches at any depth, and a folder holds all that is in it."""
    if choice := _CHOICE.search(glob) if glob.count(",") <= MOST_TRIGGERS else None:
        head, tail = glob[: choice.start()], glob[choice.end() :]
        return [each for middle in choice[1].split(",") for each in _as_globs(head + middle + tail)]
    glob = os.path.expanduser(glob).replace("\\", "/").rstrip("/")  # noqa: PTH111 (it never raises)
    # A folder may be named `[id]`, so brackets stand for themselves.
    names = [each.replace("[", "[[]") for each in glob.split("/") if each not in ("", ".")]
    return [names if "/" in glob else ["**", *names]] * bool(names)


def _begins_with(path: Sequence[str], glob: Sequence[str]) -> bool:
    reached = {0} if path else set()
    for name in glob:
        if name == "**" and reached:
            reached = {*range(min(reached), len(path) + 1)}
        elif reached:
            reached = {n + 1 for n in reached if n < len(path) and fnmatchcase(path[n], name)}
    return bool(reached)
