"""The entries of the log of CDS calls and feedback."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from workup.decision import ENGINE_VERSION
from workup_service.formats.cds.cards import Card
from workup_service.formats.cds.requests import Feedback, HookCall
from workup_service.formats.fhir import Json
from workup_service.sessions import Session

# A clinician can still abandon an order that was accepted from a card or seen at signing. If
# nothing comes of it, the test is proposed again. One day was chosen by hand.
DRAFT_LASTS = timedelta(hours=24)
# How long a signed order may be absent from the record, since the order-sign call comes before the
# record system stores the order. Chosen by hand.
_SIGNING_TAKES = timedelta(minutes=5)


@dataclass(frozen=True)
class EarlierOrder:
    """A test that was accepted from a card, or was in `draftOrders` at signing."""

    test: str
    at: datetime
    signed: bool
    id: str | None = None

    def should_be_in_record(self, now: datetime) -> bool:
        return not self.signed or now > self.at + _SIGNING_TAKES


class _LogEntry(BaseModel):
    at: datetime
    session_id: str | None
    model: str
    model_version: str | None
    hook: str
    hook_instance: str
    patient_ref: str
    user: str
    encounter: str | None


class CallEntry(_LogEntry):
    cards: list[dict[str, Any]]


class FeedbackEntry(_LogEntry):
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


def call_entry(
    call: HookCall,
    model: str,
    version: str | None,
    cards: list[Card],
    drafted: Mapping[str, str | None],
) -> tuple[Json, dict[str, Json]]:
    """The log entries of a call and of its cards, by uuid. They omit the prefetch and the token."""
    about = {
        "model": model,
        "model_version": version,
        "hook": call.hook,
        "hook_instance": call.hook_instance,
        "patient_ref": call.context.patient_id,
        "user": call.context.user_id,
        "encounter": call.context.encounter_id,
    }
    entry: Json = about | {"cards": [card.document for card in cards]}
    if basis := next((card.basis for card in cards if card.basis), None):
        entry["basis"] = basis | {"cards": digest_of_cards(entry["cards"])}
    if call.hook == "order-sign" and drafted:
        entry["signed"] = dict(drafted)
    return entry, {
        card.document["uuid"]: about
        | {"summary": card.document["summary"], "orders": card.orders}
        | ({"identifiers": to_jsonable_python(card.identifiers)} if card.identifiers else {})
        for card in cards
    }


def feedback_entry(feedback: Feedback, card: Json) -> Json:
    about = {name: value for name, value in card.items() if name != "identifiers"}
    orders, override = about.pop("orders"), feedback.override_reason
    reason = override and override.reason
    accepted = feedback.accepted_suggestions if feedback.outcome == "accepted" else []
    return about | {
        "card": feedback.card.lower(),
        "outcome": feedback.outcome,
        "outcome_at": feedback.outcome_timestamp.isoformat(),
        "accepted_tests": [test for each in accepted for test in orders.get(each.id.lower(), ())],
        "override_reason": reason and reason.display,
        "override_code": reason and reason.code,
        "comment": override and override.user_comment,
    }


def basis_of(session: Session) -> Json | None:
    """What `workup audit verify` recomputes a card's advice from. None if there was no advice."""
    if session.identity.bars_orders:
        return None
    return {
        "case": to_jsonable_python(session.case),
        "error_price": session.error_price,
        "answer": session.answer.model_dump(mode="json"),
        "engine": ENGINE_VERSION,
    }


def digest_of_cards(cards: list[Json]) -> str:
    """A hash of the cards' text for the audit, since a later release may word them differently."""
    return hashlib.sha256(json.dumps(cards, sort_keys=True).encode()).hexdigest()


def earlier_orders(
    feedback: Iterable[tuple[datetime, Json]], calls: Iterable[tuple[datetime, Json]], model: str
) -> Iterator[EarlierOrder]:
    """The orders in (time, log entry) pairs, oldest first. The last feedback on a card counts."""
    last = {each["card"]: (at, each) for at, each in feedback if each["model"] == model}
    for at, entry in last.values():
        yield from (EarlierOrder(test, at, signed=False) for test in entry["accepted_tests"])
    for at, entry in calls:
        signed = entry.get("signed", {}) if entry["model"] == model else {}
        yield from (EarlierOrder(test, at, True, order_id) for test, order_id in signed.items())
