"""FHIR resources and HL7 v2 messages, into a session and out of it."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from workup.catalogue import Codebook
from workup.messages import Message, MessageError, Skipped
from workup.messages.fhir import read_fhir
from workup.messages.hl7 import Segment, read_hl7, split_message
from workup_service.formats import Verdict, acknowledge, advice_bundle, refusal, verdict_on
from workup_service.intake import OrderUsed, Used, resolve_identity
from workup_service.operations import (
    CONFLICT,
    Delivery,
    amend_closed_sessions,
    deliver,
    deliver_beside_trial,
    merge_records,
    open_shadow_sessions,
    recipients,
)
from workup_service.problems import Problem
from workup_service.sessions import Session
from workup_service.settings import ServiceSettings
from workup_service.storage import Transaction
from workup_service.web import (
    Call,
    Clinical,
    GuardedRoute,
    IdentityAnswer,
    Reader,
    Reply,
    SessionView,
    charset_of,
    etag,
    problem_reply,
    session_reply,
    session_view,
)

router = APIRouter(route_class=GuardedRoute, tags=["Hospital formats"])

_FHIR, _HL7, _PLAIN = "application/fhir+json", "x-application/hl7-v2+er7", "text/plain"
_TEXT = {"schema": {"type": "string"}}
_HL7_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {
        200: {
            "description": "The ACK, as plain text if `Accept` asks for that. Read MSA-1.",
            "content": {_HL7: _TEXT, _PLAIN: _TEXT},
        }
    },
    "openapi_extra": {
        "requestBody": {
            "required": True,
            # Any content type is accepted, but some client generators support only octet-stream.
            "content": {
                _PLAIN: _TEXT,
                "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
            },
        }
    },
}


class Receipt(SessionView):
    """The session, with what became of each item of the message."""

    used: list[Used]
    orders: list[OrderUsed]
    skipped: list[Skipped]


@router.post("/sessions/{id}/fhir", name="receive_fhir", response_model=Receipt)
async def receive_fhir(
    call: Clinical, id: str, resource: Annotated[dict[str, Any], Body()]
) -> Response:
    """Report a FHIR R4 Observation, Patient, ServiceRequest or DiagnosticReport, or a Bundle."""
    try:
        message = await asyncio.to_thread(read_fhir, resource, call.settings.time_zone)
    except MessageError as error:
        raise Problem("invalid_message", str(error)) from None

    def work(tx: Transaction) -> Reply:
        delivery = deliver(tx, [call.session(tx, id)], message, call.settings.time_zone or UTC)
        if delivery.conflict:
            # Returned and not raised, so that the conflict is saved on the session.
            return problem_reply(Problem("identity_conflict", CONFLICT), call.request_id)
        [session], [intake] = delivery.sessions, delivery.intakes
        items = {"used": intake.used, "orders": intake.orders, "skipped": intake.skipped}
        receipt = Receipt(**dict(session_view(session, tx)) | items)
        return Reply(receipt.model_dump_json().encode(), headers={"ETag": etag(session)})

    return await call.run(work)


@router.get(
    "/sessions/{id}/fhir",
    name="read_fhir_advice",
    response_class=Response,
    responses={200: {"content": {_FHIR: {"schema": {"type": "object"}}}}},
)
async def read_fhir_advice(call: Reader, id: str) -> Response:
    """A Bundle with the proposed ServiceRequest, the RiskAssessment, or why there is neither."""

    def work(tx: Transaction) -> Reply:
        session = tx.current(call.session(tx, id))
        codebook = Codebook(session.model, tx.model(session.version).catalogue)
        bundle = advice_bundle(session_view(session, tx), codebook)
        return Reply(json.dumps(bundle).encode(), media_type=_FHIR, headers={"ETag": etag(session)})

    return await call.run(work)


@router.post("/sessions/{id}/hl7", name="receive_hl7", **_HL7_ROUTE)
async def receive_hl7(call: Clinical, id: str) -> Response:
    """Report HL7 v2 results (ORU, OUL), orders (ORM, OML) or a merge (ADT^A40) to this session."""
    return await _receive_hl7(call, id)


@router.post("/hl7", name="route_hl7", **_HL7_ROUTE)
async def route_hl7(call: Clinical) -> Response:
    """Report an HL7 v2 message to every unclosed session of its patient."""
    return await _receive_hl7(call, None)


@router.post("/sessions/{id}/identity", name="resolve_identity", response_model=SessionView)
async def answer_identity(call: Clinical, id: str, body: IdentityAnswer) -> Response:
    """Settle a doubt about who the patient is. Any refused message must then be sent again."""

    def work(tx: Transaction) -> Reply:
        session = call.session(tx, id)
        catalogue = tx.model(session.version).catalogue
        now = tx.now.astimezone(call.settings.time_zone or UTC)
        change = resolve_identity(
            session, catalogue, now, message_is_right=body.correct == "message"
        )
        return session_reply(tx.apply(session, change), tx)

    return await call.run(work)


async def _receive_hl7(call: Call, session_id: str | None) -> Response:
    body, settings = await call.request.body(), call.settings
    header, message = await asyncio.to_thread(_read_hl7, body, charset_of(call.request), settings)
    in_production = header.first(11) in settings.hl7_processing_ids

    def work(tx: Transaction) -> Reply:
        addressed = None if session_id is None else call.session(tx, session_id)
        try:
            if isinstance(message, MessageError):
                raise message
            delivery, verdict = _take_hl7(tx, message, addressed, settings)
            if not in_production:
                tx.undo()
                return _ack(call, header, _not_production(message, delivery), tx)
        except MessageError as error:
            return _ack(call, header, refusal(error), tx)
        reply = _ack(call, header, verdict, tx)
        if addressed is None:
            return reply
        latest = [addressed, *(each for each in delivery.sessions if each.id == addressed.id)][-1]
        return replace(reply, headers={"ETag": etag(latest)})

    return await call.run(work)


def _read_hl7(
    body: bytes, charset: str | None, settings: ServiceSettings
) -> tuple[Segment, Message | MessageError]:
    """Parse a message. A missing MSH is an HTTP error, since an ACK would have no addressee."""
    try:
        segments = split_message(body, charset)
    except MessageError as error:
        raise Problem("invalid_message", str(error)) from None
    try:
        zone, authority = settings.time_zone, settings.hl7_default_authority
        return segments[0], read_hl7(segments, zone, authority)
    except MessageError as error:
        return segments[0], error


def _take_hl7(
    tx: Transaction, message: Message, addressed: Session | None, settings: ServiceSettings
) -> tuple[Delivery, Verdict]:
    zone = settings.time_zone or UTC
    sessions = recipients(tx, message, addressed) if addressed or not message.merges else []
    if message.merges:
        moved = merge_records(tx, message, zone)
        return Delivery(moved), Verdict("A", f"Sessions carried over: {len(moved)}.")
    ordinary, silent = deliver_beside_trial(tx, sessions, message, zone)
    if ordinary.conflict or silent.conflict:
        return ordinary + silent, refusal(MessageError(CONFLICT, "identity_conflict"))
    if addressed is None:
        silent += open_shadow_sessions(tx, message, sessions, settings.shadow_models, zone)
        silent += amend_closed_sessions(tx, message, zone)
    # A silent trial must neither cause nor hide an error in the ACK for a clinician's session.
    return ordinary + silent, verdict_on(ordinary.intakes or silent.intakes)


def _not_production(message: Message, delivery: Delivery) -> Verdict:
    """The verdict on a non-production message: rejected only if it would have changed something."""
    text = "MSH-11 does not mark this as a production message, so nothing in it was used."
    results = any(not each.source.startswith("PID") for i in delivery.intakes for each in i.used)
    if results or message.merges or delivery.conflict or any(i.orders for i in delivery.intakes):
        return refusal(MessageError(text, "not_production"))
    return Verdict("A", text)


def _ack(call: Call, header: Segment, verdict: Verdict, tx: Transaction) -> Reply:
    text = acknowledge(header, verdict, tx.now)
    media_type = _PLAIN if call.request.headers.get("accept", "").startswith(_PLAIN) else _HL7
    return Reply(text.encode(), media_type=f"{media_type}; charset=utf-8", code=verdict.refusal)
