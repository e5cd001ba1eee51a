"""CDS Hooks 2.0: one service for each model."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, timedelta
from functools import partial
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from workup.catalogue import Codebook
from workup.messages import Identifier, Patient
from workup_service import storage
from workup_service.callers import CLINICAL, READER
from workup_service.formats import cds
from workup_service.problems import Problem
from workup_service.routes.models import named_model
from workup_service.sessions import Change, Session, begin, urgency
from workup_service.sign_in import launch_link
from workup_service.storage import Transaction
from workup_service.web import (
    CDS_PREFIX,
    Access,
    Auditor,
    Call,
    Clinical,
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


class CardPatient(BaseModel):
    patient_ref: str
    identifiers: list[Identifier] = []


class FeedbackReceipt(BaseModel):
    recorded: int
    unknown: int = Field(description="Entries that name no card of this service. They are dropped.")


@router.get(CDS_PREFIX, name="discover_cds_services", response_model=Discovery)
async def discover_cds_services(call: Visitor) -> Response:
    """List the CDS services. Each hook appears twice: by the model's name, and by its own id."""

    def work(tx: Transaction) -> Reply:
        served = ((name, tx.model(version)) for name, version in tx.in_service.serving.items())
        services = [each for name, model in served for each in cds.services(name, model.catalogue)]
        return json_reply(Discovery(services=services))

    return await call.run(work)


@router.post(CDS_PREFIX + "/{name}", name="call_cds_service", response_model=Cards)
async def call_cds_service(call: Client, name: str, body: cds.HookCall) -> Response:
    """A card for each of the patient's open sessions, or for a drafted order of a model's test."""

    def confirm(tx: Transaction) -> str:
        call.authenticator.confirm(call.caller, tx.keys)
        return _model_name(tx, name)

    consultation = _consultation(call, await call.store.run(confirm, caller=call.caller), body)
    patient, codebook, record = await _look_into(call, consultation)

    def work(tx: Transaction) -> Reply:
        name = consultation.model_name
        named_model(tx, name)
        sessions, documents = _sessions(tx, name, patient), []
        drafted = consultation.drafted(codebook) if codebook else {}
        link = launch_link(call.settings, tx.caller.tenant, name)
        about: list[Session | None] = [*sessions] or [None]
        advised = [
            (session, _card(tx, consultation, session, record, codebook))
            if codebook and record and not _is_silent(call, session, name)
            else (session, None)
            for session in about
        ]
        # Sort by the cards' urgency, since the chart may hold results that the sessions lack.
        advised.sort(key=lambda pair: pair[1].urgency if pair[1] else 0, reverse=True)
        # Each card is logged under its session, so that it is erased and verified with it.
        for place, (session, advice) in enumerate(advised[: cds.MOST_WORK_UPS]):
            cards: list[cds.Card] = []
            if codebook is not None and not _is_silent(call, session, name):
                if place == 0 and len(sessions) > 1:
                    cards.append(cds.several_work_ups_card(len(sessions), name, codebook))
                if advice is not None:
                    cards.append(advice)
                elif place == 0:
                    cards.append(cds.failure_card(name, codebook))
            cards = [_with_link(card, link) for card in cards] if link else cards
            version = session.version if session else tx.touched_model
            entries = cds.call_entry(body, name, version, cards, drafted)
            storage.log_call(tx, session.id if session else None, *entries)
            documents += [card.document for card in cards]
        return Reply(json.dumps({"cards": documents}).encode(), keep=bool(sessions))

    return await call.run(work)


@router.post(
    CDS_PREFIX + "/{name}/feedback", name="record_cds_feedback", response_model=FeedbackReceipt
)
async def record_cds_feedback(call: Client, name: str, body: cds.FeedbackList) -> Response:
    """What the clinician did with each card."""

    def work(tx: Transaction) -> Reply:
        model_name, known = _model_name(tx, name), 0
        for feedback in body.feedback:
            digest = hashlib.sha256(feedback.model_dump_json().encode()).hexdigest()
            entry = partial(cds.feedback_entry, feedback)
            known += storage.log_feedback(tx, model_name, feedback.card.lower(), digest, entry)
        return json_reply(FeedbackReceipt(recorded=known, unknown=len(body.feedback) - known))

    return await call.run(work)


@router.get("/cards/{card}", name="read_card", response_model=CardPatient, include_in_schema=False)
async def read_card(call: Clinical, card: UUID) -> Response:
    """The patient of a card, for the console when the card's link opens it."""

    def work(tx: Transaction) -> Reply:
        if (entry := storage.find_card(tx, str(card))) is None:
            raise Problem("not_found", "That card is not known here. Open the chart again.")
        return json_reply(CardPatient.model_validate(entry))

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


