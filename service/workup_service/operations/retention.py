"""Retention: closes abandoned sessions, and erases what is past its time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Table, func, select, tuple_

from workup.errors import SettingsError
from workup_service.callers import Caller
from workup_service.sessions import Session
from workup_service.settings import ServiceSettings
from workup_service.storage import (
    PATIENT_LOGS,
    Store,
    Transaction,
    audit,
    close_if_open,
    close_withdrawn,
    erase_sessions,
    held_keys,
    is_held,
    jwt_ids,
    replies,
    session_patients,
    sessions,
    sweep,
)

_ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Purged:
    closed: int
    erased: int
    expired_rows: int


def purge(store: Store, settings: ServiceSettings, caller: Caller) -> Purged:
    idle_since = _days_ago(settings.close_after_days)
    closed = close_withdrawn(store, caller) + sweep(
        store,
        caller,
        "close_abandoned",
        # Checked again under the lock, since a result may just have come.
        lambda tx, s: s.updated_at < idle_since and close_if_open(tx, s, "abandoned"),
        *_abandoned(idle_since),
    )
    erased = 0
    if settings.retention_days is not None:
        cutoff = _days_ago(settings.retention_days)
        erased = sweep(
            store, caller, "erase_expired", lambda tx, s: _erase(tx, s, cutoff), *_expired(cutoff)
        )
    rows = sum(_delete(store, caller, table, old) for table, old in _expired_rows(settings))
    if not store.database.scrub(rebuild=not store.database.is_sqlite or _erased_lately(store)):
        raise SettingsError("A long read kept the write-ahead log from being emptied. Run again.")
    store.run_now(lambda tx: None, caller, "purge")
    return Purged(closed, erased, rows)


def preview(store: Store, settings: ServiceSettings) -> Purged:
    """What `purge` would find now."""
    with store.engine.connect() as connection:

        def count(table: Table, *conditions: ColumnElement[bool]) -> int:
            query = select(func.count()).select_from(table).where(*conditions)
            return connection.execute(query).scalar_one()

        days = settings.retention_days
        return Purged(
            closed=count(sessions, *_abandoned(_days_ago(settings.close_after_days))),
            erased=0 if days is None else count(sessions, *_expired(_days_ago(days))),
            expired_rows=sum(count(table, old) for table, old in _expired_rows(settings)),
        )


def _erased_lately(store: Store) -> bool:
    """Whether anything was erased since the last purge. A request rebuilds only a small file."""
    actions = audit.c.action.in_(("purge", "erase_expired", "erase_patient", "erase_session"))
    latest = select(audit.c.action).where(actions, audit.c.status == 200)
    with store.engine.connect() as connection:
        return connection.scalar(latest.order_by(audit.c.id.desc()).limit(1)) not in (None, "purge")


def _abandoned(idle_since: datetime) -> list[ColumnElement[bool]]:
    return [sessions.c.status != "closed", sessions.c.updated_at < idle_since]


def _expired(cutoff: datetime) -> list[ColumnElement[bool]]:
    held = select(session_patients.c.session_id).where(_on_hold(session_patients))
    columns = sessions.c
    return [columns.status == "closed", columns.updated_at < cutoff, columns.id.not_in(held)]


def _erase(tx: Transaction, session: Session, cutoff: datetime) -> bool:
    due = session.updated_at < cutoff and not is_held(tx, session.patient.keys)
    if due:
        erase_sessions(tx, [session.id])
    return due


def _expired_rows(settings: ServiceSettings) -> list[tuple[Table, ColumnElement[bool]]]:
    expired = [
        (replies, replies.c.at < _days_ago(settings.idempotency_hours / 24)),
        (jwt_ids, jwt_ids.c.expires_at < datetime.now(UTC)),
    ]
    if settings.retention_days is not None:
        cutoff = _days_ago(settings.retention_days)
        expired += [(table, (table.c.at < cutoff) & ~_on_hold(table)) for table in PATIENT_LOGS]
    return expired


def _delete(store: Store, caller: Caller, table: Table, old: ColumnElement[bool]) -> int:
    [key] = table.primary_key.columns
    some = table.delete().where(key.in_(select(key).where(old).limit(_ROWS_AT_ONCE)))
    total = 0
    while count := store.run_now(lambda tx: tx.sql.execute(some).rowcount, caller):
        total += count
    return total


def _on_hold(table: Table) -> ColumnElement[bool]:
    return tuple_(table.c.tenant, table.c.patient_key).in_(held_keys())


def _days_ago(days: float) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)
