"""Whose work a command is. A task's agent outlives the process that began the task."""

from collections.abc import Iterable

from reflexion.service.evidence.runs import Agent
from reflexion.service.workspace import Project, Workspace
from reflexion_store import Store
from reflexion_store.records import Change, Task


def agent_of(task: Task) -> Agent:
    return Agent(role=task.role, conversation=task.conversation, task_id=task.id)


def agent_for(
    workspace: Workspace, project: Project, role: str | None, task_id: str | None = None
) -> Agent:
    """The caller, or the agent of the task that it names, unless it works in another role."""
    task = workspace.store.tasks.newest(id=task_id, project=project.name) if task_id else None
    if task and role in (None, task.role):
        return agent_of(task)
    return Agent(role=workspace.role(role), conversation=workspace.conversation, task_id=task_id)


def adopt(store: Store, task: Task, changes: Iterable[Change]) -> None:
    """Count these changes as the task's own, so that they make a fix instead of a doubt."""
    agent = agent_of(task).name
    for change in changes:
        if change.agent != agent:
            store.changes.update(change, agent=agent)
