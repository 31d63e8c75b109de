"""Follows what one agent does. It is told first, and then what happened is written."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from reflexion.service.advice import hold as holds
from reflexion.service.advice import ledger
from reflexion.service.advice.briefing import briefed, pinned_files
from reflexion.service.advice.ledger import Message
from reflexion.service.advice.recall import for_failure, from_files
from reflexion.service.base.agent import Agent
from reflexion.service.base.origins import notes_on_origin
from reflexion.service.base.workspace import Workspace
from reflexion.service.lessons.find import among
from reflexion.service.runs import episodes
from reflexion.service.runs.command import Command, Remark, Tree, located
from reflexion.service.runs.fixes import note_change, note_delegation
from reflexion.service.runs.spool import capture, drain, hold
from reflexion.service.sessions import heard, person
from reflexion.service.sessions.asking import request_for
from reflexion.service.sessions.bookmarks import note_heard
from reflexion.service.sessions.conversation import Conversation, join
from reflexion.service.sessions.events import (
    AboutToAct,
    AboutToRemember,
    BackgroundEnded,
    BatchEnded,
    CallRefused,
    CommandEnded,
    ConversationStarted,
    FileEdited,
    PersonSpoke,
    RememberEnded,
    SessionEvent,
    SubagentStarted,
)
from reflexion.terminal import worktree
from reflexion.terminal.commands.calls import calls_of
from reflexion.terminal.outcome import Ending, Verdict, judge
from reflexion_store import StoreError
from reflexion_store.records import MemoKind, Moment, dated


@dataclass(frozen=True)
class Session:
    workspace: Workspace
    agent: Agent
    searched: Workspace
    """The same records as the workspace's, with the embedding model if one is loaded."""
    say: Callable[[str, str], bool]
    """Gives the agent a text, and the person a line. False if nobody is listening any more."""
    refuse: Callable[[str], bool] = lambda _: False
    """Stops the call that the agent is about to make, with a reason. It answers as `say` does."""
    can_hold: Callable[[], bool] = lambda: False
    """Whether the client's hooks are set up to report a call before it runs."""

    def notice(self, event: SessionEvent) -> None:
        with dated(event.at):
            match event:
                case FileEdited():
                    self._edited(event)
                case CommandEnded():
                    if self._ran(in_its_folder(event)):
                        note_heard(self.workspace.store, self.agent.conversation, event)
                case BackgroundEnded():
                    self._ended(event)
                case _ if conversation := join(self.workspace, self.agent, event.folder):
                    self._within(conversation, event)

    def _within(self, conversation: Conversation, event: SessionEvent) -> None:
        match event:
            case ConversationStarted():
                self._started(conversation, event)
            case SubagentStarted():
                self._write(conversation, self._brief(conversation))
                note_delegation(conversation.store, conversation.project.name, self.agent)
            case PersonSpoke() if event.is_refusal or not self.agent.subagent:
                is_reminded = person.hear(conversation, event) and self.say(person.REMINDER, "")
                holds.lift(conversation.store, self.agent)  # An interrupted batch never ends.
                self._write(conversation, Message(Moment.REQUEST, person.REMINDER * is_reminded))
            case CallRefused():
                heard.note_refusal(self.agent.conversation)
            case AboutToRemember():
                heard.note_quoting(self.agent.conversation, event.said)
            case RememberEnded() if kept := person.take_kept(conversation):
                self.say("", " ".join(kept.values()))
                # The agent knows what it has just written, so that need not hold its calls.
                own = among(conversation.store, conversation.project, kept)
                self._write(conversation, replace(ledger.tell(own, Moment.WRITING), text=""))
            case AboutToAct() if rules := person.rules_at(conversation, event):
                self._bring_up(conversation, event, rules)
            case BatchEnded():
                holds.lift(conversation.store, self.agent)

    def _bring_up(self, conversation: Conversation, act: AboutToAct, due: list[holds.Due]) -> None:
        def tell(message: Message) -> bool:
            if message.moment is Moment.BEFORE:
                return self.refuse(message.text)
            return act.can_add_context and bool(self._tell(message).text)

        lasts = holds.LONGEST_BATCH if act.is_batched else holds.UNTOLD_BATCH
        store, project = conversation.store, conversation.project
        holds.decide(store, project, self.agent, due, lasts if act.can_hold else None, tell)

    def _started(self, conversation: Conversation, event: ConversationStarted) -> None:
        said = self._brief(conversation, context_was_lost=event.context_was_lost)
        with conversation.store.transaction():
            if event.context_was_lost:
                conversation.store.showings.forget_keys(self.agent.occasion)
            if not conversation.memos(MemoKind.STARTED):
                conversation.remember(MemoKind.STARTED, "")
                note_heard(conversation.store, self.agent.conversation, event)
            self._write(conversation, said)
        drain(self.workspace)
        self.workspace.expire()

    def _brief(self, conversation: Conversation, *, context_was_lost: bool = False) -> Message:
        try:
            store, project = conversation.store, conversation.project
            known = set() if context_was_lost else ledger.known_to(store, self.agent)
            said = ledger.tell(briefed(store, project, self.can_hold), Moment.BRIEFING, known)
            if self.agent.subagent:  # The person has been told of the briefing already.
                return self._tell(said, notice="")
            if notes := notes_on_origin(self.workspace):
                return said if self.say(said.text, f"Reflexion: {notes[0]}") else said.unheard()
            return self._tell(said)
        except StoreError:
            self._tell(ledger.tell(pinned_files(conversation.project), Moment.BRIEFING))
            raise

    def _edited(self, event: FileEdited) -> None:
        if conversation := join(self.workspace, self.agent, event.file.parent):
            with self.workspace.in_turn():
                project = conversation.project.name
                note_change(conversation.store, project, self.agent.name, event.file)

    def _ended(self, event: BackgroundEnded) -> None:
        memos, conversation = self.workspace.store.memos, self.agent.conversation
        memo = memos.newest(
            conversation=conversation, kind=MemoKind.BACKGROUND, subject=event.task_id
        )
        if not memo or not memos.delete([memo.id]):
            return
        line, folder = json.loads(memo.value)
        self._ran(finished(line, event.folder / folder, memo.created_at, event), in_background=True)
        note_heard(self.workspace.store, conversation, event)

    def _ran(self, event: CommandEnded, *, in_background: bool = False) -> bool:
        """False where Reflexion is switched off."""
        if not (conversation := join(self.workspace, self.agent, event.folder)):
            return False
        if not (command := command_of(event, worktree, in_background=in_background)):
            return True
        if command.outcome.failed:
            self._failed(conversation, command)
        else:
            self._passed(conversation, command, event.remarks)
        if event.task_id:
            started = [command.intake.keep("command", event.line), str(event.folder)]
            conversation.remember(MemoKind.BACKGROUND, event.task_id, json.dumps(started))
        return True

    def _passed(
        self, conversation: Conversation, command: Command, remarks: Callable[[], Sequence[Remark]]
    ) -> None:
        with self.workspace.in_turn():
            recorded = capture(self.workspace, conversation.project, self.agent, command)
        if not (recorded.resolution or recorded.worked_around):
            return
        request = Message(Moment.REQUEST, request_for(conversation, recorded))
        # An answer with no text lets the agent go on, but other tasks' ends may follow this one's.
        if (request.text or not command.in_background) and self.say(request.text, ""):
            self._write(conversation, request)
        said = episodes.remarks_of(remarks(), command.intake)
        with self.workspace.in_turn():
            for episode in conversation.store.episodes.among(e.id for e in recorded.episodes):
                episodes.extend(conversation.store, episode, said)

    def _failed(self, conversation: Conversation, command: Command) -> None:
        """Reading needs no lock, no free disk and no git, so none of them holds the advice up."""
        project, line = conversation.project, command.placed(conversation.project.root)
        hold(self.workspace, project, self.agent, command)
        try:
            advice, known = self.searched.store.together(
                partial(for_failure, self.searched, project, command.error, line, wait=False),
                partial(ledger.known_to, self.searched.store, self.agent),
            )
        except StoreError:  # Recording meets the same fault, and has it logged.
            advice, known = from_files(project, command.error), set()
        said = self._tell(ledger.tell(advice.lessons, Moment.FAILURE, known))
        with self.workspace.in_turn():
            recorded = capture(self.workspace, project, self.agent, command)
        assert recorded.failure, "a command that failed has one"
        with conversation.store.transaction():
            conversation.remember(MemoKind.CAPTURED, recorded.failure.id)
            ledger.write(conversation.store, project, self.agent, said, recorded.failure)
        self.workspace.expire()  # For an agent whose conversations are not seen to start.

    def _tell(self, message: Message, notice: str | None = None) -> Message:
        """As much of it as was heard."""
        notice = (message.notice if notice is None else notice) * self.workspace.settings.notify
        return message if message.text and self.say(message.text, notice) else message.unheard()

    def _write(self, conversation: Conversation, message: Message) -> None:
        ledger.write(conversation.store, conversation.project, self.agent, message)


