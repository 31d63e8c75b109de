"""`forget`: removes a record, with whatever only it links to, down to the bytes on disk."""

from collections.abc import Callable

from reflexion.service.indexing import embed_after_commit
from reflexion.service.lessons.decisions import withdraw_lesson
from reflexion.service.lessons.surveys import discard_surveys
from reflexion.service.membership import members_of
from reflexion.service.messages import Label, Request, Result
from reflexion.service.sameness import lesson_key
from reflexion.service.upkeep.removal import Removal, erase, with_dependants
from reflexion.service.upkeep.subjects import Subject, find_subject
from reflexion.service.workspace import EVERY_PROJECT, Workspace
from reflexion_store import Store
from reflexion_store.records import Failure, Lesson, PatternStatus, Reflection
from reflexion_store.search import focus


class ForgetRequest(Request):
    id: Label


class Forgotten(Result):
    id: str
    text: str
    removed: dict[str, int]


def forget(
    workspace: Workspace,
    request: ForgetRequest,
    confirm: Callable[[Forgotten], None] = lambda _: None,
) -> Forgotten:
    """`confirm` is shown what would go, and stops that by raising."""
    store = workspace.store
    subject = find_subject(workspace, request.id, request.project)
    confirm(_preview(store, subject))
    with store.transaction():
        # It is worked out again, as no lock is held while a person decides.
        forgotten = _preview(store, subject)
        if isinstance(subject, Lesson):
            _forget_lesson(store, subject)
        else:
            erase(store, _removal_of(store, subject))
        discard_surveys(store, EVERY_PROJECT)
    embed_after_commit(store)
    leftovers = store.db.compact()
    return forgotten.model_copy(update={"notes": [*forgotten.notes, *filter(None, [leftovers])]})


def loss(workspace: Workspace, request: ForgetRequest) -> Forgotten:
    """What forgetting this would remove."""
    return _preview(workspace.store, find_subject(workspace, request.id, request.project))


def _removal_of(store: Store, subject: Reflection | Failure) -> Removal:
    ids = {subject.id}
    seed = Removal(failures=ids) if isinstance(subject, Failure) else Removal(reflections=ids)
    return with_dependants(store, seed)


def _preview(store: Store, subject: Subject) -> Forgotten:
    if isinstance(subject, Lesson):
        members = members_of(store, subject)
        notes = [
            _also_says("The reflection", each.id) for each in members if _repeats(subject, each)
        ]
        return Forgotten(id=subject.id, text=subject.text, removed={"lessons": 1}, notes=notes)
    removal = _removal_of(store, subject)
    reflections = store.reflections.among(removal.reflections)
    notes = [
        _also_says("The accepted lesson", lesson.id)
        for lesson in store.lessons.all()
        if any(_repeats(lesson, each) for each in reflections)
    ]
    text = subject.lesson if isinstance(subject, Reflection) else focus(subject.error)
    return Forgotten(id=subject.id, text=text, removed=removal.counts(), notes=notes)


def _repeats(lesson: Lesson, reflection: Reflection) -> bool:
    return lesson_key(lesson.text) == reflection.lesson_key or reflection.lesson in lesson.text


def _also_says(noun: str, record_id: str) -> str:
    advice = f"`reflexion forget {record_id}` removes it."
    return f"{noun} {record_id} has the same wording, and stays. {advice}"


def _forget_lesson(store: Store, lesson: Lesson) -> None:
    """Its pattern counts as rejected, or the same lesson would be offered again at once."""
    withdraw_lesson(store, lesson.id)
    for decision in store.decisions.all(lesson_id=lesson.id):
        store.decisions.update(decision, status=PatternStatus.REJECTED)
