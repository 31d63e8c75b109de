"""Prepares a caller's text for the store and the model: redacted, then cut to its useful parts."""

import os
import re
from collections.abc import Sequence

from reflexion_store.records import Analysis
from reflexion_store.redaction import redact, secrets_in, secrets_of, storable
from reflexion_store.search import shorten

LIMITS = {"error": 8000, "stackTrace": 5000, "code": 5000, "previousAttempts": 500, "command": 1000}
"""Characters kept of a field. With these, a prompt stays under 30,000 characters."""
DEFAULT_LIMIT = 2000

LESSONS_TAG = "reflexion-lessons"
"""Wraps whatever Reflexion puts into an agent's context, so that an echo of it is recognised."""

_OWN_OUTPUT = re.compile(
    rf"<{LESSONS_TAG}[ >](?s:.{{0,3000}}?)</{LESSONS_TAG}>"
    r'|\{\s*+"notes":\s*+\[[^{}]{0,2000}?"applicableLessons":(?s:.{0,6000}?)"semantic": ?\w+\s*\}'
)


class Intake:
    """Takes in texts that belong together: a secret that one of them labels leaves them all."""

    def __init__(self, *texts: str | None) -> None:
        self._known = secrets_of(os.environ)
        self._known += [secret for text in texts if text for secret in secrets_in(text)]
        self._cut: dict[str, int] = {}

    @property
    def notes(self) -> list[str]:
        return [f"`{name}` was cut to {limit:,} characters." for name, limit in self._cut.items()]

    def clean(self, text: str) -> str:
        return redact(storable(text), known=self._known)

    def keep(self, name: str, text: str | None) -> str:
        # Redaction comes first, because a cut could part a secret from its label.
        text = self.clean(text or "").strip()
        limit = LIMITS.get(name, DEFAULT_LIMIT)
        if len(text) <= limit:
            return text
        self._cut[name] = limit
        return shorten(text, limit)

    def keep_attempts(self, attempts: Sequence[str]) -> list[str]:
        return [self.keep("previousAttempts", attempt) for attempt in attempts if attempt.strip()]

    def keep_analysis(self, analysis: Analysis) -> Analysis:
        return Analysis(
            why_it_failed=self.keep("whyItFailed", analysis.why_it_failed),
            root_cause=analysis.root_cause,
            lesson=self.keep("lesson", analysis.lesson),
            next_time_approach=self.keep("nextTimeApproach", analysis.next_time_approach),
            confidence=analysis.confidence,
        )


def without_own_output(text: str) -> str:
    """Recalled lessons that are echoed in an error must not be learned as part of it."""
    return _OWN_OUTPUT.sub("", text)
