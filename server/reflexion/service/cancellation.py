"""Lets async code await a blocking use case, and tells the use case when the wait is cancelled."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


async def in_thread(work: Callable[[], T]) -> T:
    import anyio.to_thread  # Blocking callers, such as hooks, should not pay for this import.

    cancelled = threading.Event()
    token = _cancelled.set(cancelled)
    try:
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
    finally:
        cancelled.set()
        _cancelled.reset(token)


def cancel_event() -> threading.Event | None:
    """Set once nobody is waiting for this call. None when the caller is blocking code."""
    return _cancelled.get()
