"""`patterns`: the themes that recur in a store's reflections."""

from pydantic import Field

from reflexion.patterns import Method
from reflexion.service.lessons.mining import Pattern, mine_store
from reflexion.service.messages import Result, ScopedRequest, Share
from reflexion.service.workspace import Workspace
from reflexion_store.records import PatternStatus


class PatternsRequest(ScopedRequest):
    threshold: Share = Field(0.7, description="The least confidence to list.")
    max_patterns: int = Field(10, ge=1)
    min_cluster_size: int = Field(3, ge=2)
    recent_window: int = Field(50, ge=1, description="How many cycles count as recent.")
    method: Method = "keyword"
    status: PatternStatus | None = Field(None, description="Default: all but rejected.")


class Patterns(Result):
    analyzed: int
    below_threshold: int
    patterns: list[Pattern]


def patterns(workspace: Workspace, request: PatternsRequest) -> Patterns:
    project = workspace.project(request.project)
    mined = mine_store(
        workspace.store,
        project.within(request.scope),
        min_confidence=project.settings.min_confidence,
        method=request.method,
        min_cluster_size=request.min_cluster_size,
        recent_window=request.recent_window,
    )
    statuses = {request.status} if request.status else {*PatternStatus} - {PatternStatus.REJECTED}
    wanted = [pattern for pattern in mined.patterns if pattern.status in statuses]
    above = [pattern for pattern in wanted if pattern.confidence >= request.threshold]
    below = len(wanted) - len(above)

    notes = [*project.notes_on(request.scope), *mined.notes]
    if len(above) > request.max_patterns:
        notes.append(
            f"{len(above) - request.max_patterns} more reach the threshold; raise the maximum."
        )
    elif below and not above:
        notes.append(
            f"No pattern reaches {request.threshold}; {below} below it. "
            f"A threshold of {int(wanted[0].confidence * 10) / 10} shows the best of them."
        )
    elif not mined.patterns:
        notes.append(f"No {request.min_cluster_size} reflections share a theme yet.")
    return Patterns(
        analyzed=mined.analyzed,
        below_threshold=below,
        patterns=above[: request.max_patterns],
        notes=notes,
    )
