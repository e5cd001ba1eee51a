"""What a caller may see of a stored session, shown with its own version of the model.

A silent trial's advice is blank in `Session.answer`, and only this module shows it in events.
"""

from dataclasses import replace

from workup_service.formats import (
    EventView,
    Recommendation,
    SessionView,
    as_recommendation,
    as_view,
    event_view,
)
from workup_service.sessions import Closing, Session
from workup_service.storage import Transaction, list_keys
from workup_service.web.call import etag
from workup_service.web.replies import Reply


def recommendation_view(session: Session, tx: Transaction) -> Recommendation:
    return as_recommendation(session, tx.model(session.version).catalogue)


def session_view(session: Session, tx: Transaction) -> SessionView:
    session = tx.current(session)
    reason = tx.in_service.withdrawn.get(session.version)
    withdrawal = None if reason is None else Closing("withdrawn", tx.now, reason)
    return as_view(session, tx.model(session.version).catalogue, withdrawal, tx.now)


def session_reply(session: Session, tx: Transaction, status: int = 200) -> Reply:
    session = tx.current(session)
    headers = {"ETag": etag(session)}
    if status == 201:
        headers["Location"] = f"/sessions/{session.id}"
    return Reply(session_view(session, tx).model_dump_json().encode(), status, headers=headers)


def event_views(session: Session, tx: Transaction) -> list[EventView]:
    return _events(session, tx, with_advice=not session.shadow or tx.caller.may_see_trial_advice)


def exported_event_views(session: Session, tx: Transaction) -> list[EventView]:
    """The events for a patient's own data export, which includes a silent trial's advice."""
    return _events(session, tx, with_advice=True)


def _events(session: Session, tx: Transaction, *, with_advice: bool) -> list[EventView]:
    # Older events have no actor's name, so it is looked up from the actor's key.
    keys = {f"key:{key.id}": key.name for key in list_keys(tx)}
    shown = (
        replace(
            event,
            actor_name=event.actor_name or keys.get(str(event.actor)),
            logged_answer=event.logged_answer if with_advice else None,
        )
        for event in tx.events(session.id)
    )
    return [event_view(event) for event in shown]
