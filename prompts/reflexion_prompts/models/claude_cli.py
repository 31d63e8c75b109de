"""Asks Claude through the Claude Code command, on the user's own login and quota."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from pydantic import BaseModel

from reflexion_prompts.models import ModelError, ModelOptions, NoModel, Reply
from reflexion_prompts.render import render

SYSTEM_PROMPT = "You analyse software work. Reply in exactly the form that you are asked for."

# With no tools it can act on nothing, and with no hooks or servers it cannot call us back.
_ISOLATED = ("--safe-mode", "--strict-mcp-config", "--tools", "", "--no-session-persistence")
_SWITCHES = {
    # Even with no tools, it would send any file that the prompt names as `@path`.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    # Its own number of retries outlasts our deadline, which would hide what the API said.
    "CLAUDE_CODE_MAX_RETRIES": "2",
}
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
"""It would bill these in place of the login."""
_CHECK_LOGIN = "Run `claude` to check its login. To use an API key, set REFLEXION_BACKEND=api."


class _Usage(BaseModel):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _Printed(BaseModel):
    is_error: bool
    result: str = ""
    stop_reason: str | None = None
    api_error_status: int | None = None
    usage: _Usage = _Usage()

    @property
    def problem(self) -> str | None:
        if self.is_error:
            is_busy = (status := self.api_error_status or 0) == 429 or status >= 500
            advice = "Try again later." if is_busy else _CHECK_LOGIN
            return f"Claude Code failed: {self.result[:300]} {advice}"
        if self.stop_reason not in (None, "end_turn"):
            return f"Claude stopped early ({self.stop_reason})."
        return None


@dataclass(frozen=True)
class ClaudeCli:
    program: str
    model: str

    def ask(self, turns: Sequence[str], *, timeout_s: float) -> Reply:
        ended = self._run(render("conversation", turns=turns) if turns[1:] else turns[0], timeout_s)
        if not (printed := _result_in(ended.stdout)):
            said = (ended.stderr or ended.stdout).decode(errors="replace").strip()[-300:]
            raise ModelError(
                f"Claude Code exited {ended.returncode} with no reply. Update it, or set "
                f"REFLEXION_BACKEND=api. It said: {said or 'nothing'}"
            )
        usage = printed.usage
        cached = usage.cache_creation_input_tokens + usage.cache_read_input_tokens
        return Reply(
            printed.result, usage.input_tokens + cached, usage.output_tokens, printed.problem
        )

    def _run(self, prompt: str, timeout_s: float) -> subprocess.CompletedProcess[bytes]:
        command = [self.program, "-p", *_ISOLATED, "--settings", "switches.json"]
        command += ["--model", self.model, "--system-prompt", SYSTEM_PROMPT]
        command += ["--output-format", "json"]
        env = {name: value for name, value in os.environ.items() if name not in _KEYS} | _SWITCHES
        try:
            # A folder of its own, so that no project's settings or instructions are picked up.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                # The `env` of the user's settings overrules the environment, and this overrules it.
                Path(folder, "switches.json").write_text(json.dumps({"env": _SWITCHES}))
                pipe = subprocess.PIPE
                with subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=env
                ) as client:
                    try:
                        said = client.communicate(prompt.encode(errors="replace"), timeout_s)
                    finally:
                        _end(client)
                return subprocess.CompletedProcess(command, client.returncode, *said)
        except subprocess.TimeoutExpired:
            raise ModelError(f"Claude Code did not answer in time ({timeout_s:.0f} s).") from None
        except OSError as error:
            raise ModelError(f"Cannot run {self.program}: {error.strerror}.") from error


def _end(client: subprocess.Popen[bytes]) -> None:
    """`claude` is often a wrapper, whose child would go on asking after the wrapper's end."""
    if client.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(client.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        client.kill()


def _result_in(stdout: bytes) -> _Printed | None:
    """The result in the output, which may be a list of events, or have a wrapper's lines."""
    for text in (stdout, *reversed(stdout.splitlines())):
        with suppress(ValueError):
            printed = json.loads(text)
            for event in reversed(printed) if isinstance(printed, list) else [printed]:
                if isinstance(event, dict) and event.get("type", "result") == "result":
                    return _Printed.model_validate(event)
    return None


def connect(options: ModelOptions) -> ClaudeCli:
    if not (program := shutil.which("claude")):
        raise NoModel("The backend is `claude-cli`, but `claude` is not on PATH. Install it.")
    return ClaudeCli(program, options.model)
