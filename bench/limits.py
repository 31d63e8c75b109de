"""How soon each limit is enforced, by a process that may use 2 GB of memory.

python -m bench.limits
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.client import REFLEXION, Client, Json, ServerError, environment, settings
from bench.timing import Target, conclude, print_table

MB = 2**20
CAPPED = ("sh", "-c", f'ulimit -v {2 * MB} && exec "$@"', "sh", *REFLEXION)
"""Reflexion with 2 GB of address space, which counts more than the memory that is in use."""

VALID: dict[str, Json] = {
    "reflexion_generate": {"task": "t", "error": "e"},
    "reflexion_query": {"query": "q"},
    "reflexion_feedback": {"id": "r_1", "verdict": "wrong"},
    "reflexion_start": {"task": "t", "successCriteria": "c"},
    "reflexion_evaluate": {"taskId": "t_1", "attempt": "a"},
    "reflexion_review": {"gate": "g", "plan": "p"},
    "terminal_exec": {"command": "true"},
}

ENDLESS = "/dev/zero"
COMMANDS = (
    "query",
    "note -",
    "generate --task t",
    "generate --task t --error e --analysis -",
    "review --gate g --plan -",
    f"review --gate g --plan {ENDLESS}",
    f"review --gate g --plan - --rubric {ENDLESS}",
    f"heal --check true --fix true --genome {ENDLESS}",
)
"""Each reads a text from a file, or from stdin, that never ends."""


@dataclass(frozen=True)
class Call:
    tool: str
    given: Json
    limit: str
    """What the refusal must name."""

    @property
    def arguments(self) -> Json:
        return VALID.get(self.tool, {}) | self.given


def long_texts(tools: list[Json], text: str) -> Iterator[Call]:
    """The text as each argument that takes one, and in each place within an argument."""
    for tool in tools:
        for name, schema in tool["inputSchema"]["properties"].items():
            if "string" in {each.get("type") for each in schema.get("anyOf", [schema])}:
                yield Call(tool["name"], {name: text}, "2 MB")
    for name, given in _nested(text):
        yield Call(name, given, "2 MB")


def large_numbers(times: int) -> Iterator[Call]:
    """One more than `times` the limit."""
    attempts = ["Tried it."] * (100 * times + 1)
    yield Call("reflexion_generate", {"previousAttempts": attempts}, "limit of 100")
    yield Call("reflexion_query", {"topK": 50 * times + 1}, "limit of 50")
    for tool in ("terminal_exec", "reflexion_start"):
        yield Call(tool, {"timeoutMs": 3_600_000 * times + 1}, "limit of 3600000")


def _nested(text: str) -> Iterator[tuple[str, Json]]:
    yield "reflexion_generate", {"previousAttempts": ["Tried it.", text]}
    yield "reflexion_start", {"successCriteria": ["It works.", text]}
    for name in ("whyItFailed", "rootCause", "lesson", "nextTimeApproach", "confidence"):
        for tool in ("reflexion_generate", "reflexion_evaluate"):
            yield tool, {"analysis": {"lesson": "l", name: text}}
    goal = VALID["reflexion_start"]
    choices: list[Json] = [
        {"option": "redefine", "successCriteria": "c", name: text}
        for name in ("successCriteria", "check")
    ]
    choices += [{"option": "break_down", "subtasks": [goal | {n: text}]} for n in (*goal, "check")]
    for choice in choices:
        yield "reflexion_evaluate", {"escalation": choice}
    reviews: list[Json] = [{"verdict": text}, {"reasoning": text}]
    for name in ("targetAgent", "issue", "recommendation", "priority"):
        reviews.append({"corrections": [{"issue": "i", name: text}]})
    for review in reviews:
        yield "reflexion_review", {"review": {"verdict": "revise"} | review}
    for reports in (text, [text], {"eda": text}, {"eda": {"summary": text}}, {text: "r"}):
        yield "reflexion_review", {"reports": reports}
    yield "reflexion_review", {"plan": {"steps": [text]}}


@dataclass(frozen=True)
class Refusal:
    cpu_ms: float
    wall_ms: float
    names_limit: bool


def _of_server(server: Client, call: Call) -> Refusal:
    process, said = psutil.Process(server.pid), ""
    cpu_s, began = sum(process.cpu_times()[:2]), time.perf_counter()
    try:
        server.call(call.tool, **call.arguments)
    except ServerError as error:
        said = str(error)
    wall_s, cpu_s = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu_s
    if call.limit not in said:
        print(f"{call.tool} {json.dumps(call.given):.80}: {said:.200}", file=sys.stderr)
    return Refusal(cpu_s * 1000, wall_s * 1000, call.limit in said)


def _of_command(command: str, variables: dict[str, str], folder: Path) -> Refusal:
    cpu_s, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    with Path(ENDLESS).open("rb") as stdin:
        ended = subprocess.run(
            [*CAPPED, *command.split()],
            stdin=stdin,
            capture_output=True,
            cwd=folder,
            env=environment(variables),
        )
    wall_s = time.perf_counter() - began
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_s
    return Refusal(cpu_s * 1000, wall_s * 1000, b"2 MB" in ended.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[30, 100])
    sizes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        variables = settings(folder / "limits.db")
        with Client([*CAPPED, "serve"], variables, folder) as server:
            semantic = server.call("reflexion_query", query="KeyError")["semantic"]
            groups = {
                "A text of 2 MB and a byte": list(long_texts(server.tools, "x" * (2 * MB + 1))),
                "101 attempts, topK 51, an hour and 1 ms": list(large_numbers(1)),
                "10,000 times those limits": list(large_numbers(10_000)),
            }
            for size in sizes:
                calls = list(long_texts(server.tools, "x" * size * MB))
                # Past the limit on a request, no argument is read, so they are all alike.
                groups[f"A text of {size} MB"] = calls if size < 32 else calls[:3]
            refusals = {
                group: [_of_server(server, call) for call in calls]
                for group, calls in groups.items()
            }
            peak_mb = server.peak_mb()
        refusals["A command's endless input, with start-up"] = [
            _of_command(command, variables, folder) for command in COMMANDS
        ]

    print_table(
        ["Over the limit", "Cases", "Most CPU, ms", "Longest wait, ms"],
        (
            [
                group,
                str(len(each)),
                f"{max(refusal.cpu_ms for refusal in each):.0f}",
                f"{max(refusal.wall_ms for refusal in each):.0f}",
            ]
            for group, each in refusals.items()
        ),
    )
    print(f"The server's peak: {peak_mb:.0f} MB, embeddings {'on' if semantic else 'off'}.\n")
    every = [refusal for each in refusals.values() for refusal in each]
    return conclude(
        [
            Target("Not refused by name", sum(not each.names_limit for each in every), 0),
            Target("Seconds of CPU for a refusal", max(each.cpu_ms for each in every) / 1000, 1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
