"""CDS Hooks 2.0: one service for each model."""

import asyncio
import json
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from workup.catalogue import Codebook
from workup.model import Model
from workup_service.callers import CLINICAL, READER
from workup_service.formats import cds
from workup_service.formats.cds import (
    PREFIX,
    Card,
    FeedbackList,
    FetchFailed,
    FhirServer,
    Hook,
    HookCall,
    Question,
    Record,
    authenticate,
    failure_card,
    gather,
    templates,
)
from workup_service.intake import zone_of
from workup_service.routes.models import named_model
from workup_service.storage import Transaction
from workup_service.web import Access, Auditor, Call, GuardedRoute, Reply, json_reply

router = APIRouter(route_class=GuardedRoute, tags=["CDS Hooks"])

Visitor = Annotated[Call, Depends(Access(READER, authenticate, lambda given: given.cds_origins))]
Client = Annotated[Call, Depends(Access(CLINICAL, authenticate, lambda given: given.cds_origins))]


class Discovery(BaseModel):
    services: list[dict[str, Any]]


class Cards(BaseModel):
    cards: list[dict[str, Any]]


class FeedbackReceipt(BaseModel):
    recorded: int
    unknown: int = Field(description="Entries that name no card of this service. They are dropped.")


@router.get(PREFIX, name="discover_cds_services", response_model=Discovery)
async def discover_cds_services(call: Visitor) -> Response:
    """One service for each model, under each hook."""

    def work(tx: Transaction) -> Reply:
        served = [
            _service(name, tx.model(version)) for name, version in tx.in_service.serving.items()
        ]
        services = [service | {"hook": hook} for service in served for hook in get_args(Hook)]
        return json_reply(Discovery(services=services))

    return await call.run(work)


@router.post(PREFIX + "/{name}", name="call_cds_service", response_model=Cards)
async def call_cds_service(call: Client, name: str, body: HookCall) -> Response:
    """A card for a patient with an unclosed session, or with one of the model's tests in draft."""
    question = Question(name, body, zone_of(call.settings))

    def look_up(tx: Transaction) -> Codebook | None:
        call.authenticator.confirm(call.caller, tx.keys)
        return question.codebook_if_concerned(tx, named_model(tx, name))

    codebook = await call.store.run(look_up, caller=call.caller)
    record = await _record(call, question, codebook) if codebook else None

    def work(tx: Transaction) -> Reply:
        named_model(tx, name)
        session = question.session(tx, question.patient(record.message if record else None))
        cards: list[Card] = []
        if codebook is not None:
            cards = [question.card(tx, session, record) if record else failure_card(name, codebook)]
        cds.log_call(tx, name, body, session, cards)
        reply = json.dumps({"cards": [card.document for card in cards]}).encode()
        return Reply(reply, keep=session is not None)

    return await call.run(work)


@router.post(
    PREFIX + "/{name}/feedback", name="record_cds_feedback", response_model=FeedbackReceipt
)
async def record_cds_feedback(call: Client, name: str, body: FeedbackList) -> Response:
    """What the clinician did with each card."""

    def work(tx: Transaction) -> Reply:
        named_model(tx, name)
        known = sum(cds.log_feedback(tx, name, feedback) for feedback in body.feedback)
        return json_reply(FeedbackReceipt(recorded=known, unknown=len(body.feedback) - known))

    return await call.run(work)


@router.get("/cds-log/calls", name="list_cds_calls", response_model=cds.CallPage)
async def list_cds_calls(call: Auditor, query: Annotated[cds.LogQuery, Query()]) -> cds.CallPage:
    """Every call with its cards, oldest first."""
    return await call.read(lambda sql: cds.call_page(sql, call.caller.tenant, query))


@router.get("/cds-log/feedback", name="list_cds_feedback", response_model=cds.FeedbackPage)
async def list_cds_feedback(
    call: Auditor, query: Annotated[cds.LogQuery, Query()]
) -> cds.FeedbackPage:
    """Every acceptance and override, oldest first."""
    return await call.read(lambda sql: cds.feedback_page(sql, call.caller.tenant, query))


def _service(name: str, model: Model) -> dict[str, Any]:
    catalogue = model.catalogue
    purpose = "Proposes the next test, or gives the diagnosis once no test is worth its price."
    return {
        "id": name,
        "title": catalogue.title or name,
        "description": f"{purpose} {catalogue.intended_use or ''}".strip(),
        "prefetch": templates(Codebook(name, catalogue)),
        "usageRequirements": (
            "Advises only a patient who has an unclosed workup session, or for whom one of the "
            "model's tests is being drafted. Send both prefetch keys, null if there is no data."
        ),
    }


async def _record(call: Call, question: Question, codebook: Codebook) -> Record | None:
    """None if fetching it failed."""
    body = question.call
    token = body.fhir_authorization.access_token if body.fhir_authorization else None
    server = FhirServer.if_allowed(body.fhir_server, token, call.settings.cds_fhir_servers)
    try:
        return await asyncio.to_thread(
            gather, body.prefetch or {}, body.context.patient_id, codebook, server, question.zone
        )
    except FetchFailed:
        return None
