"""Claude Code's log of a conversation, written as the conversation goes."""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.hooks import CHECK
from tests.support.samples import ERROR

LONG_AGO = datetime(2025, 3, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Transcript:
    """Its methods are those of `hooks.Session`. A subagent's rows lack `toolUseResult`."""

    folder: Path
    id: str = "one"
    subagent: str = ""
    branch: str = ""
    step: timedelta = timedelta(seconds=1)
    clock: list = field(default_factory=lambda: [LONG_AGO])

    @property
    def file(self):
        name = f"{self.id}/subagents/agent-{self.subagent}" if self.subagent else self.id
        return Path.home() / ".claude" / "projects" / "-project" / f"{name}.jsonl"

    def another(self, id="two", **changes):
        return replace(self, id=id, **changes)

    def wait(self, **span):
        self.clock[0] += timedelta(**span)

    def row(self, kind, content, **more):
        self.clock[0] += self.step
        row = {"cwd": str(self.folder), "gitBranch": self.branch}
        row |= {"timestamp": self.clock[0].isoformat(), "message": {"content": content}}
        row |= {"agentId": self.subagent} if self.subagent else more
        self.note(kind, **row)

    def note(self, kind, **more):
        """A row of any kind."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("a") as stream:
            stream.write(json.dumps({"type": kind, "sessionId": self.id} | more) + "\n")

    def call(self, tool, given, shown="", *, is_error=False, **told):
        self.row("assistant", [{"type": "tool_use", "id": "t", "name": tool, "input": given}])
        result = {"type": "tool_result", "tool_use_id": "t", "content": shown, "is_error": is_error}
        self.row("user", [result], toolUseResult=f"Error: {shown}" if is_error else told)

    def fail(self, output=ERROR, command=CHECK):
        self.call("Bash", {"command": command}, f"Exit code 1\n{output}", is_error=True)

    def succeed(self, command=CHECK, output="", **told):
        self.call("Bash", {"command": command}, output, stdout=output, **told)

    def edit(self, text="key = 'price'\n", name="prices.py", old="key = 'cost'\n"):
        given = {"file_path": str(self.folder / name), "old_string": old, "new_string": text}
        self.call("Edit", given)

    def fix(self, output=ERROR, command=CHECK, **edit):
        self.fail(output, command)
        self.edit(**edit)
        self.succeed(command)
