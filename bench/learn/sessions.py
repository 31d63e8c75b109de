"""Recorded sessions, written out as Claude Code's logs. Their README gives the format."""

import gzip
import json
import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count, cycle
from pathlib import Path

from bench.client import Json

ROOT = "/workspace"
STEP, BETWEEN = timedelta(seconds=5), timedelta(minutes=50)
FIRST = datetime.now(UTC) - timedelta(days=400)


def read_sessions(file: Path) -> list[Json]:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def recut(files: Sequence[Path], sessions: int, commands: int) -> Iterator[Json]:
    """So many sessions of so many commands each. Each project keeps its share, and its order."""
    steps = {
        file.name.split(".")[0]: [s for e in read_sessions(file) for s in e["steps"]]
        for file in files
    }
    sources = {project: cycle(each) for project, each in steps.items()}
    given = dict.fromkeys(steps, 0)
    for number in range(sessions):
        project = min(steps, key=lambda each: given[each] / len(steps[each]))
        taken: list[Json] = []
        for _ in range(commands):
            taken.append(next(sources[project]))
            while "command" not in taken[-1]:
                taken.append(next(sources[project]))
        given[project] += len(taken)
        yield {"id": f"session-{number}", "project": project, "task": "Go on.", "steps": taken}


def write_log(session: Json, number: int, project: Path, logs: Path) -> None:
    """A command's `writes` are left out, since a real log does not have them."""
    times = (FIRST + number * BETWEEN + n * STEP / 2 for n in count())
    files: dict[str, list[str]] = {}

    def add(kind: str, step: Json, content: object, **more: object) -> None:
        agent = step.get("agent", "")
        row = {"type": kind, "sessionId": session["id"], "cwd": step.get("cwd", ROOT)}
        row |= {"timestamp": next(times).isoformat(), "message": {"role": kind, "content": content}}
        row |= {"agentId": agent, "isSidechain": True} if agent else more
        files.setdefault(agent, []).append(json.dumps(row).replace(ROOT, str(project)) + "\n")

    add("user", {}, session["task"])
    for id, step in enumerate(session["steps"]):
        name, given, shown, told = _call(step)
        add("assistant", step, [{"type": "tool_use", "id": f"t{id}", "name": name, "input": given}])
        result = {"type": "tool_result", "tool_use_id": f"t{id}", "content": shown}
        add("user", step, [result | {"is_error": bool(step.get("exit_code"))}], toolUseResult=told)
    ended_at = next(times).timestamp()
    for agent, rows in files.items():
        name = f"{session['id']}/subagents/agent-{agent}" if agent else session["id"]
        (file := logs / f"{name}.jsonl").parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(rows))
        os.utime(file, (ended_at, ended_at))


def _call(step: Json) -> tuple[str, Json, str, object]:
    if "edit" in step:
        added = step["added"] or "..."
        given = {"file_path": inside(ROOT, step["edit"]), "old_string": "", "new_string": added}
        patch = [{"oldStart": 1, "lines": [f"+{line}" for line in added.splitlines()]}]
        return "Edit", given, "The file has been updated.", {"structuredPatch": patch}
    given = {"command": step["command"]}
    if step["exit_code"]:
        error = f"Exit code {step['exit_code']}\n{step['output']}".strip()
        return "Bash", given, error, f"Error: {error}"
    told = {"stdout": step["output"], "stderr": "", "interrupted": False}
    return "Bash", given, step["output"], told


def inside(folder: str, path: str) -> str:
    parts = [part for part in path.removeprefix(ROOT).split("/") if part not in ("", "..")]
    return "/".join([folder, *parts])