def _model_name(tx: Transaction, service_id: str) -> str:
    *likelier, last = cds.model_names(service_id)
    name = next((name for name in likelier if name in tx.in_service.serving), last)
    named_model(tx, name)
    return name


def _consultation(call: Call, model_name: str, body: cds.HookCall) -> cds.Consultation:
    settings = call.settings
    base = (settings.console_url or settings.cds_public_url or str(call.request.base_url)).rstrip(
        "/"
    )
    return cds.Consultation(
        model_name,
        body,
        settings.time_zone or UTC,
        timedelta(days=settings.cds_look_back_days),
        console_url=base,
    )


async def _look_into(
    call: Call, consultation: cds.Consultation
) -> tuple[Patient, Codebook | None, cds.PatientRecord | None]:
    """The patient, the codebook (None if they get no card), and the record (None on failure)."""
    body, settings = consultation.call, call.settings
    patient = Patient(body.context.patient_id)
    if not consultation.is_by_clinician:
        return patient, None, None
    token = body.fhir_authorization.access_token if body.fhir_authorization else None
    allowed, seconds = settings.cds_fhir_servers, settings.cds_fetch_timeout
    server = FhirServer.if_allowed(body.fhir_server, token, allowed, seconds)
    reader = cds.RecordReader(
        body.prefetch or {}, body.context.patient_id, server, settings.time_zone
    )
    codebook = None
    try:
        with suppress(cds.FetchFailed):
            patient = consultation.patient(await reader.patient())
        codebook = await call.store.run(
            lambda tx: _codebook_if_concerned(call, tx, consultation, patient), caller=call.caller
        )
        if codebook is None:
            # Without the Patient's identifiers, a session with only a record number is not found.
            await reader.patient()
            return patient, None, None
        return patient, codebook, await reader.record(codebook)
    except cds.FetchFailed as failure:
        if codebook is None or isinstance(failure, cds.PrefetchMissing):
            raise Problem("prefetch_missing", str(failure)) from None
        return patient, codebook, None


def _codebook_if_concerned(
    call: Call, tx: Transaction, consultation: cds.Consultation, patient: Patient
) -> Codebook | None:
    """The model's codebook, or None if the patient has no session and no drafted test."""
    name = consultation.model_name
    session = next(iter(_sessions(tx, name, patient)), None)
    if _is_silent(call, session, name):
        return None
    if session:
        return Codebook(name, tx.model(session.version).catalogue)
    codebook = Codebook(name, named_model(tx, name).catalogue)
    return codebook if name in tx.in_service.serving and consultation.drafted(codebook) else None


def _is_silent(call: Call, session: Session | None, model_name: str) -> bool:
    """Whether a silent trial suppresses the card. Even a card on a draft order would bias it."""
    return session.shadow if session else model_name in call.settings.shadow_models


def _sessions(tx: Transaction, model_name: str, patient: Patient) -> list[Session]:
    """The patient's open sessions, most urgent first.

    A silent trial's only if there is no other.
    """
    ours = [each for each in tx.open_sessions(patient) if each.model == model_name]
    ours.sort(key=lambda session: (urgency(session), session.updated_at), reverse=True)
    shown = [each for each in ours if not each.shadow] or ours[:1]
    tx.touched = {session.id: session.version for session in shown}
    return shown


def _with_link(card: cds.Card, link: dict[str, Any]) -> cds.Card:
    return replace(card, document=card.document | {"links": [link]})


def _card(
    tx: Transaction,
    consultation: cds.Consultation,
    session: Session | None,
    record: cds.PatientRecord,
    fetched_for: Codebook,
) -> cds.Card:
    name = consultation.model_name
    if session is None:
        model = tx.served(name)[1]
        session = begin(model, name, Change(), now=tx.now, tenant=tx.caller.tenant).session
    logged = storage.recent_entries(tx, consultation.call.context.patient_id, cds.DRAFT_LASTS)
    earlier = cds.earlier_orders(*logged, name)
    model = tx.model(session.version)
    if model.catalogue is not fetched_for.catalogue:
        # The session's version of the model may have codes that the record was not searched for.
        # The record then counts as incomplete.
        same_search = cds.templates(Codebook(name, model.catalogue)) == cds.templates(fetched_for)
        record = replace(record, complete=record.complete and same_search)
    return consultation.card(session, model, record, earlier, tx.now)
