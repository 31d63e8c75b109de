"""Gets a stored failure its reflection: from the caller, from the cache, or from the model."""

import logging
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from reflexion.service.indexing import VECTORS_PER_WRITE, embed_after_commit
from reflexion.service.intake import Intake
from reflexion.service.lessons.surveys import offers_after_writing
from reflexion.service.messages import Result
from reflexion.service.reflections.consulting import Consultation, Deadline
from reflexion.service.reflections.failures import SAME_EVENT
from reflexion.service.reflections.findings import Findings, read_given
from reflexion.service.reflections.learning import Origin, learn, supersede_disputed
from reflexion.service.sameness import lesson_key
from reflexion.service.views import ReflectionView, describe_fix
from reflexion.service.workspace import Project
from reflexion_prompts import ModelError, parse_analysis, root_cause_prompt
from reflexion_store import Store
from reflexion_store.records import Analysis, Failure, Reflection, State, now
from reflexion_store.search import is_generic

CALLER = "caller"
EARLIER_LESSONS = 3
ANSWER_THE_PROMPT = (
    "The failure is saved. Answer `prompt`; call again with `failureId` and `analysis`."
)

Status = Literal["stored", "merged", "low_confidence", "needs_analysis"]

logger = logging.getLogger(__name__)


class Generated(Result):
    status: Status
    failure_id: str | None = None
    reflection: ReflectionView | None = None
    prompt: str | None = None
    cached: bool = False


def why_unanswered(project: Project, error: ModelError) -> str:
    """What a program on this machine said as it failed is not for a caller on another."""
    if project.is_remote and project.settings.backend == "claude-cli":
        logger.warning("%s", error)
        return "The server's model did not answer."
    return str(error)


@dataclass(frozen=True)
class Reflector:
    """One call's reflecting."""

    store: Store
    project: Project
    intake: Intake
    deadline: Deadline

    def reflect(
        self,
        failure: Failure,
        given: Findings | str | None = None,
        *,
        what_worked: str | None = None,
    ) -> Generated:
        origin = replace(
            Origin.of(failure), what_worked=self.intake.keep("whatWorked", what_worked)
        )
        if given is not None:
            if analysis := read_given(given):
                return self.keep(analysis, origin, model=CALLER)
            return self._needs_analysis(failure, "`analysis` has no complete <lesson> element.")
        if reflection := self._cached(failure):
            return self.keep(reflection, origin, model=reflection.model, cached=True)

        settings = self.project.settings
        question = Consultation(self.store, settings, failure.project, failure.id, self.deadline)
        try:
            analysis, model = question.ask(self._prompt(failure), parse_analysis, needs="<lesson>")
        except ModelError as error:
            return self._needs_analysis(failure, why_unanswered(self.project, error))
        return self.keep(analysis, origin, model=model)

    def keep(
        self, analysis: Analysis, origin: Origin, *, model: str, cached: bool = False
    ) -> Generated:
        analysis = self.intake.keep_analysis(analysis)
        floor = self.project.settings.min_confidence
        with self.store.transaction():
            if reflection := self._noted(analysis, origin):
                is_new = False
            else:
                reflection, is_new = learn(self.store, analysis, origin, model=model, cached=cached)
            if is_new and origin.failure and reflection.confidence >= floor:
                supersede_disputed(self.store, reflection, origin.failure)
        embed_after_commit(self.store, VECTORS_PER_WRITE)

        status: Status = "stored" if is_new else "merged"
        notes = [*self.project.notes, *self.intake.notes]
        if reflection.confidence < floor:
            status = "low_confidence"
            notes.append(
                f"Confidence is below {floor}: this is kept and counted, but not recalled."
            )
        if reflection.state is State.RETIRED:
            notes.append(
                f"This lesson is retired. `reflexion restore {reflection.id}` undoes that."
            )
        # An offer costs a mining, and is taken up on the command line, which a remote caller lacks.
        if not self.project.is_remote:
            notes += offers_after_writing(self.store, self.project, reflection.id)
        return Generated(
            status=status,
            failure_id=origin.failure and origin.failure.id,
            reflection=ReflectionView.of(self.store, reflection),
            cached=cached,
            notes=notes,
        )

    def _noted(self, analysis: Analysis, origin: Origin) -> Reflection | None:
        """The reflection on a task's success, if this call only repeats the one that noted it."""
        if origin.failure or not origin.task_id:
            return None
        key = lesson_key(analysis.lesson)
        known = self.store.reflections.newest(project=origin.project, lesson_key=key)
        is_noted = known and self.store.occurrences.count(
            since=now() - SAME_EVENT,
            reflection_id=known.id,
            task_id=origin.task_id,
            task=origin.task,
            role=origin.role,
            cycle=origin.cycle,
            outcome=origin.outcome,
        )
        return known if is_noted else None

    def _cached(self, failure: Failure) -> Reflection | None:
        """The reflection on this failure, or on a recent equal one, unless it proved wrong."""
        since = now() - timedelta(seconds=self.project.settings.cache_ttl_s)
        equals = [
            other
            for other in self.store.failures.analysed(
                100, project=failure.project, signature=failure.signature, since=since
            )
            if (other.task, other.previous_attempts) == (failure.task, failure.previous_attempts)
        ]
        for each in (failure, *equals):
            for reflection in self.store.reflections.of_failure(each.id):
                if reflection.state not in (State.DISPUTED, State.RETIRED):
                    return reflection
        return None

    def _prompt(self, failure: Failure) -> str:
        known = self.store.reflections.of_signature(failure.project, failure.signature, 20)
        earlier = [each for each in known if each.state is not State.RETIRED]
        earlier.sort(key=lambda each: each.state is not State.DISPUTED)
        fix = self.store.fixes.newest(failure_id=failure.id)
        return root_cause_prompt(
            failure,
            earlier=[] if is_generic(failure.signature) else earlier[:EARLIER_LESSONS],
            fix=describe_fix(fix) if fix else "",
        )

    def _needs_analysis(self, failure: Failure, reason: str) -> Generated:
        return Generated(
            status="needs_analysis",
            failure_id=failure.id,
            prompt=self._prompt(failure),
            notes=[reason, ANSWER_THE_PROMPT, *self.project.notes, *self.intake.notes],
        )