def in_its_folder(event: CommandEnded) -> CommandEnded:
    has_moved = event.exit_code == 0 and not event.task_id
    line, folder = located(event.line, event.folder, has_moved=has_moved)
    return event if line == event.line else replace(event, line=line, folder=folder)


def finished(line: str, folder: Path, began_at: datetime, end: BackgroundEnded) -> CommandEnded:
    return CommandEnded(
        line=line,
        folder=folder,
        at=end.at,
        output=end.output(),
        exit_code=end.exit_code,
        duration_ms=int((end.at - began_at).total_seconds() * 1000),
    )


def command_of(event: CommandEnded, tree: Tree, *, in_background: bool) -> Command | None:
    """Judged, whether a hook or a log tells of it. None for one of our own."""
    if any(call.program in ("reflexion", "reflexion-mcp") for call in calls_of(event.line)):
        return None
    return Command(
        line=event.line,
        folder=event.folder,
        output=event.output,
        outcome=_outcome(event),
        ended_at=event.at,
        duration_ms=event.duration_ms,
        tree=tree,
        is_overheard=True,
        is_unsandboxed=event.is_unsandboxed,
        in_background=in_background,
    )


def _outcome(event: CommandEnded) -> Ending:
    if event.task_id and not event.timed_out:
        return Ending()  # A server that a check was missing is a fix, and may never end.
    outcome = judge(event.line, event.output, event.exit_code, timed_out=event.timed_out)
    return replace(outcome, verdict=Verdict.FAILED) if event.is_error else outcome
