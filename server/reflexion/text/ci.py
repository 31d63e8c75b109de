"""Reads the logs of GitHub Actions, GitLab, Jenkins and Docker as what the failed tool printed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from reflexion.text.clean import clean, plain
from reflexion.text.lines import LINE_CHARS, is_epilogue, severity
from reflexion.text.regex import regex
from reflexion.text.shorten import around_failures, clip

STEP_CHARS = 7000
"""What is kept of a step. It is less than a stored error may hold, since redaction can add text."""
HEADING = "[Failed step: "

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d:\d\d"
# Only a runner writes these: GitHub, also through `gh run view`; GitLab; Jenkins; `docker logs`.
_RUNNERS_STAMP = regex(
    rf"(?m)^(?:[^\t\n]{{0,300}}+\t[^\t\n]{{0,300}}+\t\ufeff?{_DATE}T[\d:.]++Z(?: |$)"
    rf"|\ufeff?{_DATE}T{_TIME}\.(?:\d{{6}}Z [\da-f]{{2}}[OE][ +]?|\d{{7,9}}Z(?: |$))"
    rf"|\[{_DATE}T{_TIME}\.\d{{3}}Z\](?: |$))"
)
# A program may write these itself, so they count only where most lines have one.
_ANY_STAMP = regex(
    rf"(?m)^(?:\[?(?:{_DATE}[T ]|[A-Z][a-z]{{2}} [ \d]\d )?{_TIME}(?:[.,]\d{{1,9}}+)?"
    r"(?:Z|[+-]\d\d:?\d\d)?\]?(?:  ?|$)|[a-z][\w.-]{0,60}[-_]\d{1,3}+ ++\|(?: |$))"
)
_DOCKERS_STAMP = regex(r"(?m)^#\d++ \d++\.\d++(?: |$)")
# GitLab's sections, Jenkins's hidden notes, and colours as `gh` spells them out.
_MARKUP = regex(
    r"section_(?:start|end):\d++:[\w.-]++(?:\[[\w=,]++\])?\r?|\x1b\[8mha:[\w/+=]++|\^\[\[[\d;]*+[mK]"
)
_MARKUP_CLUES = ("section_", "\x1b[8mha:", "^[[")

_OF_A_RUNNER = regex(
    r"(?m)^(?:##\[(?:error|group)\]|ERROR: Job failed|\[Pipeline\] |Finished: FAILURE"
    r"|#\d++ (?:\d++\.\d|ERROR: )|ERROR: failed to (?:build|solve)|The command '/bin/)"
)
_GITHUB_STEP = regex(r"##\[group\]Run |##\[section\]Starting: |Post job cleanup\.$")
_GITHUB_EXIT = regex(r"##\[error\](?:Process completed with exit|\w++ exited with) code '?(\d++)")
_GITHUB_NOISE = ("##[group]", "##[endgroup]", "##[debug]", "##[section]", "[command]")
_DOCKER_ERROR = regex(r"(#\d++ )ERROR: ")
_DOCKER_LINE = regex(r"#\d++ ")
_OLDER_DOCKER_STEP = regex(r"Step \d++/\d++ : ")
_DOCKER_RECAP = regex(r"^\d++\.\d++ ")


class _Runner(NamedTuple):
    """A CI system that stops at the first step that fails."""

    verdict: re.Pattern[str]
    """Its last words. The group is the exit code."""
    step: re.Pattern[str]
    """The line that begins a step."""
    afterwards: re.Pattern[str]
    """A line that shows that the steps are over."""


_RUNNERS = [
    _Runner(*map(regex, patterns))
    for patterns in (
        (  # GitLab
            r"ERROR: Job failed: (?:command terminated with )?exit (?:code|status) (\d++)",
            r"\$ ",
            r"Running after[_ ]script|Uploading artifacts for|Cleaning up (?:project|file based)",
        ),
        (  # Jenkins
            r"ERROR: script returned exit code (\d++)|Build step '.{1,60}' marked build as failure",
            r"\[Pipeline\] (?:sh|bat|powershell|pwsh)\b|\[[^]]{1,200}\] \$ ",
            r"Post stage$|Stage \".{1,200}\" skipped due to earlier|.{0,20}\(Declarative: Post Act",
        ),
    )
]


class _Step(NamedTuple):
    lines: list[str]
    name: str = ""
    exit_code: str | None = None

    @property
    def heading(self) -> list[str]:
        ending = f" (exit code {self.exit_code})" if self.exit_code else ""
        return [f"{HEADING}{clip(self.name, 200) or 'unnamed'}{ending}]"] * bool(
            self.name or ending
        )


def without_prefixes(text: str) -> str:
    """Every step of a log, without what runners put before its lines."""
    return _DOCKERS_STAMP.sub("", _ANY_STAMP.sub("", _unstamped(text))).replace("\n##[error]", "\n")


@lru_cache(maxsize=2)  # A text is asked about as it comes in, and again when it is read.
def failed_part(text: str) -> str:
    """The output of the step that failed, under a heading. Any other text stays as it is."""
    bare = _unstamped(text)
    if bare == text and not _OF_A_RUNNER.search(clean(text)):
        return text
    lines = plain(bare).split("\n")
    steps = list(_failed_github_steps(lines)) or list(_failed_other_steps(lines)) or [_Step(lines)]
    kept = [
        line for step in map(_failed_docker_step, steps) for line in (*step.heading, *step.lines)
    ]
    kept = [line for line in kept if not line.startswith((*_GITHUB_NOISE, "[Pipeline] "))]
    part = _DOCKERS_STAMP.sub("", "\n".join(kept)).strip()
    return around_failures(part, STEP_CHARS) or text


def _unstamped(text: str) -> str:
    text = _RUNNERS_STAMP.sub("", text)
    if any(clue in text for clue in _MARKUP_CLUES):
        text = _MARKUP.sub("", text)
    bare, stamps = _ANY_STAMP.subn("", text)
    return bare if stamps >= max(3, text.count("\n") // 2) else text


def _failed_github_steps(lines: list[str]) -> Iterator[_Step]:
    """Each step with an error, since a job can go on after one."""
    starts = [at for at, line in enumerate(lines) if _GITHUB_STEP.match(line)]
    for start, end in pairwise([0, *starts, len(lines)]):
        step, name = lines[start:end], ""
        if not any(line.startswith("##[error]") for line in step):
            continue
        if step[0].startswith("##[group]Run "):  # That group holds its script and its variables.
            name = step[0].removeprefix("##[group]")
            closed = step.index("##[endgroup]") if "##[endgroup]" in step else 0
            if not any(line.startswith("##[error]") for line in step[:closed]):
                step = step[closed + 1 :]
        exits = [(at, found[1]) for at, e in enumerate(step) if (found := _GITHUB_EXIT.match(e))]
        last, exit_code = exits[-1] if exits else (len(step), None)
        yield _Step([_as_shown(line) for line in step[:last]], name, exit_code)


def _as_shown(line: str) -> str:
    """An annotation as GitHub's page shows it, unless the tool has called it an error itself."""
    if line.startswith("##[warning]"):
        return line.replace("##[warning]", "Warning: ", 1)
    said = line.removeprefix("##[error]")
    return said if said == line or severity(said[:LINE_CHARS]) == 2 else f"Error: {said}"


