"""The writes of a unit of work, and applying them if what it read is unchanged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Table, bindparam, select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from workup_service.storage.tables import change_token, metadata, sessions

Values = dict[str, Any]

_UPDATE_SESSION = (
    sessions.update()
    .where(sessions.c.id == bindparam("session"))
    .values(row_version=sessions.c.row_version + 1)
)
_SAME_TOKEN = select(change_token.c.token).where(change_token.c.token == bindparam("token"))
# A locked row is skipped, which causes a retry later, so that no thread waits for the lock.
_UNCHANGED = (
    select(sessions.c.id)
    .where(sessions.c.id == bindparam("session"), sessions.c.row_version == bindparam("expected"))
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_UPDATE_IF_UNCHANGED = _UPDATE_SESSION.where(sessions.c.id == _UNCHANGED.scalar_subquery())
_UPDATE_IF_SAME_TOKEN_TOO = _UPDATE_IF_UNCHANGED.where(_SAME_TOKEN.exists())
_INSERTS = {table: table.insert().inline() for table in metadata.tables.values()}


class Conflict(Exception):
    """Nothing was written, because what was read has changed or is locked. The work is rerun."""


class CommitInDoubt(SQLAlchemyError):
    """The connection was lost during a commit that may have succeeded, so it is not retried."""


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
    # If set, the commit fails unless the keys and models still have this change token.
    token: str | None = None


def apply_writes(connection: Connection, writes: Writes) -> None:
    """Apply the writes in an open transaction. Raises `Conflict` if the data read has changed."""
    update = _UPDATE_IF_UNCHANGED if writes.token is None else _UPDATE_IF_SAME_TOKEN_TOO
    token = {} if writes.token is None else {"token": writes.token}
    for session_id, version in sorted(writes.expected.items()):
        wanted = {"session": session_id, "expected": version} | token
        if not connection.execute(update, writes.sessions.get(session_id, {}) | wanted).rowcount:
            raise Conflict
    if token and not writes.expected and connection.scalar(_SAME_TOKEN, token) is None:
        raise Conflict
    for step in writes.steps:
        if isinstance(step, NewRow):
            connection.execute(_INSERTS[step.table], step.values)
        else:
            connection.execute(step)
    # These sessions are locked already, or were opened by the steps above.
    for session_id in writes.sessions.keys() - writes.expected.keys():
        connection.execute(_UPDATE_SESSION, writes.sessions[session_id] | {"session": session_id})
