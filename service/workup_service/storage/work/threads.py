"""The threads in which work waits for the database, so that the event loop never does."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class Threads:
    def __init__(self, name: str, count: int) -> None:
        self._count = count
        self._pool = ThreadPoolExecutor(count, name)
        self._busy_since: dict[int, float] = {}

    async def run(self, task: Callable[[], T]) -> T:
        """Run a task in the pool. If it is cancelled before it begins, it is dropped."""
        context = contextvars.copy_context()
        return await asyncio.wrap_future(self._pool.submit(context.run, self._timed, task))

    def all_stuck(self, seconds: float) -> bool:
        """Whether every thread has been on its current task for longer than the given time."""
        began = list(self._busy_since.values())
        return len(began) == self._count and time.monotonic() - max(began) > seconds

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _timed(self, task: Callable[[], T]) -> T:
        self._busy_since[threading.get_ident()] = time.monotonic()
        try:
            return task()
        finally:
            del self._busy_since[threading.get_ident()]
