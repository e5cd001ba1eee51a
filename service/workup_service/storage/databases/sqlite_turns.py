"""Makes every thread and process on one SQLite database take turns to write and to checkpoint.

Before 3.51.3, SQLite can lose a commit that coincides with another connection's checkpoint (the
"WAL-reset bug" in sqlite.org/wal.html). The database's own write lock does not prevent that,
because a commit starts its checkpoint after releasing that lock.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import OperationalError

# Short, so that a busy process cannot starve the others. SQLite's own wait backs off to 100 ms.
POLL_SECONDS = 0.002


class Turns:
    """A lock between processes. It is the write lock of an empty database, so it is portable."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        # The threads of one process queue here, which is fairer than polling.
        self._among_threads = threading.Lock()

    @contextmanager
    def take(self, deadline: float) -> Iterator[None]:
        if not self._among_threads.acquire(timeout=max(0.0, deadline - time.monotonic())):
            raise locked_too_long()
        try:
            while (connection := self._if_free()) is None:
                if time.monotonic() > deadline:
                    raise locked_too_long()
                time.sleep(POLL_SECONDS)
            try:
                yield
            finally:
                connection.rollback()
        finally:
            self._among_threads.release()

    def close(self) -> None:
        with self._among_threads:
            if self._connection is not None:
                self._connection.close()
            self._connection = None

    def _if_free(self) -> sqlite3.Connection | None:
        try:
            connection = self._connection = self._connection or self._connect()
            connection.execute("BEGIN IMMEDIATE")
        except (sqlite3.Error, OSError) as error:
            if is_busy(error):
                return None
            raise OperationalError(None, None, error) from error
        return connection

    def _connect(self) -> sqlite3.Connection:
        with suppress(FileExistsError):
            create_private(self._path)
        connection = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
        connection.execute("PRAGMA journal_mode=MEMORY")
        return connection


def is_busy(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def locked_too_long() -> OperationalError:
    return OperationalError(None, None, TimeoutError("another program keeps it locked"))


def create_private(path: Path) -> None:
    """Create the file for its owner only. SQLite would make it, and its WAL, world-readable."""
    os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
