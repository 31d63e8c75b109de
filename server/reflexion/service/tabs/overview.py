"""What every tab needs: which projects there are, and which one is shown."""

from reflexion.service.messages import Result, ScopedRequest
from reflexion.service.workspace import Workspace
from reflexion_store.records import RootCause


class Overview(Result):
    projects: list[str]
    project: str | None
    """None when every project is shown."""
    is_empty: bool
    has_tasks: bool
    is_sample: bool
    root_causes: list[RootCause] = list(RootCause)


def overview(workspace: Workspace, request: ScopedRequest, *, is_sample: bool) -> Overview:
    """Unless a project is asked for, a folder with no records of its own shows the others."""
    store, scope = workspace.store, workspace.project(request.project).within(request.scope)
    projects = store.figures(None).projects()
    is_chosen = request.project or request.scope == "all" or workspace.settings.project
    if scope not in projects and not is_chosen:
        scope = projects[0] if len(projects) == 1 else None
    return Overview(
        projects=sorted({*projects, scope} if scope else projects),
        project=scope,
        is_empty=scope not in projects if scope else not projects,
        has_tasks=bool(store.tasks.latest(1, project=scope)),
        is_sample=is_sample,
    )
