"""Has the configured model work through a backlog: the causes that wait, or pending failures."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from pydantic import Field

from reflexion.service.base.arguments import Intake, Result, ScopedRequest
from reflexion.service.base.settings import Backend
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons.generate import Generated, Reflector
from reflexion.service.lessons.model import DEADLINE_S, Deadline, backend_for, calls_today
from reflexion.service.lessons.waiting import Waiting, failure_to_ask_about, waiting_causes
from reflexion_prompts.models import NoModel
from reflexion_store import ReflexionError, Store
from reflexion_store.records import Memo, MemoKind, Model, now

MAX_CALLS_PER_FAILURE = 4
"""A backlog leaves a failure alone after this many, so one bad item is not paid for nightly."""
MOST_FAILURES_IN_A_ROW = 3
CLAIM_LASTS = timedelta(seconds=DEADLINE_S + 10)

FROM_THE_AGENT = (
    "Your agent can write the lessons, with no key: run `/reflexion:reflect` in Claude Code, or "
    "pick Reflexion's prompt `reflect` in another client. `--backend claude-cli` uses your login."
)


class ReflectRequest(ScopedRequest):
    limit: int = Field(20, ge=1, le=1000)
    backend: Backend | None = None
    dry_run: bool = False


class Plan(Model):
    causes: list[Waiting] = Field(description="Those that will be asked about, one call each.")
    waiting: int
    model: str | None = Field(description="Null if there is none.")


class Reflected(Result):
    asked: int = 0
    stored: int = 0
    declined: int = 0
    remaining: int
    interrupted: bool = Field(False, exclude_if=lambda was: not was)


def reflect(
    workspace: Workspace,
    request: ReflectRequest,
    confirm: Callable[[Plan], None] = lambda _: None,
    progress: Callable[[Waiting, Generated], None] = lambda *_: None,
) -> Reflected:
    """`confirm` is shown the plan before any call, and stops it by raising."""
    store, project = workspace.store, _project(workspace, request)
    scope = project.within(request.scope)
    if not (waiting := waiting_causes(store, scope)):
        return Reflected(remaining=0, notes=project.notes_on(request.scope))
    calls_left = max(0, project.settings.daily_calls - calls_today(store))
    chosen, notes = waiting[: min(request.limit, calls_left)], list[str]()
    try:
        model: str | None = backend_for(project.settings).model
    except NoModel as error:
        model, notes = None, [str(error), FROM_THE_AGENT]
    if not (model or request.dry_run):
        raise ReflexionError(" ".join(notes))
    if len(chosen) < min(request.limit, len(waiting)):
        notes.append(f"The daily cap leaves {calls_left} calls. REFLEXION_DAILY_CALLS raises it.")
    if chosen:
        confirm(Plan(causes=chosen, waiting=len(waiting), model=model))

    results, is_interrupted = list[Generated](), False
    try:
        for cause, result in _ask_about(workspace, project, [] if request.dry_run else chosen):
            results.append(result)
            progress(cause, result)
    except KeyboardInterrupt:
        is_interrupted = True
    return Reflected(
        asked=len(results),
        stored=sum(each.reflection is not None for each in results),
        declined=sum(each.status == "declined" for each in results),
        remaining=len(waiting_causes(store, scope)),
        interrupted=is_interrupted,
        notes=[*notes, *dict.fromkeys(each.notes[0] for each in results if each.prompt)],
    )


def generate_pending(workspace: Workspace, request: ScopedRequest) -> Iterator[Generated]:
    """Ask the model about each failure that has no reflection, newest first, until the cap."""
    project = workspace.project(request.project)
    project.require_enabled()
    store, scope = workspace.store, project.within(request.scope)
    for failure in store.failures.pending(store.failures.count(project=scope), project=scope):
        if failure.declined:
            continue
        if store.model_calls.count(subject_id=failure.id) >= MAX_CALLS_PER_FAILURE:
            note = f"Skipped after {MAX_CALLS_PER_FAILURE} model calls; `--failure-id` tries again."
            yield Generated(status="needs_analysis", failure_id=failure.id, notes=[note])
            continue
        generated = Reflector(workspace, project, Intake(), Deadline()).reflect(failure)
        yield generated
        if generated.prompt and calls_today(store) >= project.settings.daily_calls:
            return


def _project(workspace: Workspace, request: ReflectRequest) -> Project:
    project = workspace.project(request.project)
    project.require_enabled()
    if not request.backend:
        return project
    settings = project.settings.model_copy(update={"backend": request.backend})
    return replace(project, settings=settings)


def _ask_about(
    workspace: Workspace, project: Project, causes: list[Waiting]
) -> Iterator[tuple[Waiting, Generated]]:
    """Stops at the daily cap, or when the model keeps giving no answer."""
    store, unanswered = workspace.store, 0
    for cause in causes:
        with _claim(store, cause) as is_ours:
            if not (failure := is_ours and failure_to_ask_about(store, cause)):
                continue
            result = Reflector(workspace, project, Intake(), Deadline()).ask_model(failure)
        yield cause, result
        unanswered = unanswered + 1 if result.prompt else 0
        is_capped = calls_today(store) >= project.settings.daily_calls
        if is_capped or unanswered == MOST_FAILURES_IN_A_ROW:
            return


@contextmanager
def _claim(store: Store, cause: Waiting) -> Iterator[bool]:
    """Whether no other run is asking about the cause, so that it is paid for only once."""
    about = {"project": cause.project, "conversation": "", "subject": cause.cause}
    claim = Memo.model_validate(about | {"kind": MemoKind.REFLECTING})
    with store.transaction():
        if is_ours := not store.memos.count(since=now() - CLAIM_LASTS, kind=claim.kind, **about):
            store.memos.add(claim)
    try:
        yield is_ours
    finally:
        store.memos.delete([claim.id])
