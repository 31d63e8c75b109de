"""What a command is for, and how two ways of running one job differ."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import dropwhile, pairwise, takewhile

from reflexion.terminal.commands import programs
from reflexion.terminal.commands.calls import (
    ASSIGNMENT,
    KEYWORDS,
    OWN_TEST,
    Call,
    Part,
    call_of,
    calls_of,
    script_of,
    split,
    unquote,
)
from reflexion.text.causes import Cause, CauseKind

MOST_STEPS = 40
INTERPRETERS = {"python", "node", "tsx", "ts-node", "ruby", "perl", "php", "java"}
INTERPRETERS |= {"sh", "bash", "zsh"}
SCRIPT_RUNNERS = {"npm", "pnpm", "yarn", "bun", "turbo"}
"""They run a package's scripts, so that `npm test` and `pnpm run test` are one job."""
SAME_PROGRAM = {
    "gradlew": "gradle",
    "mvnw": "mvn",
    "py.test": "pytest",
    "cc": "gcc",
    "gmake": "make",
    "sphinx-build": "sphinx",
    OWN_TEST: "test",
}
PLACE_OPTIONS = ("-C", "-f", "-F", "-pl", "-w", "--filter", "--prefix", "--workspace", "--cwd")
SUBCOMMANDS = {"gh": 2, "aws": 2, "gcloud": 2, "az": 2} | dict.fromkeys(
    """git go cargo make just task mise rake gradle mvn docker docker-compose podman kubectl helm
    uv pip poetry conda dotnet deno swift ruff biome golangci-lint playwright prisma terraform brew
    apt apt-get manage.py django-admin rails""".split(),  # noqa: SIM905
    1,
)
"""How many words after each program still say what it is to do."""

_SCRIPT = re.compile(r"\S+\.(?:py|[cm]?[jt]sx?|sh|rb|pl|php|jar|java)")
_BARE_SCRIPT = re.compile(r"[\w./-]*/[\w-]++")
_WORD = re.compile(r":?[a-z][\w:-]*+")
_NO_RUNNER = re.compile(r"time|timeout|nice|nohup|stdbuf|env|exec|command|rtk|[\d.]++[smh]?")
# These change only how much is said, or when it stops.
_PRESENTS = re.compile(
    r"-[vqxs]{1,3}|-r[a-zA-Z]|--|--?(?:verbos\w+|quiet|silent|(?:no-)?colou?r|no-header|tb|failfast"
    r"|maxfail|bail|reporter|nocapture|durations|disable-warnings|count|no-pager)(?:=\S*)?"
)
_TAKES_A_PATH = re.compile(r"-[cILp]|-cp|--?[a-z-]*(?:path|dir|config|file|project|settings)")
_SELECTS = re.compile(
    r"-[kmt]|-g|--?run|--(?:grep|filter|tests?|testNamePattern|package|lf)|-Dtest"
)
_EVADES = re.compile(
    r"--no-verify|--(?:skip|ignore|deselect|exclude|disable|new-from)(?!-scripts|-warnings|-gpu)\S*"
    r"|--exit-zero|--passWithNoTests|--issues-exit-code\S*|--collect-?only|--co|--dry-run|-short"
    r"|--no-(?:check|run)|--transpile-only|--help|--version|-Wno-\S+|--no-gpg-sign"
    r"|-D(?>\S*?[Ss]kip)\S*|(?>\w*?SKIP)\w*+=\S*|HUSKY=0|LEFTHOOK=0|not|(?>.*?hooksPath=).*"
)
_EVADES_IN = {"git commit": "-n", "git branch": "-D", "gradle build": "-x"}
_REFUSES = {"ignored by one of your .gitignore": "git add", "divergent branches": "git pull"}
_PURPOSES = {
    "tests": re.compile(r"(?i)test|spec\b|jest|mocha|tox|nox|^make check$"),
    "lint": re.compile(r"lint|clippy|flake8|ruff check|staticcheck"),
    "types": re.compile(r"type-?check|tsc|mypy|pyright|^check(?:[:-]types)?$"),
}
_COMPILES = re.compile(r"(cargo|go) (?:(build|check|run)|test|clippy|vet|nextest)\b")
# Whose words an error's first line is in, and the jobs that speak so.
_SPEAKERS = {
    re.compile(r"error TS\d|\.pyi?:[\d:]++ error: "): _PURPOSES["types"],
    re.compile(r"reformat|Prettier|^Diff in |incorrectly sorted"): re.compile(
        r"fmt|format|black|prettier|isort"
    ),
    re.compile(r"\.(?:[ch]|cc|[ch]pp|java):[\d:]++ (?:fatal )?error|undefined reference|ld: "): (
        re.compile(r"^(?:gcc|g\+\+|clang|javac|make$|ninja|cmake)")
    ),
}


