"""The writes of a unit of work, and applying them if what it read is unchanged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Table, bindparam, select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from workup_service.storage.tables import change_token, metadata, sessions

Values = dict[str, Any]

# A row that another holds is left out, so the work is retried later and no thread waits for it.
_LOCK_VERSIONS = (
    select(sessions.c.id, sessions.c.row_version)
    .where(sessions.c.id.in_(bindparam("ids", expanding=True)))
    .with_for_update(skip_locked=True)
)
_UPDATE_SESSION = (
    sessions.update()
    .where(sessions.c.id == bindparam("session"))
    .values(row_version=sessions.c.row_version + 1)
)
_TOKEN = select(change_token.c.token)
_INSERTS = {table: table.insert().inline() for table in metadata.tables.values()}


class Conflict(Exception):
    """Nothing was written, because what was read has changed or is locked. The work is rerun."""


class CommitInDoubt(SQLAlchemyError):
    """The connection was lost during a commit, which may have succeeded. It is never sent again."""


@contextmanager
def committing() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        if error.connection_invalidated:
            raise CommitInDoubt from error
        raise


class NewRow(NamedTuple):
    table: Table
    values: Values


@dataclass
class Writes:
    # The `row_version` that each session had when the work read it.
    expected: dict[str, int] = field(default_factory=dict)
    # The new columns of the sessions that the work changed.
    sessions: dict[str, Values] = field(default_factory=dict)
    steps: list[NewRow | Executable] = field(default_factory=list)
    # The change token of the keys and models that the work used, if that is to be checked.
    token: str | None = None


def apply_writes(connection: Connection, writes: Writes) -> None:
    """Apply the writes in an open transaction, or raise `Conflict` if what they rest on changed."""
    if writes.expected:
        found = connection.execute(_LOCK_VERSIONS, {"ids": list(writes.expected)})
        if {row.id: row.row_version for row in found} != writes.expected:
            raise Conflict
    if writes.token is not None and connection.scalar(_TOKEN) != writes.token:
        raise Conflict
    for step in writes.steps:
        if isinstance(step, NewRow):
            connection.execute(_INSERTS[step.table], step.values)
        else:
            connection.execute(step)
    # Updates come last, since one may concern a session that the same work opened.
    for session_id in writes.expected.keys() | writes.sessions.keys():
        columns = writes.sessions.get(session_id, {})
        connection.execute(_UPDATE_SESSION, columns | {"session": session_id})
