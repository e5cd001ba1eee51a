"""For the console: a work-up's answer as a note, and filing it in the patient's record."""

from dataclasses import replace
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from workup_service.formats import Note, note_of
from workup_service.problems import Problem
from workup_service.sessions import Filing, Session, Step
from workup_service.sign_in import NoteFiler
from workup_service.storage import Transaction
from workup_service.web import (
    Body,
    Call,
    Clinical,
    GuardedRoute,
    Reply,
    json_reply,
    session_view,
)

router = APIRouter(prefix="/sessions/{id}", route_class=GuardedRoute, include_in_schema=False)


class NoteView(BaseModel):
    id: str
    text: str
    may_file: bool
    filed: bool


class NoteToFile(Body):
    id: str = Field(description="Of the note that was shown, so that no other is filed.")


@router.get("/note", name="read_note", response_model=NoteView)
async def read_note(call: Clinical, id: str) -> Response:
    def work(tx: Transaction) -> Reply:
        session = tx.session(id)
        note = _note(call, tx, session)
        filing = session.filings.get(note.id)
        return _note_reply(call, note, filed=bool(filing and filing.filed))

    return await call.run(work)


@router.post("/note", name="file_note", response_model=NoteView)
async def file_note(call: Clinical, id: str, body: NoteToFile) -> Response:
    if call.chart is None or not call.chart.may_file:
        raise Problem("forbidden", "Filing needs a launch that may write a DocumentReference.")

    def read(tx: Transaction) -> tuple[Note, Filing | None, datetime]:
        session = tx.session(id)
        note = _note(call, tx, session)
        if note.id != body.id:
            raise Problem("revision_mismatch", "The work-up has changed since its note was shown.")
        return note, session.filings.get(note.id), tx.now

    async def swap(expected: Filing | None, filing: Filing | None) -> bool:
        def work(tx: Transaction) -> bool:
            session = tx.session(id)
            filings = dict(session.filings)
            if filings.pop(body.id, None) != expected:
                return False
            filings |= {body.id: filing} if filing else {}
            tx.save(Step(replace(session, filings=filings), None))
            return True

        return await call.store.run(work, caller=call.caller, session_id=id)

    note, earlier, now = await call.store.run(read, caller=call.caller)
    await NoteFiler(note, call.chart, call.settings.cds_fetch_timeout, swap).file(earlier, now)
    return await call.run(lambda _: _note_reply(call, note, filed=True))


def _note(call: Call, tx: Transaction, session: Session) -> Note:
    catalogue = tx.model(session.version).catalogue
    note = note_of(session_view(session, tx), catalogue, call.settings.time_zone or UTC)
    if note is None:
        raise Problem("not_found", "This work-up has no advice to put in a note.")
    return note


def _note_reply(call: Call, note: Note, *, filed: bool) -> Reply:
    may_file = call.chart is not None and call.chart.may_file
    view = NoteView(id=note.id, text=note.text, may_file=may_file, filed=filed)
    return json_reply(view, keep=False)
