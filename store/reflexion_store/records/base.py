"""What every record has in common: its spelling on the wire, its id and its time."""

import secrets
from datetime import UTC, datetime

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


def now() -> datetime:
    return datetime.now(UTC)


def new_id(kind: str) -> str:
    """An id such as `r_9f2c41d07be35a68`. It is random, so that stores can be joined."""
    return f"{kind}_{secrets.token_hex(8)}"


class Model(BaseModel):
    """Immutable data that is snake_case in Python and camelCase in JSON, and reads both."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        # Most processes use a few of the models, and start-up time counts.
        defer_build=True,
    )


class Record(Model):
    """One row of the store."""

    id: str
    project: str
    created_at: AwareDatetime = Field(default_factory=now)
