"""The real server, spoken to in raw JSON-RPC so that nothing on the wire is hidden."""

import io
import itertools
import json
import os
import queue
import subprocess
import tempfile
import threading
from contextlib import closing, suppress

import anyio
from mcp.server.stdio import stdio_server

from reflexion.mcp.server import Handlers
from reflexion.mcp.tools import tools_for
from reflexion.service.base.workspace import Workspace
from tests.support.forks import REFLEXION, fork

__all__ = ["PATIENCE_S", "REFLEXION", "Server", "ServerProcess", "ToolError"]

PATIENCE_S = 60


class ToolError(Exception):
    pass


class Client:
    """Speaks to a server through two pipes."""

    def __init__(self, stdin, stdout):
        self.stdin, self._stdout = stdin, stdout
        self.lines = []
        self.notifications = []
        self._answers = {}
        self._incoming = queue.Queue()
        self._ids = itertools.count(1)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        client = {"name": "tests", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self.greeting = self.request("initialize", hello)
        self.notify("notifications/initialized")

    def call(self, tool, /, **arguments):
        return self.result(self.begin(tool, **arguments))

    def begin(self, tool, /, **arguments):
        """Send a call without waiting. `result` takes the id that this returns."""
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}}
        return self._send_request("tools/call", params)

    def result(self, request_id):
        result = self._wait(request_id)
        text = result["content"][0]["text"]
        if result.get("isError"):
            raise ToolError(text)
        assert json.loads(text) == result["structuredContent"]
        return result["structuredContent"]

    def request(self, method, params=None):
        return self._wait(self._send_request(method, params or {}))

    def notify(self, method, params=None):
        self._send({"method": method, "params": params or {}})

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def stderr(self):
        return ""

    def stop(self):
        with suppress(BrokenPipeError):
            self.stdin.close()
        self._await_end()
        self._reader.join(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._stdout.close()

    def _await_end(self):
        raise NotImplementedError

    def _send_request(self, method, params):
        request_id = next(self._ids)
        self._send({"id": request_id, "method": method, "params": params})
        return request_id

    def _send(self, message):
        self.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.stdin.flush()

    def _wait(self, request_id):
        while request_id not in self._answers:
            line = self._incoming.get(timeout=PATIENCE_S)
            if not line.endswith(b"\n"):
                raise ConnectionError(f"The server is gone.\n{self.stderr()}")
            message = json.loads(line)
            if "id" in message:
                self._answers[message["id"]] = message
            else:
                self.notifications.append(message)
        answer = self._answers.pop(request_id)
        if "error" in answer:
            raise ToolError(answer["error"]["message"])
        return answer["result"]

    def _read(self):
        for line in self._stdout:
            self.lines.append(line)
            self._incoming.put(line)
        self._incoming.put(b"")


class Server(Client):
    """The server in a thread of this process, with the settings of the moment."""

    def __init__(self):
        (their_stdin, stdin), (stdout, their_stdout) = _pipe(), _pipe()
        served = (self._serve, Workspace(), their_stdin, their_stdout)
        self._thread = threading.Thread(target=anyio.run, args=served, daemon=True)
        self._thread.start()
        super().__init__(stdin, stdout)

    async def _serve(self, workspace, *pipes):
        stdin, stdout = (io.TextIOWrapper(pipe, "utf-8") for pipe in pipes)
        with closing(workspace), stdin, stdout:
            server = Handlers(tools_for(workspace.settings), lambda _: workspace).server()
            async with stdio_server(anyio.wrap_file(stdin), anyio.wrap_file(stdout)) as streams:
                await server.run(*streams, server.create_initialization_options())

    def _await_end(self):
        self._thread.join(PATIENCE_S)


class ServerProcess(Client):
    """`reflexion serve`. It is forked, unless a `command` is to start it from nothing."""

    def __init__(self, *, cwd=None, command=None, **env):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the server)
        (their_stdin, stdin), (stdout, their_stdout) = _pipe(), _pipe()
        with their_stdin, their_stdout:
            files = {"stdin": their_stdin, "stdout": their_stdout, "stderr": self._log}
            if command:
                self.process = subprocess.Popen(command, **files, cwd=cwd, env=os.environ | env)
            else:
                self.process = fork("serve", **files, cwd=cwd, **env)
        super().__init__(stdin, stdout)

    def stderr(self):
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def __exit__(self, *_):
        super().__exit__()
        self._log.close()

    def _await_end(self):
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()


def _pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
