"""Works through many sessions a batch at a time, so that requests get their turn in between."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from sqlalchemy import ColumnElement, select

from workup_service.callers import Caller
from workup_service.sessions import CloseReason, Session, close
from workup_service.storage.store import Store
from workup_service.storage.tables import sessions
from workup_service.storage.transaction import Transaction

_BATCH = 200


def batches(store: Store, *conditions: ColumnElement[bool]) -> Iterator[list[str]]:
    """The ids of the sessions that meet the conditions."""
    query = select(sessions.c.id).where(*conditions).order_by(sessions.c.id).limit(_BATCH)
    last = ""
    while True:
        with store.engine.connect() as connection:
            ids = list(connection.scalars(query.where(sessions.c.id > last)))
        if not ids:
            return
        yield ids
        last = ids[-1]


def sweep(
    store: Store,
    caller: Caller,
    action: str,
    act: Callable[[Transaction, Session], bool],
    *conditions: ColumnElement[bool],
) -> int:
    """Count the sessions on which `act` acted. Each is audited under its own tenant."""

    def work(tx: Transaction, ids: list[str]) -> int:
        count = 0
        for session in tx.lock(ids):
            tx.caller = replace(caller, tenant=session.tenant)
            tx.touched = {session.id: session.version}
            if act(tx, session):
                tx.audit(action)
                count += 1
        return count

    return sum(store.run_now(partial(work, ids=ids), caller) for ids in batches(store, *conditions))


def close_withdrawn(store: Store, caller: Caller) -> int:
    """Close the open sessions of withdrawn versions, so that those who poll for changes hear."""
    withdrawn = store.run_now(lambda tx: tx.in_service.withdrawn)
    if not withdrawn:
        return 0
    return sweep(
        store,
        caller,
        "close_withdrawn",
        lambda tx, session: close_if_open(tx, session, "withdrawn"),
        sessions.c.version.in_(withdrawn),
        sessions.c.status != "closed",
    )


def close_if_open(tx: Transaction, session: Session, reason: CloseReason) -> bool:
    if session.closing is None:
        tx.save(close(session, reason, tx.now))
    return session.closing is None
