"""How two ways of running one job differ, as words that were added and words that were dropped."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import ASSIGNMENT, unquote
from reflexion.terminal.commands.jobs import (
    Step,
    is_path,
    is_presenting,
    is_selecting,
    takes_a_value,
)
from reflexion.terminal.commands.table import PROGRAMS


@dataclass(frozen=True)
class Difference:
    adds: list[str] = field(default_factory=list)
    """A `cd`, preludes, variables, a launcher, and options with their values, in that order."""
    drops: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.adds or self.drops)

    def is_applied_in(self, step: Step) -> bool:
        has_all = all(uses(step, each) for each in self.adds)
        # `pytest` begins `pytest -x`, so a launcher that was replaced counts only if it is whole.
        kept = (each for each in self.drops if not any(e.startswith(each) for e in self.adds))
        return has_all and not any(uses(step, each, with_value=False) for each in kept)


def difference_between(failed: Step, passed: Step) -> Difference:
    """How two steps differ in folder, variables, shell, launcher and options, not in targets."""
    adds = [] if passed.folder == failed.folder else [f"cd {passed.folder}"]
    had, has = _settings(failed), _settings(passed)
    adds += [each for key, each in has.items() if key not in had]
    still_set = {key.partition("=")[0] for key in has}
    drops = [each for key, each in had.items() if key.partition("=")[0] not in still_set]
    if passed.shell != failed.shell:
        adds += [f"{passed.shell} -c"] * bool(passed.shell)
        drops += [f"{failed.shell} -c"] * bool(failed.shell)
    drops += [each for each in _plain_wrappers(failed) if each not in passed.call.wrappers]
    # `npm test` is `npm run test`, but `bun test` is bun's own runner.
    filler = {"run"} if passed.call.program != "bun" or passed.job != "test" else set()
    if {*passed.launcher} - filler != {*failed.launcher} - filler:
        new, old = passed.launcher, failed.launcher
        # Another interpreter is as good for any other script.
        if new[-1] == old[-1] and is_path(new[-1]) and new[1:] and old[1:]:
            new, old = new[:-1], old[:-1]
        adds.append(" ".join(new))
        drops.append(" ".join(old))
    new_options, old_options = list(_options(passed, failed)), list(_options(failed, passed))
    adds += [each for each in new_options if each not in old_options]
    still_given = set(map(name_of, new_options))
    drops += [each for each in old_options if name_of(each) not in still_given]
    return Difference(adds, drops)


def quotes_added(failed: Step, passed: Step) -> Difference:
    had = {unquote(word).replace("\\", "") for word in failed.arguments}
    quoted = [e for e in passed.arguments if e not in failed.arguments and unquote(e) in had]
    return Difference(quoted, [unquote(each) for each in quoted])


def uses(step: Step, words: str, *, with_value: bool = True) -> bool:
    """Whether the step has these words of a difference."""
    if words.startswith("cd "):
        return step.folder == words[3:]
    if words.startswith("-") and not with_value:
        return name_of(words) in map(name_of, step.arguments)
    wholes = (*_settings(step), *step.arguments, *_plain_wrappers(step), f"{step.shell} -c")
    if words.removeprefix("export ") in wholes:
        return True
    if words.startswith("-"):
        return f" {words} " in f" {step.typed} "
    return f"{' '.join(step.launcher)} ".startswith(f"{words} ")


def name_of(option: str) -> str:
    """The name of an option or a variable, without its value."""
    return option.removeprefix("export ").partition("=")[0].partition(" ")[0]


def evades(failed: Step, passed: Step) -> bool:
    """Whether the second step skips what the first one checked."""
    had = {*_settings(failed), *failed.arguments}
    new = (unquote(word) for word in (*_settings(passed), *passed.arguments) if word not in had)
    return any(PROGRAMS.has("evades", f"{passed.job} {e.partition(' ')[0][:200]}") for e in new)


def files_run(step: Step) -> set[str]:
    """The script that a step runs and the paths that it is run on, from where its line began."""
    words = (word for word in (step.launcher[-1], *step.targets) if is_path(word))
    return {posixpath.normpath(posixpath.join(step.folder, unquote(word))) for word in words}


def _settings(step: Step) -> dict[str, str]:
    """Its preludes and variables as typed, under keys by which `export A=1` equals `A=1`."""
    return {each.removeprefix("export "): each for each in (*step.preludes, *step.variables)}


def _plain_wrappers(step: Step) -> list[str]:
    names = (each for each in step.call.wrappers if each not in ("env", "command", "exec"))
    return [each for each in names if PROGRAMS.has("plain_wrapper", each.partition(" ")[0])]


def _options(step: Step, other: Step) -> Iterator[str]:
    """A step's options with their values, except those that only choose tests or print more."""
    operands = {word for before, word in pairwise(["", *other.arguments]) if before[:1] != "-"}
    for word, after in pairwise([*step.arguments, ""]):
        if step.call.program == "make" and ASSIGNMENT.match(word):
            yield word
        elif word.startswith("-") and not (is_presenting(word) or is_selecting(name_of(word))):
            has_value = takes_a_value(word) and after and after[0] != "-" and after not in operands
            is_a_target = is_path(after) and not _takes_the_path(word, after, step, other)
            yield f"{word} {after}" if has_value and not is_a_target else word


def _takes_the_path(option: str, path: str, step: Step, other: Step) -> bool:
    """A path that came with a long option is its value, unless a check may be run on it."""
    if PROGRAMS.has("path_option", option) or PROGRAMS.has("setting_option", option):
        return True
    came_together = option.startswith("--") and not {option, path} & {*other.arguments}
    return came_together and not (step.purpose or programs.checks(step.call))
