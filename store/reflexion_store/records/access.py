"""Who may reach the store over HTTP."""

from pydantic import Field

from reflexion_store.records.base import Record, new_id


class Token(Record):
    """A bearer token for one project, or for all if its project is `*`. Only its hash is kept."""

    id: str = Field(default_factory=lambda: new_id("b"))
    name: str
    digest: str
    read_only: bool = False
