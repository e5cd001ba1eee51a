"""The entries of the log of CDS calls and feedback."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from workup_service.formats.cds.cards import Card
from workup_service.formats.cds.requests import Feedback, HookCall
from workup_service.formats.fhir import Json

# An accepted order is only a draft. If nothing comes of it, the test is proposed again.
# One day was chosen by hand.
DRAFT_LASTS = timedelta(hours=24)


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
    call: HookCall, model: str, version: str | None, cards: list[Card]
) -> tuple[Json, dict[str, Json]]:
    """The entry of a call, and those of its cards by uuid. Neither holds the prefetch or token."""
    about = {
        "model": model,
        "model_version": version,
        "hook": call.hook,
        "hook_instance": call.hook_instance,
        "patient_ref": call.context.patient_id,
        "user": call.context.user_id,
        "encounter": call.context.encounter_id,
    }
    return about | {"cards": [card.document for card in cards]}, {
        card.document["uuid"]: about | {"summary": card.document["summary"], "orders": card.orders}
        for card in cards
    }


def feedback_entry(feedback: Feedback, card: Json) -> Json:
    about = dict(card)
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


def accepted_tests(feedback: Iterable[Json], model: str) -> set[str]:
    """Tests whose orders were accepted from a card, going by the last feedback on each card."""
    last = {each["card"]: each for each in feedback if each["model"] == model}
    return {test for each in last.values() for test in each["accepted_tests"]}
