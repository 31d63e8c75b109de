"""A throwaway PostgreSQL server on loopback, from the programs in .cache/postgres.

with Postgres() as postgres:
    url = postgres.create_database()
    postgres.restart()
"""

import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

PREFIX = Path(__file__).resolve().parents[2] / ".cache" / "postgres"
NOT_INSTALLED = "PostgreSQL is not in .cache/postgres; `make test-postgres` installs it."
NOBODY = 65534
PATIENCE_S = 60


def is_installed() -> bool:
    return (PREFIX / "bin" / "postgres").exists()


def sql(url: str, statement: str) -> list[tuple[Any, ...]]:
    """Run a statement on a connection of its own, past the store."""
    import psycopg  # An extra, which the tests on SQLite do without.

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def bytes_in_tables(url: str) -> bytes:
    """The server's files for the store's tables and indexes."""
    sql(url, "CHECKPOINT")
    files = """SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
               WHERE relnamespace = 'reflexion'::regnamespace"""
    return b"".join(data for [data] in sql(url, files))


class Postgres:
    """Keywords are server settings. Unless `durable`, it survives a crash but no power cut."""

    def __init__(self, *, durable: bool = False, **settings: str) -> None:
        if not is_installed():
            raise FileNotFoundError(NOT_INSTALLED)
        self.password = f"made-up-{secrets.token_hex(8)}"
        self.port = _free_port()
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": str(self.port),
            "unix_socket_directories": "",
            "fsync": "on" if durable else "off",
            "scram_iterations": "1",
            **settings,
        }
        self._names = (f"store_{number}" for number in itertools.count(1))
        self._process: subprocess.Popen[bytes] | None = None
        # PostgreSQL refuses to run as root, and root's own TMPDIR may be closed to others.
        self._user = NOBODY if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="pg", dir="/tmp" if self._user else None))
        self._prefix = PREFIX

    def __enter__(self) -> Self:
        try:
            self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def url(self, database: str = "postgres", user: str = "admin") -> str:
        return f"postgresql://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, options: str = "") -> str:
        """The URL of a new database. `options` are those of CREATE DATABASE."""
        name = next(self._names)
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url: str) -> None:
        sql(self.url(), f"DROP DATABASE {name_of(url)} WITH (FORCE)")

    def start(self) -> None:
        """Return once it takes connections, on the same port each time."""
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        self._process = self._spawn("postgres", "-D", "data", *options)
        deadline = time.monotonic() + PATIENCE_S
        while not self._is_ready(self._process.pid):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")
            time.sleep(0.02)

    def stop(self, *, crash: bool = False) -> None:
        """After a `crash`, the next start has to recover from the write-ahead log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(PATIENCE_S)
            self._process = None

    def restart(self, *, crash: bool = False) -> None:
        self.stop(crash=crash)
        self.start()

    @contextmanager
    def pooler(self, url: str, size: int) -> Iterator[str]:
        """The database's URL through a PgBouncer in transaction mode, with `size` connections."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            raise FileNotFoundError("PgBouncer is not installed. Run `apt install pgbouncer`.")
        name, port = name_of(url), _free_port()
        settings = self.folder / f"{name}.ini"
        settings.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={self.port} user=admin"
            f" password={self.password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            f"default_pool_size = {size}\nserver_round_robin = 1\n"
        )
        settings.chmod(0o644)
        with self._spawn(program, str(settings)) as process:
            try:
                deadline = time.monotonic() + PATIENCE_S
                while f"listening on 127.0.0.1:{port}" not in self.log():
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"PgBouncer did not start:\n{self.log()}")
                    time.sleep(0.02)
                yield f"postgresql://admin@127.0.0.1:{port}/{name}"
            finally:
                process.terminate()

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def _initialise(self) -> None:
        (self.folder / "password").write_text(self.password)
        if self._user:
            for path in self.folder, self.folder / "password":
                os.chown(path, self._user, self._user)
            if not all(folder.stat().st_mode & 0o001 for folder in (PREFIX / "bin").parents):
                self._prefix = _open_copy(self.folder)
        initdb = self._spawn(
            *("initdb", "--pgdata=data", "--username=admin", "--pwfile=password", "--no-sync"),
            *("--auth=scram-sha-256", "--set=scram_iterations=1", "--encoding=UTF8", "--locale=C"),
            # As most servers do, it sorts text by a language's rules unless it is told otherwise.
            *("--locale-provider=icu", "--icu-locale=en-US"),
        )
        if initdb.wait(PATIENCE_S):
            raise RuntimeError(f"initdb failed:\n{self.log()}")

    def _spawn(self, program: str, *args: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [self._prefix / "bin" / program, *args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": os.defpath, "TZ": "GMT"},
                user=self._user,
                group=self._user,
                extra_groups=[] if self._user else None,
            )

    def _is_ready(self, pid: int) -> bool:
        try:
            words = (self.folder / "data" / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False
        return words[:1] == [str(pid)] and words[-1] == "ready"


def name_of(url: str) -> str:
    return urlsplit(url).path.removeprefix("/")


def _open_copy(folder: Path) -> Path:
    """The programs where any user can run them, for a checkout in a private folder."""
    for part in ("bin", "lib", "share"):
        shutil.copytree(PREFIX / part, folder / part, symlinks=True)
        subprocess.run(["chmod", "-R", "a+rX", folder / part], check=True)
    # conda-forge's build has its prefix written into it. Slashes bring ours to the same length.
    old = bytes(PREFIX)
    for program in folder / "bin" / "initdb", folder / "bin" / "postgres":
        program.write_bytes(program.read_bytes().replace(old, bytes(folder).ljust(len(old), b"/")))
    return folder


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
