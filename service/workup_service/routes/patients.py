"""Export, erasure and legal holds. They are POSTs, to keep patient ids out of proxy logs."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Self

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, model_validator

from workup.messages import Patient, RecordMerge
from workup_service import storage, web
from workup_service.problems import Problem
from workup_service.storage import Transaction
from workup_service.storage.privacy import as_stored
from workup_service.web import Admin, Call, GuardedRoute, Reply, json_reply

router = APIRouter(route_class=GuardedRoute, tags=["Privacy"])

Related = Annotated[
    list[str],
    Field(description="Sessions left out, which share another identifier with those found."),
]


class NamedPatient(web.PatientFields):
    """Selects the sessions that have this reference or any of these identifiers."""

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
    merges: list[RecordMerge] = Field(description="Of the patient's records, in order of arrival.")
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
        patient = as_stored(tx, body.patient)
        found = storage.patient_sessions(tx, patient)
        merges = storage.patient_merges(tx, patient, *(each.patient for each in found))
        export = PatientExport(
            sessions=[
                Episode(
                    session=web.session_view(s, tx),
                    events=web.exported_event_views(s, tx),
                    sources=s.sources.as_json(),
                )
                for s in found
            ],
            logs=storage.logged_rows(tx, patient, found),
            merges=list(merges.values()),
            held=storage.is_held(tx, patient),
            related=storage.related_sessions(tx, patient, found),
        )
        return json_reply(export, keep=False)

    return await call.run(work)


@router.post("/patients/erase", name="erase_patient", response_model=Erasure)
async def erase_patient(call: Admin, body: NamedPatient) -> Response:
    """Erase a patient's sessions, events, replies, merges and logs. The audit trail stays."""

    def work(tx: Transaction) -> Erasure:
        patient = as_stored(tx, body.patient)
        erased, logged = storage.erase_patient(tx, patient)
        if not (erased or logged):
            raise Problem(
                "session_not_found",
                "Nothing was erased: no session or log of this tenant has that reference or any "
                "of those identifiers.",
            )
        related = storage.related_sessions(tx, patient, erased)
        return Erasure(erased=[session.id for session in erased], related=related)

    return await _erasing(call, work)


@router.delete("/sessions/{id}", name="erase_session", response_model=Erasure)
async def erase_session(call: Admin, id: str) -> Response:
    """Erase one session, such as one that names no patient."""

    def work(tx: Transaction) -> Erasure:
        session = call.session(tx, id)
        tx.lock([id])
        storage.require_no_hold(tx, session.patient)
        storage.erase_sessions(tx, [id])
        return Erasure(erased=[id])

    return await _erasing(call, work)


@router.post("/patients/hold", name="place_hold", response_model=Hold)
async def place_hold(call: Admin, body: NamedPatient) -> Response:
    """Keep a patient's records, future ones too, from erasure and from `workup purge`."""

    def work(tx: Transaction) -> Reply:
        patient = as_stored(tx, body.patient)
        storage.place_hold(tx, patient)
        return _hold_reply(tx, patient)

    return await call.run(work)


@router.post("/patients/release", name="lift_hold", response_model=Hold)
async def lift_hold(call: Admin, body: NamedPatient) -> Response:
    """Lift the holds that were placed on this reference and these identifiers."""

    def work(tx: Transaction) -> Reply:
        patient = as_stored(tx, body.patient)
        storage.lift_hold(tx, patient)
        return _hold_reply(tx, patient)

    return await call.run(work)


def _hold_reply(tx: Transaction, patient: Patient) -> Reply:
    ids = [session.id for session in storage.patient_sessions(tx, patient)]
    return json_reply(Hold(held=storage.is_held(tx, patient), sessions=ids))


async def _erasing(call: Call, erase: Callable[[Transaction], Erasure]) -> Response:
    """Erase, then scrub the database's files. A retry scrubs again, to keep its reply accurate."""
    reply = await call.reply(
        lambda tx: Reply(erase(tx).model_dump_json(exclude_none=True).encode())
    )
    scrubber: storage.Scrubber = call.request.app.state.scrubber
    if reply.status == 200 and (left := await scrubber.scrub()):
        body = json.loads(reply.body) | {"still_to_scrub": left}
        reply = replace(reply, body=json.dumps(body).encode())
    return reply.response()
