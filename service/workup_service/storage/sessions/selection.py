"""Selects the stored sessions that monitoring and export read."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, tuple_

from workup_service.sessions import Session
from workup_service.storage.tables import sessions
from workup_service.storage.work import Transaction, load_session

_COLUMNS = sessions.c


@dataclass(frozen=True)
class SessionSelection:
    """One tenant's sessions on one model, by the time they began. Cancelled ones never count."""

    tenant: str
    model: str
    version: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    shadow: bool | None = None

    def count(self, connection: Connection) -> list[tuple[str, str, int]]:
        """The number of sessions for each model version and status."""
        groups = _COLUMNS.version, _COLUMNS.status
        query = select(*groups, func.count()).where(*self._conditions()).group_by(*groups)
        return [(version, status, n) for version, status, n in connection.execute(query)]

    def has_more(self, connection: Connection, than: int) -> bool:
        query = select(_COLUMNS.id).where(*self._conditions()).offset(than).limit(1)
        return connection.scalar(query) is not None

    def latest(self, connection: Connection, limit: int) -> list[Session]:
        query = select(_COLUMNS.state).where(*self._conditions())
        query = query.order_by(_COLUMNS.created_at.desc(), _COLUMNS.id.desc()).limit(limit)
        return [load_session(state) for state in connection.scalars(query).all()]

    def following(self, tx: Transaction, last: Session | None, limit: int) -> list[Session]:
        """The next page, oldest first."""
        place = _COLUMNS.created_at, _COLUMNS.id
        query = select(_COLUMNS.state).where(*self._conditions()).order_by(*place).limit(limit)
        if last is not None:
            query = query.where(tuple_(*place) > (last.created_at, last.id))
        return [load_session(state) for state in tx.read(query).scalars()]

    def _conditions(self) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = [
            _COLUMNS.tenant == self.tenant,
            _COLUMNS.model == self.model,
            _COLUMNS.closed_reason.is_distinct_from("cancelled"),
        ]
        if self.version is not None:
            conditions.append(_COLUMNS.version == self.version)
        if self.shadow is not None:
            conditions.append(_COLUMNS.shadow.is_(self.shadow))
        if self.since is not None:
            conditions.append(_COLUMNS.created_at >= self.since)
        if self.until is not None:
            conditions.append(_COLUMNS.created_at < self.until)
        return conditions


def models_used(connection: Connection, tenant: str) -> list[str]:
    query = select(_COLUMNS.model).where(_COLUMNS.tenant == tenant).distinct()
    return list(connection.scalars(query))
