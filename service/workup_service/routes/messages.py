"""FHIR resources and HL7 v2 messages, into a session and out of it."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from workup.catalogue import Codebook
from workup_service.formats import hl7
from workup_service.formats.fhir import advice_bundle, read_fhir
from workup_service.intake import Intake, Message, MessageError, Skipped, Used, take_in
from workup_service.problems import Problem
from workup_service.sessions import Patient, Session
from workup_service.storage import Transaction
from workup_service.web import (
    Call,
    Clinical,
    GuardedRoute,
    Reader,
    Reply,
    SessionView,
    charset_of,
    etag,
    session_view,
)

router = APIRouter(route_class=GuardedRoute, tags=["Hospital formats"])

_FHIR, _HL7 = "application/fhir+json", "x-application/hl7-v2+er7"
_OBSERVATION = {
    "resourceType": "Observation",
    "status": "final",
    "code": {"coding": [{"system": "http://loinc.org", "code": "14647-2"}]},
    "subject": {"reference": "Patient/123"},
    "valueQuantity": {"value": 6.2, "system": "http://unitsofmeasure.org", "code": "mmol/L"},
}
_ORU = (
    "MSH|^~\\&|LAB|GENERAL|WORKUP|GENERAL|20260105093000+0100||ORU^R01|1|P|2.5.1\n"
    "PID|1||123^^^GENERAL^MR\n"
    "OBR|1||A1|1558-6^Fasting glucose^LN|||20260105080000+0100\n"
    "OBX|1|NM|1558-6^Fasting glucose^LN||7.1|mmol/L|||||F\n"
)
_TEXT = {"schema": {"type": "string"}}
_HL7_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"description": "The ACK. Read MSA-1.", "content": {_HL7: _TEXT}}},
    "openapi_extra": {
        "requestBody": {"required": True, "content": {"text/plain": _TEXT | {"example": _ORU}}}
    },
}


class Receipt(SessionView):
    """The session, with what became of each item of the message."""

    used: list[Used]
    skipped: list[Skipped]


@router.post("/sessions/{id}/fhir", name="receive_fhir", response_model=Receipt)
async def receive_fhir(
    call: Clinical, id: str, resource: Annotated[dict[str, Any], Body(examples=[_OBSERVATION])]
) -> Response:
    """ReportedResult a FHIR R4 Observation, Patient or Bundle."""
    try:
        message = await asyncio.to_thread(read_fhir, resource, call.settings.time_zone or UTC)
    except MessageError as error:
        raise Problem("invalid_message", str(error)) from None

    def work(tx: Transaction) -> Reply:
        session, intake = _deliver(call, tx, call.session(tx, id), message)
        receipt = Receipt(
            **dict(session_view(session, tx)), used=intake.used, skipped=intake.skipped
        )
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
        session = call.session(tx, id)
        codebook = Codebook(session.model, tx.model(session.version).catalogue)
        bundle = advice_bundle(session_view(session, tx), codebook)
        return Reply(json.dumps(bundle).encode(), media_type=_FHIR, headers={"ETag": etag(session)})

    return await call.run(work)


@router.post("/sessions/{id}/hl7", name="receive_hl7", **_HL7_ROUTE)
async def receive_hl7(call: Clinical, id: str) -> Response:
    """ReportedResult an HL7 v2 ORU^R01 to this session."""
    return await _receive_hl7(call, id)


@router.post("/hl7", name="route_hl7", **_HL7_ROUTE)
async def route_hl7(call: Clinical) -> Response:
    """ReportedResult an HL7 v2 ORU^R01 to every unclosed session of its patient."""
    return await _receive_hl7(call, None)


async def _receive_hl7(call: Call, session_id: str | None) -> Response:
    body = await call.request.body()
    header, message = await asyncio.to_thread(
        _read_oru, body, charset_of(call.request), call.settings.time_zone or UTC
    )

    def work(tx: Transaction) -> Reply:
        named = None if session_id is None else call.session(tx, session_id)
        if isinstance(message, MessageError):
            return _rejection(header, message, tx)
        try:
            sessions = [_addressed(named, message)] if named else _routed(tx, message)
        except MessageError as error:
            return _rejection(header, error, tx)
        delivered = [_deliver(call, tx, session, message) for session in sessions]
        intakes = [intake for _, intake in delivered]
        if header.first(11) not in call.settings.hl7_processing_ids:
            tx.undo()
            return _not_production(header, intakes, tx)
        reply = _ack(hl7.acknowledge(header, *hl7.verdict_on(intakes), tx.now))
        return replace(reply, headers={"ETag": etag(delivered[0][0])}) if named else reply

    return await call.run(work)


def _read_oru(
    body: bytes, charset: str | None, zone: tzinfo
) -> tuple[hl7.Segment, Message | MessageError]:
    """With no header there is nobody to address an ACK to, so that alone is an HTTP problem."""
    try:
        segments = hl7.split_message(body, charset)
    except MessageError as error:
        raise Problem("invalid_message", str(error)) from None
    try:
        return segments[0], hl7.read_hl7(segments, zone)
    except MessageError as error:
        return segments[0], error


def _deliver(
    call: Call, tx: Transaction, session: Session, message: Message
) -> tuple[Session, Intake]:
    if not session.patient.named:
        raise Problem(
            "no_patient",
            "This session has no patient_ref and no identifiers, so nothing shows that the "
            "message is about its patient. Start a session with one of them.",
        )
    now = tx.now.astimezone(call.settings.time_zone or UTC)
    intake = take_in(message, session.patient, session, tx.model(session.version).catalogue, now)
    return tx.apply(session, intake.change), intake


def _addressed(session: Session, message: Message) -> Session:
    if not session.patient.identifiers:
        raise MessageError("This session has no identifiers to match with PID-3.", "no_patient")
    if not _concerns(session, message):
        raise MessageError(
            "PID-3 matches no identifier of this session on both value and assigning authority.",
            "other_patient",
        )
    return session


def _routed(tx: Transaction, message: Message) -> list[Session]:
    everyone = Patient(None, tuple(each for one in message.subjects for each in one.identifiers))
    if not everyone.named:
        raise MessageError("PID-3 has no identifier with an assigning authority.", "no_subject")
    return [each for each in tx.open_sessions(everyone) if _concerns(each, message)]


def _concerns(session: Session, message: Message) -> bool:
    return any(map(session.patient.same_as, message.subjects))


def _not_production(header: hl7.Segment, intakes: list[Intake], tx: Transaction) -> Reply:
    text = "MSH-11 does not mark this as a production message, so nothing in it was used."
    if any(used.source.startswith("OBX") for intake in intakes for used in intake.used):
        return _rejection(header, MessageError(text, "not_production"), tx)
    return _ack(hl7.acknowledge(header, "A", text, [], tx.now))


def _rejection(header: hl7.Segment, error: MessageError, tx: Transaction) -> Reply:
    return replace(_ack(hl7.refusal(header, error, tx.now)), code=error.code)


def _ack(text: str) -> Reply:
    return Reply(text.encode(), media_type=f"{_HL7}; charset=utf-8")
