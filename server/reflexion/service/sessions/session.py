"""Follows what one agent does, and works out what it should be told."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from reflexion import terminal
from reflexion.service.base.arguments import Intake
from reflexion.service.base.workspace import Workspace
from reflexion.service.memory.advice import for_failure
from reflexion.service.runs.command import Agent, Command, located
from reflexion.service.runs.fixes import note_change, note_delegation
from reflexion.service.runs.record import record
from reflexion.service.sessions import context
from reflexion.service.sessions.briefing import brief
from reflexion.service.sessions.conversation import Conversation, Kind, join
from reflexion.service.sessions.events import (
    BackgroundEnded,
    CommandEnded,
    ConversationStarted,
    FileEdited,
    Happening,
    SubagentStarted,
)
from reflexion.terminal import Outcome, Verdict
from reflexion.terminal.commands.calls import calls_of
from reflexion_store.records import dated

Remark = Callable[[], str]
"""What could be said. Calling it gives the text, which from then on counts as said."""


@dataclass(frozen=True)
class Session:
    workspace: Workspace
    agent: Agent
    searched: Workspace
    """The same records as the workspace's, with the embedding model if one is loaded."""

    def answer(self, events: Iterable[Happening], deadline: float) -> str:
        """What to add to the agent's context, which is mostly nothing."""
        for remark in list(filter(None, map(self.notice, events))):
            # One transaction, so that hooks that run side by side do not both say the same.
            with self.workspace.store.transaction():
                if (
                    time.monotonic() > deadline
                ):  # Nobody is listening, so nothing may count as said.
                    break
                if text := remark():
                    return text
        return ""

    def notice(self, event: Happening) -> Remark | None:
        with dated(event.at):
            match event:
                case ConversationStarted():
                    return self._started(event)
                case SubagentStarted():
                    return self._delegated(event)
                case FileEdited():
                    self._edited(event)
                case CommandEnded():
                    line, folder = located(
                        event.line,
                        event.folder,
                        has_moved=event.exit_code == 0 and not event.task_id,
                    )
                    return self._ran(replace(event, line=line, folder=folder))
                case BackgroundEnded():
                    return self._ended(event)
        return None

    def _started(self, event: ConversationStarted) -> Remark | None:
        if not (conversation := join(self.workspace, self.agent, event.folder)):
            return None
        self.workspace.expire()
        if event.context_was_lost:
            conversation.store.memos.delete(memo.id for memo in conversation.memos(Kind.TOLD))
        if not conversation.memos(Kind.STARTED):
            conversation.remember(Kind.STARTED, "")
        return partial(brief, conversation)

    def _delegated(self, event: SubagentStarted) -> Remark | None:
        if not (conversation := join(self.workspace, self.agent, event.folder)):
            return None
        sender, project = replace(self.agent, subagent="").name, conversation.project.name
        note_delegation(conversation.store, project, sender=sender, delegate=self.agent.name)
        return partial(brief, conversation)

    def _edited(self, event: FileEdited) -> None:
        if conversation := join(self.workspace, self.agent, event.file.parent):
            note_change(conversation.store, conversation.project.name, self.agent.name, event.file)

    def _ended(self, event: BackgroundEnded) -> Remark | None:
        memos, conversation = self.workspace.store.memos, self.agent.conversation
        memo = memos.newest(conversation=conversation, kind=Kind.BACKGROUND, subject=event.task_id)
        if not memo or not memos.delete([memo.id]):
            return None
        line, folder = json.loads(memo.value)
        ended = CommandEnded(
            line=line,
            folder=event.folder / folder,
            at=event.at,
            output=event.output(),
            exit_code=event.exit_code,
            duration_ms=int((event.at - memo.created_at).total_seconds() * 1000),
        )
        return self._ran(ended, in_background=True)

    def _ran(self, event: CommandEnded, *, in_background: bool = False) -> Remark | None:
        is_our_own = any(c.program in ("reflexion", "reflexion-mcp") for c in calls_of(event.line))
        if is_our_own or not (conversation := join(self.workspace, self.agent, event.folder)):
            return None
        if event.task_id:
            started = [Intake().keep("command", event.line), str(event.folder)]
            conversation.remember(Kind.BACKGROUND, event.task_id, json.dumps(started))
        command = Command(
            line=event.line,
            folder=event.folder,
            output=event.output,
            outcome=_outcome(event),
            ended_at=event.at,
            duration_ms=event.duration_ms,
            tree=terminal,
            is_overheard=True,
            in_background=in_background,
        )
        return self._learn(conversation, command)

    def _learn(self, conversation: Conversation, command: Command) -> Remark | None:
        recorded = record(conversation.store, conversation.project, self.agent, command)
        if recorded.resolution:
            context.note_solved(conversation, recorded.resolution)
        if failure := recorded.failure:
            conversation.remember(Kind.CAPTURED, failure.id)
            advice = for_failure(
                self.searched.store,
                conversation.project,
                failure,
                command.placed(conversation.project.root),
                wait=False,
            )
            if advice.lessons or advice.fixes:
                return partial(context.advising, conversation, failure, advice)
            self.workspace.expire()  # For an agent whose conversations are not seen to start.
        elif recorded.resolution and context.is_worth_a_reflection(recorded.resolution):
            return partial(context.asking, conversation, recorded.resolution)
        return None


def _outcome(event: CommandEnded) -> Outcome:
    if event.task_id and not event.timed_out:
        return Outcome()  # A server that a check was missing is a fix, and may never end.
    outcome = terminal.judge(event.line, event.output, event.exit_code, timed_out=event.timed_out)
    return replace(outcome, verdict=Verdict.FAILED) if event.is_error else outcome
