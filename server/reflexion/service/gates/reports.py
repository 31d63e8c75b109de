"""A gate among a pipeline's stages: the reports on disk, and the rounds around a stage."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Generic, Protocol, TypeVar

from pydantic import AliasPath, BeforeValidator, ConfigDict, Field

from reflexion.service.base.arguments import Arguments, Text
from reflexion.service.base.files import atomic_write, read_document, read_json, read_object
from reflexion.service.base.workspace import Workspace
from reflexion.service.gates.corrections import GivenCorrection
from reflexion.service.gates.review import Reviewed, SafeName
from reflexion_store import InvalidInput
from reflexion_store.records import Correction, GateVerdict, new_id

SUFFIXES = (".json", ".md", ".txt")
_REMEDY = "Mend it, or delete it and run the gate again."

_EXPLORATION, _FEATURES = ("eda", "explor"), ("feature",)
_PREPROCESSING, _TRAINING = ("preprocess",), ("train", "model", "evaluat")
_STAGES = (*_EXPLORATION, *_FEATURES, *_PREPROCESSING, *_TRAINING)
_READS = {
    "post-feature-engineering": (*_EXPLORATION, *_FEATURES),
    "post-preprocessing": (*_FEATURES, *_PREPROCESSING),
    "post-training": _STAGES,
}

T = TypeVar("T")


class _Lenient(Arguments):
    """Other programs write these files too, and may add to them."""

    model_config = ConfigDict(extra="ignore")


class ReportedCorrection(GivenCorrection, _Lenient):
    issue: Text = ""
    """A model may give only its recommendation."""


class Details(_Lenient):
    gate: Text
    verdict: Annotated[GateVerdict, BeforeValidator(lambda value: str(value).strip().lower())]
    reasoning: Text = ""
    corrections: list[ReportedCorrection] = []


class _Report(_Lenient):
    details: Details = Field(validation_alias=AliasPath("findings", "details"))


class _Name(Arguments):
    gate: SafeName
    agent: SafeName


def save_reflection_report(
    reviewed: Reviewed, folder: Path | str, *, agent: str | None = None
) -> Path:
    """Write `<agent>_reflection_<gate>_report.json`, in place of the last round's."""
    file = _file(reviewed.gate, folder, agent)
    details = reviewed.model_dump(mode="json", by_alias=False, include=set(Details.model_fields))
    report = {
        "agent": agent or _reviewer_at(reviewed.gate),
        "status": "pending" if reviewed.verdict is GateVerdict.NEEDS_REVIEW else "completed",
        "findings": {"summary": f"{reviewed.gate}: {reviewed.verdict}", "details": details},
    }
    with atomic_write(file) as stream:
        stream.write(f"{json.dumps(report, indent=2, ensure_ascii=False)}\n".encode())
    return file


def load_reflection_report(
    gate: str, folder: Path | str, *, agent: str | None = None
) -> Details | None:
    """The gate's last verdict, reasoning and corrections, or None if it has no report yet."""
    file = _file(gate, folder, agent)
    if not file.exists():
        return None
    found = read_object(file, remedy=_REMEDY)
    try:
        return _Report.parse(found).details
    except InvalidInput as error:
        raise InvalidInput(f"{file} is not a gate's report. {error} {_REMEDY}") from None


def reports_in(folder: Path | str, gate: str, *, but: Path | None = None) -> dict[str, str]:
    """The reports that this gate reads, by file name. Its own and the file `but` are left out."""
    folder = Path(folder).expanduser()
    if folder.is_file():
        raise InvalidInput(f"{folder} is a file. Give the folder that holds the reports.")
    reports = {}
    for file in sorted(folder.glob("*")):
        is_report = file.suffix.lower() in SUFFIXES and file.is_file()
        is_own = file.name.endswith(f"_reflection_{gate}_report.json")
        if is_report and _reads(gate, file.stem) and not is_own and file.resolve() != but:
            reports[file.name] = _read_report(file)
    return reports


class Reviews(Protocol):
    def review(self, gate: str, plan: object, **options: object) -> Reviewed: ...


@dataclass(frozen=True)
class Staged(Generic[T]):
    """A stage's last plan, and its last review."""

    plan: T
    review: Reviewed

    @property
    def may_proceed(self) -> bool:
        """Whether work may go on, which it may not if nobody could review the plan."""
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


def _read_report(file: Path) -> str:
    """JSON is parsed, so that a stage that died while writing is noticed, and packed tight."""
    if file.suffix.lower() != ".json":
        return read_document(file)
    found = read_json(file, remedy="Mend it, or run its stage again.")
    return json.dumps(found, ensure_ascii=False)


def _file(gate: str, folder: Path | str, agent: str | None) -> Path:
    name = _Name.parse({"gate": gate, "agent": agent or _reviewer_at(gate)})
    return Path(folder).expanduser() / f"{name.agent}_reflection_{name.gate}_report.json"


def _reviewer_at(gate: str) -> str:
    return "ml-theory-advisor" if gate in _READS else "reviewer"


def _reads(gate: str, report_name: str) -> bool:
    """A report is left out only if its name says that it is of a stage that the gate ignores."""
    words = re.findall(r"[a-z]+", report_name.lower())
    wanted = _READS.get(gate, _STAGES)
    return any(w.startswith(wanted) for w in words) or not any(w.startswith(_STAGES) for w in words)
