"""A client that sends hooks what Claude Code would, through `reflexion hook` in this process."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from tests.support.cli import cli
from tests.support.samples import CHECKOUT, ERROR

PAYLOADS = CHECKOUT / "tests" / "claude_code" / "payloads"
CHECK = "python3 check.py"


def real_payload(name, project):
    text = (PAYLOADS / f"{name}.json").read_text()
    return json.loads(text.replace("/home/dev/project", str(project)))


def context_in(printed, event):
    """Nothing, or valid hook JSON that only adds context."""
    if not (output := json.loads(printed or "{}")):
        return ""
    text = output["hookSpecificOutput"]["additionalContext"]
    assert "\n" not in output.pop("systemMessage", "")
    assert output == {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
    assert 0 < len(text) <= (2601 if event.endswith("Start") else 1200)
    return text


def answer_to(payload):
    return json.loads(cli("hook", input=json.dumps(payload)).stdout or "{}")


def send(payload):
    return context_in(cli("hook", input=json.dumps(payload)).stdout, payload["hook_event_name"])


@dataclass(frozen=True)
class Session:
    """Each method returns the context that its hook added."""

    folder: Path
    id: str = "one"
    subagent: str | None = None

    def another(self, id="two"):
        return replace(self, id=id)

    def send(self, event, **fields):
        about = {"session_id": self.id, "agent_id": self.subagent, "cwd": str(self.folder)}
        return send({"hook_event_name": event, **about, **fields})

    def say(self, prompt, **fields):
        return self.send("UserPromptSubmit", prompt=prompt, **fields)

    def answer(self, event, **fields):
        """The hook's whole output."""
        about = {"session_id": self.id, "agent_id": self.subagent, "cwd": str(self.folder)}
        return answer_to({"hook_event_name": event, **about, **fields})

    def held(self, command=None, *, file=None, ends_batch=True):
        """The reason with which the call is refused, if it is."""
        given = {"command": command} if command else {"file_path": str(self.folder / file)}
        said = self.answer("PreToolUse", tool_name="Bash" if command else "Edit", tool_input=given)
        if ends_batch:
            self.send("PostToolBatch", tool_calls=[])
        output = said.get("hookSpecificOutput", {})
        assert output.get("permissionDecision", "deny") == "deny"
        return output.get("permissionDecisionReason", "")

    def start(self, source="startup"):
        return self.send("SessionStart", source=source)

    def fail(self, output=ERROR, command=CHECK, code=1, **fields):
        error = f"Exit code {code}\n{output}".strip()
        return self._bash("PostToolUseFailure", command, **{"error": error} | fields)

    def succeed(self, command=CHECK, output="", **response):
        return self._bash("PostToolUse", command, tool_response={"stdout": output, **response})

    def edit(self, text="key = 'price'\n", name="prices.py"):
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        return self.send("PostToolUse", tool_name="Write", tool_input={"file_path": str(file)})

    def fix(self, output=ERROR, command=CHECK, text="key = 'price'\n"):
        """A failure, an edit and a pass."""
        self.fail(output, command)
        self.edit(text)
        return self.succeed(command)

    def notify(self, task, code, output=""):
        file = self.folder.parent / f"{task}.output"
        file.write_text(f"{output}\n\n[exited with code {code}]\n")
        status = "failed" if code else "completed"
        summary = f"failed with exit code {code}" if code else "completed (exit code 0)"
        prompt = (
            f"<task-notification>\n<task-id>{task}</task-id>\n<output-file>{file}</output-file>\n"
            f'<status>{status}</status>\n<summary>Background command "x" {summary}</summary>\n'
            "</task-notification>"
        )
        return self.send("UserPromptSubmit", prompt=prompt)

    def _bash(self, event, command, **fields):
        return self.send(event, tool_name="Bash", tool_input={"command": command}, **fields)