def _failed_other_steps(lines: list[str]) -> Iterator[_Step]:
    """Several jobs' logs may come one after another."""
    for runner in _RUNNERS:
        start = 0
        for at, line in enumerate(lines):
            if verdict := runner.verdict.match(line):
                if any(map(runner.step.match, job := lines[start:at])):
                    yield _last_step(job, runner)._replace(exit_code=verdict[1])
                start = at + 1


def _last_step(lines: list[str], runner: _Runner) -> _Step:
    """The last step before the job's clean-up, or all the branches of a failed `parallel`."""
    end = next((at for at, line in enumerate(lines) if runner.afterwards.match(line)), len(lines))
    starts = [at for at, line in enumerate(lines[:end]) if runner.step.match(line)]
    if "[Pipeline] parallel" in lines and any(e.startswith("Failed in branch ") for e in lines):
        return _Step(lines[lines.index("[Pipeline] parallel") : end], "parallel")
    # Yarn and Bun echo their scripts as GitLab does, perhaps after another script has failed.
    for start, stop in reversed(list(pairwise([*starts, end]))):
        said = [line for line in lines[start + 1 : stop] if line.strip()]
        if not said or not all(map(is_epilogue, said)) or start == starts[0]:
            name, *output = lines[start:end]
            if output and output[0].startswith("+ "):  # Jenkins has the shell echo the command.
                name, *output = output
            return _Step(output, name.removeprefix("$ ").removeprefix("+ "))
    return _Step(lines[:end])


def _failed_docker_step(step: _Step) -> _Step:
    """A Docker build's failed step, without the lines of other steps that are mixed with it."""
    if any(line.startswith("The command '/bin/") for line in step.lines):  # The older builder.
        starts = [at for at, line in enumerate(step.lines) if _OLDER_DOCKER_STEP.match(line)]
        return step._replace(lines=step.lines[max(starts, default=0) :])
    if not any("failed to solve" in line for line in step.lines):
        return step
    lines = [_DOCKER_RECAP.sub("", line) for line in step.lines]
    errors = [found for line in lines if (found := _DOCKER_ERROR.match(line))]
    if not errors:
        return step._replace(lines=lines)
    number = max(reversed(errors), key=lambda found: "did not complete" in found.string)[1]
    first = next(at for at, line in enumerate(lines) if line.startswith(number))
    own = [e for e in lines[first + 1 :] if e.startswith(number) or not _DOCKER_LINE.match(e)]
    bare = (_DOCKERS_STAMP.sub("", line).removeprefix(number) for line in own)
    return _Step(list(bare), lines[first].removeprefix(number), step.exit_code)
