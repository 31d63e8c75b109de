"""`review`: one round at a gate."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema
from pydantic_core import to_json

from reflexion.service.base import arguments
from reflexion.service.base.arguments import DEFAULT_LIMIT, FilledText, Intake, Label, Result
from reflexion.service.base.files import read_document
from reflexion.service.base.settings import config_file
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.gates.corrections import (
    GivenReview,
    corrections_of,
    keep_corrections,
    lesson_of,
    lessons_for,
)
from reflexion.service.lessons.generate import CALLER, why_unanswered
from reflexion.service.lessons.model import Consultation, Deadline
from reflexion.text.shorten import clip, fit, shorten
from reflexion_prompts.models import ModelError
from reflexion_prompts.render import render, shipped_rubric
from reflexion_prompts.replies import Judgement, parse_review
from reflexion_store import Store
from reflexion_store.records import Correction, GateVerdict, Priority, Review, new_id

PLAN_LENGTH = 12_000
REPORTS_LENGTH = 8000
RUBRIC_LENGTH = 4000
MAX_REPORTS = 50


def _safe(name: str) -> str:
    is_plain = re.fullmatch(r"\w[\w .-]{0,59}", name) and name[-1] not in " ." and ".." not in name
    if not is_plain:
        raise ValueError(
            "becomes part of a file's name. Use up to 60 letters, digits, `-` and `_`, "
            "as in pre-deploy"
        )
    return name


SafeName = Annotated[str, AfterValidator(_safe)]


def _as_json(value: object) -> object:
    """A plan or a report may be data, such as a stage's settings."""
    is_data = isinstance(value, dict | list)
    return to_json(value, indent=1, fallback=str).decode() if is_data else value


def _by_name(value: object) -> object:
    value = arguments.as_list(value)
    return dict(enumerate(value, 1)) if isinstance(value, list) else value


Reports = Annotated[
    dict[Label, Annotated[arguments.Text, BeforeValidator(_as_json)]],
    Field(max_length=MAX_REPORTS),
    BeforeValidator(_by_name),
    WithJsonSchema({"type": "object"}),
]


class ReviewRequest(arguments.WritingRequest):
    gate: SafeName = Field(
        description="Any name. ML: post-feature-engineering, post-preprocessing, post-training."
    )
    plan: Annotated[FilledText, BeforeValidator(_as_json)]
    task_id: Label | None = None
    reports: Reports | None = Field(None, description="Of earlier stages, by name.")
    rubric: FilledText | None = None
    target_agent: Label | None = None
    max_iterations: int = Field(2, ge=0)
    review: Annotated[GivenReview, arguments.TEXT_OR_OBJECT] | None = None


class Reviewed(Result):
    verdict: GateVerdict
    gate: str
    task_id: str = Field(description="Send it again with the revised plan.")
    iteration: int = Field(description="This round's number, from 1.")
    reasoning: str
    corrections: list[Correction] = Field(description="The most urgent first.")
    lessons: list[str] = Field([], description="From similar plans and failures.")
    prompt: str | None = None


def review(workspace: Workspace, request: ReviewRequest) -> Reviewed:
    project = workspace.project(request.project)
    project.require_enabled()
    intake = Intake(request.plan, *(request.reports or {}).values())
    role = workspace.role(request.role)
    task_id = request.task_id or new_id("g")
    return _Round(workspace, project, request, intake, role, task_id).play()


