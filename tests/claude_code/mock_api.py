"""A scripted stand-in for the Messages API, on loopback. Standard library only.

The reply depends only on the request: the conversation is the one whose prompt
occurs in the first user message, and the step is the number of assistant turns
so far. Retries and subagents therefore cannot knock the script out of order.
"""

from __future__ import annotations

import json
import re
import threading
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def text_of(message: dict) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content)


def pick_step(script: dict, request: dict) -> dict:
    messages = request.get("messages", [])
    opening = next((text_of(m) for m in messages if m["role"] == "user"), "")
    turn = sum(m["role"] == "assistant" for m in messages)
    for conversation in [script, *script.get("subagents", [])]:
        if conversation.get("prompt", "") in opening:
            steps = conversation.get("steps", [])
            return with_last_id(steps[turn], messages) if turn < len(steps) else {"text": "Done."}
    return {"text": "Unscripted request."}


def with_last_id(step: dict, messages: list[dict]) -> dict:
    ids = re.findall(r"\bf_[0-9a-f]{16}", json.dumps(messages)) or [""]
    return json.loads(json.dumps(step).replace("{{failureId}}", ids[-1]))


def build_message(step: dict, model: str) -> dict:
    content = []
    if "text" in step:
        content.append({"type": "text", "text": step["text"]})
    for call in [step, *step.get("beside", [])] if "tool" in step else []:
        content.append(
            {
                "type": "tool_use",
                "id": call.get("id", f"toolu_{uuid.uuid4().hex[:24]}"),
                "name": call["tool"],
                "input": call.get("input", {}),
            }
        )
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": step.get("stop_reason", "tool_use" if "tool" in step else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": 10, "output_tokens": 10},
    }


def stream_events(message: dict) -> Iterator[dict]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


class MockAPI(ThreadingHTTPServer):
    """`with MockAPI(script) as api:` serves at `api.url` and fills `api.requests`."""

    def __init__(self, script: dict, log: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.log = log
        self.requests: list[dict] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()

    def __enter__(self) -> MockAPI:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.shutdown()
        self.server_close()

    def record(self, entry: dict) -> None:
        with self._lock:
            self.requests.append(entry)
            if self.log:
                with self.log.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(entry) + "\n")


class Handler(BaseHTTPRequestHandler):
    server: MockAPI

    def handle_request(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(raw) if raw else {}
        path = self.path.partition("?")[0]
        # Headers are left out so that no key can end up in a log.
        self.server.record({"method": self.command, "path": path, "body": body})
        if path == "/v1/messages/count_tokens":
            self.reply(200, json.dumps({"input_tokens": len(raw) // 4}))
        elif path == "/v1/messages":
            self.reply_to_message(body)
        else:
            self.reply_error(404, "not_found_error")

    do_GET = do_HEAD = do_POST = handle_request  # noqa: N815

    def reply_to_message(self, request: dict) -> None:
        step = pick_step(self.server.script, request)
        if "status" in step:
            self.reply_error(step["status"], step.get("error", "api_error"), step.get("headers"))
            return
        message = build_message(step, request.get("model", "mock"))
        if request.get("stream"):
            events = (
                f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in stream_events(message)
            )
            self.reply(200, "".join(events), {"content-type": "text/event-stream"})
        else:
            self.reply(200, json.dumps(message))

    def reply_error(self, status: int, kind: str, headers: dict | None = None) -> None:
        error = {"type": "error", "error": {"type": kind, "message": "scripted error"}}
        self.reply(status, json.dumps(error), headers)

    def reply(self, status: int, text: str, headers: dict | None = None) -> None:
        payload = text.encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload)

    def log_message(self, *args: object) -> None:
        pass
