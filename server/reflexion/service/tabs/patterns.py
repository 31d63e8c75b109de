"""Patterns: those of the last mining, with their members and lessons."""

from datetime import datetime

from reflexion.service.lessons.mining import Pattern
from reflexion.service.lessons.surveys import is_stale, last_survey, patterns_of
from reflexion.service.tabs.pages import PAGE_SIZE, Page, PageRequest
from reflexion.service.workspace import Workspace
from reflexion_store.records import Lesson, PatternStatus

MEMBERS_SHOWN = 25


class PatternsRequest(PageRequest):
    status: PatternStatus | None = None


class PatternsTab(Page):
    patterns: list[Pattern]
    members: dict[str, str]
    """Each member's lesson, by its id."""
    lessons: dict[str, Lesson]
    mined_at: datetime | None
    stale: bool


def patterns_tab(workspace: Workspace, request: PatternsRequest) -> PatternsTab:
    """The most confident first, except that rejected ones come last."""
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    kept = last_survey(store, scope)
    wanted = [each for each in patterns_of(kept) if request.status in (None, each.status)]
    wanted.sort(key=lambda each: each.status is PatternStatus.REJECTED)
    page = wanted[request.offset :][:PAGE_SIZE]
    members = store.reflections.among(
        member for each in page for member in each.reflection_ids[:MEMBERS_SHOWN]
    )
    return PatternsTab(
        total=len(wanted),
        patterns=page,
        members={member.id: member.lesson for member in members},
        lessons={lesson.id: lesson for lesson in store.lessons.all()},
        mined_at=kept.created_at if kept else None,
        stale=is_stale(kept, store.occurrences.count(project=scope)),
    )
