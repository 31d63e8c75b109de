"""The words in which a fix is told. A command is quoted as it ran."""

from collections.abc import Sequence

from reflexion.terminal.commands.jobs import is_script_runner, steps_of
from reflexion.terminal.commands.table import PROGRAMS
from reflexion.text.causes import CauseKind
from reflexion_store.records import Fix, FixKind, Terms

QUOTES = "Put quotes round an argument that has `?`, `*` or `[`, or the shell reads it as a pattern"
MAY_BE_A_RACE = " A pass does not rule out a real race, so tell the user that it failed."

_ONLY_EVIDENCE = (Terms.UNSAFE, Terms.UNKNOWN, Terms.ONE_OFF, Terms.UNCLEAR)


def describe_fix(fix: Fix) -> str:
    """What to do when its cause comes back."""
    return fix.wording or _whole_line(fix) or own_words(fix)


def own_words(fix: Fix) -> str:
    match fix.kind:
        case FixKind.COMMAND:
            return f"{_difference(fix, naming_job=not _names_its_job(fix))}."
        case FixKind.SETUP:
            then = f" Then {_lowered(_difference(fix))}." if fix.adds or fix.drops else ""
            return f"First run {_commands(fix.commands)}.{then}"
        case FixKind.RETRY:
            reruns = f"{fix.worked} of {fix.worked + fix.failed}"
            told = f"Rerun it first: it is flaky, and {reruns} reruns passed with nothing changed."
            return told + MAY_BE_A_RACE * fix.cause.startswith(CauseKind.TEST)
        case FixKind.EDIT if fix.diff:
            then = f"\nThen run {_commands(fix.commands)}." if fix.commands else ""
            return f"This edit mended it before:\n{fix.diff}{then}"
    return f"These files were edited: {', '.join(fix.files[:3])}."


def as_a_rule(fix: Fix) -> str:
    """A fix as it is told before any failure, with no count that could go stale."""
    if whole := fix.wording or _whole_line(fix):
        return whole
    if fix.kind is FixKind.COMMAND:
        start = "In this project" if _names_its_job(fix) else f"For {_job(fix)}"
        return f"{start}, {_lowered(_difference(fix))}."
    kind, _, name = fix.cause.partition(": ")
    is_missing = kind in (CauseKind.PROGRAM, CauseKind.MODULE)
    if is_missing and fix.kind is FixKind.SETUP and fix.adds:
        # The job is to be run another way, whichever module or program it would miss first.
        return f"For {_job(fix)}, unless it is done already, {_lowered(own_words(fix))}"
    if is_missing and not (PROGRAMS.has("manifest", name) or fix.adds or fix.drops):
        occasion = f"`{name}` is missing"
    else:
        occasion = f"`{fix.job}` fails" + f' with "{name}"' * is_cause_named(fix)
    text = "rerun it first: it is flaky." if fix.kind is FixKind.RETRY else describe_fix(fix)
    return f"If {occasion}, {_lowered(text)}"


def is_cause_named(fix: Fix) -> bool:
    """A signature says nothing to a reader."""
    return not fix.cause.startswith(CauseKind.SIGNATURE)


def tool_of(fix: Fix) -> str:
    """The program that runs the job. The job of a package's script does not name it."""
    ran = (step.call.program for line in fix.commands for step in steps_of(line))
    return next(filter(is_script_runner, ran), fix.job.partition(" ")[0])


def _whole_line(fix: Fix) -> str:
    """Where code cannot vouch for several options, it does not take them out of their command."""
    are_several = sum(each.startswith("-") for each in fix.adds) > 1
    is_evidence = fix.kind is FixKind.COMMAND and fix.terms in _ONLY_EVIDENCE
    return f"Use {_commands(fix.commands)}." if are_several and is_evidence and fix.commands else ""


def _job(fix: Fix) -> str:
    is_a_script = is_script_runner(tool := tool_of(fix)) and tool != fix.job
    return f"the `{fix.job}` script" if is_a_script else f"`{fix.job}`"


def _names_its_job(fix: Fix) -> bool:
    words = (*fix.adds, *fix.drops)
    return fix.cause.startswith(CauseKind.GLOB) or any(e.endswith(fix.job) for e in words)


def _commands(lines: Sequence[str]) -> str:
    """Each with its folder, since the agent's shell may be there already, where a `cd` fails."""
    steps = [step for line in lines for step in steps_of(line)]
    if len(steps) != len(lines):
        return ", then ".join(f"`{each}`" for each in lines)
    folders = {step.folder for step in steps}
    places = {each: "the project's root" if each == "." else f"`{each}`" for each in folders}
    quoted = [f"`{step._replace(folder='.').text}`" for step in steps]
    if len(folders) > 1:
        quoted = [f"{e} in {places[step.folder]}" for e, step in zip(quoted, steps, strict=True)]
    is_elsewhere = len(folders) == 1 and "." not in folders
    return ", then ".join(quoted) + (f" in {places[steps[0].folder]}" if is_elsewhere else "")


def _difference(fix: Fix, *, naming_job: bool = False) -> str:
    def listed(words: Sequence[str]) -> str:
        return " and ".join(f"`{each}`" for each in words)

    if fix.cause.startswith(CauseKind.GLOB) and fix.drops:
        return QUOTES
    adds = [each for each in fix.adds if each != "cd ."]
    text = f"Use {listed(adds)}" if adds else f"Leave out {listed(fix.drops)}"
    text += f" for {_job(fix)}" if naming_job else ""
    text += f", not {listed(fix.drops)}" if adds and fix.drops else ""
    if "cd ." not in fix.adds:
        return text
    if adds or fix.drops:
        return f"Run it from the project's root, and {_lowered(text)}"
    return f"Run {_job(fix) if naming_job else 'it'} from the project's root"


def _lowered(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
