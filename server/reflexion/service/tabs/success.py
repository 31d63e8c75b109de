"""Success rate: the counts of `stats`, always with their trend."""

from reflexion.service.figures.stats import Counts, StatsRequest, count
from reflexion.service.workspace import Workspace


def success_tab(workspace: Workspace, request: StatsRequest) -> Counts:
    return count(workspace.store, workspace.project(request.project), request, with_trend=True)
