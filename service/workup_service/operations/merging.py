"""Stores a message's merges of patient records, and moves the retired records' sessions."""

from dataclasses import replace
from datetime import tzinfo

from workup.messages import Demographics, Message, Patient, RecordMerge
from workup_service.operations.delivery import deliver
from workup_service.sessions import Change, Session, carry_over
from workup_service.storage import Transaction, link_patient


def merge_records(tx: Transaction, message: Message, zone: tzinfo) -> list[Session]:
    """Store the merges, and return the sessions that moved to a surviving record.

    Closed sessions move too, so that a client which polls for changes sees the merge.
    """
    at, survivors = message.sent_at or tx.now, [merge.survivor for merge in message.merges]
    priors = [merge.prior for merge in message.merges]
    before = {each.id: (each, tx.whole_record(each.patient)) for each in tx.all_sessions(*priors)}
    new = [tx.add_merge(RecordMerge(m.prior, m.survivor.subject, at)) for m in message.merges]
    moved = []
    found = {id: session for id, (session, _) in before.items()}
    for session in (found | {each.id: each for each in tx.all_sessions(*priors)}).values():
        patient = tx.current_record(session.patient)
        was = before[session.id][1] if session.id in before else patient
        if not was.keys <= tx.whole_record(patient).keys and _is_advised(tx, session):
            # A merge was undone, so the session may hold results that are now another patient's.
            undone = replace(session.identity, merge_undone=True)
            session = tx.apply(session, Change(identity=undone))
        if patient.identifiers != session.patient.identifiers:
            moved.append(_move(tx, session, patient, survivors, zone))
    touched, tx.touched = tx.touched, {each.id: each.version for each in moved}
    if moved or any(new):
        tx.audit("merge_patient")
    tx.touched = touched
    return moved


def _is_advised(tx: Transaction, session: Session) -> bool:
    return session.closing is None and session.version not in tx.in_service.withdrawn


def _move(
    tx: Transaction, session: Session, patient: Patient, survivors: list[Demographics], zone: tzinfo
) -> Session:
    link_patient(tx, session, patient)
    session = tx.save(carry_over(session, patient, tx.now))
    if not _is_advised(tx, session):
        return session
    if session.identity.merged:
        session = tx.apply(session, Change(identity=replace(session.identity, merged=False)))
    # Match on current numbers only. If a surviving record was later merged into another, its
    # details are no longer the patient's.
    record = replace(patient, former=())
    details = tuple(each for each in survivors if record.same_as(each.subject))
    # Deliver the surviving record's details, so that a conflicting birth date is flagged.
    return deliver(tx, [session], Message(details), zone).sessions[0]
