"""What a caller asks of recall."""

from pydantic import Field

from reflexion.service.messages import FilledText, Label, ScopedRequest, Share
from reflexion_store.records import RootCause

DEFAULT_TOP_K = 3


class QueryRequest(ScopedRequest):
    query: FilledText = Field(description="The failing output, verbatim, or the problem in words.")
    top_k: int = Field(DEFAULT_TOP_K, ge=1, le=50)
    high_confidence_only: bool = False
    min_relevance: Share | None = Field(None, description="0 gives the nearest, however far.")
    root_cause: RootCause | None = None
    role: Label | None = Field(None, description="Only this role's lessons.")

    @property
    def is_filtered(self) -> bool:
        return bool(self.role or self.root_cause or self.high_confidence_only)
