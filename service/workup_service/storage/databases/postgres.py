"""PostgreSQL. No request waits for it without a deadline.

No statement is prepared, and no limit is set for longer than one transaction, so that a pooler such
as PgBouncer may give each transaction another connection.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import psycopg
from sqlalchemy import (
    URL,
    Connection,
    create_engine,
    event,
)
from sqlalchemy.engine import ExceptionContext

from workup.errors import SettingsError
from workup_service.storage.databases.database import Database

# The size of the pool: one connection for each of a worker's threads.
_CONNECTIONS = 6
_CANCEL_SECONDS = 0.2
_FIXED_OPTIONS = {"prepare_threshold": None, "client_encoding": "UTF8"}

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_MIGRATION_LOCK = 0x776F726B7570  # "workup" in ASCII
# How long to wait for a row lock before freeing the connection and retrying. Chosen by hand.
_ROW_LOCK_MILLISECONDS = 100
# With synchronous_commit off, a crash would lose acknowledged results. Other values are kept.
_DURABLE = (
    "SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') = 'off'"
)


class _TimedConnection(psycopg.Connection[Any]):
    """Gives up on a server that does not answer. TCP cannot tell that a process is frozen."""

    seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except psycopg.OperationalError as error:
            if error.sqlstate is None:
                # Cancel the statement, or the server would keep it queued for its lock.
                with suppress(psycopg.Error):
                    self.cancel_safe(timeout=_CANCEL_SECONDS)
                self.close()
            raise


class Postgres(Database):
    def __init__(self, url: URL, timeout: float) -> None:
        super().__init__(url, timeout)
        self.engine = create_engine(
            url,
            hide_parameters=True,
            isolation_level="AUTOCOMMIT",
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=timeout,
            pool_use_lifo=True,
        )
        limits = {
            "connect_timeout": max(2, math.ceil(timeout / 2)),
            "tcp_user_timeout": math.ceil(timeout * 1000),
        }
        _, given = self.engine.dialect.create_connect_args(url)
        self._connect_options: dict[str, Any] = limits | dict(given) | _FIXED_OPTIONS
        event.listen(self.engine, "do_connect", self._connect)
        event.listen(self.engine, "handle_error", _reconnect_if_read_only)

    @contextmanager
    def reading(self, seconds: float | None) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            driver = cast(_TimedConnection, connection.connection.driver_connection)
            driver.seconds = seconds
            try:
                yield connection
            finally:
                driver.seconds = self.timeout

    @contextmanager
    def writing(self, *, migrating: bool = False) -> Iterator[Connection]:
        if migrating:
            first = f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        else:
            # The idle timeout releases the row locks of a worker that is frozen or cut off.
            first = (
                f"SET LOCAL lock_timeout = {_ROW_LOCK_MILLISECONDS}; "
                f"SET LOCAL idle_in_transaction_session_timeout = {math.ceil(self.timeout * 1000)}"
            )
        with self.reading(None if migrating else self.timeout) as connection:
            connection.exec_driver_sql(f"{_BEGIN}; {first}; {_DURABLE}")
            yield connection

    def scrub(self, *, rebuild: bool, seconds: float) -> bool:
        with self.reading(None) as connection:
            connection.exec_driver_sql("VACUUM")
        return True

    def back_up(self, destination: Path) -> None:
        raise SettingsError("This command backs up SQLite. Back up PostgreSQL with pg_dump.")

    def _require_usable(self, connection: Connection) -> None:
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise SettingsError(
                f"The database {self.name} has the encoding {encoding}, and workup needs UTF8. "
                "Make one with 'createdb --encoding UTF8 --template template0 NAME', and move any "
                "data into it with pg_dump and pg_restore."
            )

    def _connect(self, *_: Any) -> Any:
        connection = _TimedConnection.connect(**self._connect_options)
        connection.seconds = self.timeout
        # The driver reads times only in this style. PgBouncer remembers it for each client.
        if not (connection.info.parameter_status("DateStyle") or "").startswith("ISO"):
            connection.execute("SET DateStyle = ISO")
            connection.commit()
        return connection


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """Drop a connection that has become read-only, so that a new one may find the new primary."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True
