"""A bare MCP client over stdio, so that what is timed is the server and not an SDK's client."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

Json = dict[str, Any]

REFLEXION = (sys.executable, "-m", "reflexion")
PROJECT = "bench"
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


class ServerError(Exception):
    """The server refused a call, or exited."""


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Ours, without the user's key and settings, plus `variables`."""
    # An installed package has its bytecode, so a checkout must be allowed to write its own.
    dropped = ("ANTHROPIC_", "CLAUDE", "REFLEXION_", "MCP_", "PYTHONDONTWRITEBYTECODE")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
    return {**inherited, **NO_TELEMETRY, **variables}


def settings(db: Path | str) -> dict[str, str]:
    return {"REFLEXION_DB": str(db), "REFLEXION_PROJECT": PROJECT, "REFLEXION_BACKEND": "caller"}


class Client:
    """One server process, asked one thing at a time. It is ready once it has listed its tools."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], cwd: Path) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._calls = 0
        self.asked_model: list[bool] = []
        """For each query, where the server says whether it compared meaning."""
        started = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=cwd,
            env=environment(variables),
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.pid = self._process.pid
        self.server: Json = self.request("initialize", HELLO)["serverInfo"]
        self._send({"method": "notifications/initialized"})
        self.tools: list[Json] = self.request("tools/list", {})["tools"]
        self.startup_s = time.perf_counter() - started

    def call(self, tool: str, /, **arguments: object) -> Json:
        """The structured result, or else the text as {"text": ...}."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = "".join(part.get("text", "") for part in result["content"])
        if result.get("isError"):
            raise ServerError(f"{tool} failed: {text}")
        return dict(result.get("structuredContent") or {"text": text})

    def request(self, method: str, params: Mapping[str, object]) -> Json:
        self._calls += 1
        self._send({"id": self._calls, "method": method, "params": params})
        for line in self._replies:
            message = json.loads(line)
            if message.get("id") == self._calls and "method" not in message:
                if "error" in message:
                    raise ServerError(f"{method} failed: {message['error']['message']}")
                return dict(message["result"])
        self._log.seek(0)
        last_words = self._log.read()[-2000:].decode(errors="replace")
        raise ServerError(f"The server exited during {method}:\n{last_words}")

    def memory_mb(self) -> float:
        """Resident now."""
        return psutil.Process(self.pid).memory_info().rss / 1e6

    def peak_mb(self) -> float:
        """The most that was ever resident. Only Linux keeps that; elsewhere, `memory_mb`."""
        status = Path(f"/proc/{self.pid}/status")
        if not status.exists():
            return self.memory_mb()
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._process.kill()
        self._process.wait()
        self._replies.close()
        self._log.close()

    def _send(self, message: Mapping[str, object]) -> None:
        self._requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._requests.flush()


def serve(db: Path | str, cwd: Path, **variables: str) -> Client:
    """`reflexion serve` on a file or a database URL."""
    return Client([*REFLEXION, "serve"], settings(db) | variables, cwd)
