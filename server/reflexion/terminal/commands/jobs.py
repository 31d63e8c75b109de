"""The steps of a command line, and the job that each one does."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import (
    ASSIGNMENT,
    DEEPEST,
    KEYWORDS,
    Call,
    Part,
    call_of,
    calls_of,
    script_of,
    split,
    unquote,
)
from reflexion.terminal.commands.place import Place
from reflexion.terminal.commands.table import PROGRAMS
from reflexion.text.causes import Cause, CauseKind
from reflexion.text.regex import regex

MOST_STEPS = 40
PURPOSES = ("tests", "lint", "types")

_SCRIPT = regex(r"\S+\.(?:py|[cm]?[jt]sx?|sh|rb|pl|php|jar|java)")
_BARE_SCRIPT = regex(r"[\w./-]*/[\w-]++")
_WORD = regex(r":?[a-z][\w:-]*+")
_COMPILES = regex(r"(cargo|go) (?:(build|check|run)|test|clippy|vet|nextest)\b")
_REFUSES = {"ignored by one of your .gitignore": "git add", "divergent branches": "git pull"}

is_selecting = partial(PROGRAMS.has, "selecting_option")
is_presenting = partial(PROGRAMS.has, "presenting_option")
is_script_runner = partial(PROGRAMS.has, "script_runner")


class Step(NamedTuple):
    """One program of a command line. Its words are as they were typed."""

    job: str
    call: Call
    typed: str
    """All its words, without redirections."""
    folder: str
    """From where the line began."""
    preludes: tuple[str, ...]
    """Such as an `export` earlier in the line."""
    variables: tuple[str, ...]
    launcher: tuple[str, ...]
    """The words that start the job, such as `uv run pytest`, without `timeout` and its like."""
    arguments: tuple[str, ...]
    shell: str = ""
    """The shell that the line started for it, as with `bash -c`."""
    is_inline: bool = False
    """Its program is in the line itself, as with `python -c`."""
    has_input: bool = False
    """It read a pipe, a file or a here-document."""

    @property
    def text(self) -> str:
        way = [] if self.folder == "." else [f"cd {self.folder}"]
        return " && ".join([*way, *self.preludes, self.typed])

    @property
    def purpose(self) -> str | None:
        """What other jobs could do in its place."""
        return purpose_of(self.job)

    @property
    def compiler(self) -> str | None:
        """The tool, if the job begins by compiling the project."""
        return (found := _COMPILES.match(self.job)) and found[1]

    @property
    def compiles_no_tests(self) -> bool:
        """Whether it compiles no tests, so that any job of its compiler covers as much."""
        found = _COMPILES.match(self.job)
        return bool(found and found[2]) and not any(e.startswith("--") for e in self.arguments)

    @property
    def targets(self) -> set[str]:
        """What it is run on: files, packages, and the tests that it selects."""
        pairs = pairwise(self.launcher)
        found = {value for flag, value in pairs if PROGRAMS.has("place_option", flag)}
        before = ""
        for word in map(unquote, self.arguments):
            flag, _, value = word.partition("=")
            is_a_value = takes_a_value(before) and not is_path(word)
            is_a_value |= PROGRAMS.has("setting_option", before)
            if is_selecting(flag):
                found.add(value)
            elif word[:1] != "-" and not (is_a_value or ASSIGNMENT.match(word)):
                found.add(word.removeprefix("./").removesuffix("...").rstrip("/"))
            before = word
        return found - {"", "."}

    @property
    def installs_the_project(self) -> bool:
        """Whether it installs the whole project, and not a package that it names."""
        operands = (each for each in self.arguments if not each.startswith("-"))
        names_a_package = any(
            not re.fullmatch(r"\.(?:\[.*\])?|\S+\.txt", unquote(e)) for e in operands
        )
        return self.does("installs") and (self.job == "venv" or not names_a_package)

    def does(self, role: str) -> bool:
        return programs.does(role, self.call)


def purpose_of(job: str) -> str | None:
    return next((name for name in PURPOSES if PROGRAMS.has(name, job)), None)


@lru_cache(maxsize=256)
def steps_of(command: str, depth: int = DEEPEST) -> tuple[Step, ...]:
    """The steps of a command in order, without filters that only present their output."""
    steps: list[Step] = []
    place, preludes = Place(), tuple[str, ...]()
    for part in split(command)[:MOST_STEPS]:
        call = call_of(part)
        if place.follow(part, call):
            continue
        folder = posixpath.normpath(place.folder)
        if programs.does("preludes", call) and not is_only_prelude(command):
            preludes += (" ".join(part.words),)
        elif depth and (script := script_of(call, part)):
            outer = (*preludes, *(f"export {e}" for e in takewhile(ASSIGNMENT.match, part.words)))
            for each in steps_of(script, depth - 1):
                inner = posixpath.normpath(posixpath.join(folder, each.folder))
                shell = " ".join([*call.wrappers, call.program])
                steps += [each._replace(folder=inner, shell=shell, preludes=outer + each.preludes)]
        elif call.program and not programs.filters(call):
            steps.append(_step(part, call, folder, preludes))
    return tuple(steps)


def is_only_prelude(command: str) -> bool:
    """Such as a lone `export`, which holds for later commands where one shell runs them all."""
    calls = calls_of(command)
    return bool(calls) and all(programs.does("preludes", call) for call in calls)


def culprit(steps: Sequence[Step], cause: Cause) -> Step | None:
    """The step that most likely failed: one that the cause names, or else the last real work."""
    if re.search(r"\bcd:", cause.scene):  # The shell was not where its agent thought.
        return None
    headline = cause.scene.partition("\n")[0]
    kinds = ("types", "formatting", "compiling")
    speakers = [kind for kind in kinds if PROGRAMS.has(f"said_by_{kind}", headline)]
    is_about_a_word = cause.stage == 0 or cause.kind is CauseKind.FILE
    suspects = (
        [each for each in steps if cause.stage == 0 and _has_the_name(each, cause.name)],
        [each for each in steps if _is_the_script_that_says(each, headline)],
        [each for each in steps if is_about_a_word and _has_a_path_in(each, headline)][:1],
        [each for each in steps if programs.builds(each.call) and _has_a_path_in(each, headline)],
        [each for each in steps if each.job == _REFUSES.get(cause.name)],
        [each for each in steps if any(PROGRAMS.has(kind, each.job) for kind in speakers)],
        [each for each in steps if each.purpose == "lint" and cause.kind is CauseKind.LINT],
        [each for each in steps if each.purpose and not programs.looks(each.call)],
        [each for each in steps if not programs.looks(each.call) and each.job != "rm"],
        [each for each in steps if each.job not in ("echo", "true")],
    )
    return next((each[-1] for each in suspects if each), None)


def causes_of_the_work(steps: Sequence[Step], causes: Sequence[Cause]) -> Sequence[Cause]:
    """Without what a step that only looked complained of, as `ls` may in `ls .venv; pytest`."""
    if len(causes) < 2 or len(steps) < 2:
        return causes
    blamed = ((each, culprit(steps, each)) for each in causes)
    return [each for each, step in blamed if not (step and programs.looks(step.call))] or causes


def takes_a_value(word: str) -> bool:
    is_flag = word.startswith("-") and "=" not in word and not word.startswith("--no-")
    return is_flag and not (is_presenting(word) or is_selecting(word))


def is_path(word: str) -> bool:
    return bool(re.search(r"/|\.[a-z]{1,4}\b|\s", word))


def is_named(word: str, text: str) -> bool:
    """Whether the text has the word on its own. An option counts whatever its value."""
    word = unquote(word).partition("=")[0] if word.startswith("-") else unquote(word)
    spellings = (
        f"{re.escape(word)}|-- '?{word[-1]}" if re.fullmatch(r"-\w++", word) else re.escape(word)
    )
    return 1 < len(word) < 200 and bool(re.search(rf"(?<![\w/.-])(?:{spellings})(?![\w/-])", text))


def _has_the_name(step: Step, name: str) -> bool:
    return step.call.program == name or is_named(name, step.text)


def _is_the_script_that_says(step: Step, line: str) -> bool:
    return "/" in step.launcher[-1] and line.startswith(f"{step.launcher[-1]}: ")


def _has_a_path_in(step: Step, text: str) -> bool:
    return any(is_path(each) and is_named(each, text) for each in step.arguments[:MOST_STEPS])


def _step(part: Part, call: Call, folder: str, preludes: tuple[str, ...]) -> Step:
    start = max(len(part.words) - len(call.arguments), 1)
    before, rest = part.words[:start], part.words[start:]
    job, used = _job(call)
    words = [word for word in before if not (ASSIGNMENT.match(word) or word in KEYWORDS)]
    runner = [*dropwhile(partial(PROGRAMS.has, "plain_wrapper"), words[:-1]), *words[-1:]]
    return Step(
        job=job,
        call=call,
        typed=" ".join(dropwhile(KEYWORDS.__contains__, part.words)),
        folder=folder,
        preludes=preludes,
        variables=tuple(filter(ASSIGNMENT.match, before)),
        launcher=(*runner, *rest[:used]),
        arguments=(*rest[used:], *filter(None, [part.document])),
        is_inline=PROGRAMS.has("interpreter", call.program) and not used,
        has_input=part.piped or any("<" in arrow for arrow, _ in part.redirects),
    )


def _job(call: Call) -> tuple[str, int]:
    """A call's job, and how many of its arguments it took to tell."""
    words = call.arguments
    program, used = _program(call)
    runs_scripts = is_script_runner(program)
    name = [] if runs_scripts else [program.replace("-compose", " compose")]
    wanted = int(runs_scripts or PROGRAMS.has("one_subcommand", program))
    wanted += 2 * PROGRAMS.has("two_subcommands", program)
    for at, word in list(enumerate(words))[used : used + 8]:
        is_filler = word in ("clean", "all") or (
            word == "run" and (runs_scripts or program == "mise")
        )
        is_value = at > 0 and (words[at - 1] == "-c" or PROGRAMS.has("place_option", words[at - 1]))
        if wanted and _WORD.fullmatch(word) and not is_filler and not is_value:
            name.append(word)
            wanted, used = wanted - (word != "compose"), at + 1
    return " ".join(name) or program, used


def _program(call: Call) -> tuple[str, int]:
    """A call's program, or an interpreter's script, and how many arguments name it."""
    aliases = PROGRAMS.sections["names"]["aliases"]
    program = next((same for name, same, *_ in aliases if name == call.program), call.program)
    words = call.arguments
    if PROGRAMS.has("job_option", job := " ".join([program, *words[:1]])):
        return job, 1
    if program in ("bun", "deno", "uv") or PROGRAMS.has("interpreter", program):
        at = len(list(takewhile(lambda word: word[:1] == "-" or word == "run", words)))
        script = "".join(words[at : at + 1])
        # After an option, a word like `bin/test` may be its value, as in `perl -e s/a/b/g`.
        if _SCRIPT.fullmatch(script) or (at == 0 and _BARE_SCRIPT.fullmatch(script)):
            return posixpath.basename(script).lower(), at + 1
    return ("pip", 1) if program == "uv" and words[:1] == ("pip",) else (program, 0)
