"""What is known of each request, for a log of JSON lines and for Prometheus.

The log holds no token, argument or password, and a token sees only its own project's metrics.
"""

import json
import logging
import os
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reflexion.text.clean import one_line
from reflexion.text.redact import redact, secrets_of
from reflexion_store.records import Token

MCP, HEALTH, METRICS = PATHS = ("/mcp", "/healthz", "/metrics")
TRUSTED = ("reflexion", "uvicorn", "psycopg", "py.warnings")
"""Other libraries may quote a request, so of their messages only the source is kept."""
BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

logger = logging.getLogger(__name__)


@dataclass
class Visit:
    """One request's record. It holds none of the caller's text, which could be a secret."""

    path: str
    client: str | None
    token: Token | None = None
    tool: str | None = None
    failed: bool = False
    """The tool answered with an error, which MCP sends with status 200."""
    status: int = 500
    duration_s: float = 0

    @classmethod
    def of(cls, scope: Scope) -> "Visit":
        visit: Visit = scope["visit"]
        return visit

    def log(self) -> None:
        fields = {
            "path": self.path,
            "status": self.status,
            "durationMs": round(self.duration_s * 1000, 1),
            "client": self.client,
            "tokenName": self.token and self.token.name,
            "tool": self.tool,
            "failed": self.failed or None,
        }
        is_routine = self.path == HEALTH and self.status == 200
        level = logging.DEBUG if is_routine else logging.INFO
        logger.log(level, "request", extra={"fields": fields})


@dataclass(frozen=True)
class Recorder:
    app: ASGIApp
    count: Callable[[Visit], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began = time.perf_counter()
        visit = scope["visit"] = Visit(
            path=scope["path"] if scope["path"] in PATHS else "other",
            client=scope["client"][0] if scope.get("client") else None,
        )

        async def watch(message: Message) -> None:
            visit.status = message.get("status", visit.status)
            await send(message)

        try:
            await self.app(scope, receive, watch)
        finally:
            visit.duration_s = time.perf_counter() - began
            visit.log()
            self.count(visit)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's text often quotes the value that caused it.
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["trace"] = [f"{each.filename}:{each.lineno} in {each.name}" for each in frames]
        return json.dumps({name: value for name, value in line.items() if value is not None})


def log_as_json() -> None:
    """Log JSON to stderr. REFLEXION_LOG sets the level of our own lines, and no library's."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    level = os.environ.get("REFLEXION_LOG", "").upper()
    logging.getLogger("reflexion").setLevel(logging.getLevelNamesMapping().get(level, logging.INFO))


class Traffic:
    """`project` is the token's: `*` for one that reaches all, and empty where there was none."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._requests = Counter(
            "reflexion_http_requests",
            "Requests to this replica. Status `error` is a tool that answered with one.",
            ["project", "path", "tool", "status"],
            registry=self._registry,
        )
        self._durations = Histogram(
            "reflexion_http_request_seconds",
            "How long this replica took to answer.",
            ["project", "path", "tool"],
            buckets=BUCKETS_S,
            registry=self._registry,
        )

    def count(self, visit: Visit) -> None:
        if visit.path != HEALTH:
            labels = visit.token.project if visit.token else "", visit.path, visit.tool or ""
            self._requests.labels(*labels, "error" if visit.failed else visit.status).inc()
            self._durations.labels(*labels).observe(visit.duration_s)

    def text(self, project: str | None) -> str:
        """The metrics of one project, or of all."""
        metrics = list(self._registry.collect())
        for metric in metrics:
            metric.samples = [
                sample
                for sample in metric.samples
                if project in (None, sample.labels["project"])
                and not sample.name.endswith("_created")
            ]
            for sample in metric.samples:  # Only now, since access goes by the exact name.
                sample.labels.update({key: one_line(text) for key, text in sample.labels.items()})
        return generate_latest(SimpleNamespace(collect=lambda: metrics)).decode()


def _message(record: logging.LogRecord) -> str:
    if not record.name.startswith(TRUSTED):
        return f"A message from {record.funcName}, line {record.lineno}, was withheld."
    if not record.args and hasattr(record, "fields"):
        return str(record.msg)
    return redact(record.getMessage(), known=secrets_of(os.environ))
