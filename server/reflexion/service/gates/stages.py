"""Ties a gate's rounds together: around a stage in Python, or around a plan's file."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from reflexion.service.gates.reports import reports_in, save_reflection_report
from reflexion.service.gates.review import Reviewed
from reflexion.service.workspace import Workspace
from reflexion_store.records import Correction, GateVerdict, new_id

T = TypeVar("T")


class Reviews(Protocol):
    def review(self, gate: str, plan: object, **options: object) -> Reviewed: ...


@dataclass(frozen=True)
class Staged(Generic[T]):
    """A stage's last plan, and its last review."""

    plan: T
    review: Reviewed

    @property
    def may_proceed(self) -> bool:
        """False if nobody could review the plan."""
        return self.review.verdict is not GateVerdict.NEEDS_REVIEW


def run_stage(
    memory: Reviews,
    gate: str,
    stage: Callable[[list[Correction]], T],
    *,
    folder: Path | str | None = None,
    reports: Mapping[str, object] | None = None,
    reviewer: Callable[[T, str], object] | None = None,
    task_id: str | None = None,
    **options: object,
) -> Staged[T]:
    """Run a stage, review the plan that it returns, and rerun it with the corrections.

    Reports are read from `folder`, and the gate's is saved there. Where no model answers,
    `reviewer` is given the plan and the prompt, and returns a `review`.
    """
    options["task_id"] = task_id or options.pop("taskId", None) or new_id("g")
    corrections: list[Correction] = []
    while True:
        plan = stage(corrections)
        options["reports"] = {**(reports_in(folder, gate) if folder else {}), **(reports or {})}
        reviewed = memory.review(gate, plan, **options)
        if reviewed.prompt and reviewer:
            reviewed = memory.review(gate, plan, review=reviewer(plan, reviewed.prompt), **options)
        if folder:
            save_reflection_report(reviewed, folder)
        if reviewed.verdict is not GateVerdict.REVISE:
            return Staged(plan, reviewed)
        corrections = reviewed.corrections or [
            Correction(issue=reviewed.reasoning, recommendation="")
        ]


def task_id_of(workspace: Workspace, project: str | None, gate: str, plan: Path) -> str:
    """Reviews of one file are rounds of one task, until the gate lets it through."""
    reviews, name = workspace.store.reviews, workspace.project(project).name
    stem = f"plan-{hashlib.blake2b(bytes(plan), digest_size=4).hexdigest()}"
    passed = (GateVerdict.APPROVED, GateVerdict.EXHAUSTED)
    return next(
        task_id
        for task_id in (f"{stem}-{number}" for number in count(1))
        if not (last := reviews.newest(project=name, task_id=task_id, gate=gate))
        or last.verdict not in passed
    )
