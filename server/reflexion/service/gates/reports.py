"""Reports on disk: those of earlier stages, which a gate reads, and the gate's own."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict

from reflexion.service.documents import read_document, read_json, read_object
from reflexion.service.files import atomic_write
from reflexion.service.gates.answers import GivenCorrection
from reflexion.service.gates.review import Reviewed
from reflexion.service.gates.rubrics import SafeName, reads, reviewer_at
from reflexion.service.messages import Arguments, Text
from reflexion_store import InvalidInput
from reflexion_store.records import GateVerdict

SUFFIXES = (".json", ".md", ".txt")

_REMEDY = "Mend it, or delete it and run the gate again."


class _Lenient(Arguments):
    """Other programs write these files too, and may add to them."""

    model_config = ConfigDict(extra="ignore")


class ReportedCorrection(GivenCorrection):
    model_config = ConfigDict(extra="ignore")


class Details(_Lenient):
    gate: Text
    verdict: Annotated[GateVerdict, BeforeValidator(lambda value: str(value).strip().lower())]
    reasoning: Text = ""
    corrections: list[ReportedCorrection] = []


class ReportFindings(_Lenient):
    summary: Text = ""
    details: Details


class ReflectionReport(_Lenient):
    agent: Text = ""
    status: Text = ""
    findings: ReportFindings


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
        "agent": agent or reviewer_at(reviewed.gate),
        "status": "pending" if reviewed.verdict is GateVerdict.NEEDS_REVIEW else "completed",
        "findings": {
            "summary": f"{reviewed.gate}: {reviewed.verdict}",
            "details": details,
        },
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
        return ReflectionReport.parse(found).findings.details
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
        if is_report and reads(gate, file.stem) and not is_own and file.resolve() != but:
            reports[file.name] = _read_report(file)
    return reports


def _read_report(file: Path) -> str:
    """JSON is parsed, so that a stage that died while writing is noticed, and packed tight."""
    if file.suffix.lower() != ".json":
        return read_document(file)
    found = read_json(file, remedy="Mend it, or run its stage again.")
    return json.dumps(found, ensure_ascii=False)


def _file(gate: str, folder: Path | str, agent: str | None) -> Path:
    name = _Name.parse({"gate": gate, "agent": agent or reviewer_at(gate)})
    return Path(folder).expanduser() / f"{name.agent}_reflection_{name.gate}_report.json"
