"""One patient's records: export, erasure and legal hold."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Table, or_, select, union

from workup.messages import Identifier, Patient, RecordMerge
from workup_service.problems import Problem
from workup_service.sessions import Session, searchable
from workup_service.storage.tables import (
    audit,
    legal_holds,
    merge_patients,
    merges,
    metadata,
    replies,
    session_patients,
    sessions,
)
from workup_service.storage.work import Transaction, load_session

# What is kept about a patient besides sessions, such as the calls of CDS Hooks.
PATIENT_LOGS = [
    table
    for table in metadata.sorted_tables
    if {"tenant", "patient_key", "at"} <= {*table.c.keys()}
]
_SESSION_PARTS = [
    table
    for table in metadata.sorted_tables
    if "session_id" in table.c and table not in (audit, replies)
]


def as_stored(tx: Transaction, named: Patient) -> Patient:
    """Add the stored form of each identifier, where only the request or the session has a type.

    An identifier that some session has exactly as named gains no other form, because in one system
    the same number under two types can belong to two patients.
    """
    found = [
        stored
        for each in named.identifiers
        if not _linked(tx, Patient(identifiers=(each,)).keys)
        for stored in (_untyped_form(tx, each, named) if each.type else _typed_forms(tx, each))
    ]
    return replace(named, identifiers=(*named.identifiers, *found))


def patient_sessions(tx: Transaction, patient: Patient) -> list[Session]:
    """The patient's sessions, oldest first, locked until the commit."""
    found = tx.lock(_linked(tx, _keys_through_merges(tx, patient)))
    tx.touched |= {session.id: session.version for session in found}
    return sorted(found, key=lambda session: session.created_at)


def has_sessions(tx: Transaction, patient: Patient) -> bool:
    return bool(_linked(tx, _keys_through_merges(tx, patient)))


def patient_merges(tx: Transaction, *patients: Patient) -> dict[str, RecordMerge]:
    """Every merge that involves one of these patients' records, by the merge's id."""
    return {
        id: merge
        for patient in patients
        for whole in [tx.whole_record(patient)]
        for id, merge in tx.merges_near(patient).items()
        if whole.survives(merge.survivor, merge.prior) or whole.same_as(merge.prior)
    }


def link_patient(tx: Transaction, session: Session, patient: Patient) -> None:
    """Index the session under the patient's new keys, and drop those of an undone merge."""
    if lost := session.patient.keys - patient.keys:
        links = session_patients.c
        stale = (links.session_id == session.id, links.patient_key.in_(lost))
        tx.sql.execute(session_patients.delete().where(*stale))
    for key in patient.keys - session.patient.keys:
        link = {"tenant": session.tenant, "patient_key": key, "session_id": session.id}
        tx.insert(session_patients, link)


def related_sessions(tx: Transaction, patient: Patient, found: Collection[Session]) -> list[str]:
    """Sessions that share only another of the found sessions' identifiers.

    They are named and left alone, since one mistyped identifier can join two patients.
    """
    return sorted(_linked(tx, _all_keys(tx, patient, found)) - {session.id for session in found})


def logged_rows(
    tx: Transaction, patient: Patient, found: Collection[Session]
) -> dict[str, list[dict[str, Any]]]:
    logs = {}
    for table in PATIENT_LOGS:
        shown = [column for column in table.c if column.name not in ("patient_key", "digest")]
        query = select(*shown).where(_about(tx, table, patient, found)).order_by(table.c.at)
        logs[table.name] = [dict(row) for row in tx.read(query).mappings()]
    return logs


def erase_patient(tx: Transaction, patient: Patient) -> tuple[list[Session], int]:
    """Erase a patient. Returns the erased sessions, and the number of merges and log rows."""
    found = patient_sessions(tx, patient)
    require_no_hold(tx, patient, *(session.patient for session in found))
    logged = (table.delete().where(_about(tx, table, patient, found)) for table in PATIENT_LOGS)
    count = sum(tx.sql.execute(rows).rowcount for rows in logged)
    merged = patient_merges(tx, patient, *(session.patient for session in found))
    erase_merges(tx, list(merged))
    erase_sessions(tx, [session.id for session in found])
    return found, count + len(merged)


def erase_merges(tx: Transaction, ids: Collection[str]) -> None:
    tx.sql.execute(merge_patients.delete().where(merge_patients.c.merge_id.in_(ids)))
    tx.sql.execute(merges.delete().where(merges.c.id.in_(ids)))


def erase_sessions(tx: Transaction, ids: Collection[str]) -> None:
    for table in _SESSION_PARTS:
        tx.sql.execute(table.delete().where(table.c.session_id.in_(ids)))
    tx.sql.execute(sessions.delete().where(sessions.c.id.in_(ids)))
    # The idempotency key is kept, so that a late retry cannot recreate the erased session.
    stored = replies.update().where(replies.c.session_id.in_(ids))
    tx.sql.execute(stored.values(fingerprint=None, body=None, headers={}))


