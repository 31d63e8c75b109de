"""`project list`, `rename` and `merge`. Each change is one transaction."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime

from pydantic import Field

from reflexion.service.base.arguments import Arguments, FilledText, Result
from reflexion.service.base.identity import by_name, project_named
from reflexion.service.base.naming import look_up
from reflexion.service.base.workspace import (
    DEFAULT_PROJECT,
    EVERY_PROJECT,
    Workspace,
    require_short,
)
from reflexion.service.lessons import index
from reflexion.service.lessons.reflections import merge as merge_reflections
from reflexion.service.lessons.rules import add_triggers
from reflexion.service.runs.fixes import gist, joined
from reflexion.text.signature import lesson_key
from reflexion_store import InvalidInput, NotFound, Store
from reflexion_store.records import AcceptedLesson, Fix, LinkType, Model
from reflexion_store.tables.table import R, Table


class ProjectView(Model):
    name: str
    aliases: list[str]
    is_current: bool
    last_written_at: datetime | None
    failures: int = 0
    reflections: int = 0
    fixes: int = 0
    lessons: int = 0
    tokens: int = 0


class ProjectList(Result):
    projects: list[ProjectView]


class RenameRequest(Arguments):
    old: FilledText
    new: FilledText


class MergeRequest(Arguments):
    source: FilledText
    into: FilledText
    keep_tokens: bool = False


class Renamed(Result):
    old: str
    project: str
    moved: dict[str, int] = Field(description="What the old name held, by table.")
    joined: dict[str, int] = Field({}, description="Of those, what the project had already.")


def list_projects(workspace: Workspace, request: Arguments) -> ProjectList:
    store, here = workspace.store, workspace.project()
    current = here.name
    with store.db.snapshot():
        counts, aliases = store.projects.counts(), store.aliases.all()
        names = sorted({*counts, *(each.project for each in aliases)} - {EVERY_PROJECT})
        known = store.projects.look_up(names)
    projects = [
        ProjectView(
            name=name,
            aliases=[each.id for each in aliases if each.project == name],
            is_current=name == current,
            last_written_at=known[name].last_written_at,
            **counts.get(name, {}),
        )
        for name in names
    ]
    return ProjectList(projects=projects, notes=here.notes_on_strays())


def rename(workspace: Workspace, request: RenameRequest) -> Renamed:
    """Tokens follow, and reach what they reached before."""
    store = workspace.store
    with store.transaction():
        old = _existing(workspace, request.old)
        new = _literal(workspace, request.new)
        if new == old:
            raise InvalidInput(f"The project is called {new} already.")
        known = store.projects.look_up([new])[new]
        owner = known.alias.project if known.alias else new
        if owner != old and (known.alias or known.last_written_at):
            taken = f"{new} is an earlier name of {owner}" if known.alias else f"{new} is a project"
            raise InvalidInput(f"{taken}. Choose another name, or use `reflexion project merge`.")
        renamed = move(store, old, new)  # Strays under its own alias may say the same.
    workspace.names.forget()
    return renamed


def merge(workspace: Workspace, request: MergeRequest) -> Renamed:
    """The source's tokens would reach what they were never given, so they end unless kept."""
    store = workspace.store
    with store.transaction():
        source, into = _existing(workspace, request.source), _literal(workspace, request.into)
        if into != workspace.project(hurried=True).name:  # This folder's may be empty so far.
            into = _existing(workspace, request.into)
        if (alias := store.aliases.get(into)) and alias.project != source:
            into = alias.project
        if source == into:
            raise InvalidInput(f"Both are the project {into}, so there is nothing to merge.")
        ended = [] if request.keep_tokens else store.tokens.all(project=source)
        store.tokens.delete(token.id for token in ended)
        merged = move(store, source, into)
        kept = store.tokens.all(project=into)
    workspace.names.forget()
    notes = [f"The token {each.name} now reaches the records of both." for each in kept]
    notes += [
        f"The token {each.name} was for {source} alone, and is revoked. "
        "`reflexion token create` makes a new one."
        for each in ended
    ]
    return merged.model_copy(update={"notes": notes})


