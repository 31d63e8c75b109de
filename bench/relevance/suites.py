"""Labelled failures, and the stores and queries that are made of them."""

import gzip
import json
import random
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

EVERYDAY = Path(__file__).with_name("everyday.toml")
ONE_PROJECT = Path(__file__).with_name("one_project.jsonl")
SMALL_STORES, SMALL_SIZE, SMALL_QUERIES = 20, 8, 20
QUERIES_PER_CAUSE, UNANSWERABLE, FEWEST_CAUSES = 4, 0.3, 5


@dataclass(frozen=True)
class Memory:
    group: str
    task: str
    error: str
    lesson: str


@dataclass(frozen=True)
class Question:
    query: str
    group: str | None
    """That of the memories that answer it."""


@dataclass(frozen=True)
class Suite:
    name: str
    memories: list[Memory]
    questions: list[Question]
    small_sizes: tuple[int, ...] = (SMALL_SIZE,)

    def small_stores(self) -> list["Suite"]:
        """A new user's first week: a few memories, and half of the questions have no answer."""
        rng = random.Random(self.name)
        groups = sorted({question.group for question in self.questions if question.group})
        stores = []
        for size in islice(cycle(self.small_sizes), SMALL_STORES):
            chosen = rng.sample(groups, min(size, len(groups) // 2))
            kept = [rng.choice([m for m in self.memories if m.group == g]) for g in chosen]
            inside = [question for question in self.questions if question.group in chosen]
            outside = [question for question in self.questions if question.group not in chosen]
            count = min(len(inside), len(outside), SMALL_QUERIES)
            asked = rng.sample(inside, count) + rng.sample(outside, count)
            stores.append(Suite(self.name, kept, asked))
        return stores


def everyday() -> Suite:
    data = tomllib.loads(EVERYDAY.read_text(encoding="utf-8"))
    memories, questions = [], [Question(query, None) for query in data["unrelated"]]
    for number, row in enumerate(data["memories"]):
        memories.append(Memory(f"g{number}", row["task"], row["error"], row["lesson"]))
        questions += [Question(query, f"g{number}") for query in row["queries"]]
    return Suite("everyday", memories, questions)


def one_project() -> list[Suite]:
    """For each project, failures that all come from its own few tools, and so look alike."""
    suites: dict[str, Suite] = {}
    lines = ONE_PROJECT.read_text(encoding="utf-8").splitlines()
    for number, row in enumerate(map(json.loads, lines)):
        suite = suites.setdefault(row["project"], Suite("one-project", [], [], (1, 2, 3, 5, 7)))
        suite.memories.append(Memory(f"g{number}", row["task"], row["error"], row["lesson"]))
        suite.questions.extend(Question(query, f"g{number}") for query in row["queries"])
    return list(suites.values())


def in_folder(root: Path) -> list[Suite]:
    """Each subfolder with a memories.jsonl and a queries.jsonl is a suite."""
    suites = []
    for queries in sorted(root.glob("*/queries.jsonl")):
        with queries.with_name("memories.jsonl").open(encoding="utf-8") as lines:
            rows = map(json.loads, lines)
            memories = [Memory(r["group"], r["task"], r["error"], r["lesson"]) for r in rows]
        with queries.open(encoding="utf-8") as lines:
            questions = [Question(r["query"], r["group"]) for r in map(json.loads, lines)]
        suites.append(Suite(queries.parent.name, memories, questions))
    return suites


def sessions(root: Path) -> list[Suite]:
    """For each project of recorded sessions: a cause's first failure, and other sessions' repeats.

    The causes that never came back are stored too, but for those asked about with no answer.
    """
    suites = []
    for file in sorted(root.glob("*/*.jsonl.gz")):
        causes = _failures_by_cause(file)
        once = [cause for cause, failures in causes.items() if len(failures) == 1]
        if len(causes) - len(once) < FEWEST_CAUSES:
            continue
        questions = [
            Question(each.error, cause)
            for cause, failures in causes.items()
            for each in failures[1 : 1 + QUERIES_PER_CAUSE]
        ]
        count = round(len(questions) * UNANSWERABLE / (1 - UNANSWERABLE))
        new = random.Random(file.name).sample(once, count)
        questions += [Question(causes.pop(cause)[0].error, None) for cause in new]
        suites.append(Suite("sessions", [each[0] for each in causes.values()], questions))
    return suites


def _failures_by_cause(file: Path) -> dict[str, list[Memory]]:
    """The first in each session, unless it is a copy, or states a finding besides its label."""
    causes: dict[str, dict[str, Memory]] = defaultdict(dict)
    seen = set()
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        for session in map(json.loads, lines):
            for at, step in enumerate(steps := session["steps"]):
                if (cause := step.get("label", {}).get("cause")) and step["output"] not in seen:
                    seen.add(step["output"])
                    lesson = f"{_what_followed(steps[at + 1 :])} ({len(seen)})"
                    failure = Memory(cause, step["command"][:200], step["output"], lesson)
                    causes[cause].setdefault(session["id"], failure)
    findings = {
        cause: f"({name})" if kind == "lint" else name
        for cause in causes
        for kind, _, name in [cause.partition(": ")]
        if kind in ("lint", "compile", "test")
    }
    clear: dict[str, list[Memory]] = defaultdict(list)
    for cause, by_session in causes.items():
        others = [text for text in findings.values() if text not in findings.get(cause, "")]
        for failure in by_session.values():
            if not any(text in failure.error for text in others):
                clear[cause].append(failure)
    return dict(clear)


def _what_followed(steps: list[dict[str, Any]]) -> str:
    """The recordings hold no lessons, and one made from the label would give the answer away."""
    edited = next((step["edit"] for step in steps[:10] if "edit" in step), None)
    return f"Fixed by changing {Path(edited).name}." if edited else "Fixed by another command."
