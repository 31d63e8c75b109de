"""Says what agents will be told of a lesson from now on. Each change to one answers with this."""

from dataclasses import replace

from reflexion.service.advice import ledger
from reflexion.service.advice.briefing import MAKES_ROOM, briefed
from reflexion.service.advice.wording import shortened
from reflexion.service.base.workspace import Project
from reflexion.service.lessons import find
from reflexion.service.lessons.files import files_of
from reflexion.service.lessons.lesson import Lesson
from reflexion_store import Store
from reflexion_store.records import Moment

QUOTED_CHARS = 200


def outlook(store: Store, project: Project, lesson: Lesson) -> list[str]:
    """`project` is the caller's. The lesson may be another's, or one that was just forgotten."""
    if not project.reads(lesson.project, "project") or not project.is_known:
        project = replace(project.as_named(lesson.project), root=None, is_known=True)
    if file := files_of(project).in_place_of(lesson):
        return [f"Agents are still told {file.file}. Edit or remove that file to change it."]
    if not lesson.withheld:
        return [_when_told(store, project, lesson)]
    original = lesson.original
    if not original.withheld:
        return [f"Its pin is gone. {_when_told(store, project, original)}"]
    return echoes(store, project, lesson) or [f"No agent is told it, because {lesson.withheld}."]


def echoes(store: Store, project: Project, lesson: Lesson) -> list[str]:
    """A note for each other lesson through which agents still hear this one's words."""
    others = (each for each in find.saying_the_same(store, project, lesson) if not each.withheld)
    return [f"Agents are still told the same words by {each.id}." for each in others]


def _when_told(store: Store, project: Project, lesson: Lesson) -> str:
    def is_it(other: Lesson) -> bool:
        return other.original.id == lesson.original.id

    if lesson.before and project.settings.hold:
        acts = " or ".join(f"`{each}`" for each in lesson.before)
        return f"Each agent's first call for {acts} is held once, and it is told this rule."
    candidates = briefed(store, project)
    if any(is_it(each.lesson) for each in ledger.tell(candidates, Moment.BRIEFING).told):
        return f'Every conversation starts with it: "{shortened(lesson.rule, QUOTED_CHARS)}"'
    told = (
        f'When it applies to a failure, an agent is told: "{shortened(lesson.text, QUOTED_CHARS)}"'
    )
    if not any(map(is_it, candidates)):
        return told
    return f"It did not fit in the briefing, so no conversation starts with it. {MAKES_ROOM} {told}"
