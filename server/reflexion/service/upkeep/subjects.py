"""Finds the reflection, failure or lesson that a person means by an id."""

from reflexion.service.workspace import Workspace
from reflexion_store import InvalidInput, NotFound
from reflexion_store.records import Failure, Lesson, Reflection

Subject = Reflection | Failure | Lesson


def find_subject(workspace: Workspace, prefix: str, project: str | None) -> Subject:
    store = workspace.store
    if prefix.startswith("p_"):
        raise InvalidInput(
            f"{prefix} is a pattern. `reflexion suggest {prefix}` shows it, "
            f"and `reflexion reject {prefix}` drops it."
        )
    if prefix.startswith("L"):
        # A lesson's id must be whole: `L00` would mean whichever is left.
        lesson = workspace.resolve(store.lessons, prefix, project)
        if lesson.id != prefix:
            raise NotFound(f"No lesson has the id {prefix!r}. Did you mean {lesson.id}?")
        return lesson
    if prefix.startswith("f_"):
        return workspace.resolve(store.failures, prefix, project)
    try:
        return workspace.resolve(store.reflections, prefix, project)
    except NotFound as error:
        raise NotFound(f"{error} `reflexion list` shows the ids.") from None
