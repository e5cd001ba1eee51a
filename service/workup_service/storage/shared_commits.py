"""On SQLite, requests that are ready at the same time share one commit.

SQLite has one writer, and a commit waits for the disk. Only finished rows are shared: each request
has done its own work before, and fails by itself.
"""

import asyncio
import sqlite3
import time
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, OperationalError

from workup_service.storage.database import FIRST_QUERY, FirstRow, LoopAccess
from workup_service.storage.sqlite import POLL_SECONDS, Sqlite, locked_too_long
from workup_service.storage.threads import Threads
from workup_service.storage.writes import Conflict, Writes, apply_writes

# Chosen by hand, to bound how long the write lock is held.
_MOST_AT_ONCE = 64


class SharedCommits(LoopAccess):
    def __init__(self, database: Sqlite) -> None:
        self._thread = Threads("commit", 1)
        self._database = database
        self._first = str(FIRST_QUERY.compile(database.engine))
        self._reader: Any = None
        self._waiting: list[tuple[Writes, asyncio.Future[Exception | None]]] = []
        self._task: asyncio.Task[None] | None = None

    async def first_row(self, session_id: str | None, reply_key: str | None) -> FirstRow:
        """With a write-ahead log a reader waits for no lock, so this needs no thread."""
        try:
            self._reader = self._reader or self._database.engine.raw_connection()
            [row] = self._reader.cursor().execute(self._first, (session_id, reply_key))
        except sqlite3.Error as error:
            raise DBAPIError.instance(None, None, error, sqlite3.Error) from None
        # Requests that take each stage together find its code in the processor's cache.
        await asyncio.sleep(0)
        return FirstRow(*row)

    async def commit(self, writes: Writes) -> bool:
        outcome = asyncio.get_running_loop().create_future()
        self._waiting.append((writes, outcome))
        # The task lives only while there is work, so a fault in it cannot outlast that work.
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        if failure := await outcome:
            raise failure
        return True

    async def close(self) -> None:
        self._thread.close()
        if self._reader is not None:
            self._reader.close()

    def is_stuck(self, seconds: float) -> bool:
        return self._thread.all_stuck(seconds)

    async def _drain(self) -> None:
        while waiting := [each for each in self._waiting if not each[1].cancelled()]:
            taken, self._waiting = waiting[:_MOST_AT_ONCE], waiting[_MOST_AT_ONCE:]
            failures = await self._commit_together([writes for writes, _ in taken])
            for (_, outcome), failure in zip(taken, failures, strict=True):
                if not outcome.cancelled():
                    outcome.set_result(failure)
            # The gap in which other processes and threads get the write lock.
            await asyncio.sleep(0)

    async def _commit_together(self, units: list[Writes]) -> list[Exception | None]:
        """Returns each unit's failure, or None."""
        try:
            with await self._write_transaction() as connection:
                # The statements only change pages in memory. The commit is what waits for the disk.
                applied = apply_writes(connection, units)
                await self._thread.run(connection.commit)
        except Exception as error:
            if len(units) == 1 or isinstance(error, OperationalError):
                return [error] * len(units)
            # One unit's rows were rejected, which must not fail the others.
            return [failure for unit in units for failure in await self._commit_together([unit])]
        return [None if done else Conflict() for done in applied]

    async def _write_transaction(self) -> Connection:
        deadline = time.monotonic() + self._database.timeout
        while (connection := self._database.try_writing()) is None:
            if time.monotonic() > deadline:
                raise locked_too_long()
            await asyncio.sleep(POLL_SECONDS)
        return connection
