"""The real Claude Code, with a scripted model, a throwaway home and no network."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import pytest

from tests.support.samples import CHECKOUT

CLIENT = CHECKOUT / ".cache" / "claude" / "claude"
HARNESS = CHECKOUT / "tests" / "claude_code"
OUR_BIN = Path(sys.executable).parent
LOGIN = {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-login"}

NEEDS_CLAUDE_CODE = [
    pytest.mark.slow,
    pytest.mark.claude_code,
    pytest.mark.skipif(not CLIENT.exists(), reason="`make test-slow` installs Claude Code"),
]


def needs_claude_code(test):
    return reduce(lambda marked, mark: mark(marked), NEEDS_CLAUDE_CODE, test)


@dataclass(frozen=True)
class Conversation:
    stdout: str
    requests: list[dict]

    @property
    def added_context(self):
        """What the last request holds in the system's voice, which is where hooks speak."""
        said = [m["content"] for m in self.requests[-1]["messages"] if m["role"] == "system"]
        return "\n".join(
            each if isinstance(each, str) else "\n".join(b.get("text", "") for b in each)
            for each in said
        )

    @property
    def tool_results(self):
        contents = [m["content"] for m in self.requests[-1]["messages"]]
        blocks = [block for each in contents if isinstance(each, list) for block in each]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]


def run_claude(folder, *args, script=None, program=CLIENT, path=(OUR_BIN,), **env):
    """Run it on this test's store, in a fresh `folder/out/project`. Keywords are variables."""
    out = folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    env = {name: os.environ[name] for name in ("REFLEXION_DB", "REFLEXION_EMBEDDINGS")} | env
    options = [f"--claude={program}", f"--out={out}", *(f"--path={each}" for each in path)]
    options += [f"--env={name}={value}" for name, value in env.items()]
    if script:
        (folder / "script.json").write_text(json.dumps(script))
        options.append(f"--script={folder / 'script.json'}")
    command = [sys.executable, HARNESS / "run.py", *options, "--", *args]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    log = out / "requests.jsonl"
    requests = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    bodies = [each["body"] for each in requests if each["path"] == "/v1/messages"]
    return Conversation((out / "stdout.txt").read_text(), bodies)


def bash(command, **options):
    return {"tool": "Bash", "input": {"command": command, **options}}


def editing(name, old, new):
    file = {"file_path": f"{{{{project}}}}/{name}"}
    return [
        {"tool": "Read", "input": file},
        {"tool": "Edit", "input": file | {"old_string": old, "new_string": new}},
    ]
