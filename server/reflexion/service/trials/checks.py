"""Runs a task's check, and says what it showed."""

from dataclasses import replace
from pathlib import Path

from reflexion.service.budget import clip
from reflexion.service.evidence import commands
from reflexion.service.evidence.commands import OnOutput
from reflexion.service.evidence.runs import Finished, Learned
from reflexion.service.workspace import Workspace
from reflexion_store import ReflexionError
from reflexion_store.search import focus

REASON_LENGTH = 400


class Cancelled(ReflexionError):
    """A command was stopped from outside, which says nothing about the attempt."""


def run_check(
    workspace: Workspace, check: str, folder: Path, timeout_ms: int, on_output: OnOutput | None
) -> Finished:
    execution = commands.run(
        workspace, check, folder, timeout_s=timeout_ms / 1000, on_output=on_output
    )
    if execution.cancelled:
        raise Cancelled("The check was cancelled, so the attempt was not counted.")
    # Elsewhere `grep` finding nothing is an answer. As a check, that answer is no.
    failed = execution.failed or execution.exit_code != 0
    return replace(commands.finished(check, folder, execution), failed=failed)


def describe_check(learned: Learned) -> str:
    run, failure = learned.run, learned.failure
    if failure is None:
        return "The check passed."
    if run.timed_out:
        return f"The check timed out after {run.duration_ms / 1000:.0f} s."
    said = " | ".join(" ".join(line.split()) for line in focus(failure.error).splitlines())
    ending = f"The check failed (exit {run.exit_code})"
    is_silent = said == f"Exit code {run.exit_code}"
    return f"{ending}." if is_silent else clip(f"{ending}: {said}", REASON_LENGTH)
