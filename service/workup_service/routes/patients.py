"""A patient's rights. These are POSTs, so that no reference ends up in a proxy's log."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Self

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, model_validator

from workup_service import storage, web
from workup_service.routes.sessions import history
from workup_service.storage import Transaction
from workup_service.web import Admin, Call, GuardedRoute, Reply, json_reply

router = APIRouter(route_class=GuardedRoute, tags=["Privacy"])

Related = Annotated[
    list[str],
    Field(description="Sessions left out, which share another identifier with those found."),
]


class NamedPatient(web.PatientFields):
    """Reaches the sessions that have this reference or any of these identifiers."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.patient.keys:
            raise ValueError("give patient_ref or identifiers")
        return self


class Episode(BaseModel):
    session: web.SessionView
    events: list[web.EventView]
    sources: dict[str, Any] = Field(description="What is remembered of hospital messages.")


class PatientExport(BaseModel):
    sessions: list[Episode]
    logs: dict[str, list[dict[str, Any]]] = Field(description="Other records, by table.")
    held: bool
    related: Related


class Erasure(BaseModel):
    erased: list[str] = Field(description="The ids of the sessions that were erased.")
    related: Related = []
    still_to_scrub: str | None = Field(
        default=None, description="Where traces remain in the database's files. Absent if nowhere."
    )


class Hold(BaseModel):
    held: bool = Field(description="Whether any hold covers the patient now.")
    sessions: list[str]


@router.post("/patients/export", name="export_patient", response_model=PatientExport)
async def export_patient(call: Admin, body: NamedPatient) -> Response:
    """Everything that is stored about a patient."""

    def work(tx: Transaction) -> Reply:
        found = storage.patient_sessions(tx, body.patient)
        export = PatientExport(
            sessions=[
                Episode(
                    session=web.session_view(s, tx),
                    events=history(tx, s.id),
                    sources=s.sources.as_json(),
                )
                for s in found
            ],
            logs=storage.logged_rows(tx, body.patient, found),
            held=storage.is_held(tx, body.patient.keys),
            related=storage.related_sessions(tx, body.patient, found),
        )
        return json_reply(export, keep=False)

    return await call.run(work)


@router.post("/patients/erase", name="erase_patient", response_model=Erasure)
async def erase_patient(call: Admin, body: NamedPatient) -> Response:
    """Erase a patient's sessions, events, stored replies and logs. The audit trail stays."""

    def work(tx: Transaction) -> tuple[Erasure, bool]:
        erased, logged = storage.erase_patient(tx, body.patient)
        related = storage.related_sessions(tx, body.patient, erased)
        ids = [session.id for session in erased]
        return Erasure(erased=ids, related=related), bool(ids or logged)

    return await _erasing(call, work)


@router.delete("/sessions/{id}", name="erase_session", response_model=Erasure)
async def erase_session(call: Admin, id: str) -> Response:
    """Erase one session, such as one that names no patient."""

    def work(tx: Transaction) -> tuple[Erasure, bool]:
        session = call.session(tx, id)
        tx.lock([id])
        storage.require_no_hold(tx, session.patient.keys)
        storage.erase_sessions(tx, [id])
        return Erasure(erased=[id]), True

    return await _erasing(call, work)


@router.post("/patients/hold", name="place_hold", response_model=Hold)
async def place_hold(call: Admin, body: NamedPatient) -> Response:
    """Keep a patient's records, future ones too, from erasure and from `workup purge`."""

    def work(tx: Transaction) -> Reply:
        storage.place_hold(tx, body.patient)
        return _hold_reply(tx, body)

    return await call.run(work)


@router.post("/patients/release", name="lift_hold", response_model=Hold)
async def lift_hold(call: Admin, body: NamedPatient) -> Response:
    """Lift the holds that were placed on this reference and these identifiers."""

    def work(tx: Transaction) -> Reply:
        storage.lift_hold(tx, body.patient)
        return _hold_reply(tx, body)

    return await call.run(work)


def _hold_reply(tx: Transaction, body: NamedPatient) -> Reply:
    ids = [session.id for session in storage.patient_sessions(tx, body.patient)]
    return json_reply(Hold(held=storage.is_held(tx, body.patient.keys), sessions=ids))


async def _erasing(call: Call, erase: Callable[[Transaction], tuple[Erasure, bool]]) -> Response:
    """`erase` also says whether it found anything. A replay is scrubbed anew, to tell the truth."""
    found_any = True

    def work(tx: Transaction) -> Reply:
        nonlocal found_any
        erasure, found_any = erase(tx)
        return Reply(erasure.model_dump_json(exclude_none=True).encode())

    reply = await call.reply(work)
    scrubber: storage.Scrubber = call.request.app.state.scrubber
    if reply.status == 200 and found_any and (left := await scrubber.scrub()):
        body = json.loads(reply.body) | {"still_to_scrub": left}
        reply = replace(reply, body=json.dumps(body).encode())
    return reply.response()
