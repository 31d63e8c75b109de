"""Connections to a database's URL, opened when they are first needed and then kept.

psycopg's own pool connects in the background: its caller learns only that it waited too long,
never why, and after a restart waits out the pool's back-off.
"""

import threading
from concurrent.futures import Future

import psycopg
from psycopg.adapt import Buffer, Loader
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

from reflexion_store.database import Row
from reflexion_store.errors import StoreError

MALFORMED = (
    "REFLEXION_DB is not a valid PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
    "and percent-encode any @, /, ?, & or % in the password (@ is %40)."
)

Connection = psycopg.Connection[Row]

SCHEMA = "reflexion"
SIZE = 8
CONNECT_TIMEOUT_S = 5


def address_of(url: str) -> tuple[str, dict[str, str]]:
    """What may be shown of a URL (its user, host, port and database), and libpq's parameters.

    It refuses a URL in which a piece of the password could pass for one of those names.
    """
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
    return f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}", parameters


class PostgresPool:
    def __init__(self, url: str, *, timeout_s: float) -> None:
        self.location, parameters = address_of(url)
        self._timeout_s = timeout_s
        self._connect_timeout_s = min(timeout_s, CONNECT_TIMEOUT_S)
        defaults = {
            "fallback_application_name": "reflexion",
            "connect_timeout": str(CONNECT_TIMEOUT_S),
            # A server that vanishes without a word would otherwise be awaited for many minutes.
            "tcp_user_timeout": str(milliseconds(timeout_s)),
            "keepalives_idle": "15",
            "keepalives_interval": "5",
        }
        self._conninfo = make_conninfo("", **defaults | parameters | {"client_encoding": "UTF8"})
        self._idle: list[Connection] = []
        self._places = threading.BoundedSemaphore(SIZE)

    def take(self) -> Connection:
        if not self._places.acquire(timeout=self._timeout_s):
            raise psycopg.errors.TooManyConnections(f"all {SIZE} connections are in use")
        try:
            return self._idle_one() or self._connect_in_time()
        except BaseException:
            self._places.release()
            raise

    def give_back(self, connection: Connection) -> None:
        if connection.info.transaction_status is TransactionStatus.IDLE:
            self._idle.append(connection)
        else:
            if connection.broken:  # Whatever broke it has likely broken the others.
                self.close()
            connection.close()
        self._places.release()

    def close(self) -> None:
        while connection := self._idle_one():
            connection.close()

    def _idle_one(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect_in_time(self) -> Connection:
        """libpq's own time limit cannot be under 2 s, and leaves out the look-up of the host."""
        attempt: Future[Connection] = Future()

        def connect() -> None:
            try:
                attempt.set_result(self._connect())
            except psycopg.Error as error:
                attempt.set_exception(error)
            except UnicodeError:  # How Python's resolver refuses a name such as `a..b`.
                attempt.set_exception(psycopg.OperationalError("the host's name is not valid"))

        threading.Thread(target=connect, name="postgres-connect", daemon=True).start()
        try:
            return attempt.result(self._connect_timeout_s)
        except TimeoutError:
            attempt.add_done_callback(_discard)
            reason = f"no answer within {self._connect_timeout_s:g} s"
            raise psycopg.errors.ConnectionTimeout(reason) from None

    def _connect(self) -> Connection:
        connection = psycopg.connect(
            self._conninfo,
            autocommit=True,
            row_factory=dict_row,
            cursor_factory=psycopg.RawCursor,
            # The best plan depends on the values: one project has ten records, the next a million.
            # A prepared statement would also stay behind on a pooler's connection.
            prepare_threshold=None,
        )
        connection.adapters.register_loader("numeric", _Number)
        return connection


class _Number(Loader):
    """Sums and averages as SQLite gives them, rather than as `Decimal`."""

    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)


def _discard(late: Future[Connection]) -> None:
    if not late.exception():
        late.result().close()


def milliseconds(seconds: float) -> int:
    """Never 0, which would mean no limit."""
    return max(1, round(seconds * 1000))
