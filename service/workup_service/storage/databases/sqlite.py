"""SQLite: one file, many readers, and one writer at a time."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import OperationalError

from workup.errors import SettingsError
from workup_service.storage.databases.database import Database
from workup_service.storage.databases.sqlite_turns import (
    POLL_SECONDS,
    Turns,
    create_private,
    is_busy,
    locked_too_long,
)

# Chosen by hand: how long a start waits for another process's migration.
_MIGRATION_SECONDS = 600.0


class Sqlite(Database):
    is_sqlite = True

    def __init__(self, url: URL, timeout: float) -> None:
        super().__init__(url, timeout)
        # Symbolic links are resolved, so that every process finds the same lock.
        self.path = Path(str(url.database)).resolve()
        self.engine, self._writer = _engine(url, timeout), _engine(url, 0)
        self._turns = Turns(Path(f"{self.path}-lock"))

    @property
    def name(self) -> str:
        return str(self.path)

    def migrate(self) -> bool:
        # An existing file is not opened: closing it would drop this process's locks on it.
        try:
            with suppress(FileExistsError):
                create_private(self.path)
        except OSError as error:
            raise SettingsError(f"Cannot use the database {self.name}: {error.strerror}.") from None
        return super().migrate()

    def require_current_schema(self, *, create: bool) -> None:
        # Check the file and not the schema: a query would create the file, racing other processes.
        if create and not (self.path.exists() and self.path.stat().st_size):
            self.migrate()
        else:
            super().require_current_schema(create=create)

    @contextmanager
    def writing(self, *, migrating: bool = False) -> Iterator[Connection]:
        seconds = _MIGRATION_SECONDS if migrating else self.timeout
        with self._alone("BEGIN IMMEDIATE", seconds) as connection:
            yield connection

    def scrub(self, *, rebuild: bool, seconds: float) -> bool:
        # While a reader blocks the write-ahead log from being emptied, a rebuild would only enlarge
        # it.
        emptied = self._empty_log(seconds)
        if emptied and rebuild:
            with self._alone("VACUUM", self.timeout):
                pass
            return self._empty_log(seconds)
        return emptied

    def back_up(self, destination: Path) -> None:
        create_private(destination)
        try:
            with self._starting(), self.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(destination.resolve()),))
        except BaseException:
            # Delete a partial copy, so that it is not mistaken for a backup.
            destination.unlink()
            raise

    def close(self) -> None:
        self._writer.dispose()
        self._turns.close()
        super().close()

    def _empty_log(self, seconds: float) -> bool:
        """Empty the write-ahead log in brief tries, since a waiting checkpoint blocks writers."""
        deadline = time.monotonic() + seconds
        while True:
            with (
                self._turns.take(time.monotonic() + self.timeout),
                self._writer.connect() as connection,
            ):
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                    return True
            if time.monotonic() > deadline:
                return False
            time.sleep(10 * POLL_SECONDS)

    @contextmanager
    def _alone(self, statement: str, seconds: float) -> Iterator[Connection]:
        """Run a statement that needs SQLite's write lock, retrying, and yield its connection."""
        deadline = time.monotonic() + seconds
        with self._turns.take(deadline):
            while (connection := self._if_free(statement)) is None:
                if time.monotonic() > deadline:
                    raise locked_too_long()
                time.sleep(POLL_SECONDS)
            with connection:
                yield connection

    def _if_free(self, statement: str) -> Connection | None:
        """Run the statement and return its connection, or None if another program is writing."""
        with ExitStack() as unless_run:
            try:
                connection = unless_run.enter_context(self._writer.connect())
                connection.exec_driver_sql(statement)
            except OperationalError as error:
                if is_busy(error.orig):
                    return None
                raise
            unless_run.pop_all()
        return connection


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
