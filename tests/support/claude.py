"""Stand-ins for the Messages API and for chat completions, on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeClaude(ThreadingHTTPServer):
    """Gives its scripted replies in order, and repeats the last one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.asked = threading.Event()
        self.may_answer = threading.Event()
        self.may_answer.set()
        self._replies = []

    def will_say(self, *texts, stop_reason="end_turn"):
        for text in texts:
            thinking = {"type": "thinking", "thinking": "<lesson>Hmm.</lesson>", "signature": "s"}
            message = {
                "id": "msg_1",
                "type": "message",
                "role": "assistant",
                "model": "fake",
                "content": [thinking, {"type": "text", "text": text}],
                "stop_reason": stop_reason,
                "usage": {"input_tokens": 100, "output_tokens": 20},
            }
            self._replies.append((200, {}, message))

    def will_send(self, body):
        """These very bytes, with status 200."""
        self._replies.append((200, {}, body))

    def will_fail(self, status, kind="api_error", headers=None):
        error = {"type": "error", "error": {"type": kind, "message": "scripted"}}
        self._replies.append((status, headers or {"retry-after-ms": "1"}, error))

    @property
    def prompts(self):
        return [request["messages"][0]["content"] for request in self.requests]

    def answer(self, request):
        self.requests.append(request)
        reply = self._replies[min(len(self.requests), len(self._replies)) - 1]
        self.asked.set()
        self.may_answer.wait(60)
        return reply

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class FakeOpenAi(FakeClaude):
    offered = None
    """The model that it lists, if it lists any."""

    def will_say(self, *texts, stop_reason="stop"):
        for text in texts:
            choice = {
                "message": {"role": "assistant", "content": text},
                "finish_reason": stop_reason,
            }
            usage = {"prompt_tokens": 100, "completion_tokens": 20}
            self._replies.append((200, {}, {"choices": [choice], "usage": usage}))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        offered = getattr(self.server, "offered", None)
        self._send(200 if offered else 404, {}, {"data": [{"id": offered}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self._send(*self.server.answer(request))

    def _send(self, status, headers, body):
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"content-type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_):
        pass
