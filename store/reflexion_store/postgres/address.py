"""A database's URL: what libpq makes of it, and the part of it that may be shown."""

from dataclasses import dataclass, field

import psycopg
from psycopg.conninfo import conninfo_to_dict

from reflexion_store.errors import StoreError

MALFORMED = (
    "REFLEXION_DB is not a valid PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
    "and percent-encode any @, /, ?, & or % in the password (@ is %40)."
)


@dataclass(frozen=True)
class Address:
    location: str
    """The user, host, port and database, and nothing else of the URL."""
    parameters: dict[str, str] = field(repr=False)


def parse(url: str) -> Address:
    """Refuses a URL in which a piece of the password could pass for a name, as names are shown."""
    scheme, _, rest = url.partition("://")
    try:
        given = conninfo_to_dict(f"{scheme.lower()}://{rest}")
    except (psycopg.Error, UnicodeError):
        raise StoreError(MALFORMED) from None  # libpq's own message quotes the URL.
    parameters = {key: str(value) for key, value in given.items()}
    user, host, port, name = (parameters.get(key, "") for key in ("user", "host", "port", "dbname"))
    credentials = rest.partition("/")[0].rpartition("@")[0]
    if (
        "@" in host + name
        or port.strip("0123456789,")
        or "password=" in f"{user} {host} {name} {credentials}".lower()
    ):
        raise StoreError(MALFORMED)
    host = f"[{host}]" if ":" in host else host
    return Address(
        f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}", parameters
    )