@dataclass(frozen=True)
class Difference:
    """What one way of running a job has that another lacked, and the other way round."""

    adds: Sequence[str] = ()
    drops: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.adds or self.drops)


@dataclass(frozen=True)
class Step:
    """One program of a command line. Its words are as they were typed."""

    job: str
    call: Call
    folder: str
    """From where the line began."""
    preludes: tuple[str, ...]
    """Such as an `export` earlier in the line."""
    variables: tuple[str, ...]
    launcher: tuple[str, ...]
    """The words that start the job, such as `uv run pytest`."""
    arguments: tuple[str, ...]
    is_inline: bool = False
    """Its program is in the line itself, as with `python -c`."""

    @property
    def text(self) -> str:
        words = " ".join((*self.variables, *self.launcher, *self.arguments))
        way = [] if self.folder == "." else [f"cd {self.folder}"]
        return " && ".join([*way, *self.preludes, words])

    @property
    def purpose(self) -> str | None:
        """What other jobs could do in its place."""
        return next((name for name, job in _PURPOSES.items() if job.search(self.job)), None)

    @property
    def compiler(self) -> str | None:
        """The tool, if the job begins by compiling the project."""
        return (found := _COMPILES.match(self.job)) and found[1]

    @property
    def compiles_no_tests(self) -> bool:
        """So that any job of its compiler compiles at least as much."""
        found = _COMPILES.match(self.job)
        return bool(found and found[2]) and not any(e.startswith("--") for e in self.arguments)

    @property
    def targets(self) -> set[str]:
        """What it is run on: files, packages, and the tests that it selects."""
        found = {value for flag, value in pairwise(self.launcher) if flag in PLACE_OPTIONS}
        before = ""
        for word in map(unquote, self.arguments):
            flag, _, value = word.partition("=")
            if _SELECTS.fullmatch(flag):
                found.add(value)
            elif word[:1] != "-" and not (_takes_a_value(before) and not _is_path(word)):
                found.add(word.removeprefix("./").removesuffix("...").rstrip("/"))
            before = word
        return found - {"", "."}

    @property
    def sets_up(self) -> bool:
        call = self.call
        readies = programs.readies(call) or programs.is_prelude(call)
        return self.provides or programs.formats(call) or readies

    @property
    def provides(self) -> bool:
        """Whether it installs or builds."""
        return programs.installs(self.call) or programs.builds(self.call)

    def evades(self, failed: "Step") -> bool:
        """Whether it skips what the failed step checked, or overrules a refusal at others' cost."""
        had = {*failed.variables, *failed.arguments}
        new = [unquote(word) for word in (*self.variables, *self.arguments) if word not in had]
        is_forced = self.job == "git push" and any(w.startswith(("-f", "--force")) for w in new)
        skips = _EVADES_IN.get(self.job) in new
        return is_forced or skips or any(_EVADES.fullmatch(word.partition(" ")[0]) for word in new)

    def differs_from(self, failed: "Step", *, named: str) -> Difference:
        """In its folder, variables, runner and flags. What it drops counts if `named` has it."""
        adds = [] if self.folder == failed.folder else [f"cd {self.folder}"]
        adds += [each for each in self.preludes if each not in failed.preludes]
        adds += [each for each in self.variables if each not in failed.variables]
        gone = [word if word not in self.arguments else "" for word in failed.arguments]
        drops = [
            word
            for before, word in pairwise(["", *gone])
            if _is_in(word, named) and not (_takes_a_value(before) and _is_in(before, named))
        ]
        if not adds and not set(failed.variables) <= set(self.variables):
            drops += [each for each in failed.variables if each not in self.variables]
        if {*self.launcher, "run"} != {*failed.launcher, "run"}:
            new, old = self.launcher, failed.launcher
            # Another interpreter is as good for any other script.
            if new[-1] == old[-1] and re.search(r"[./]", new[-1]) and new[1:] and old[1:]:
                new, old = new[:-1], old[:-1]
            adds.append(" ".join(new))
            drops.insert(0, " ".join(old))
        return Difference([*adds, *self._new_arguments(failed, replacing=drops)], drops)

    def only_presents_otherwise(self, other: "Step") -> bool:
        """Whether the two are one command, but for how much each says."""
        mine, theirs = (
            replace(step, arguments=tuple(e for e in step.arguments if not _PRESENTS.fullmatch(e)))
            for step in (self, other)
        )
        return mine.text == theirs.text

    def quotes_added_to(self, failed: "Step") -> Difference:
        had = failed.arguments
        quoted = [word for word in self.arguments if word not in had and unquote(word) in had]
        return Difference(quoted, [unquote(each) for each in quoted])

    def has(self, difference: Difference) -> bool:
        """Whether it is run that way already. A variable's value may have been redacted."""
        text = f" cd {self.folder} {self.text} "
        adds = (f" {each.removeprefix('export ')} " for each in difference.adds)
        wanted = (re.sub(r"\S?\[REDACTED\].*|TEMP_PATH.*", "", each) for each in adds)
        if difference.adds:
            return all(each in text for each in wanted)
        return not any(map(self.uses, difference.drops))

    def uses(self, words: str) -> bool:
        """A flag counts whatever its value."""
        if words.startswith("-"):
            return words.partition("=")[0] in {each.partition("=")[0] for each in self.arguments}
        return f" {words} " in f" {self.text} "

    def _new_arguments(self, failed: "Step", *, replacing: Sequence[str]) -> Iterator[str]:
        new = [word if word not in failed.arguments else "" for word in self.arguments]
        replaces_a_word = any(each in failed.arguments and each[0] != "-" for each in replacing)
        for before, word, after in zip(["", *new], new, [*new[1:], ""], strict=False):
            is_a_setting = self.call.program == "make" and ASSIGNMENT.match(word)
            if word.startswith("-"):
                if not (_PRESENTS.fullmatch(word) or _SELECTS.fullmatch(word.partition("=")[0])):
                    has_value = after and after[0] not in "-\"'" and "=" not in word
                    is_a_target = _is_path(after) and not _TAKES_A_PATH.fullmatch(word)
                    yield f"{word} {after}" if has_value and not is_a_target else word
            elif is_a_setting or (word and replaces_a_word and not before.startswith("-")):
                yield word


