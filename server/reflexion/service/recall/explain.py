"""`query --explain`: why each candidate matched, or was held back."""

from pydantic import Field

from reflexion.service.recall.query import Recalled, query, search, searchable
from reflexion.service.recall.request import QueryRequest
from reflexion.service.workspace import Workspace
from reflexion_store.records import Model
from reflexion_store.search import focus


class Candidate(Model):
    id: str
    lesson: str
    relevance: float
    matched: bool
    reasons: list[str]


class Explained(Recalled):
    focus: str = Field(description="The lines of the query that were taken to state the error.")
    threshold: float
    candidates: list[Candidate]


def explain(workspace: Workspace, request: QueryRequest) -> Explained:
    store, text = workspace.store, searchable(request.query)
    found = search(store, workspace.project(request.project), request, text)
    hits = [*found.hits, *found.held_back]
    ids = [hit.subject_id for hit in hits]
    lessons = {each.id: each.lesson for each in store.reflections.among(ids)}
    lessons |= {each.id: each.text for each in store.lessons.among(ids)}
    candidates = [
        Candidate(
            id=hit.subject_id,
            lesson=lessons.get(hit.subject_id, ""),
            relevance=round(hit.relevance, 3),
            matched=hit in found.hits,
            reasons=hit.reasons,
        )
        for hit in hits
    ]
    return Explained(
        **dict(query(workspace, request)),
        focus=focus(text),
        threshold=found.threshold,
        candidates=candidates,
    )
