"""Tasks, and the signs of life by which one whose healer was killed is told from a busy one."""

from datetime import timedelta
from typing import Any

from reflexion_store.records import Attempt, Failure, Phase, Task, TaskStatus, now
from reflexion_store.sql import Where
from reflexion_store.tables.table import Table

LONGEST_SILENCE = timedelta(seconds=10)


class Tasks(Table[Task]):
    def beat(self, task_id: str, phase: Phase) -> None:
        """Its healer lives. One that was given up on, as after a laptop's sleep, gets it back."""
        with self._db.transaction():
            task = self.get(task_id)
            if task and task.phase is Phase.INTERRUPTED:
                task = self.update(task, status=TaskStatus.OPEN, finished_at=None)
            if task and task.status is TaskStatus.OPEN:
                self.update(task, phase=phase, alive_at=now())

    def release(self, task_id: str) -> None:
        """Its healer has ended. A task that is still open was interrupted."""
        self._release(Where.of(id=task_id).also("alive_at IS NOT NULL"))

    def release_silent(self) -> None:
        """For healers that could not say that they ended. Without any, it only reads."""
        silent = Where().also("alive_at < ?", now() - LONGEST_SILENCE)
        if self._count(silent):
            self._release(silent)

    def _release(self, where: Where) -> None:
        with self._db.transaction():
            for task in self._select(where):
                ended: dict[str, object] = {"alive_at": None, "phase": None}
                if task.status is TaskStatus.OPEN:
                    ended |= {"status": TaskStatus.ABANDONED, "finished_at": task.alive_at}
                    ended["phase"] = Phase.INTERRUPTED
                self.update(task, **ended)


class Attempts(Table[Attempt]):
    def page(
        self, limit: int, offset: int, *, verdict: str | None, like: Failure | None, **equal: Any
    ) -> tuple[int, list[Attempt]]:
        """How many there are, and the newest. The verdict `failed` is any but a success."""
        where = Where.of(**equal)
        if verdict == "failed":
            where = where.also("verdict <> 'success'")
        elif verdict:
            where = where.also("verdict = ?", verdict)
        if like:
            same_error = "SELECT id FROM failures WHERE project = ? AND signature = ?"
            where = where.also(f"failure_id IN ({same_error})", like.project, like.signature)
        return self._count(where), self._latest(where, limit, offset)
