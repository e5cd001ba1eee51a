"""Connections, write transactions and migration, on SQLite and PostgreSQL."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from workup.bundled_files import bundled
from workup.errors import SettingsError

_MIGRATION_LOCK = 0x776F726B7570  # "workup" in ASCII
# Bytes, and below it seconds. Both were chosen by hand.
_QUICK_TO_REBUILD = 128 * 1024 * 1024
_MIGRATION_TIMEOUT = 600.0
# SQLite's own wait backs off to 100 ms, so a busy worker would starve the others. We poll instead.
_SQLITE_POLL = 0.003


class Database:
    def __init__(self, url: str, timeout: float) -> None:
        self.url = parse_url(url)
        self.timeout = timeout
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite(self.url, timeout) if self.is_sqlite else _postgres(self.url, timeout)
        self._writer = _sqlite(self.url, _SQLITE_POLL) if self.is_sqlite else self.engine

    @property
    def name(self) -> str:
        """For messages: no password, which the query could also hold."""
        return self.url.set(query={}).render_as_string(hide_password=True)

    @property
    def is_small(self) -> bool:
        """Whether a SQLite file can be rebuilt without keeping requests waiting for long."""
        return Path(str(self.url.database)).stat().st_size <= _QUICK_TO_REBUILD

    @contextmanager
    def writing(self, patience: float | None = None) -> Iterator[Connection]:
        """A transaction that commits durably at the end. On SQLite it excludes other writers."""
        with self._locked(patience or self.timeout) as connection:
            yield connection
            connection.commit()

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start at once."""
        try:
            if self.is_sqlite:
                _create_private(Path(str(self.url.database)))
            with self.writing(_MIGRATION_TIMEOUT) as connection:
                if not self.is_sqlite:
                    connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
                _upgrade(connection)
        except DBAPIError as error:
            reason = str(error.orig).strip().partition("\n")[0]
            raise SettingsError(f"Cannot use the database {self.name}: {reason}.") from error

    def scrub(self, *, rebuild: bool) -> bool:
        """Leave no trace of deleted rows in SQLite's files. False if a reader is in the way."""
        deadline = time.monotonic() + self.timeout
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if rebuild:
                connection.exec_driver_sql("VACUUM")
            while self.is_sqlite:
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                    break
                if time.monotonic() > deadline:
                    return False
                time.sleep(_SQLITE_POLL)
        return True

    def close(self) -> None:
        self._writer.dispose()
        self.engine.dispose()

    def _locked(self, patience: float) -> Connection:
        if not self.is_sqlite:
            return self._writer.connect()
        deadline = time.monotonic() + patience
        while True:
            try:
                return _begin_immediate(self._writer)
            except OperationalError as error:
                code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
                if code != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise


def parse_url(text: str) -> URL:
    """A database URL, or the path of a SQLite file."""
    advice = "Use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE."
    try:
        url = make_url(text) if "://" in text else URL.create("sqlite", database=text)
    except (ArgumentError, ValueError):
        raise SettingsError(f"The database URL cannot be read. {advice}") from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise SettingsError(f"'{backend}' databases are not supported. {advice}")
    if url.database in (None, "", ":memory:"):
        raise SettingsError(f"A database in memory would lose every session. {advice}")
    return URL.create("sqlite", database=url.database)


def _sqlite(url: URL, timeout: float) -> Engine:
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": timeout})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: URL, timeout: float) -> Engine:
    milliseconds = math.ceil(timeout * 1000)
    limits = {"connect_timeout": max(2, math.ceil(timeout / 2)), "tcp_user_timeout": milliseconds}
    engine = create_engine(
        url,
        hide_parameters=True,
        pool_pre_ping=True,
        pool_timeout=timeout,
        # Row locks and retries, not snapshots, keep concurrent writers apart.
        isolation_level="READ COMMITTED",
        connect_args={name: value for name, value in limits.items() if name not in url.query},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute(f"SET lock_timeout = {milliseconds}")
        connection.commit()

    return engine


def _begin_immediate(engine: Engine) -> Connection:
    connection = engine.connect()
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except BaseException:
        connection.close()
        raise
    return connection


def _create_private(path: Path) -> None:
    """SQLite would make the file readable by every user, and gives its WAL the same mode."""
    # An existing file is not opened: closing it would drop this process's locks on it.
    with suppress(OSError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise SettingsError(
            f"The database has the schema '{current}', from a newer workup or another program. "
            "Upgrade workup, or choose another database."
        )
    if current != known[0]:
        command.upgrade(config, "head")
