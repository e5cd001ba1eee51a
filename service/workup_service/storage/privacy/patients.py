"""One patient's records: export, erasure and legal hold."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Table, or_, select, union

from workup_service.problems import Problem
from workup_service.sessions import Patient, Session
from workup_service.storage.tables import (
    audit,
    legal_holds,
    metadata,
    replies,
    session_patients,
    sessions,
)
from workup_service.storage.work import Transaction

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


def patient_sessions(tx: Transaction, patient: Patient) -> list[Session]:
    """Locked until the commit."""
    found = tx.lock(_linked(tx, patient.keys))
    tx.touched |= {session.id: session.version for session in found}
    return sorted(found, key=lambda session: session.created_at)


def link_patient(tx: Transaction, session: Session, patient: Patient) -> None:
    """Let the patient's new keys find the session too."""
    for key in patient.keys - session.patient.keys:
        link = {"tenant": session.tenant, "patient_key": key, "session_id": session.id}
        tx.insert(session_patients, link)


def related_sessions(tx: Transaction, patient: Patient, found: Collection[Session]) -> list[str]:
    """Sessions that share only another of the found sessions' identifiers.

    They are named and left alone, since one mistyped identifier can join two patients.
    """
    return sorted(_linked(tx, _all_keys(patient, found)) - {session.id for session in found})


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
    """Returns the sessions that were erased, and the number of rows erased from logs."""
    found = patient_sessions(tx, patient)
    require_no_hold(tx, _all_keys(patient, found))
    logged = (table.delete().where(_about(tx, table, patient, found)) for table in PATIENT_LOGS)
    count = sum(tx.sql.execute(rows).rowcount for rows in logged)
    erase_sessions(tx, [session.id for session in found])
    return found, count


def erase_sessions(tx: Transaction, ids: Collection[str]) -> None:
    for table in _SESSION_PARTS:
        tx.sql.execute(table.delete().where(table.c.session_id.in_(ids)))
    tx.sql.execute(sessions.delete().where(sessions.c.id.in_(ids)))
    # The key stays, so that a late retry does not bring the patient back.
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


def is_held(tx: Transaction, keys: Collection[str]) -> bool:
    held = held_keys().subquery()
    query = select(held).where(held.c.tenant == tx.caller.tenant, held.c.patient_key.in_(keys))
    return bool(keys) and tx.read(query).first() is not None


def require_no_hold(tx: Transaction, keys: Collection[str]) -> None:
    if is_held(tx, keys):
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


def _linked(tx: Transaction, keys: Collection[str]) -> set[str]:
    links = session_patients.c
    query = select(links.session_id).where(
        links.tenant == tx.caller.tenant, links.patient_key.in_(keys)
    )
    return set(tx.read(query).scalars())


def _all_keys(patient: Patient, found: Collection[Session]) -> set[str]:
    return patient.keys.union(*(session.patient.keys for session in found))


def _about(
    tx: Transaction, table: Table, patient: Patient, found: Collection[Session]
) -> ColumnElement[bool]:
    matches = [table.c.patient_key.in_(_all_keys(patient, found))]
    if "session_id" in table.c:
        matches.append(table.c.session_id.in_([session.id for session in found]))
    return (table.c.tenant == tx.caller.tenant) & or_(*matches)
