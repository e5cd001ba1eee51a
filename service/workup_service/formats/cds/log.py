"""The record of CDS calls, cards and feedback."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, Row, Table, select

from workup_service.formats.cds.cards import Card
from workup_service.formats.cds.requests import Feedback, HookCall
from workup_service.sessions import Session, ref_key
from workup_service.storage import QueryTime, Transaction, cds_calls, cds_cards, cds_feedback

# An accepted order is only a draft. If nothing comes of it, the test is proposed again.
_DRAFT_LASTS = timedelta(hours=24)


class LogQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: QueryTime | None = None
    limit: int = Field(default=200, ge=1, le=1000)
    cursor: str | None = Field(
        default=None, pattern=r"^[0-9]{1,18}(_[0-9a-f]+)?$", description="From the page before."
    )


class _Entry(BaseModel):
    at: datetime
    session_id: str | None
    model: str
    model_version: str | None
    hook: str
    hook_instance: str
    patient_ref: str
    user: str
    encounter: str | None


class CallEntry(_Entry):
    cards: list[dict[str, Any]]


class FeedbackEntry(_Entry):
    card: str
    summary: str
    outcome: str
    outcome_at: datetime
    accepted_tests: list[str]
    override_reason: str | None
    override_code: str | None
    comment: str | None


class CallPage(BaseModel):
    calls: list[CallEntry]
    next_cursor: str | None


class FeedbackPage(BaseModel):
    feedback: list[FeedbackEntry]
    next_cursor: str | None


def log_call(
    tx: Transaction, model_name: str, call: HookCall, session: Session | None, cards: list[Card]
) -> None:
    """The prefetched record and the access token are not kept."""
    context = call.context
    # Ids in time order are the cursor of the export.
    call_id = f"{tx.now.timestamp() * 1e6:017.0f}_{secrets.token_hex(8)}"
    owner = {"tenant": tx.caller.tenant, "patient_key": ref_key(context.patient_id), "at": tx.now}
    owner["session_id"] = session and session.id
    service = {
        "model": model_name,
        "model_version": session.version if session else tx.touched_model,
        "hook": call.hook,
        "hook_instance": call.hook_instance,
    }
    about = service | {
        "patient_ref": context.patient_id,
        "user": context.user_id,
        "encounter": context.encounter_id,
    }
    document = about | {"cards": [card.document for card in cards]}
    row = {"id": call_id, "caller": tx.caller.name, "document": document}
    tx.insert(cds_calls, owner | service | row)
    for card in cards:
        kept = about | {"summary": card.document["summary"], "orders": card.orders}
        place = {"id": card.document["uuid"], "call_id": call_id}
        tx.insert(cds_cards, owner | place | {"document": kept})


def log_feedback(tx: Transaction, model_name: str, feedback: Feedback) -> bool:
    """False if this service gave the tenant no such card. A repeat is kept once."""
    wanted = (cds_cards.c.id == feedback.card.lower(), cds_cards.c.tenant == tx.caller.tenant)
    card = tx.sql.execute(select(cds_cards).where(*wanted)).one_or_none()
    if card is None or card.document["model"] != model_name:
        return False
    if card.session_id is not None:
        tx.touched[card.session_id] = card.document["model_version"]
    digest = hashlib.sha256(feedback.model_dump_json().encode()).hexdigest()
    same = (cds_feedback.c.card_id == card.id, cds_feedback.c.digest == digest)
    if tx.sql.scalar(select(cds_feedback.c.id).where(*same)) is None:
        owner = {name: getattr(card, name) for name in ("tenant", "patient_key", "session_id")}
        row = {"at": tx.now, "card_id": card.id, "digest": digest}
        tx.insert(cds_feedback, owner | row | {"document": _feedback_document(card, feedback)})
    return True


def lately_accepted(tx: Transaction, model_name: str, patient_id: str) -> set[str]:
    """Tests whose orders were accepted from a card, going by the last word on each card."""
    columns = cds_feedback.c
    query = select(columns.document).where(
        columns.patient_key == ref_key(patient_id),
        columns.tenant == tx.caller.tenant,
        columns.at > tx.now - _DRAFT_LASTS,
    )
    last = {each["card"]: each for each in tx.sql.scalars(query.order_by(columns.id))}
    ours = (each for each in last.values() if each["model"] == model_name)
    return {test for each in ours for test in each["accepted_tests"]}


def call_page(connection: Connection, tenant: str, query: LogQuery) -> CallPage:
    entries, cursor = _page(connection, cds_calls, tenant, query, query.cursor)
    return CallPage.model_validate({"calls": entries, "next_cursor": cursor})


def feedback_page(connection: Connection, tenant: str, query: LogQuery) -> FeedbackPage:
    after = query.cursor and int(query.cursor.partition("_")[0])
    entries, cursor = _page(connection, cds_feedback, tenant, query, after)
    return FeedbackPage.model_validate({"feedback": entries, "next_cursor": cursor})


def _feedback_document(card: Row[Any], feedback: Feedback) -> dict[str, Any]:
    about = dict(card.document)
    orders, override = about.pop("orders"), feedback.override_reason
    reason = override and override.reason
    accepted = feedback.accepted_suggestions if feedback.outcome == "accepted" else []
    return about | {
        "card": card.id,
        "outcome": feedback.outcome,
        "outcome_at": feedback.outcome_timestamp.isoformat(),
        "accepted_tests": [test for each in accepted for test in orders.get(each.id.lower(), ())],
        "override_reason": reason and reason.display,
        "override_code": reason and reason.code,
        "comment": override and override.user_comment,
    }


def _page(
    connection: Connection, table: Table, tenant: str, query: LogQuery, after: int | str | None
) -> tuple[list[dict[str, Any]], str | None]:
    wanted = select(table).where(table.c.tenant == tenant)
    if query.since is not None:
        wanted = wanted.where(table.c.at >= query.since)
    if after is not None:
        wanted = wanted.where(table.c.id > after)
    rows = connection.execute(wanted.order_by(table.c.id).limit(query.limit + 1)).all()
    page = rows[: query.limit]
    entries = [row.document | {"at": row.at, "session_id": row.session_id} for row in page]
    return entries, str(page[-1].id) if len(rows) > len(page) else None
