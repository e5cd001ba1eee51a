"""Works through many sessions a batch at a time, so that requests get their turn in between."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

from sqlalchemy import ColumnElement, select

from workup_service.callers import Caller
from workup_service.sessions import CloseReason, Session, close
from workup_service.storage.tables import events, sessions
from workup_service.storage.work import Store, Transaction

# The batch size is small, so that one transaction blocks requests only briefly. Chosen by hand.
_BATCH = 200


def _batches(store: Store, *conditions: ColumnElement[bool]) -> Iterator[list[str]]:
    """The ids of the sessions that meet the conditions."""
    query = select(sessions.c.id).where(*conditions).order_by(sessions.c.id).limit(_BATCH)
    last = ""
    while True:
        with store.reading() as connection:
            ids = list(connection.scalars(query.where(sessions.c.id > last)))
        if not ids:
            return
        yield ids
        last = ids[-1]


def for_each_session(
    store: Store,
    caller: Caller,
    action: str,
    act: Callable[[Transaction, Session], bool],
    *conditions: ColumnElement[bool],
) -> int:
    """Call `act` on each matching session, and count and audit those where it returns True."""

    def work(tx: Transaction, ids: list[str], *, wait: bool) -> tuple[int, set[str]]:
        query = select(sessions.c.id).where(sessions.c.id.in_(ids)).order_by(sessions.c.id)
        free, count = tx.sql.scalars(query.with_for_update(skip_locked=not wait)).all(), 0
        for session in tx.lock(free):
            tx.caller = replace(caller, tenant=session.tenant)
            tx.touched = {session.id: session.version}
            if act(tx, session):
                tx.audit(action)
                count += 1
        return count, set(ids).difference(free)

    # A locked session is left to the end, so that it holds up none of the others.
    done = [
        store.run_now(partial(work, ids=ids, wait=False), caller)
        for ids in _batches(store, *conditions)
    ]
    locked = sorted(session_id for _, skipped in done for session_id in skipped)
    done += [store.run_now(partial(work, ids=[each], wait=True), caller) for each in locked]
    return sum(count for count, _ in done)


def histories(store: Store) -> Iterator[tuple[str, str, str, list[str]]]:
    """Every session's id, model version and stored state, with its stored events in order."""
    # One statement sees a session and its events at the same moment.
    query = (
        select(sessions.c.id, sessions.c.version, sessions.c.state, events.c.document)
        .outerjoin(events, events.c.session_id == sessions.c.id)
        .order_by(sessions.c.id, events.c.revision)
    )
    for ids in _batches(store):
        with store.reading() as connection:
            rows = connection.execute(query.where(sessions.c.id.in_(ids))).all()
        for (session_id, version, state), group in groupby(rows, lambda row: row[:3]):
            yield session_id, version, state, [row.document for row in group if row.document]


def close_withdrawn(store: Store, caller: Caller) -> int:
    """Close the open sessions of withdrawn versions, so that polling clients see a change."""
    withdrawn = store.run_now(lambda tx: tx.in_service.withdrawn)
    if not withdrawn:
        return 0
    return for_each_session(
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
