"""A task's changes of status: how it ends, and the three ways on when its attempts are spent."""

import threading
from contextlib import suppress
from typing import Annotated, Self

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from reflexion.service.base.arguments import Arguments, FilledText, Intake, from_json_text
from reflexion.service.tasks.start import Criteria, Goal
from reflexion_store import InvalidInput, Store, StoreError
from reflexion_store.records import Escalation, Phase, Task, TaskStatus, now

CLOSED = (TaskStatus.SUCCEEDED, TaskStatus.ABANDONED)
BEAT_S = 2

FORMS = {
    Escalation.REDEFINE: '{"option": "redefine", "successCriteria": "..."}',
    Escalation.BREAK_DOWN: (
        '{"option": "break_down", "subtasks": [{"task": "...", "successCriteria": "..."}]}'
    ),
    Escalation.ABANDON: '"abandon"',
}


class Choice(Arguments):
    """An option, with what it needs."""

    option: Escalation
    success_criteria: Criteria | None = None
    check: FilledText | None = None
    subtasks: Annotated[list[Goal], Field(max_length=20), BeforeValidator(from_json_text)] = Field(
        [], validation_alias=AliasChoices("subtasks", "subTasks", "sub_tasks")
    )

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: object) -> object:
        value = from_json_text(value)
        given = value if isinstance(value, dict) else {"option": value}
        option = str(given.get("option")).strip().lower().replace("-", "_").replace(" ", "_")
        if option not in FORMS:
            raise ValueError(f"must be {' or '.join(FORMS.values())}")
        return given | {"option": option}

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        has = (bool(self.success_criteria), bool(self.subtasks))
        needs = (self.option is Escalation.REDEFINE, self.option is Escalation.BREAK_DOWN)
        if has != needs or (self.check and not self.success_criteria):
            raise ValueError(f"for {self.option} must be {FORMS[self.option]}")
        return self

    @property
    def checks(self) -> list[str | None]:
        return [self.check, *(goal.check for goal in self.subtasks)]


class Pulse:
    """Keeps telling the store what a healer is doing. Its silence tells that it was killed."""

    def __init__(self, store: Store) -> None:
        self._store, self._task_id, self._phase = store, "", Phase.CHECKING
        self._has_stopped, self._beating = threading.Event(), threading.Lock()

    def start(self, task: Task) -> None:
        self._task_id = task.id
        self._store.tasks.beat(task.id, self._phase)
        threading.Thread(target=self._go_on, daemon=True).start()

    def enter(self, phase: Phase) -> None:
        self._phase = phase
        self._beat()

    def stop(self) -> None:
        self._has_stopped.set()
        with self._beating, suppress(StoreError):
            self._store.tasks.release(self._task_id)

    def _go_on(self) -> None:
        while not self._has_stopped.wait(BEAT_S):
            self._beat()

    def _beat(self) -> None:
        with self._beating, suppress(StoreError):
            if not self._has_stopped.is_set():
                self._store.tasks.beat(self._task_id, self._phase)


def forms_for(task: Task) -> str:
    return " or ".join(FORMS[option] for option in task.options)


def require_ready(store: Store, task: Task, choice: Choice | None = None) -> None:
    """Raises unless the task can take an attempt, or else this choice."""
    forms = forms_for(task)
    if task.status in CLOSED:
        raise InvalidInput(
            f"Task {task.id} is finished ({task.status}). Begin another with reflexion_start."
        )
    if choice and choice.option not in task.options:
        raise InvalidInput(f"This task does not offer {choice.option}. Send `escalation`: {forms}.")
    if task.status is TaskStatus.ESCALATED and not choice:
        raise InvalidInput(f"Task {task.id} has no attempts left. Send `escalation`: {forms}.")
    if task.status is TaskStatus.BROKEN_DOWN and not (choice and choice.option == "abandon"):
        waiting = ", ".join(each.id for each in _unfinished_parts(store, task))
        raise InvalidInput(f"Task {task.id} was broken down. Finish or abandon {waiting} first.")


def escalate(store: Store, task: Task, choice: Choice, intake: Intake) -> Task:
    with store.transaction():
        task = store.tasks.resolve(task.id)
        require_ready(store, task, choice)
        if choice.option is Escalation.ABANDON:
            return close(store, task, TaskStatus.ABANDONED)
        if choice.option is Escalation.BREAK_DOWN:
            for goal in choice.subtasks:
                store.tasks.add(_part_of(task, goal, intake))
            return store.tasks.update(task, status=TaskStatus.BROKEN_DOWN, finished_at=None)
        criteria = intake.keep("successCriteria", choice.success_criteria)
        redefined = store.tasks.update(
            task, success_criteria=criteria, command=choice.check or task.command
        )
        return _reopen(store, redefined)


def close(store: Store, task: Task, status: TaskStatus) -> Task:
    """Close a task and abandon its open parts. Its parent reopens if it was the last part."""
    closed = store.tasks.update(task, status=status, finished_at=now())
    for part in _unfinished_parts(store, task):
        close(store, part, TaskStatus.ABANDONED)
    parent = store.tasks.get(task.parent_id) if task.parent_id else None
    if parent and parent.status is TaskStatus.BROKEN_DOWN and not _unfinished_parts(store, parent):
        _reopen(store, parent)
    return closed


def run_out(store: Store, task: Task) -> Task:
    """Handle a task whose attempts are spent. If there is nothing to choose, nobody is asked."""
    if set(task.options) == {Escalation.ABANDON}:
        return close(store, task, TaskStatus.ABANDONED)
    return store.tasks.update(task, status=TaskStatus.ESCALATED, finished_at=now())


def attempts_left(task: Task) -> int:
    spent = task.attempts - task.earlier_attempts
    return task.max_attempts - spent if task.status is TaskStatus.OPEN else 0


def _reopen(store: Store, task: Task) -> Task:
    return store.tasks.update(
        task, status=TaskStatus.OPEN, earlier_attempts=task.attempts, finished_at=None
    )


def _unfinished_parts(store: Store, task: Task) -> list[Task]:
    return [part for part in store.tasks.all(parent_id=task.id) if part.status not in CLOSED]


def _part_of(parent: Task, goal: Goal, intake: Intake) -> Task:
    inherited = {"project", "role", "cycle", "conversation", "folder"}
    inherited |= {"timeout_ms", "max_attempts", "buffer_cap", "options"}
    return Task(
        **parent.model_dump(by_alias=False, include=inherited),
        parent_id=parent.id,
        goal=intake.keep("task", goal.task),
        success_criteria=intake.keep("successCriteria", goal.success_criteria),
        command=goal.check,
    )
