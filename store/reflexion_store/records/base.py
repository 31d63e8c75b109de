"""What every record has in common: its spelling on the wire, its id and its time."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from itertools import count

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

_clock: ContextVar[Iterator[datetime] | None] = ContextVar("clock", default=None)


def now() -> datetime:
    clock = _clock.get()
    return next(clock) if clock else datetime.now(UTC)


@contextmanager
def dated(moment: datetime) -> Iterator[None]:
    """Set the clock to a moment, so that what is stored of an event has the event's time.

    It moves on only by a microsecond for each reading, so that however long an event takes to
    store, its records stay in their order, and before those of the next event.
    """
    moment = moment.astimezone(UTC)
    token = _clock.set(map(lambda tick: moment + timedelta(microseconds=tick), count()))  # noqa: C417 (a generator could not be shared by threads)
    try:
        yield
    finally:
        _clock.reset(token)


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
