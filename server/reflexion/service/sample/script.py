"""Reads the invented history, and says what its checks print."""

import tomllib
from pathlib import Path

from reflexion import terminal
from reflexion.service.evidence.runs import Finished
from reflexion.service.reflections.findings import Findings
from reflexion_store.records import Model, RootCause

FOLDER = Path("/sample/shop")
CHECKS = {
    "backend": "pytest tests/api",
    "frontend": "pytest tests/e2e --browser chromium",
    "qa": "pytest tests/journeys",
    "ops": "pytest tests/smoke",
    "data": "pytest tests/reports",
}


class Incident(Model):
    """One way to fail, with its analysis and its fix."""

    role: str
    goals: list[str] = []
    tried: str
    file: str = ""
    error: str
    why: str
    cause: RootCause
    lesson: str
    next: str
    diff: str = ""

    def findings(self, confidence: float) -> Findings:
        return Findings(
            why_it_failed=self.why,
            root_cause=self.cause,
            lesson=self.lesson,
            next_time_approach=self.next,
            confidence=confidence,
        )


class Script(Model):
    weeks: list[str]
    smooth: list[tuple[str, str]]
    pending: list[tuple[str, str, str]]
    incidents: list[Incident]


def read_script() -> Script:
    text = Path(__file__).with_name("history.toml").read_text("utf-8")
    return Script.model_validate(tomllib.loads(text))


def checked(role: str, duration_ms: int, error: str = "", failed: int = 0) -> Finished:
    """A run of the role's check, as pytest would have printed it."""
    command, tests = CHECKS[role], 12 * len(role)
    counts = f"{failed} failed, {tests - failed} passed" if failed else f"{tests} passed"
    summary = f"===== {counts} in {duration_ms / 1000:.2f}s ====="
    output = f"===== FAILURES =====\nE   {error}\n{summary}" if failed else summary
    exit_code = int(failed > 0)
    return Finished(
        command=command,
        folder=FOLDER,
        output=output,
        exit_code=exit_code,
        failed=failed > 0,
        signals=terminal.read_signals(command, output, exit_code),
        duration_ms=duration_ms,
    )