def _literal(workspace: Workspace, text: str) -> str:
    """A name as `list` shows it, even where that is the path of a folder which has another now."""
    require_short(text)
    if (text := text.strip()) == EVERY_PROJECT:
        raise InvalidInput(f"`{EVERY_PROJECT}` stands for every project. Name one.")
    if workspace.store.projects.is_used(text):
        return text
    return (project_named(text, workspace.cwd) or by_name(DEFAULT_PROJECT)).name


def _existing(workspace: Workspace, text: str) -> str:
    store, name = workspace.store, _literal(workspace, text)
    if name != text.strip() or not store.projects.is_used(name):
        name = look_up(store, project_named(text, workspace.cwd) or by_name(name))[0].name
    if not (store.projects.is_used(name) or store.aliases.count(project=name)):
        raise NotFound(
            f"No project is named {name}. `reflexion project list` shows the names, and "
            "`reflexion project rename OLD NEW` gives one a new name."
        )
    return name


def move(store: Store, old: str, new: str) -> Renamed:
    """Moves a project's records, and joins those that say the same. It needs a transaction."""
    moved = store.projects.counts().get(old, {})
    reflections = _twins(store.reflections, old, new, lambda each: each.lesson_key)
    fixes = _twins(store.fixes, old, new, _fix_key)
    lessons = _twins(store.lessons, old, new, lambda each: (lesson_key(each.text), each.author))
    store.projects.move(old, new)
    if old != DEFAULT_PROJECT:  # That stays the place for callers with no project.
        store.projects.point(old, at=new)

    for theirs, ours in reflections:
        merge_reflections(
            store, store.reflections.resolve(theirs), into=store.reflections.resolve(ours)
        )
    for theirs, ours in fixes:
        _join_fixes(store, store.fixes.resolve(theirs), store.fixes.resolve(ours))
    for theirs, ours in (*reflections, *fixes):
        store.lessons.reassign("source_id", [theirs], ours)
    for theirs, ours in (*fixes, *lessons):
        store.showings.reassign("lesson_id", [theirs], ours)
        store.events.reassign("reflection_id", [theirs], ours)
    for theirs, ours in lessons:
        _join_lessons(store, store.lessons.resolve(theirs), store.lessons.resolve(ours))
    members = store.links.pluck("from_id", _ids(lessons), by="to_id")
    index.changed(store, new, reflections={*_ids(reflections), *members}, lessons=_ids(lessons))
    joined = Counter(reflections=len(reflections), fixes=len(fixes), lessons=len(lessons))
    return Renamed(old=old, project=new, moved=moved, joined=+joined)


def _twins(
    table: Table[R], old: str, new: str, key: Callable[[R], Hashable]
) -> list[tuple[str, str]]:
    """The id of each record of `old` that says what one of `new` says, and the id of that."""
    ours = {key(each): each.id for page in table.pages(project=new) for each in page}
    theirs = (each for page in table.pages(project=old) for each in page) if ours else ()
    return [(each.id, ours[said]) for each in theirs if (said := key(each)) in ours]


def _ids(twins: Iterable[tuple[str, str]]) -> list[str]:
    return [each for pair in twins for each in pair]


def _fix_key(fix: Fix) -> Hashable:
    return fix.cause or fix.signature, repr(gist(fix))


def _join_fixes(store: Store, theirs: Fix, ours: Fix) -> None:
    store.fixes.update(ours, **joined(ours, theirs))
    store.failures.reassign("fix_id", [theirs.id], ours.id)
    if (first := store.failures.get(theirs.failure_id)) and not first.fix_id:
        store.failures.update(first, fix_id=ours.id)
    store.fixes.delete([theirs.id])


def _join_lessons(store: Store, theirs: AcceptedLesson, ours: AcceptedLesson) -> None:
    store.lessons.update(
        ours,
        pinned=ours.pinned or theirs.pinned,
        is_global=ours.is_global or theirs.is_global,
        retired=ours.retired and theirs.retired,
        said_again=ours.said_again + theirs.said_again,
    )
    add_triggers(store, ours, theirs.before)
    for member in store.members_of(theirs):
        store.links.connect(member.id, LinkType.SUPPORTS, ours.id, project=ours.project)
    store.links.delete([theirs.id], by="to_id")
    store.decisions.reassign("lesson_id", [theirs.id], ours.id)
    store.lessons.delete([theirs.id])
