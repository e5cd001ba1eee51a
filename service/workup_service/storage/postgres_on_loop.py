"""PostgreSQL from the event loop: the usual request is two statements, on any free connection.

They go straight to the driver. Through SQLAlchemy's asyncio layer they cost four times as much.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.waiting import wait_async
from sqlalchemy import Select, Table, bindparam, select
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.exc import DBAPIError

from workup_service.storage.database import FIRST_QUERY, FirstRow, LoopAccess
from workup_service.storage.postgres import CANCEL_SECONDS, CONNECTIONS, Postgres
from workup_service.storage.tables import change_token, sessions
from workup_service.storage.writes import Conflict, NewRow, Values, Writes, committing

# Chosen by hand: room for an event, an audit row, a stored reply and a patient's links.
_MOST_ROWS_IN_ONE_STATEMENT = 8
_DIALECT = PGDialect_psycopg(dbapi=psycopg, paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class _TimedConnection(psycopg.AsyncConnection[Any]):
    """Gives up on a server that does not answer, as its twin in `postgres.py` does."""

    seconds: float | None = None

    async def wait(self, gen: Any, interval: float = 1.0, timeout: float | None = None) -> Any:
        # Not through `super`, which on a cancellation waits ten seconds more for the server.
        try:
            return await wait_async(gen, self.pgconn.socket, interval, timeout or self.seconds)
        finally:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                with suppress(psycopg.Error):
                    await self.cancel_safe(timeout=CANCEL_SECONDS)
                await self.close()


class _Compiled:
    def __init__(self, statement: Select[*tuple[Any, ...]]) -> None:
        compiled = statement.compile(dialect=_DIALECT)
        self.text = compiled.string
        self._parameters: list[tuple[str, Any, Callable[[Any], Any] | None]] = []
        for name in compiled.positiontup or ():
            bind = compiled.binds[name]
            convert = bind.type.dialect_impl(_DIALECT).bind_processor(_DIALECT)
            self._parameters.append((name, bind.value, convert))

    def arguments(self, values: Values) -> list[Any]:
        return [
            convert(values.get(name, default)) if convert else values.get(name, default)
            for name, default, convert in self._parameters
        ]


_FIRST = _Compiled(FIRST_QUERY)


class PostgresOnLoop(LoopAccess):
    def __init__(self, database: Postgres) -> None:
        self._database = database
        self._idle: list[_TimedConnection] = []
        self._free = asyncio.Semaphore(CONNECTIONS)

    async def first_row(self, session_id: str | None, reply_key: str | None) -> FirstRow:
        return FirstRow(*await self._execute(_FIRST, {"session": session_id, "reply": reply_key}))

    async def commit(self, writes: Writes) -> bool:
        """In one statement, so that the session's row is locked only while the server works."""
        rows = [step for step in writes.steps if isinstance(step, NewRow)]
        if (
            len(writes.expected) > 1
            or not writes.sessions.keys() <= writes.expected.keys()
            or not len(writes.steps) == len(rows) <= _MOST_ROWS_IN_ONE_STATEMENT
        ):
            return False
        values = {
            f"row{n}_{name}": value
            for n, row in enumerate(rows)
            for name, value in row.values.items()
        }
        values["token"] = writes.token
        changed = None
        for session_id, version in writes.expected.items():
            columns = writes.sessions.get(session_id, {})
            changed = tuple(columns)
            values |= {f"new_{name}": value for name, value in columns.items()}
            values |= {"session": session_id, "expected": version}
        statement = _one_statement(changed, tuple((row.table, tuple(row.values)) for row in rows))
        with committing():
            accepted = await self._execute(statement, values)
        if accepted is None:
            raise Conflict
        return True

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def _execute(self, statement: _Compiled, values: Values) -> Any:
        """The first row. The driver's errors are raised as SQLAlchemy's, like those of threads."""
        async with self._free:
            connection = None
            try:
                connection = self._idle.pop() if self._idle else await self._connect()
                cursor = await connection.execute(statement.text, statement.arguments(values))
                return await cursor.fetchone()
            except psycopg.Error as error:
                read_only = isinstance(error, psycopg.errors.ReadOnlySqlTransaction)
                lost = connection is not None and (connection.closed or read_only)
                if connection is not None and lost:
                    # Whatever befell this connection has probably befallen the idle ones.
                    self._idle.append(connection)
                    await self.close()
                raise DBAPIError.instance(
                    None, None, error, psycopg.Error, connection_invalidated=lost
                ) from None
            finally:
                if connection is not None and not connection.closed:
                    self._idle.append(connection)

    async def _connect(self) -> _TimedConnection:
        # SQLAlchemy's `context` adapts values for its own use.
        options: dict[str, Any] = {**self._database.connect_options, "context": None}
        connection = await _TimedConnection.connect(
            **options, autocommit=True, cursor_factory=psycopg.AsyncRawCursor
        )
        connection.seconds = self._database.timeout
        # A prepared statement saves the server nine tenths of its work, but belongs to one of its
        # processes. A pooler, which may switch processes, announces a process id of its own making.
        cursor = await connection.execute("SELECT pg_backend_pid()")
        if await cursor.fetchone() == (connection.info.backend_pid,):
            connection.prepare_threshold = 0
        return connection


@lru_cache(maxsize=256)
def _one_statement(
    changed: tuple[str, ...] | None, rows: tuple[tuple[Table, tuple[str, ...]], ...]
) -> _Compiled:
    """Updates these columns of a session and inserts such rows, all or nothing.

    It returns no row if the change token is another, or the session has another `row_version` or
    is locked. With `changed` None there is no session to check.
    """
    columns = sessions.c
    same_token = select(change_token.c.token).where(change_token.c.token == bindparam("token"))
    if changed is None:
        accepted = same_token.cte("accepted")
    else:
        this = (columns.id == bindparam("session"), columns.row_version == bindparam("expected"))
        unchanged = select(columns.id).where(*this).with_for_update(skip_locked=True)
        accepted = (
            sessions.update()
            .where(columns.id == unchanged.correlate(None).scalar_subquery(), same_token.exists())
            .values({name: bindparam(f"new_{name}") for name in changed})
            .values(row_version=columns.row_version + 1)
            .returning(columns.id)
            .cte("accepted")
        )
    inserts = []
    for n, (table, names) in enumerate(rows):
        row = select(*(bindparam(f"row{n}_{name}", type_=table.c[name].type) for name in names))
        inserts.append(table.insert().from_select(names, row.select_from(accepted)).cte(f"row{n}"))
    return _Compiled(select(accepted).add_cte(*inserts))
