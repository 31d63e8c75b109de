"""Moves a lesson between its four states, and keeps the cause of every move."""

from reflexion.service.lessons.lesson import Lesson
from reflexion_store import Store
from reflexion_store.records import Event, EventKind, State


def move(store: Store, lesson: Lesson, state: State, cause: str) -> None:
    if lesson.state is not state:
        with store.transaction():
            lesson.save_state(store, state)
            add_event(store, lesson, EventKind.MOVED, cause, state=state)


def reinstate(store: Store, lesson: Lesson, cause: str) -> None:
    """End its retirement or its dispute. It keeps the evidence that it had."""
    if lesson.state in (State.RETIRED, State.DISPUTED):
        was_verified = store.events.count(reflection_id=lesson.id, state=State.VERIFIED)
        move(store, lesson, State.VERIFIED if was_verified else State.UNVERIFIED, cause)


def add_event(store: Store, lesson: Lesson, kind: EventKind, cause: str, **more: object) -> None:
    about = {"project": lesson.project, "reflection_id": lesson.id, "kind": kind, "cause": cause}
    store.events.add(Event.model_validate(about | more))
