"""The figures of `stats`, in Prometheus's text format."""

from collections.abc import Mapping

from reflexion.service.stats.totals import Stats
from reflexion.text.clean import one_line

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def prometheus_text(stats: Stats) -> str:
    """Every metric is a gauge, since forgetting and pruning make counts fall."""
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry, project, tokens = CollectorRegistry(), one_line(stats.project or "*"), stats.tokens

    def gauge(name: str, value: float | None, meaning: str) -> None:
        if value is not None:
            metric = Gauge(f"reflexion_{name}", meaning, ["project"], registry=registry)
            metric.labels(project).set(value)

    def split(name: str, label: str, values: Mapping[str, int], meaning: str) -> None:
        metric = Gauge(f"reflexion_{name}", meaning, ["project", label], registry=registry)
        for key, value in values.items():
            metric.labels(project, one_line(key)).inc(value)  # Two keys may become one.

    advice = stats.advice
    gauge("advice_shown", advice.shown, "Failures that were given a lesson or a fix.")
    gauge("advice_helped", advice.helped, "Those where it was applied, and got past the cause.")
    gauge("advice_commands_saved", advice.commands_saved, "An estimate, which can be negative.")
    gauge("advice_briefings", advice.briefings, "Briefings given.")
    gauge("advice_characters", advice.characters, "Characters added to agents' contexts.")
    gauge("reflections", stats.total_reflections, "Reflections, in any state.")
    gauge("confidence_mean", stats.avg_confidence, "Mean confidence of the reflections.")
    split("reflections_by_state", "state", stats.by_state, "Reflections in each state.")
    split("reflections_by_role", "role", stats.by_role, "Reflections by who first drew them.")
    split("reflections_by_outcome", "outcome", stats.by_outcome, "Reflections by outcome.")
    split("reflections_by_root_cause", "root_cause", stats.by_root_cause, "Those on failures.")
    gauge("failures", stats.total_failures, "Failures.")
    gauge("pending_failures", stats.pending_failures, "Failures with no reflection yet.")
    gauge("repeat_ratio", stats.repeat_rate, "Share of failures that already had a reflection.")
    gauge("waiting_failures", stats.waiting_failures, "Failures with no reflection and no fix.")
    gauge("costly_repeat_ratio", stats.costly_repeat_rate, "Repeats not put right at once.")
    gauge("finished_tasks", stats.finished_tasks, "Succeeded, abandoned or out of attempts.")
    gauge("success_ratio", stats.success_rate, "Share of finished tasks that succeeded.")
    gauge("attempts_per_success", stats.attempts_per_success, "Mean, of tasks that succeeded.")
    split("patterns", "standing", stats.patterns, "Candidates by band, decided ones by status.")
    split("tokens", "direction", {"input": tokens.input, "output": tokens.output}, "Tokens spent.")
    gauge("model_calls", tokens.calls, "Calls to a model.")
    gauge("model_calls_today", tokens.calls_today, "Calls today, in all projects.")
    gauge("model_calls_daily_limit", tokens.daily_calls, "The most calls that a day may have.")
    return generate_latest(registry).decode()
