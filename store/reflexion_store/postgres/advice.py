"""What to tell a user about an error of PostgreSQL's."""

import psycopg
from psycopg import errors

from reflexion_store.advice import BUSY, UNKNOWN, unusable
from reflexion_store.errors import StoreError

UNREACHABLE = "Check that the server is running, and the address and credentials in REFLEXION_DB."
IN_DOUBT = (
    "The connection was lost during the commit, so the write was saved whole or not at all. "
    "Look for it before you repeat it."
)
ADVICE: dict[type[psycopg.Error], str] = {
    errors.LockNotAvailable: BUSY,
    errors.TooManyConnections: "It is busy. Try again.",
    errors.DiskFull: "Free some disk space on the server, then try again.",
    errors.InsufficientPrivilege: "Connect as the role that owns the database.",
    errors.ReadOnlySqlTransaction: "Point REFLEXION_DB at a server that takes writes.",
    errors.ProgramLimitExceeded: "Use a shorter name for the project, the role or the task.",
    errors.OperationalError: UNREACHABLE,
}


def explain(error: psycopg.Error, location: str, advice: str | None = None) -> StoreError:
    # The first line only: the details that follow quote the statement's values.
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    known = (text for kind, text in ADVICE.items() if isinstance(error, kind))
    return unusable(location, " ".join(reason.split()).rstrip("."), advice or next(known, UNKNOWN))
