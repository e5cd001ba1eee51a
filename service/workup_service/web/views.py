"""A stored session as a reply, shown with its own version of the model."""

from workup_service.formats import Recommendation, SessionView, as_recommendation, as_view
from workup_service.sessions import Closing, Session
from workup_service.storage import Transaction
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
