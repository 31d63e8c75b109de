"""Replicas of `reflexion serve --http` on loopback, and clients that fail over between them."""

import json
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

import psutil

from bench.client import REFLEXION, Json, ServerError
from bench.corpus.failures import Case, case

WRITE, QUERY = "reflexion_generate", "reflexion_query"
QUERIES_PER_WRITE = 3
PAUSE_S = 0.1
"""Before a call is sent again."""
PATIENCE_S = 60


@dataclass(frozen=True)
class Replica:
    process: subprocess.Popen[bytes]
    address: str

    def cpu_s(self) -> float:
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])


@contextmanager
def replica(variables: Mapping[str, str]) -> Iterator[Replica]:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [*REFLEXION, "serve", "--http", "--port", "0"]
        with subprocess.Popen(command, env=variables, cwd=folder, stderr=log) as process:
            try:
                yield Replica(process, _announced(process, Path(log.name)))
            finally:
                process.kill()


def _announced(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + PATIENCE_S
    while process.poll() is None and time.monotonic() < deadline:
        for line in log.read_text().split("\n")[:-1]:
            if '"listening"' in line:
                return str(urlsplit(json.loads(line)["url"]).netloc)
        time.sleep(0.05)
    raise ServerError(f"A replica did not start:\n{log.read_text()}")


@dataclass(frozen=True)
class Answered:
    """A call, from its first sending to its answer."""

    tool: str
    case: Case
    began: float
    ended: float
    result: Json
    setbacks: list[str]


@dataclass
class Agent:
    """One client. It stays with a replica until that fails it."""

    token: str
    addresses: Iterator[str]
    answered: list[Answered] = field(default_factory=list)

    def work(self, numbers: Iterator[int], until: float, dice: Random) -> None:
        self._connect()
        written: list[Case] = []
        try:
            for tool in cycle([WRITE, *[QUERY] * QUERIES_PER_WRITE]):
                if time.monotonic() >= until:
                    return
                if tool == WRITE:
                    written.append(case(next(numbers)))
                    self.call(tool, written[-1])
                else:
                    self.call(tool, dice.choice(written))
        finally:
            self._connection.close()

    def call(self, tool: str, about: Case) -> None:
        arguments = about.arguments() if tool == WRITE else {"query": about.error}
        began, setbacks = time.monotonic(), list[str]()
        while time.monotonic() < began + PATIENCE_S:
            try:
                result = self._send(tool, arguments)
            except (OSError, HTTPException, ServerError) as error:
                setbacks.append(str(error) if isinstance(error, ServerError) else "no connection")
                self._connection.close()
                self._connect()
                time.sleep(PAUSE_S)
            else:
                self.answered.append(
                    Answered(tool, about, began, time.monotonic(), result, setbacks)
                )
                return
        raise ServerError(f"Service did not return within {PATIENCE_S} s: {Counter(setbacks)}")

    def _connect(self) -> None:
        self._connection = HTTPConnection(next(self.addresses), timeout=PATIENCE_S)

    def _send(self, tool: str, arguments: Mapping[str, object]) -> Json:
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": "2025-11-25",
        }
        self._connection.request("POST", "/mcp", json.dumps(message).encode(), headers)
        response = self._connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise ServerError(f"HTTP {response.status}")
        result = json.loads(body)["result"]
        if result.get("isError"):
            raise ServerError(result["content"][0]["text"].partition(".")[0])
        return dict(result["structuredContent"])
