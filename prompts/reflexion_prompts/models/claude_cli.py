"""Asks Claude through the Claude Code command, on the user's own login and quota."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from reflexion_prompts.models import ModelError, ModelOptions, NoModel, Reply
from reflexion_prompts.render import render

SYSTEM_PROMPT = "You analyse software work. Reply in exactly the form that you are asked for."

# With no tools it can act on nothing, and with no hooks or servers it cannot call us back.
_ISOLATED = ("--safe-mode", "--strict-mcp-config", "--tools", "", "--no-session-persistence")


class _Usage(BaseModel):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _Printed(BaseModel):
    is_error: bool
    result: str = ""
    stop_reason: str | None = None
    usage: _Usage = _Usage()

    @property
    def problem(self) -> str | None:
        if self.is_error:
            return f"Claude Code failed: {self.result[:300]} Run `claude` to check its login."
        if self.stop_reason not in (None, "end_turn"):
            return f"Claude stopped early ({self.stop_reason})."
        return None


@dataclass(frozen=True)
class ClaudeCli:
    program: str
    model: str

    def ask(self, turns: Sequence[str], *, timeout_s: float) -> Reply:
        ended = self._run(render("conversation", turns=turns) if turns[1:] else turns[0], timeout_s)
        try:
            printed = _Printed.model_validate_json(ended.stdout)
        except ValidationError:
            said = (ended.stderr or ended.stdout).decode(errors="replace").strip()[-300:]
            raise ModelError(
                f"Claude Code exited {ended.returncode} with no reply. Update it, or set "
                f"REFLEXION_BACKEND=api. It said: {said or 'nothing'}"
            ) from None
        usage = printed.usage
        cached = usage.cache_creation_input_tokens + usage.cache_read_input_tokens
        return Reply(
            printed.result, usage.input_tokens + cached, usage.output_tokens, printed.problem
        )

    def _run(self, prompt: str, timeout_s: float) -> subprocess.CompletedProcess[bytes]:
        options = ["--model", self.model, "--system-prompt", SYSTEM_PROMPT]
        try:
            # An empty folder, so that no project's settings or instructions are picked up.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
                return subprocess.run(
                    [self.program, "-p", *_ISOLATED, *options, "--output-format", "json"],
                    input=prompt.encode(errors="replace"),
                    capture_output=True,
                    cwd=empty,
                    timeout=timeout_s,
                )
        except subprocess.TimeoutExpired:
            raise ModelError(f"Claude Code did not answer in time ({timeout_s:.0f} s).") from None
        except OSError as error:
            raise ModelError(f"Cannot run {self.program}: {error.strerror}.") from error


def connect(options: ModelOptions) -> ClaudeCli:
    if not (program := shutil.which("claude")):
        raise NoModel("The backend is `claude-cli`, but `claude` is not on PATH. Install it.")
    return ClaudeCli(program, options.model)
