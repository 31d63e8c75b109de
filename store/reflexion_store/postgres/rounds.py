"""Lets reads that do not depend on each other share their round trips to the server."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any

from reflexion_store.database import Params, Row

Statement = tuple[str, Params]


class Rounds:
    """Each reader has a thread. Once all that are left wait for rows, their queries go as one."""

    def __init__(self, send: Callable[[list[Statement]], list[list[Row]]]) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._readers = 1
        self._asked: list[tuple[Statement, Future[list[Row]]]] = []

    def rows(self, sql: str, params: Params) -> list[Row]:
        answer: Future[list[Row]] = Future()
        with self._lock:
            self._asked.append(((sql, params), answer))
            self._send_if_all_wait()
        return answer.result()

    def run(self, readers: Sequence[Callable[[], Any]]) -> list[Any]:
        """They take the place of the reader that calls this, and the last to end gives it back."""
        results: list[Future[Any]] = [Future() for _ in readers]

        def read(reader: Callable[[], Any], result: Future[Any]) -> None:
            outcome: tuple[Callable[[Any], None], Any]
            try:
                outcome = (result.set_result, reader())
            except BaseException as error:  # noqa: BLE001 (it is raised in the caller's thread)
                outcome = (result.set_exception, error)
            with self._lock:
                outcome[0](outcome[1])
                self._readers -= not all(each.done() for each in results)
                self._send_if_all_wait()

        with self._lock:
            self._readers += len(readers) - 1
        for reader, result in zip(readers, results, strict=True):
            threading.Thread(
                target=copy_context().run, args=(read, reader, result), daemon=True
            ).start()
        wait(results)
        return [each.result() for each in results]

    def _send_if_all_wait(self) -> None:
        if len(self._asked) < self._readers:
            return
        asked, self._asked = self._asked, []
        try:
            results = self._send([statement for statement, _ in asked])
            for (_, answer), rows in zip(asked, results, strict=True):
                answer.set_result(rows)
        except Exception as error:  # noqa: BLE001 (it is raised in each reader's thread)
            for _, answer in asked:
                answer.set_exception(error)
