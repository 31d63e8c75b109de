"""One agent's conversation in one project, and what is remembered of it between events."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from reflexion.service.base.agent import Agent
from reflexion.service.base.workspace import Project, Workspace
from reflexion.terminal.worktree.git import root_of
from reflexion_store import Store, StoreError
from reflexion_store.records import Memo, MemoKind


@dataclass(frozen=True)
class Conversation:
    workspace: Workspace
    project: Project
    agent: Agent

    @property
    def store(self) -> Store:
        return self.workspace.store

    def remember(self, kind: MemoKind, subject: str, value: str = "") -> None:
        about = {"project": self.project.name, "conversation": self.agent.conversation}
        self.store.memos.add(
            Memo.model_validate(about | {"kind": kind, "subject": subject, "value": value})
        )

    def memos(self, kind: MemoKind, *, since: datetime | None = None) -> list[Memo]:
        return self.store.memos.all(conversation=self.agent.conversation, kind=kind, since=since)


def join(workspace: Workspace, agent: Agent, folder: Path) -> Conversation | None:
    """None where Reflexion is switched off: in this folder, or where the conversation began."""
    began_in = workspace.project(hurried=True)
    start = workspace.cwd.resolve() if began_in.is_known else None
    # Outside a repository, each subfolder would be a project of its own.
    repository = root_of(folder)
    roots = (each for each in (folder, *folder.parents) if each in (start, repository))
    root = next(roots, folder)
    project = began_in if root == start else workspace.project(folder=root, hurried=True)
    if not (began_in.settings.enabled and project.settings.enabled):
        return None
    # A hook's process may start in a worktree that is gone, where only the memos know the project.
    if root == start == project.root and not root.exists():
        with suppress(StoreError):
            if memo := workspace.store.memos.newest(conversation=agent.conversation):
                project = workspace.project(memo.project, hurried=True)
    return Conversation(workspace, project, agent)


def last_capture(store: Store) -> Memo | None:
    return next(iter(store.memos.latest(1, kind=MemoKind.CAPTURED)), None)
