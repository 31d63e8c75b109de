"""Follows what one agent does, and works out what it should be told."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from reflexion import terminal
from reflexion.service.base.arguments import Intake
from reflexion.service.base.workspace import Workspace
from reflexion.service.runs.fixes import note_change, note_delegation
from reflexion.service.runs.outcome import Reported, judged, located
from reflexion.service.runs.record import Agent, record_run
from reflexion.service.sessions import context as asking
from reflexion.service.sessions import context as tips
from reflexion.service.sessions.context import Conversation, Kind, Remark, join
from reflexion.terminal.worktree.names import is_test
from reflexion_store import Store
from reflexion_store.records import Change, now


@dataclass(frozen=True)
class Observer:
    workspace: Workspace
    agent: Agent
    searched: Callable[[], Store]
    """The same records as the workspace's store, with the embedding model if one is loaded."""

    def began(self, folder: Path, *, context_was_lost: bool) -> Remark | None:
        if not (conversation := self._join(folder)):
            return None
        if context_was_lost:
            tips.forget_told(conversation)
        return Remark(conversation, tips.opening_tips(conversation))

    def was_sent(self, folder: Path) -> None:
        """This agent is a subagent, and has just been given its task."""
        if conversation := self._join(folder):
            note_delegation(
                conversation.store,
                conversation.project.name,
                sender=replace(self.agent, subagent="").name,
                delegate=self.agent.name,
            )

    def edited(self, file: Path, folder: Path) -> None:
        if conversation := self._join(file.parent):
            self._note_change(conversation, file)
            name = file.relative_to(folder).as_posix() if folder in file.parents else file.name
            if is_test(name):
                conversation.remember(Kind.TEST_EDITED, Intake().keep("file", name))

    def ran(self, reported: Reported) -> Remark | None:
        reported = located(reported)
        conversation = None if reported.is_our_own else self._join(reported.folder)
        return self._learn(conversation, reported) if conversation else None

    def left_running(self, task_id: str, reported: Reported) -> Remark | None:
        """It went to the background, by request or because it timed out."""
        reported = located(reported)
        if reported.is_our_own or not (conversation := self._join(reported.folder)):
            return None
        started = [Intake().keep("command", reported.command), str(reported.folder)]
        conversation.remember(Kind.BACKGROUND, task_id, json.dumps(started))
        if reported.timed_out:
            return self._learn(conversation, reported)
        # A server that a check was missing is a fix, and may never end.
        self._note_command(conversation, reported)
        return None

    def ended(self, task_id: str, exit_code: int, output: Callable[[], str]) -> Remark | None:
        """Of the tasks that a client says have ended, only those that we saw begin are read."""
        memos = self.workspace.store.memos
        memo = memos.newest(
            conversation=self.agent.conversation, kind=Kind.BACKGROUND, subject=task_id
        )
        if not memo or not memos.delete([memo.id]):
            return None
        command, folder = json.loads(memo.value)
        reported = Reported(
            command=command,
            folder=Path(folder),
            output=output(),
            exit_code=exit_code,
            duration_ms=int((now() - memo.created_at).total_seconds() * 1000),
            background_since=memo.created_at,
        )
        conversation = self._join(reported.folder)
        return self._learn(conversation, reported) if conversation else None

    def _join(self, folder: Path) -> Conversation | None:
        return join(self.workspace, self.agent, folder)

    def _learn(self, conversation: Conversation, reported: Reported) -> Remark | None:
        store, project = conversation.store, conversation.project
        finished = judged(reported)
        if finished is None:
            self._note_command(conversation, reported)
            return None
        if not finished.failed and terminal.only_looks(reported.command):
            # Most of an agent's commands only look. They matter only if they had been failing.
            check = terminal.check_of(reported.command)
            if not store.checks.count(project=project.name, agent=self.agent.name, command=check):
                return None

        learned = record_run(store, project, self.agent, finished)
        if failure := learned.failure:
            conversation.remember(Kind.CAPTURED, failure.id)
            found = tips.tips_for(conversation, failure, self.searched())
            return Remark(conversation, found, failure)
        if resolution := learned.resolution:
            fixed = asking.worth_asking_about(conversation, learned.run, resolution)
            return Remark(conversation, to_reflect_on=fixed)
        return None

    def _note_command(self, conversation: Conversation, reported: Reported) -> None:
        if terminal.can_change(reported.command):
            check = Intake(reported.command).keep("command", terminal.check_of(reported.command))
            self._note_change(conversation, reported.folder, check)

    def _note_change(
        self, conversation: Conversation, path: Path, command: str | None = None
    ) -> None:
        project = conversation.project.name
        change = Change(project=project, agent=self.agent.name, path=str(path), command=command)
        note_change(conversation.store, change)
