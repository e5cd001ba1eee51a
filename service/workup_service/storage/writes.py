"""The writes of a unit of work, and applying them if what it read is unchanged."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Table, bindparam, select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from workup_service.storage.tables import change_token, metadata, sessions

Values = dict[str, Any]

# Locking in the order of ids keeps two workers from waiting for each other.
_LOCK_VERSIONS = (
    select(sessions.c.id, sessions.c.row_version)
    .where(sessions.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(sessions.c.id)
    .with_for_update()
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


def apply_writes(connection: Connection, units: Sequence[Writes]) -> list[bool]:
    """Apply each unit whose sessions and token are unchanged, in a transaction. Returns which."""
    ids = [session_id for unit in units for session_id in unit.expected]
    found = connection.execute(_LOCK_VERSIONS, {"ids": ids}).all() if ids else []
    versions = {row.id: row.row_version for row in found}
    token = connection.scalar(_TOKEN) if any(unit.token for unit in units) else None
    # Rows for the same statement are sent together, which is much cheaper than one by one.
    alike: dict[tuple[Executable, tuple[str, ...]], list[Values]] = defaultdict(list)

    def send() -> None:
        for (statement, _), rows in alike.items():
            connection.execute(statement, rows)
        alike.clear()

    applied, updates = [], []
    for unit in units:
        applied.append(unit.token in (None, token) and unit.expected.items() <= versions.items())
        if not applied[-1]:
            continue
        for step in unit.steps:
            if isinstance(step, NewRow):
                alike[_INSERTS[step.table], tuple(step.values)].append(step.values)
            else:
                send()
                connection.execute(step)
        for session_id in unit.expected.keys() | unit.sessions.keys():
            versions.pop(session_id, None)
            updates.append(unit.sessions.get(session_id, {}) | {"session": session_id})
    # Updates come last, since one may concern a session that the same unit opened.
    send()
    for values in updates:
        alike[_UPDATE_SESSION, tuple(values)].append(values)
    send()
    return applied
