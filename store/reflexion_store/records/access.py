"""How a project is reached: by a token over HTTP, or by a name that it once had."""

from pydantic import Field

from reflexion_store.records.base import Record, new_id


class Token(Record):
    """A bearer token for one project, or for all if its project is `*`. Only its hash is kept."""

    id: str = Field(default_factory=lambda: new_id("b"))
    name: str
    digest: str
    read_only: bool = False


class Alias(Record):
    """Its id is a name that its project had before a rename or a merge."""