@dataclass
class _Round:
    workspace: Workspace
    project: Project
    request: ReviewRequest
    intake: Intake
    role: str
    task_id: str
    id: str = field(default_factory=lambda: new_id("v"))
    deadline: Deadline = field(default_factory=Deadline)
    notes: list[str] = field(default_factory=list)

    @property
    def store(self) -> Store:
        return self.workspace.store

    def play(self) -> Reviewed:
        plan = self._cut("plan", self.request.plan, PLAN_LENGTH)
        limit, revisions = self.request.max_iterations, self._rounds(GateVerdict.REVISE)
        if limit == 0:
            reasoning = "The gate is off, since `maxIterations` is 0."
            return self._keep(plan, Judgement(verdict=GateVerdict.SKIPPED, reasoning=reasoning))
        if len(revisions) >= limit:
            return self._keep(plan, self._exhausted(revisions[-1]))

        asked = corrections_of(self.store, revisions[-1]) if revisions else []
        known = set(map(lesson_of, asked))
        recalled = lessons_for(self.workspace, self.project, plan)
        lessons = [each for each in recalled if each not in known]
        prompt = self._prompt(plan, asked, lessons)
        try:
            judgement, model = self._judge(prompt)
        except ModelError as error:
            self.notes.append(why_unanswered(self.project, error))
            self.notes.append("Answer `prompt`; call again with `taskId` and `review`.")
            waiting = Judgement(verdict=GateVerdict.NEEDS_REVIEW, reasoning="Nobody has judged it.")
            result = self._keep(plan, waiting).model_copy(update={"prompt": prompt})
        else:
            result = self._keep(plan, self._taken_in(judgement), model)
        return result.model_copy(update={"lessons": lessons})

    def _exhausted(self, last: Review) -> Judgement:
        limit = self.request.max_iterations
        self.notes.append("Warning: go ahead, but the corrections may still be open.")
        return Judgement(
            verdict=GateVerdict.EXHAUSTED,
            reasoning=f"The limit of {limit} revisions is reached, so this plan is not sent back.",
            corrections=corrections_of(self.store, last),
        )

    def _rounds(self, verdict: GateVerdict) -> list[Review]:
        return self.store.reviews.all(
            project=self.project.name, task_id=self.task_id, gate=self.request.gate, verdict=verdict
        )

    def _cut(self, name: str, text: str, limit: int) -> str:
        text = self.intake.clean(text).strip()
        if len(text) > limit:
            self.notes.append(f"`{name}` was cut to {limit:,} characters.")
        return shorten(text, limit)

    def _prompt(self, plan: str, asked: list[Correction], lessons: list[str]) -> str:
        request, reports = self.request, self.request.reports or {}
        share = _fair_share([len(text) for text in reports.values()], REPORTS_LENGTH)
        return render(
            "review",
            gate=request.gate,
            rubric=self._cut("rubric", request.rubric or _rubric_for(request.gate), RUBRIC_LENGTH),
            reports={name: self._cut(name, text, share) for name, text in reports.items()},
            plan=plan,
            asked=fit([lesson_of(each) for each in asked], DEFAULT_LIMIT),
            lessons=fit(lessons, DEFAULT_LIMIT),
            target_agent=request.target_agent,
        )

    def _judge(self, prompt: str) -> tuple[Judgement, str]:
        given, project = self.request.review, self.project
        if given is None:
            model = Consultation(self.store, project.settings, project.name, self.id, self.deadline)
            return model.ask(prompt, parse_review, needs="<verdict>")
        if not isinstance(given, str):
            return Judgement.model_validate(given.model_dump()), CALLER
        if judgement := parse_review(given):
            return judgement, CALLER
        raise ModelError("`review` has no <verdict> of approved or revise, with its reasons.")

    def _taken_in(self, judgement: Judgement) -> Judgement:
        keep = self.intake.keep
        corrections = [
            Correction(
                target_agent=clip(keep("targetAgent", each.target_agent), 200)
                or self.request.target_agent
                or "",
                issue=keep("issue", each.issue),
                recommendation=keep("recommendation", each.recommendation),
                priority=each.priority,
            )
            for each in judgement.corrections
        ]
        return Judgement(
            verdict=judgement.verdict,
            reasoning=keep("reasoning", judgement.reasoning),
            corrections=sorted(corrections, key=lambda each: list(Priority).index(each.priority)),
        )

    def _keep(self, plan: str, judgement: Judgement, model: str | None = None) -> Reviewed:
        store = self.store
        with store.transaction():
            store.reviews.delete(each.id for each in self._rounds(GateVerdict.NEEDS_REVIEW))
            revisions = self._rounds(GateVerdict.REVISE)
            is_spent = len(revisions) >= self.request.max_iterations
            if judgement.verdict is GateVerdict.REVISE and is_spent:  # By a round that overlapped.
                judgement, model = self._exhausted(revisions[-1]), None
            is_exhausted = judgement.verdict is GateVerdict.EXHAUSTED
            kept = Review(
                id=self.id,
                project=self.project.name,
                role=self.role,
                task_id=self.task_id,
                gate=self.request.gate,
                iteration=len(revisions) + 1,
                verdict=judgement.verdict,
                model=model,
                corrections=revisions[-1].corrections if is_exhausted else [],
                reasoning=judgement.reasoning,
                plan=shorten(plan, DEFAULT_LIMIT),
            )
            if model:
                corrections = keep_corrections(store, kept, judgement.corrections)
                kept = kept.model_copy(update={"corrections": corrections})
            store.reviews.add(kept)
        return Reviewed(
            **kept.model_dump(include={"verdict", "gate", "task_id", "iteration", "reasoning"}),
            corrections=judgement.corrections,
            notes=[*self.notes, *self.project.notes, *self.intake.notes],
        )


def _fair_share(lengths: list[int], budget: int) -> int:
    """The longest that a text may be. What the short ones leave goes to the long ones."""
    for taken, length in enumerate(sorted(lengths)):
        if length > (share := budget // (len(lengths) - taken)):
            return share
        budget -= length
    return REPORTS_LENGTH


def _rubric_for(gate: str) -> str:
    """The user's own `rubrics/<gate>.md`, beside config.toml, comes before the one that ships."""
    own = config_file().parent / "rubrics" / f"{gate}.md"
    return read_document(own) if own.is_file() else shipped_rubric(gate)