@lru_cache(maxsize=256)
def steps_of(command: str) -> tuple[Step, ...]:
    """In order, without the filters that only present their output."""
    steps: list[Step] = []
    folder, preludes = ".", tuple[str, ...]()
    for part in split(command)[:MOST_STEPS]:
        call = call_of(part)
        if call.program in ("cd", "pushd"):
            folder = posixpath.normpath(posixpath.join(folder, *call.arguments[:1]))
        elif programs.is_prelude(call) and not is_only_prelude(command):
            preludes += (" ".join(part.words),)
        elif script := script_of(call, part):
            inner = steps_of(script)
            steps += (
                replace(each, folder=posixpath.normpath(f"{folder}/{each.folder}"))
                for each in inner
            )
        elif call.program and not (call.piped and programs.shows_text(call)):
            steps.append(_step(part, call, folder, preludes))
    return tuple(steps)


def is_only_prelude(command: str) -> bool:
    """Such as a lone `export`, which holds for later commands where one shell runs them all."""
    calls = calls_of(command)
    return bool(calls) and all(map(programs.is_prelude, calls))


def culprit(steps: Sequence[Step], cause: Cause) -> Step | None:
    """The step that most likely failed: one that the cause names, or else the last real work."""
    if re.search(r"\bcd:", cause.scene):  # The shell was not where its agent thought.
        return None
    headline = cause.scene.partition("\n")[0]
    speakers = [jobs for words, jobs in _SPEAKERS.items() if words.search(headline)]
    suspects = (
        [each for each in steps if cause.stage == 0 and _is_in(cause.name, each.text)],
        [each for each in steps if each.job == _REFUSES.get(cause.name)],
        [each for each in steps if any(jobs.search(each.job) for jobs in speakers)],
        [each for each in steps if each.purpose == "lint" and cause.kind is CauseKind.LINT],
        [each for each in steps if each.purpose and not programs.looks(each.call)],
        [each for each in steps if not programs.looks(each.call) and each.job != "rm"],
        [each for each in steps if each.job not in ("echo", "true")],
    )
    return next((each[-1] for each in suspects if each), None)


