"""`generate`: gets a failure its reflection, from the caller, the cache or the model."""

import logging
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    ModelWrapValidatorHandler,
    Tag,
    field_validator,
    model_validator,
)

from reflexion.service.base.arguments import (
    Arguments,
    Cycle,
    FilledText,
    Intake,
    Label,
    Result,
    Share,
    Text,
    WritingRequest,
    as_list,
    from_json_text,
)
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.failures import SAME_EVENT, Report, record_failure
from reflexion.service.lessons.fix_text import describe_fix
from reflexion.service.lessons.model import Consultation, Deadline
from reflexion.service.lessons.patterns import offers_after_writing
from reflexion.service.lessons.reflections import (
    Origin,
    ReflectionView,
    learn,
    supersede_disputed,
)
from reflexion.service.lessons.waiting import (
    episodes_for,
    failure_to_ask_about,
    note_inquiry,
    waiting_causes,
)
from reflexion.text.clean import one_line
from reflexion.text.shorten import clip, shorten
from reflexion.text.signature import is_generic, lesson_key
from reflexion_prompts.models import ModelError
from reflexion_prompts.render import root_cause_prompt
from reflexion_prompts.replies import (
    NO_REASON,
    parse_analysis,
    parse_decline,
    read_confidence,
    read_root_cause,
    says_nothing,
    stated_root_cause,
)
from reflexion_store import InvalidInput, Store
from reflexion_store.records import (
    UNSTATED_CONFIDENCE,
    Analysis,
    Failure,
    Inquiry,
    Outcome,
    Reflection,
    RootCause,
    State,
    now,
)

CALLER = "caller"
EARLIER_LESSONS = 3
ERROR_BESIDE_EPISODES = 2000
"""In characters. The episodes of a captured failure state its error too."""
ANSWER_THE_PROMPT = (
    "The failure is saved. Answer `prompt`; call again with `failureId` and `analysis`."
)
READ_AS_OTHER = f"is not known, and was read as `other`. The known ones: {', '.join(RootCause)}."

Status = Literal[
    "stored", "merged", "low_confidence", "needs_analysis", "declined", "nothing_waiting"
]

logger = logging.getLogger(__name__)

_DETAILS = {"task", "task_id", "cycle", "stack_trace", "code", "previous_attempts"}


