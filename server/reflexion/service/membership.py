"""Which reflections support which accepted lessons."""

from collections.abc import Iterable

from reflexion_store import Store
from reflexion_store.records import Lesson, LinkType, Reflection


def members_of(store: Store, lesson: Lesson) -> list[Reflection]:
    return store.reflections.among(store.links.pluck("from_id", [lesson.id], by="to_id"))


def lessons_of(store: Store, reflection_ids: Iterable[str]) -> list[Lesson]:
    links = store.links.leaving(reflection_ids, LinkType.SUPPORTS)
    return store.lessons.among(link.to_id for link in links)
