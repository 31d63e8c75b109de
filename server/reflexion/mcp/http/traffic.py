"""This replica's requests as Prometheus metrics, each shown only to tokens of its project."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest

from reflexion.mcp.http.visits import HEALTH, Visit

BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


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
        """Of one project, or of all."""
        return generate_latest(_Visible(self._registry, project)).decode()


class _Visible:
    def __init__(self, registry: CollectorRegistry, project: str | None) -> None:
        self._registry, self._project = registry, project

    def collect(self) -> Iterator[Metric]:
        for metric in self._registry.collect():
            metric.samples = [
                sample
                for sample in metric.samples
                if self._project in (None, sample.labels["project"])
                and not sample.name.endswith("_created")
            ]
            yield metric
