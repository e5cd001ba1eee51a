"""Closes abandoned sessions, and erases records that are past their retention period."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from workup.errors import SettingsError
from workup_service import storage
from workup_service.sessions import Session
from workup_service.settings import ServiceSettings
from workup_service.storage import Store, Transaction, count_rows, days_ago, for_each_session


@dataclass(frozen=True)
class Purged:
    closed: int
    erased: int
    expired_rows: int


def purge(store: Store, settings: ServiceSettings) -> Purged:
    caller, cutoff = store.operator, days_ago(settings.close_after_days)
    closed, erased, rows = storage.close_withdrawn(store, caller), 0, 0
    idle = storage.unclosed_before(cutoff)
    closed += for_each_session(store, caller, "close_abandoned", partial(_close, cutoff), idle)
    if settings.retention_days is not None:
        cutoff = days_ago(settings.retention_days)
        old = storage.closed_before(cutoff)
        erased = for_each_session(store, caller, "erase_expired", partial(_erase, cutoff), old)
        rows = storage.erase_expired_merges(store, cutoff)
    rows += sum(
        storage.delete_rows(store, *each) for each in storage.expired_rows(settings).items()
    )
    rebuild = not store.database.is_sqlite or storage.erased_since_purge(store)
    if not store.database.scrub(rebuild=rebuild, seconds=store.database.timeout):
        raise SettingsError("A long read kept the write-ahead log from being emptied. Run again.")
    store.run_now(lambda tx: tx.audit("purge"), caller)
    return Purged(closed, erased, rows)


def preview(store: Store, settings: ServiceSettings) -> Purged:
    """What `purge` would find now."""
    days = settings.retention_days
    rows = sum(count_rows(store, old) for old in storage.expired_rows(settings).values())
    merges = [] if days is None else storage.expired_merges(store, days_ago(days))
    return Purged(
        closed=count_rows(store, storage.unclosed_before(days_ago(settings.close_after_days))),
        erased=0 if days is None else count_rows(store, storage.closed_before(days_ago(days))),
        expired_rows=rows + len(merges),
    )


def _close(cutoff: datetime, tx: Transaction, session: Session) -> bool:
    # The time is checked again, since a result may have come after the session was selected.
    return session.updated_at < cutoff and storage.close_if_open(tx, session, "abandoned")


def _erase(cutoff: datetime, tx: Transaction, session: Session) -> bool:
    is_old = session.closing is not None and session.closing.at < cutoff
    due = is_old and not storage.is_held(tx, session.patient)
    if due:
        storage.erase_sessions(tx, [session.id])
    return due