def place_hold(tx: Transaction, patient: Patient) -> None:
    lift_hold(tx, patient)
    for key in patient.keys:
        tx.insert(
            legal_holds, {"tenant": tx.caller.tenant, "patient_key": key, "placed_at": tx.now}
        )


def lift_hold(tx: Transaction, patient: Patient) -> None:
    holds = legal_holds.c
    placed = (holds.tenant == tx.caller.tenant, holds.patient_key.in_(patient.keys))
    tx.sql.execute(legal_holds.delete().where(*placed))


def is_held(tx: Transaction, *patients: Patient) -> bool:
    """Whether a legal hold covers these patients, or any record merged with theirs."""
    merged = patient_merges(tx, *patients).values()
    records = {*patients, *(each for merge in merged for each in (merge.prior, merge.survivor))}
    keys = {key for record in records for key in _hold_keys(record)}
    held = held_keys().subquery()
    query = select(held).where(held.c.tenant == tx.caller.tenant, held.c.patient_key.in_(keys))
    return bool(keys) and tx.read(query).first() is not None


def require_no_hold(tx: Transaction, *patients: Patient) -> None:
    if is_held(tx, *patients):
        raise Problem("legal_hold", "This patient is under a legal hold. Nothing was erased.")


def held_keys() -> CompoundSelect[str, str]:
    """Tenants and keys under a hold, with every key that shares a session with one."""
    holds, held, sibling = legal_holds.c, session_patients.alias(), session_patients.alias()
    siblings = (
        select(sibling.c.tenant, sibling.c.patient_key)
        .select_from(legal_holds)
        .join(held, (held.c.tenant == holds.tenant) & (held.c.patient_key == holds.patient_key))
        .join(sibling, sibling.c.session_id == held.c.session_id)
    )
    return union(select(holds.tenant, holds.patient_key), siblings)


def _typed_forms(tx: Transaction, untyped: Identifier) -> set[Identifier]:
    """The typed forms in which sessions hold this number. Refused if two patients could match."""
    # A patient key is a hash that includes the type, so search the worklist's text instead.
    text = searchable(untyped.value)
    holders = {
        patient: forms
        for patient in _patients(tx, sessions.c.search_text.contains(text, autoescape=True))
        if (forms := _forms_of(untyped, patient))
    }
    matching = list(filter(Patient(identifiers=(untyped,)).same_as, holders))
    if not matching:
        return set()
    every_form = set().union(*holders.values())
    if len(matching) < len(holders) or not set.intersection(*holders.values()):
        types = ", ".join(sorted(each.kind for each in every_form))
        raise Problem(
            "invalid_request",
            f"Sessions that may be about different patients have this number, as {types}. "
            "Give the identifier's 'type'.",
        )
    return every_form


def _untyped_form(tx: Transaction, typed: Identifier, named: Patient) -> set[Identifier]:
    """The identifier without its type, if the sessions that match hold it only in that form."""
    untyped = replace(typed, type=None)
    alone = Patient(identifiers=(untyped,))
    if not alone.same_as(named):
        return set()
    holders = _patients(tx, sessions.c.id.in_(_linked(tx, alone.keys)))
    forms = {form for patient in holders for form in _forms_of(untyped, patient)}
    return forms if forms == {untyped} else set()


def _forms_of(untyped: Identifier, patient: Patient) -> set[Identifier]:
    return {each for each in patient.identifiers if replace(each, type=None) == untyped}


def _patients(tx: Transaction, condition: ColumnElement[bool]) -> set[Patient]:
    query = select(sessions.c.state).where(sessions.c.tenant == tx.caller.tenant, condition)
    return {load_session(state).patient for state in tx.read(query).scalars()}


def _linked(tx: Transaction, keys: Collection[str]) -> set[str]:
    links = session_patients.c
    query = select(links.session_id).where(
        links.tenant == tx.caller.tenant, links.patient_key.in_(keys)
    )
    return set(tx.read(query).scalars())


def _hold_keys(patient: Patient) -> set[str]:
    """The keys of the holds that cover a patient, including holds on their untyped numbers."""
    untyped = (Patient(identifiers=(replace(each, type=None),)) for each in patient.identifiers)
    return patient.keys.union(*(each.keys for each in untyped if each.same_as(patient)))


def _keys_through_merges(tx: Transaction, patient: Patient) -> set[str]:
    return patient.keys | tx.whole_record(patient).keys


def _all_keys(tx: Transaction, patient: Patient, found: Collection[Session]) -> set[str]:
    patients = (patient, *(session.patient for session in found))
    return {key for each in patients for key in _keys_through_merges(tx, each)}


def _about(
    tx: Transaction, table: Table, patient: Patient, found: Collection[Session]
) -> ColumnElement[bool]:
    matches = [table.c.patient_key.in_(_all_keys(tx, patient, found))]
    if "session_id" in table.c:
        matches.append(table.c.session_id.in_([session.id for session in found]))
    return (table.c.tenant == tx.caller.tenant) & or_(*matches)
