"""Finds the sessions and rows that are past their retention period."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Table, func, select, tuple_

from workup_service.settings import ServiceSettings
from workup_service.storage.privacy.patients import PATIENT_LOGS, held_keys
from workup_service.storage.tables import audit, jwt_ids, replies, session_patients, sessions
from workup_service.storage.work import Store

# The batch size is small, so that one transaction blocks requests only briefly. Chosen by hand.
_ROWS_AT_ONCE = 5000


def days_ago(days: float) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)


def unclosed_before(time: datetime) -> ColumnElement[bool]:
    return (sessions.c.status != "closed") & (sessions.c.updated_at < time)


def closed_before(time: datetime) -> ColumnElement[bool]:
    """Selects the sessions closed before `time`, except those under a legal hold."""
    held = select(session_patients.c.session_id).where(_on_hold(session_patients))
    columns = sessions.c
    return (columns.closed_at < time) & columns.id.not_in(held)


def count_rows(store: Store, condition: ColumnElement[bool]) -> int:
    with store.reading() as connection:
        return connection.execute(select(func.count()).where(condition)).scalar_one()


def expired_rows(settings: ServiceSettings) -> dict[Table, ColumnElement[bool]]:
    expired = {
        replies: replies.c.at < days_ago(settings.idempotency_hours / 24),
        jwt_ids: jwt_ids.c.expires_at < datetime.now(UTC),
    }
    if settings.retention_days is not None:
        cutoff = days_ago(settings.retention_days)
        expired |= {table: (table.c.at < cutoff) & ~_on_hold(table) for table in PATIENT_LOGS}
    return expired


def delete_rows(store: Store, table: Table, old: ColumnElement[bool]) -> int:
    [key] = table.primary_key.columns
    some = table.delete().where(key.in_(select(key).where(old).limit(_ROWS_AT_ONCE)))
    return sum(iter(lambda: store.run_now(lambda tx: tx.sql.execute(some).rowcount), 0))


def erased_since_purge(store: Store) -> bool:
    actions = audit.c.action.in_(("purge", "erase_expired", "erase_patient", "erase_session"))
    latest = select(audit.c.action).where(actions, audit.c.status == 200)
    with store.reading() as connection:
        return connection.scalar(latest.order_by(audit.c.id.desc()).limit(1)) not in (None, "purge")


def _on_hold(table: Table) -> ColumnElement[bool]:
    return tuple_(table.c.tenant, table.c.patient_key).in_(held_keys())