class Findings(Arguments):
    why_it_failed: Text = ""
    root_cause: RootCause = RootCause.OTHER
    lesson: FilledText = Field(description="What to do here, and when.")
    next_time_approach: Text = ""
    confidence: Share = UNSTATED_CONFIDENCE
    _stated_cause: str = ""

    @model_validator(mode="wrap")
    @classmethod
    def _as_stated(cls, given: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        findings = validate(given)
        if isinstance(given, dict) and findings.root_cause is RootCause.OTHER:
            findings._stated_cause = str(given.get("rootCause") or given.get("root_cause") or "")
        return findings

    @field_validator("root_cause", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        return read_root_cause(str(value))

    @field_validator("confidence", mode="before")
    @classmethod
    def _any_notation(cls, value: object) -> object:
        share = read_confidence(value) if isinstance(value, str) else None
        return value if share is None else share


class NoLesson(Arguments):
    no_lesson: Text = ""


def text_or_object(value: object) -> str:
    """Chooses a union's branch by type, so that an error speaks of that branch alone."""
    return "<text>" if isinstance(value, str) else "<object>"


GivenAnalysis = Annotated[
    Annotated[Findings, Tag("<object>")] | Annotated[Text, Tag("<text>")],
    Discriminator(text_or_object),
    BeforeValidator(from_json_text),
]


def _kind_of_answer(value: object) -> str:
    keys = {str(k).replace("_", "").lower() for k in value} if isinstance(value, dict) else ()
    return "<decline>" if "nolesson" in keys else text_or_object(value)


GivenAnswer = Annotated[
    Annotated[Findings, Tag("<object>")]
    | Annotated[NoLesson, Tag("<decline>")]
    | Annotated[Text, Tag("<text>")],
    Discriminator(_kind_of_answer),
    BeforeValidator(from_json_text),
]


def unknown_cause(analysis: Findings | str) -> str | None:
    """The root cause that it states, if that is none of ours."""
    stated = stated_root_cause(analysis) if isinstance(analysis, str) else analysis._stated_cause
    is_meant = re.match(r"(?i)\W*+(?:other\b|$)", stated)
    return stated if read_root_cause(stated) is RootCause.OTHER and not is_meant else None


def read_given(analysis: Findings | str, intake: Intake | None = None) -> Analysis | None:
    """None for a reply that holds no lesson. The intake is told of an unknown root cause."""
    if intake and (cause := unknown_cause(analysis)):
        named = clip(one_line(intake.clean(cause)).strip(), 60)
        intake.remarks.append(f'`rootCause` "{named}" {READ_AS_OTHER}')
    if isinstance(analysis, str):
        return parse_analysis(analysis)
    return Analysis.model_validate(analysis.model_dump())


class Generated(Result):
    status: Status
    failure_id: str | None = None
    reflection: ReflectionView | None = None
    prompt: str | None = None
    cached: bool = False
    remaining: int | None = Field(
        None, description="With `next`: the causes that wait.", exclude_if=lambda n: n is None
    )


def why_unanswered(project: Project, error: ModelError) -> str:
    """What a program on this machine said as it failed is not for a caller on another."""
    if project.is_remote and project.settings.backend == "claude-cli":
        logger.warning("%s", error)
        return "The server's model did not answer."
    return str(error)


@dataclass(frozen=True)
class Reflector:
    """One call's reflecting."""

    workspace: Workspace
    project: Project
    intake: Intake
    deadline: Deadline

    @property
    def store(self) -> Store:
        return self.workspace.store

    def reflect(
        self,
        failure: Failure,
        given: Findings | NoLesson | str | None = None,
        *,
        what_worked: str | None = None,
    ) -> Generated:
        origin = replace(
            Origin.of(failure), what_worked=self.intake.keep("whatWorked", what_worked)
        )
        if given is not None:
            if answer := self._read(given):
                return self._take(answer, failure, origin, model=CALLER)
            return self._needs_analysis(failure, "`analysis` has no complete <lesson> element.")
        if reflection := self._cached(failure):
            return self.keep(reflection, origin, model=reflection.model, cached=True)
        return self.ask_model(failure, origin)

    def ask_model(self, failure: Failure, origin: Origin | None = None) -> Generated:
        settings = self.project.settings
        question = Consultation(self.store, settings, failure.project, failure.id, self.deadline)

        def read(reply: str) -> Analysis | NoLesson | None:
            answer = self._read(reply)
            is_empty = isinstance(answer, Analysis) and says_nothing(answer.lesson, failure)
            return None if is_empty else answer

        try:
            answer, model = question.ask(self.prompt(failure), read, needs="<lesson>")
        except ModelError as error:
            return self._needs_analysis(failure, why_unanswered(self.project, error))
        return self._take(answer, failure, origin or Origin.of(failure), model=model)

    def _read(self, given: Findings | NoLesson | str) -> Analysis | NoLesson | None:
        if isinstance(given, NoLesson):
            return given
        reason = parse_decline(given) if isinstance(given, str) else None
        analysis = read_given(given, self.intake)
        return analysis or (NoLesson(no_lesson=reason) if reason else None)

    def _take(
        self, answer: Analysis | NoLesson, failure: Failure, origin: Origin, *, model: str
    ) -> Generated:
        if isinstance(answer, Analysis):
            return self.keep(answer, origin, model=model)
        reason = self.intake.keep("noLesson", answer.no_lesson) or NO_REASON
        with self.store.transaction():
            self.store.failures.update(failure, declined=reason)
            note_inquiry(self.store, failure, Inquiry.ANSWERED)
        notes = [f"No lesson: {reason}", *self.intake.notes]
        return Generated(status="declined", failure_id=failure.id, notes=notes)

    def keep(
        self, analysis: Analysis, origin: Origin, *, model: str, cached: bool = False
    ) -> Generated:
        analysis = self.intake.keep_analysis(analysis)
        store, floor = self.store, self.project.settings.min_confidence
        with store.transaction():
            if reflection := self._noted(analysis, origin):
                is_new = False
            else:
                reflection, is_new = learn(store, analysis, origin, model=model, cached=cached)
            if is_new and origin.failure and reflection.confidence >= floor:
                supersede_disputed(store, reflection, origin.failure)
            if origin.failure and not cached:
                note_inquiry(store, origin.failure, Inquiry.ANSWERED)
                for other in self._others_in_the_prompt(origin.failure):
                    reflection, _ = learn(store, analysis, Origin.of(other), model=model)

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
            notes += offers_after_writing(store, self.project, reflection.id)
        return Generated(
            status=status,
            failure_id=origin.failure and origin.failure.id,
            reflection=ReflectionView.of(store, reflection),
            cached=cached,
            notes=notes,
        )

    def _others_in_the_prompt(self, failure: Failure) -> list[Failure]:
        """The failures of other conversations that a lesson on this one rests on."""
        episodes = episodes_for(self.store, failure) if failure.captured else []
        others = {
            e.failure_id for e in episodes if all(s.failure_id != failure.id for s in e.steps)
        }
        others -= self.store.occurrences.pluck("failure_id", others, by="failure_id")
        return self.store.failures.among(others)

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

    def prompt(self, failure: Failure) -> str:
        known = self.store.reflections.of_signature(failure.project, failure.signature, 20)
        earlier = [each for each in known if each.state is not State.RETIRED]
        earlier.sort(key=lambda each: each.state is not State.DISPUTED)
        fixes = self.store.fixes.of_failures([failure])
        episodes = [each for each in episodes_for(self.store, failure) if each.steps[1:]]
        if episodes and failure.captured:
            error = shorten(failure.error, ERROR_BESIDE_EPISODES)
            failure = failure.model_copy(update={"error": error})
        return root_cause_prompt(
            failure,
            episodes=episodes,
            earlier=[] if is_generic(failure.signature) else earlier[:EARLIER_LESSONS],
            fix="\n".join(dict.fromkeys(map(describe_fix, fixes))),
        )

    def _needs_analysis(self, failure: Failure, reason: str) -> Generated:
        return Generated(
            status="needs_analysis",
            failure_id=failure.id,
            prompt=self.prompt(failure),
            notes=[reason, ANSWER_THE_PROMPT, *self.project.notes, *self.intake.notes],
        )


class GenerateRequest(WritingRequest):
    task: FilledText | None = None
    error: FilledText | None = Field(None, description="Verbatim output.")
    failure_id: Label | None = None
    what_worked: FilledText | None = Field(None, description="Instead of error: a success.")
    task_id: Label | None = None
    stack_trace: Text | None = None
    code: Text | None = None
    previous_attempts: Annotated[list[Text], Field(max_length=100), BeforeValidator(as_list)] = []
    cycle: Cycle | None = None
    analysis: GivenAnswer | None = None
    next: bool | None = Field(None, description="Alone: get a past failure to analyse.")

    @model_validator(mode="after")
    def _says_what_happened(self) -> Self:
        if self.next:
            if self.failure_id or self.error or self.what_worked or self.analysis:
                raise ValueError("Give `next` alone, and send your `analysis` in another call")
            return self
        if isinstance(self.analysis, NoLesson) and not (self.failure_id or self.error):
            raise ValueError("`noLesson` needs the `failureId` that it answers")
        if self.failure_id and self.error:
            raise ValueError("Give `failureId` or `error`, not both")
        if not self.failure_id and not self.task:
            raise ValueError("`task` is required: say what you were doing, or give a `failureId`")
        if not (self.failure_id or self.error or self.what_worked):
            raise ValueError("`error` is required: the failing output, or else give `whatWorked`")
        return self


def generate(workspace: Workspace, request: GenerateRequest) -> Generated:
    deadline = Deadline()
    project = workspace.project(request.project)
    project.require_enabled()
    texts = (request.task, request.error, request.stack_trace, request.code, request.what_worked)
    intake = Intake(*texts, *request.previous_attempts)
    reflector = Reflector(workspace, project, intake, deadline)
    role = workspace.role(request.role)

    if request.next:
        return _next_waiting(reflector)
    if request.failure_id:
        stored = workspace.resolve(workspace.store.failures, request.failure_id, request.project)
        failure = _amended(reflector, stored, request)
    elif request.error:
        told = request.model_dump(by_alias=False, include={"error", *_DETAILS})
        report = Report(project=project.name, role=role, **told)
        failure = record_failure(workspace.store, report, intake)
    else:
        return _note_success(reflector, role, request)
    return reflector.reflect(failure, request.analysis, what_worked=request.what_worked)


def _next_waiting(reflector: Reflector) -> Generated:
    """The prompt for the costliest cause that waits. No model is asked."""
    store, project = reflector.store, reflector.project
    waiting = waiting_causes(store, project.within("project"))
    if failure := next(filter(None, (failure_to_ask_about(store, e) for e in waiting)), None):
        return Generated(
            status="needs_analysis",
            failure_id=failure.id,
            prompt=reflector.prompt(failure),
            remaining=len(waiting),
            notes=["Answer `prompt`; call again with `failureId` and `analysis`."],
        )
    return Generated(status="nothing_waiting", remaining=0, notes=project.notes)


def _amended(reflector: Reflector, failure: Failure, request: GenerateRequest) -> Failure:
    """The stored failure, with whatever else the caller now tells of it."""
    keep = reflector.intake.keep
    details = {
        "role": request.role,
        "cycle": request.cycle,
        "task_id": request.task_id,
        "task": keep("task", request.task),
        "stack_trace": keep("stackTrace", request.stack_trace),
        "code": keep("code", request.code),
        "previous_attempts": reflector.intake.keep_attempts(request.previous_attempts),
    }
    changes = {name: value for name, value in details.items() if value}
    return reflector.store.failures.update(failure, **changes) if changes else failure


def _note_success(reflector: Reflector, role: str, request: GenerateRequest) -> Generated:
    """What worked is a lesson as it stands, so no model is asked."""
    what_worked = reflector.intake.keep("whatWorked", request.what_worked)
    given = request.analysis
    assert not isinstance(given, NoLesson), "the request refuses that"
    analysis = read_given(given, reflector.intake) if given else Analysis(lesson=what_worked)
    if analysis is None:
        raise InvalidInput("`analysis` has no <lesson>. Add one, or leave `analysis` out.")
    project, cycle = reflector.project.name, request.cycle
    origin = Origin(
        project=project,
        role=role,
        cycle=reflector.store.cycles.next(project, request.task_id) if cycle is None else cycle,
        task=reflector.intake.keep("task", request.task),
        task_id=request.task_id,
        outcome=Outcome.SUCCESS,
        what_worked=what_worked,
    )
    return reflector.keep(analysis, origin, model=CALLER)
