"""CDS Hooks 2.0: one service for each model."""

import asyncio
import hashlib
import json
from datetime import UTC
from functools import partial
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from workup.catalogue import Codebook
from workup.model import Model
from workup_service import storage
from workup_service.callers import CLINICAL, READER
from workup_service.formats import cds
from workup_service.routes.models import named_model
from workup_service.sessions import Change, Session, begin
from workup_service.storage import Transaction
from workup_service.web import (
    CDS_PREFIX,
    Access,
    Auditor,
    Call,
    FhirServer,
    GuardedRoute,
    Reply,
    authenticate_cds,
    json_reply,
)

router = APIRouter(route_class=GuardedRoute, tags=["CDS Hooks"])

Visitor = Annotated[
    Call, Depends(Access(READER, authenticate_cds, lambda given: given.cds_origins))
]
Client = Annotated[
    Call, Depends(Access(CLINICAL, authenticate_cds, lambda given: given.cds_origins))
]


class Discovery(BaseModel):
    services: list[dict[str, Any]]


class Cards(BaseModel):
    cards: list[dict[str, Any]]


class FeedbackReceipt(BaseModel):
    recorded: int
    unknown: int = Field(description="Entries that name no card of this service. They are dropped.")


@router.get(CDS_PREFIX, name="discover_cds_services", response_model=Discovery)
async def discover_cds_services(call: Visitor) -> Response:
    """One service for each model, under each hook."""

    def work(tx: Transaction) -> Reply:
        served = [
            _service(name, tx.model(version)) for name, version in tx.in_service.serving.items()
        ]
        services = [service | {"hook": hook} for service in served for hook in get_args(cds.Hook)]
        return json_reply(Discovery(services=services))

    return await call.run(work)


@router.post(CDS_PREFIX + "/{name}", name="call_cds_service", response_model=Cards)
async def call_cds_service(call: Client, name: str, body: cds.HookCall) -> Response:
    """A card for a patient with an unclosed session, or with one of the model's tests in draft."""
    consultation = cds.Consultation(name, body, call.settings.time_zone or UTC)

    def look_up(tx: Transaction) -> Codebook | None:
        call.authenticator.confirm(call.caller, tx.keys)
        return _codebook_if_concerned(tx, consultation)

    codebook = await call.store.run(look_up, caller=call.caller)
    record = await _record(call, consultation, codebook) if codebook else None

    def work(tx: Transaction) -> Reply:
        named_model(tx, name)
        session = _session(tx, consultation, record)
        cards: list[cds.Card] = []
        if record is not None:
            cards = [_card(tx, consultation, session, record)]
        elif codebook is not None:
            cards = [cds.failure_card(name, codebook)]
        version = session.version if session else tx.touched_model
        entries = cds.call_entry(body, name, version, cards)
        storage.log_call(tx, session.id if session else None, *entries)
        reply = json.dumps({"cards": [card.document for card in cards]}).encode()
        return Reply(reply, keep=session is not None)

    return await call.run(work)


@router.post(
    CDS_PREFIX + "/{name}/feedback", name="record_cds_feedback", response_model=FeedbackReceipt
)
async def record_cds_feedback(call: Client, name: str, body: cds.FeedbackList) -> Response:
    """What the clinician did with each card."""

    def work(tx: Transaction) -> Reply:
        named_model(tx, name)
        known = 0
        for feedback in body.feedback:
            digest = hashlib.sha256(feedback.model_dump_json().encode()).hexdigest()
            entry = partial(cds.feedback_entry, feedback)
            known += storage.log_feedback(tx, name, feedback.card.lower(), digest, entry)
        return json_reply(FeedbackReceipt(recorded=known, unknown=len(body.feedback) - known))

    return await call.run(work)


@router.get("/cds-log/calls", name="list_cds_calls", response_model=cds.CallPage)
async def list_cds_calls(
    call: Auditor, query: Annotated[storage.LogQuery, Query()]
) -> cds.CallPage:
    """Every call with its cards, oldest first."""
    entries, cursor = await call.read(lambda sql: storage.call_page(sql, call.caller.tenant, query))
    return cds.CallPage.model_validate({"calls": entries, "next_cursor": cursor})


@router.get("/cds-log/feedback", name="list_cds_feedback", response_model=cds.FeedbackPage)
async def list_cds_feedback(
    call: Auditor, query: Annotated[storage.LogQuery, Query()]
) -> cds.FeedbackPage:
    """Every acceptance and override, oldest first."""
    tenant = call.caller.tenant
    entries, cursor = await call.read(lambda sql: storage.feedback_page(sql, tenant, query))
    return cds.FeedbackPage.model_validate({"feedback": entries, "next_cursor": cursor})


def _service(name: str, model: Model) -> dict[str, Any]:
    catalogue = model.catalogue
    purpose = "Proposes the next test, or gives the diagnosis once no test is worth its price."
    return {
        "id": name,
        "title": catalogue.title or name,
        "description": f"{purpose} {catalogue.intended_use or ''}".strip(),
        "prefetch": cds.templates(Codebook(name, catalogue)),
        "usageRequirements": (
            "Advises only a patient who has an unclosed workup session, or for whom one of the "
            "model's tests is being drafted. Send both prefetch keys, null if there is no data."
        ),
    }


async def _record(
    call: Call, consultation: cds.Consultation, codebook: Codebook
) -> cds.PatientRecord | None:
    """None if fetching it failed."""
    body = consultation.call
    token = body.fhir_authorization.access_token if body.fhir_authorization else None
    server = FhirServer.if_allowed(body.fhir_server, token, call.settings.cds_fhir_servers)
    try:
        return await asyncio.to_thread(
            cds.gather,
            body.prefetch or {},
            body.context.patient_id,
            codebook,
            server,
            consultation.zone,
        )
    except cds.FetchFailed:
        return None


def _codebook_if_concerned(tx: Transaction, consultation: cds.Consultation) -> Codebook | None:
    """None unless someone is working this patient up: opening a chart raises no card."""
    name = consultation.model_name
    codebook = Codebook(name, named_model(tx, name).catalogue)
    if consultation.call.context.user_id.startswith(("Patient/", "RelatedPerson/")):
        return None
    if session := _session(tx, consultation, None):
        return Codebook(name, tx.model(session.version).catalogue)
    return codebook if name in tx.in_service.serving and consultation.drafted(codebook) else None


def _session(
    tx: Transaction, consultation: cds.Consultation, record: cds.PatientRecord | None
) -> Session | None:
    patient = consultation.patient(record.message if record else None)
    session = consultation.session_among(tx.open_sessions(patient), patient)
    tx.touched = {session.id: session.version} if session else {}
    return session


def _card(
    tx: Transaction,
    consultation: cds.Consultation,
    session: Session | None,
    record: cds.PatientRecord,
) -> cds.Card:
    name = consultation.model_name
    if session is None:
        model = tx.served(name)[1]
        session = begin(model, name, Change(), now=tx.now, tenant=tx.caller.tenant).session
    feedback = storage.recent_feedback(tx, consultation.call.context.patient_id, cds.DRAFT_LASTS)
    accepted = cds.accepted_tests(feedback, name)
    return consultation.card(session, tx.model(session.version), record, accepted, tx.now)
