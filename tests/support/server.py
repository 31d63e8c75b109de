"""A real `reflexion serve`, spoken to in raw JSON-RPC so that nothing on the wire is hidden."""

import itertools
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

REFLEXION = [sys.executable, "-m", "reflexion"]
PATIENCE_S = 60


class ToolError(Exception):
    pass


class Server:
    def __init__(self, *, cwd=None, command=(*REFLEXION, "serve"), **env):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the server)
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=cwd,
            env=os.environ | env,
        )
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
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def stop(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
        self._reader.join(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.process.stdout.close()
        self._log.close()

    def _send_request(self, method, params):
        request_id = next(self._ids)
        self._send({"id": request_id, "method": method, "params": params})
        return request_id

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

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
        for line in self.process.stdout:
            self.lines.append(line)
            self._incoming.put(line)
        self._incoming.put(b"")
