"""Success rate: the figures of `stats`, always with their trend."""

from reflexion.service.stats import Stats, StatsRequest, count
from reflexion.service.surveys import last_survey
from reflexion.service.workspace import Workspace


def success_tab(workspace: Workspace, request: StatsRequest) -> Stats:
    store, project = workspace.store, workspace.project(request.project)
    patterns = last_survey(store, project.within(request.scope))
    return count(store, project, request, patterns, with_trend=True)
