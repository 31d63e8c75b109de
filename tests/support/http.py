"""Reflexion over HTTP: the application in this process, or `serve --http` as one of its own."""

import json
import os
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from starlette.testclient import TestClient

from reflexion.mcp.http.app import Policy, create_app
from reflexion.service.base.workspace import Workspace
from tests.support.cli import cli_json
from tests.support.forks import fork
from tests.support.server import PATIENCE_S, ToolError
from tests.support.waiting import eventually

HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


def new_token(name, *options):
    return cli_json("token", "create", name, *options)["token"]


@contextmanager
def application(*, hosts=(), requests_per_minute=10**6, request_mb=32, address="127.0.0.1"):
    """An HTTP client of the application, as if it had dialled `address`."""
    policy = Policy(
        hosts=frozenset(hosts), requests_per_minute=requests_per_minute, request_mb=request_mb
    )
    with (
        closing(Workspace()) as workspace,
        TestClient(create_app(workspace, policy), base_url=f"http://{address}:8765") as client,
    ):
        yield client


class Caller:
    """The holder of a token, who speaks raw JSON-RPC."""

    def __init__(self, client, token):
        self._client = client
        self.headers = HEADERS | {"Authorization": f"Bearer {token}"}

    def post(self, method="ping", params=None, **headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        return self._client.post("/mcp", json=message, headers=self.headers | headers)

    def get(self, path):
        return self._client.get(path, headers=self.headers)

    def request(self, method, params=None):
        answer = self.post(method, params).raise_for_status().json()
        if "error" in answer:
            raise ToolError(answer["error"]["message"])
        return answer["result"]

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise ToolError(result["content"][0]["text"])
        return result["structuredContent"]

    def read(self, uri):
        return self.request("resources/read", {"uri": uri})["contents"][0]["text"]

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}


class Replica:
    """A real `reflexion serve --http` on a free port of loopback."""

    def __init__(self, *options, **env):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("wb") as log, Path(os.devnull).open("rb") as nothing:
            files = {"stdin": nothing, "stdout": log, "stderr": log}
            self.process = fork("serve", "--http", "--port", 0, *options, **files, **env)

    @property
    def url(self):
        return eventually(self._announced, PATIENCE_S).removesuffix("/mcp")

    def log(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    def _announced(self):
        assert self.process.poll() is None, self._log.read_text()
        return next((line["url"] for line in self.log() if "url" in line), None)
