"""A client's messages on stdin, in bounded memory. The SDK would read a line of any size."""

import json
import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mcp import types

MAX_MESSAGE_MB = 32
TOO_LARGE = (
    f"The request is over the limit of {MAX_MESSAGE_MB} MB. "
    "A text can be 2 MB at most: send the part that holds the error."
)

_CHUNK_BYTES = 2**20
_EDGE_BYTES = 1000
_ID = rb'"id"\s*:\s*(-?[1-9]\d{0,19}|0|"[ !#-\[\]-~]{0,200}")'
# Before the first nested object or after the last, an id is the request's and not an argument.
_ID_FIRST = re.compile(rb"\s*\{[^{]*?" + _ID)
_ID_LAST = re.compile(_ID + rb"[^}]{0,200}\}\s*\Z")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Oversized:
    request_id: int | str

    def refusal(self) -> types.JSONRPCError:
        error = types.ErrorData(code=types.INVALID_REQUEST, message=TOO_LARGE)
        return types.JSONRPCError(jsonrpc="2.0", id=self.request_id, error=error)


def claim_stdin() -> BinaryIO:
    """The client's pipe. From now on, whatever else reads stdin finds it empty."""
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return os.fdopen(pipe, "rb", _CHUNK_BYTES)


def lines_of(stream: BinaryIO) -> Iterator[str | Oversized]:
    limit = MAX_MESSAGE_MB * 2**20
    while line := stream.readline(limit + 1):
        if len(line) <= limit:
            yield line.decode(errors="replace")
        else:
            head, tail, line = line[:_EDGE_BYTES], line[-_EDGE_BYTES:], b""
            yield from _passed_over(stream, head, tail)


def _passed_over(stream: BinaryIO, head: bytes, tail: bytes) -> Iterator[Oversized]:
    """Reads to the end of the line, and gives the request's id as soon as that is known."""
    logger.warning(TOO_LARGE)
    if first := _ID_FIRST.match(head):
        yield Oversized(json.loads(first[1]))
    while not tail.endswith(b"\n") and (more := stream.readline(_CHUNK_BYTES)):
        tail = tail[-_EDGE_BYTES:] + more[-_EDGE_BYTES:]
    if not first and (last := _ID_LAST.search(tail)):
        yield Oversized(json.loads(last[1]))
