"""What the readers of the clients' logs share."""

import heapq
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import BufferedIOBase
from pathlib import Path

from reflexion.clients import LoggingClient, logging_clients
from reflexion.clients.payloads import BadPayload, Fields, parse
from reflexion.service.sessions.events import UNREADABLE, BadLog, Hunk, Log, Logged
from reflexion_store import InvalidInput

CUT = "cut short, or still being written"
DAMAGED = "damaged in places"
UNKNOWN = "in no format that is known"

MAX_ROW_BYTES = 16_000_000
"""A longer row holds a picture or the like, and is passed over."""
TOO_LARGE = f"with a row of over {MAX_ROW_BYTES // 10**6} MB"


def find_logs(paths: Iterable[Path], client: str | None) -> list[Log | BadLog]:
    """The logs in these files and folders, or else in each client's usual place."""
    clients = logging_clients()
    if client and client not in clients:
        raise InvalidInput(
            f"No logs of {client[:40]!r} are read. Name one of {', '.join(clients)}."
        )
    readers = [each for name, each in clients.items() if client in (None, name)]
    found, errors = list[Log | BadLog](), list[OSError]()
    for path in (given := [each.expanduser().resolve() for each in paths]):
        if not os.path.exists(path):  # noqa: PTH110 (it never raises)
            raise InvalidInput(f"{path} does not exist. Give a log, or a folder that holds logs.")
        for file in _files_in(path, errors.append):
            is_meant = file == path or (".jsonl" in file.suffixes[-2:] and not client)
            found += _logs_in(file, readers, is_meant=is_meant)
    for reader in [] if given else readers:
        found += (e for file in reader.log_files() for e in _logs_in(file, [reader], is_meant=True))
    return [*found, *(BadLog(UNREADABLE, each.filename) for each in errors)]


def _files_in(path: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder, _, names in os.walk(path, onerror=on_error):
        yield from (Path(folder, name) for name in sorted(names))


def _logs_in(
    file: Path, readers: Sequence[LoggingClient], *, is_meant: bool
) -> Sequence[Log | BadLog]:
    """A file that is meant to be a log is not passed over in silence."""
    try:
        for reader in readers if file.is_file() else ():  # Opening a pipe would wait for ever.
            if (logs := reader.logs(file)) is not None:
                return list(logs)
    except BadLog as fault:
        return [BadLog(str(fault), file)]
    except OSError:
        return [BadLog(UNREADABLE, file)]
    return [BadLog(UNKNOWN, file)] if is_meant else []


def log_of(files: Sequence[Path], read: Callable[[], Iterable[Logged]]) -> Log:
    """The conversation in the first file. The others are its subagents'."""
    stats = [file.stat() for file in files]
    changed_at = datetime.fromtimestamp(max(each.st_mtime for each in stats), UTC)
    size = sum(each.st_size for each in stats)
    return Log(name=str(files[0]), changed_at=changed_at, size=size, read=read)


def first_row(file: Path) -> Fields:
    """The first row, by which a client knows its file. It is empty unless that is JSON Lines."""
    with _opened(file) as stream:
        return _row(stream.readline(MAX_ROW_BYTES)) or Fields({})


def rows(file: Path, holding: re.Pattern[bytes]) -> Iterator[Fields]:
    """The rows of JSON Lines that match a pattern. A bad one raises `BadLog`, after the rest."""
    fault = ""
    with _opened(file) as stream:
        while line := stream.readline(MAX_ROW_BYTES):
            is_whole = line.endswith(b"\n")
            if len(line) == MAX_ROW_BYTES and not is_whole:
                fault = TOO_LARGE
                while line and not line.endswith(b"\n"):
                    line = stream.readline(MAX_ROW_BYTES)
            elif (holding.search(line) or not is_whole) and not line.isspace():
                if row := _row(line):
                    yield row
                else:
                    fault = DAMAGED if is_whole else CUT
    if fault:
        raise BadLog(fault)


def time_of(stamp: object) -> datetime:
    """A time, read from ISO 8601 or from milliseconds since 1970."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(stamp, int | float):
            return datetime.fromtimestamp(stamp / 1000, UTC)
        return datetime.fromisoformat(str(stamp)).astimezone(UTC)
    raise BadLog(UNKNOWN)


def interleaved(agents: Iterable[Iterable[Logged]]) -> Iterator[Logged]:
    """The events of an agent and its subagents by time. A fault in one does not end the others."""
    faults: list[Exception] = []

    def until_fault(events: Iterable[Logged]) -> Iterator[Logged]:
        try:
            yield from events
        except (BadLog, OSError) as fault:
            faults.append(fault)

    # Each is read whole, since a conversation can have more subagents than we may open files.
    first, *others = map(until_fault, agents)
    yield from heapq.merge(first, *map(list, others), key=lambda each: each.event.at)
    if faults:
        raise faults[0]


def hunks_of(diff: str) -> list[Hunk]:
    """The hunks of one file's unified diff."""
    parts = re.split(r"(?m)^@@(?: -(\d{1,9}))?.*+\n", diff)
    hunks = []
    for start, body in zip(parts[1::2], parts[2::2], strict=True):
        lines = body.splitlines()
        before, after = ("\n".join(e[1:] for e in lines if e[:1] in k) for k in (" -", " +"))
        hunks.append(Hunk(before, after, int(start or 1)))
    return hunks


@contextmanager
def _opened(file: Path) -> Iterator[BufferedIOBase]:
    if file.suffix != ".zst":
        with file.open("rb") as stream:
            yield stream
        return
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.ZstdFile(file) as unpacked:
            yield unpacked
    except (EOFError, zstd.ZstdError) as error:
        raise BadLog(CUT if isinstance(error, EOFError) else DAMAGED) from error


def _row(line: bytes) -> Fields | None:
    with suppress(BadPayload):
        return parse(line)
    return None
