"""SQLite: one file, many readers, and one writer at a time."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import OperationalError

from workup_service.storage.databases.database import Database

# SQLite's own wait backs off to 100 ms, so a busy worker would starve the others. We poll instead.
POLL_SECONDS = 0.002
# Chosen by hand: how long a start waits for another process's migration.
_MIGRATION_SECONDS = 600.0


class Sqlite(Database):
    is_sqlite = True

    def __init__(self, url: URL, timeout: float) -> None:
        super().__init__(url, timeout)
        self.path = Path(str(url.database))
        self.engine, self._writer = _engine(url, timeout), _engine(url, 0)
        # The threads of one process queue here, which is quicker and fairer than polling.
        self._turn = threading.Lock()

    @contextmanager
    def writing(self, *, migrating: bool = False) -> Iterator[Connection]:
        if migrating:
            _create_private(self.path)
        seconds = _MIGRATION_SECONDS if migrating else self.timeout
        deadline = time.monotonic() + seconds
        if not self._turn.acquire(timeout=seconds):
            raise locked_too_long()
        try:
            with self._when_free("BEGIN IMMEDIATE", deadline - time.monotonic()) as connection:
                yield connection
        finally:
            self._turn.release()

    def scrub(self, *, rebuild: bool, seconds: float) -> bool:
        # While a reader keeps the log from being emptied, a rebuild would only add to it.
        emptied = self._empty_log(seconds)
        if emptied and rebuild:
            self._when_free("VACUUM", self.timeout).close()
            return self._empty_log(seconds)
        return emptied

    def close(self) -> None:
        self._writer.dispose()
        super().close()

    def _empty_log(self, seconds: float) -> bool:
        """A checkpoint shuts out writers while it waits for readers, so each try is brief."""
        deadline = time.monotonic() + seconds
        with self._writer.connect() as connection:
            while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                if time.monotonic() > deadline:
                    return False
                time.sleep(10 * POLL_SECONDS)
        return True

    def _when_free(self, statement: str, seconds: float) -> Connection:
        deadline = time.monotonic() + seconds
        while (connection := self._if_free(statement)) is None:
            if time.monotonic() > deadline:
                raise locked_too_long()
            time.sleep(POLL_SECONDS)
        return connection

    def _if_free(self, statement: str) -> Connection | None:
        """A connection that has run a statement which needs the write lock."""
        with ExitStack() as unless_run:
            try:
                connection = unless_run.enter_context(self._writer.connect())
                connection.exec_driver_sql(statement)
            except OperationalError as error:
                if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                    return None
                raise
            unless_run.pop_all()
        return connection


def locked_too_long() -> OperationalError:
    return OperationalError(None, None, TimeoutError("another program keeps it locked"))


def _engine(url: URL, busy_seconds: float) -> Engine:
    engine = create_engine(
        url,
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",
        # As many connections as there are threads, and the most recently used one first.
        pool_size=0,
        pool_use_lifo=True,
        connect_args={"timeout": busy_seconds},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _create_private(path: Path) -> None:
    """SQLite would make the file readable by every user, and gives its WAL the same mode."""
    # An existing file is not opened: closing it would drop this process's locks on it.
    with suppress(OSError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
