"""The console in a patient's chart: who they are, their work-ups, and what their record holds."""

from datetime import UTC, timedelta
from functools import partial

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from workup.catalogue import Codebook
from workup_service.formats.cds import (
    AccessExpired,
    FetchFailed,
    OutOfTime,
    PatientRecord,
    RecordReader,
)
from workup_service.intake import Intake, take_in
from workup_service.problems import Problem, unavailable
from workup_service.routes.sessions import begun
from workup_service.sessions import Change, Session
from workup_service.sign_in import Acceptance, Offer, accepted_change, offer_of
from workup_service.storage import Transaction
from workup_service.web import (
    Banner,
    Call,
    Chart,
    Clinical,
    FhirServer,
    GuardedRoute,
    NewSession,
    Reader,
    Reply,
    SessionView,
    json_reply,
    session_reply,
    session_view,
)

router = APIRouter(route_class=GuardedRoute, include_in_schema=False)

# How many closed work-ups fit beside the form for a new one. Chosen by hand.
_MOST_CLOSED = 5


class ChartView(BaseModel):
    patient: Banner
    model: str | None
    sessions: list[SessionView]
    closed: list[SessionView] = Field(description="The latest, newest first. None was cancelled.")


class ChartSession(NewSession, Acceptance):
    """A new session for the chart's patient. Any patient in the body is ignored."""


@router.get("/chart", name="read_chart", response_model=ChartView)
async def read_chart(call: Reader) -> Response:
    chart = _chart(call)

    def work(tx: Transaction) -> Reply:
        theirs = [each for each in tx.all_sessions(chart.patient) if not each.shadow]
        views = [session_view(session, tx) for session in theirs]
        unclosed = [view for view in views if view.closed is None]
        ended = (view for view in views if view.closed and view.closed.reason != "cancelled")
        closed = sorted(ended, key=lambda view: view.updated_at, reverse=True)[:_MOST_CLOSED]
        tx.touched = {view.id: view.model.version for view in (*unclosed, *closed)}
        return json_reply(
            ChartView(patient=chart.banner, model=chart.model, sessions=unclosed, closed=closed)
        )

    return await call.run(work)


@router.get("/chart/record", name="read_record", response_model=Offer)
async def record_for_new_session(call: Clinical, model: str) -> Response:
    blank = await call.store.run(lambda tx: _blank(call, tx, model), caller=call.caller)
    return await _offer(call, blank)


@router.get("/sessions/{id}/record", name="read_record", response_model=Offer)
async def record_for_session(call: Clinical, id: str) -> Response:
    return await _offer(call, await call.store.run(lambda tx: tx.session(id), caller=call.caller))


@router.post("/chart/sessions", name="create_session", response_model=SessionView)
async def create_session(call: Clinical, body: ChartSession) -> Response:
    """Open a session from a chart. An unreadable record matters only if results were chosen."""
    blank = await call.store.run(lambda tx: _blank(call, tx, body.model), caller=call.caller)
    try:
        record = await _fetch(call, blank)
    except Problem:
        if body.accept or body.leave_out:
            raise
        record = None

    def work(tx: Transaction) -> Reply:
        known = Change()
        if record is not None:
            take = partial(_intake, call, tx, record)
            known = accepted_change(_blank(call, tx, body.model), take, body)
        return session_reply(tx.save(begun(call, tx, body, blank.patient, known)), tx, 201)

    return await call.run(work)


@router.post("/sessions/{id}/record", name="accept_record", response_model=SessionView)
async def accept_record(call: Clinical, id: str, body: Acceptance) -> Response:
    record = await _fetch(call, await call.store.run(lambda tx: tx.session(id), caller=call.caller))

    def work(tx: Transaction) -> Reply:
        session = call.session(tx, id)
        change = accepted_change(session, partial(_intake, call, tx, record), body)
        return session_reply(tx.apply(session, change), tx)

    return await call.run(work)


def _chart(call: Call) -> Chart:
    if call.chart is None:
        raise Problem("not_found", "This console was not launched from a chart.")
    return call.chart


def _blank(call: Call, tx: Transaction, model: str | None) -> Session:
    return begun(call, tx, NewSession(model=model), _chart(call).patient).session


async def _offer(call: Call, session: Session) -> Response:
    record = await _fetch(call, session)
    return await call.run(
        lambda tx: json_reply(offer_of(session, partial(_intake, call, tx, record), record))
    )


async def _fetch(call: Call, session: Session) -> PatientRecord:
    chart = _chart(call)
    catalogue = await call.store.run(lambda tx: tx.model(session.version).catalogue)
    codebook = Codebook(session.model, catalogue)
    server = FhirServer.at(chart.server, chart.access_token, call.settings.cds_fetch_timeout)
    reader = RecordReader({}, str(chart.patient.ref), server, call.settings.time_zone or UTC)
    try:
        return await reader.record(codebook)
    except FetchFailed as failure:
        why = "Try again."
        if isinstance(failure.__cause__, AccessExpired):
            why = "Its access has expired: open workup from the chart again."
        elif isinstance(failure.__cause__, OutOfTime):
            why = "It did not answer in time. Try again."
        raise unavailable(
            f"The record could not be read, so it may hold results that are not shown. {why}"
        ) from None


def _intake(call: Call, tx: Transaction, record: PatientRecord, session: Session) -> Intake:
    catalogue, patient = tx.model(session.version).catalogue, _chart(call).patient
    now = tx.now.astimezone(call.settings.time_zone or UTC)
    look_back = timedelta(days=call.settings.cds_look_back_days)
    return take_in(record.message, patient, session, catalogue, now, look_back=look_back)
