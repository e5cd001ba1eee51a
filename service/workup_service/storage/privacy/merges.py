"""Erases merges that are past the retention period, because they hold patients' identifiers."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import select

from workup_service.storage.privacy.patients import erase_merges, has_sessions, is_held
from workup_service.storage.tables import merges
from workup_service.storage.work import Store, Transaction, load_merge

# The batch size is small, so that one transaction blocks requests only briefly. Chosen by hand.
_BATCH = 200


def expired_merges(store: Store, before: datetime) -> list[str]:
    """The ids of older merges whose patient has neither a session nor a legal hold."""

    def batch(tx: Transaction, after: str) -> dict[str, bool]:
        query = select(merges).where(merges.c.at < before, merges.c.id > after)
        expired = {}
        for row in tx.read(query.order_by(merges.c.id).limit(_BATCH)).all():
            tx.caller = replace(tx.caller, tenant=row.tenant)
            merge = load_merge(row.document)
            records = (merge.prior, merge.survivor)
            expired[row.id] = not (has_sessions(tx, merge.survivor) or is_held(tx, *records))
        return expired

    ids: list[str] = []
    last = ""
    while found := store.run_now(partial(batch, after=last), store.operator):
        ids += (id for id, is_expired in found.items() if is_expired)
        last = next(reversed(found))
    return ids


def erase_expired_merges(store: Store, before: datetime) -> int:
    ids = expired_merges(store, before)
    for start in range(0, len(ids), _BATCH):
        store.run_now(partial(erase_merges, ids=ids[start : start + _BATCH]))
    return len(ids)