def _step(part: Part, call: Call, folder: str, preludes: tuple[str, ...]) -> Step:
    start = max(len(part.words) - len(call.arguments), 1)
    before, typed = part.words[:start], part.words[start:]
    job, used = _job(call)
    is_inline = call.program in INTERPRETERS and not used
    words = [word for word in before if not (ASSIGNMENT.match(word) or word in KEYWORDS)]
    runner = [*dropwhile(_NO_RUNNER.fullmatch, words[:-1]), *words[-1:]]
    return Step(
        job=job,
        call=call,
        folder=folder,
        preludes=preludes,
        variables=tuple(filter(ASSIGNMENT.match, before)),
        launcher=(*runner, *typed[:used]),
        arguments=(*typed[used:], *filter(None, [part.document])),
        is_inline=is_inline,
    )


def _job(call: Call) -> tuple[str, int]:
    """Its name, and how many of the call's arguments it took to tell."""
    words = call.arguments
    program, used = _program(call)
    name = [] if program in SCRIPT_RUNNERS else [program.replace("-compose", " compose")]
    wanted = SUBCOMMANDS.get(program, int(program in SCRIPT_RUNNERS))
    for at, word in list(enumerate(words))[used : used + 8]:
        is_filler = word in ("clean", "all") or (
            word == "run" and program in (*SCRIPT_RUNNERS, "mise")
        )
        is_value = at > 0 and words[at - 1] in (*PLACE_OPTIONS, "-c")
        if wanted and _WORD.fullmatch(word) and not is_filler and not is_value:
            name.append(word)
            wanted, used = wanted - (word != "compose"), at + 1
    return " ".join(name) or program, used


def _program(call: Call) -> tuple[str, int]:
    """For an interpreter, that is its script. The number is of the arguments that name it."""
    program, words = SAME_PROGRAM.get(call.program, call.program), call.arguments
    if program in (*INTERPRETERS, "bun", "deno", "uv"):
        at = len(list(takewhile(lambda word: word[:1] == "-" or word == "run", words)))
        script = "".join(words[at : at + 1])
        # After an option, a word like `bin/test` may be its value, as in `perl -e s/a/b/g`.
        if _SCRIPT.fullmatch(script) or (at == 0 and _BARE_SCRIPT.fullmatch(script)):
            return posixpath.basename(script).lower(), at + 1
    return ("pip", 1) if program == "uv" and words[:1] == ("pip",) else (program, 0)


def _takes_a_value(word: str) -> bool:
    is_flag = word.startswith("-") and "=" not in word
    return is_flag and not (_PRESENTS.fullmatch(word) or _SELECTS.fullmatch(word))


def _is_path(word: str) -> bool:
    return bool(re.search(r"/|\.[a-z]{1,4}\b|\s", word))


def _is_in(word: str, text: str) -> bool:
    word = unquote(word).partition("=")[0] if word.startswith("-") else unquote(word)
    spellings = (
        f"{re.escape(word)}|-- '?{word[-1]}" if re.fullmatch(r"-\w++", word) else re.escape(word)
    )
    return 1 < len(word) < 200 and bool(re.search(rf"(?<![\w/.-])(?:{spellings})(?![\w/-])", text))
