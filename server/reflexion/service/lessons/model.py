"""Puts a question to the configured model: within the daily cap, counted, and repaired once."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from reflexion.service.base.settings import Settings
from reflexion.text.redact import redact, secrets_of
from reflexion_prompts.models import Backend, ModelError, ModelOptions, NoModel, connect
from reflexion_prompts.render import render
from reflexion_store import Store
from reflexion_store.records import ModelCall, now

T = TypeVar("T")

DEADLINE_S = 50
"""How long one call may wait for the model in all. Some clients give up on a tool at 60."""


@dataclass(frozen=True)
class Deadline:
    began: float = field(default_factory=time.monotonic)

    def remaining_s(self) -> float:
        return max(0, self.began + DEADLINE_S - time.monotonic())


def backend_for(settings: Settings) -> Backend:
    """Raises `NoModel`. A login is used only if it was chosen, and never as a fallback."""
    if settings.backend == "caller":
        raise NoModel("The backend is `caller`, so no model was asked.")
    is_named = "model" in settings.model_fields_set
    options = ModelOptions(settings.model, settings.max_tokens, settings.effort, is_named)
    return connect("api" if settings.backend == "auto" else settings.backend, options)


def calls_today(store: Store) -> int:
    """Across all projects and processes, since midnight UTC."""
    midnight = now().replace(hour=0, minute=0, second=0, microsecond=0)
    return store.model_calls.count(since=midnight)


@dataclass(frozen=True)
class Consultation:
    """A question about one record, its subject."""

    store: Store
    settings: Settings
    project: str
    subject_id: str
    deadline: Deadline

    def ask(self, prompt: str, parse: Callable[[str], T | None], *, needs: str) -> tuple[T, str]:
        """The parsed reply and the model's name. `needs` is the element that it must have."""
        backend = backend_for(self.settings)
        reply = self._call(backend, [prompt])
        if (answer := parse(reply)) is None:
            turns = [prompt, reply.strip() or "(no reply)", render("repair", missing=needs)]
            answer = parse(self._call(backend, turns))
        if answer is None:
            raise ModelError(f"The model's reply had no {needs}, even after a second request.")
        return answer, backend.model

    def _call(self, backend: Backend, turns: Sequence[str]) -> str:
        if not self.deadline.remaining_s():
            raise ModelError(
                f"This call's {DEADLINE_S} s were spent before a model could be asked."
            )
        call = ModelCall(project=self.project, subject_id=self.subject_id, model=backend.model)
        with self.store.transaction():
            if calls_today(self.store) >= self.settings.daily_calls:
                raise NoModel(
                    f"The daily cap of {self.settings.daily_calls} model calls is reached. "
                    "It resets at midnight UTC; REFLEXION_DAILY_CALLS raises it."
                )
            self.store.model_calls.add(call)
        try:
            reply = backend.ask(turns, timeout_s=self.deadline.remaining_s())
        except ModelError as error:  # A gateway's message may quote the request's headers.
            raise ModelError(redact(str(error), known=secrets_of(os.environ))) from error
        self.store.model_calls.update(
            call, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens
        )
        if reply.problem:
            raise ModelError(redact(reply.problem, known=secrets_of(os.environ)))
        return reply.text
