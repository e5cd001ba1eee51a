"""A patient's work-up, with a session or without."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from workup.catalogue import tests_named
from workup.errors import SettingsError
from workup.messages import Patient
from workup_service.field_types import Note
from workup_service.problems import Problem
from workup_service.sessions import (
    Acknowledgement,
    Change,
    Step,
    Terms,
    acknowledge,
    begin,
    close,
    confirm,
    terms_of,
)
from workup_service.storage import SessionFilter, Transaction, find_sessions
from workup_service.web import (
    Body,
    Call,
    Cancellation,
    Checker,
    Clinical,
    EventView,
    GuardedRoute,
    NewSession,
    Observation,
    Opening,
    Outcome,
    Question,
    Reader,
    Recommendation,
    Reply,
    SessionView,
    event_views,
    json_reply,
    recommendation_view,
    session_reply,
    session_view,
)

router = APIRouter(route_class=GuardedRoute, tags=["Sessions"])


class SessionPage(BaseModel):
    sessions: list[SessionView]
    next_cursor: str | None = Field(description="Null on the last page.")


class DealtWith(Body):
    note: Note | None = Field(default=None, description="What was done about it.")


class History(BaseModel):
    events: list[EventView]


@router.post("/sessions", name="create_session", status_code=201, response_model=SessionView)
async def create_session(call: Clinical, body: NewSession | None = None) -> Response:
    """Begin a work-up. Results given here are free."""
    return await call.run(
        lambda tx: session_reply(tx.save(begun(call, tx, body or NewSession())), tx, 201)
    )


@router.post("/sessions/{id}/observe", name="observe", response_model=SessionView)
async def observe(call: Clinical, id: str, body: Observation) -> Response:
    """Report results, corrections, and tests that are ordered or cannot be had."""

    def work(tx: Transaction) -> Reply:
        session = call.session(tx, id)
        change = Checker(tx.model(session.version).catalogue, tx.now).change(body)
        return session_reply(tx.apply(session, change), tx)

    return await call.run(work)


@router.get("/sessions/{id}", name="read_session", response_model=SessionView)
async def read_session(call: Reader, id: str) -> Response:
    """The session as it stands."""
    return await call.run(lambda tx: session_reply(call.session(tx, id), tx))


@router.get("/sessions/{id}/events", name="read_events", response_model=History)
async def read_events(call: Reader, id: str) -> Response:
    """Everything that was reported and advised, oldest first."""

    def work(tx: Transaction) -> Reply:
        return json_reply(History(events=event_views(tx.session(id), tx)))

    return await call.run(work)


@router.get("/sessions/{id}/test", name="read_test", response_model=Terms, include_in_schema=False)
async def read_test(call: Reader, id: str, name: str) -> Response:
    """For the console: one test's price and rules, as they stand for this patient."""

    def work(tx: Transaction) -> Reply:
        session = tx.session(id)
        model = tx.model(session.version)
        [test] = tests_named(model.catalogue, name, groups=False)
        return json_reply(terms_of(session, model, test))

    return await call.run(work)


@router.get("/sessions", name="list_sessions", response_model=SessionPage)
async def list_sessions(call: Reader, wanted: Annotated[SessionFilter, Query()]) -> Response:
    """A page of sessions, newest first."""

    def work(tx: Transaction) -> Reply:
        page, cursor = find_sessions(tx, wanted)
        views = [session_view(session, tx) for session in page]
        return json_reply(SessionPage(sessions=views, next_cursor=cursor))

    return await call.run(work)


@router.post("/sessions/{id}/acknowledge", name="acknowledge", response_model=SessionView)
async def acknowledge_alarm(call: Clinical, id: str, body: DealtWith | None = None) -> Response:
    """Record that the referral or red flag now shown is dealt with. The session stays open."""

    def work(tx: Transaction) -> Reply:
        session = call.session(tx, id)
        given = Acknowledgement(
            tx.now, tx.caller.name, tx.caller.person, body.note if body else None
        )
        return session_reply(tx.save(acknowledge(session, tx.model(session.version), given)), tx)

    return await call.run(work)


@router.post("/sessions/{id}/outcome", name="record_outcome", response_model=SessionView)
async def record_outcome(call: Clinical, id: str, body: Outcome) -> Response:
    """Close the session with the confirmed diagnosis. Post again to amend it."""

    def work(tx: Transaction) -> Reply:
        session = call.session(tx, id)
        catalogue = tx.model(session.version).catalogue
        return session_reply(tx.save(confirm(session, catalogue, body.diagnosis, tx.now)), tx)

    return await call.run(work)


@router.post("/sessions/{id}/cancel", name="cancel_session", response_model=SessionView)
async def cancel_session(call: Clinical, id: str, body: Cancellation) -> Response:
    """Close the session with no outcome, and keep it out of exports and monitoring."""

    def work(tx: Transaction) -> Reply:
        step = close(call.session(tx, id), "cancelled", tx.now, body.reason)
        return session_reply(tx.save(step), tx)

    return await call.run(work)


@router.post("/recommend", name="recommend", response_model=Recommendation)
async def recommend(call: Clinical, body: Question | None = None) -> Response:
    """The same answer with no session. Nothing about the patient is stored."""

    def work(tx: Transaction) -> Reply:
        session = begun(call, tx, body or Question()).session
        if session.shadow:
            raise Problem(
                "forbidden", f"'{session.model}' is in a silent trial, and shows no advice."
            )
        return json_reply(recommendation_view(session, tx), keep=False)

    return await call.run(work)


def begun(
    call: Call,
    tx: Transaction,
    body: Opening,
    patient: Patient | None = None,
    known: Change | None = None,
) -> Step:
    """Start a session. A chart launch supplies the `patient`, and the results already `known`."""
    name, model = tx.served(body.model)
    try:
        model.point(body.error_price)
    except SettingsError as error:
        raise Problem("unknown_error_price", str(error)) from None
    checker = Checker(model.catalogue, tx.now)
    done = checker.tests(body, "done")
    change = checker.change(body)
    if known is not None:
        change = replace(known, results=change.results, unavailable=change.unavailable)
    return begin(
        model,
        name,
        change,
        now=tx.now,
        tenant=tx.caller.tenant,
        patient=tx.current_record(patient or body.patient),
        error_price=body.error_price,
        budget=body.budget,
        done=done,
        shadow=name in call.settings.shadow_models
        or (isinstance(body, NewSession) and body.shadow),
    )
