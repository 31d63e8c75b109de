"""The shared SQL and its values, as PostgreSQL takes them."""

import re
from functools import lru_cache
from itertools import count

from reflexion_store.database import Params

_LITERAL_OR_MARK = re.compile(r"'[^']*'|\?")


@lru_cache(maxsize=512)
def numbered(sql: str) -> str:
    """With $1, $2... for each `?` outside quotes."""
    numbers = count(1)
    return _LITERAL_OR_MARK.sub(lambda it: f"${next(numbers)}" if it[0] == "?" else it[0], sql)


def storable(params: Params) -> list[object]:
    """PostgreSQL's text cannot hold NUL, not even in a value that is only looked for."""
    return [each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in params]
