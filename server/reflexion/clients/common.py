"""The hook events that Claude Code, Codex and Gemini CLI report with the same fields."""

from collections.abc import Iterator
from pathlib import Path

from reflexion.clients.payloads import REMEMBER, Fields
from reflexion.service.sessions.events import (
    AboutToRemember,
    CallRefused,
    ConversationStarted,
    PersonSpoke,
    RememberEnded,
    SessionEvent,
    SubagentStarted,
)

PERSONS_SOURCES = ("", "user", "sdk")
"""Other prompts come from a timer, a notification or another agent."""


def events(payload: Fields, folder: Path) -> Iterator[SessionEvent]:
    source, is_remembering = payload.text("source"), payload.text("tool_name").endswith(REMEMBER)
    match payload.text("hook_event_name"):
        case "SessionStart":
            yield ConversationStarted(
                folder=folder, context_was_lost=source in ("clear", "compact")
            )
        case "SubagentStart":
            yield SubagentStarted(folder=folder)
        case "UserPromptSubmit" if source in PERSONS_SOURCES:
            yield PersonSpoke(folder=folder, text=payload.text("prompt"))
        case "Interrupt" if source in PERSONS_SOURCES:
            yield CallRefused(folder=folder)
        case "PreToolUse" | "BeforeTool" if is_remembering:
            yield AboutToRemember(folder=folder, said=payload.fields("tool_input").text("said"))
        case "PostToolUse" | "AfterTool" if is_remembering:
            yield RememberEnded(folder=folder)
