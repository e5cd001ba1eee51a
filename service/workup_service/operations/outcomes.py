"""Confirmed diagnoses from a table, recorded on their patients' sessions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from workup.errors import SettingsError
from workup_service.callers import at_terminal
from workup_service.problems import Problem
from workup_service.sessions import Identifier, Patient, Session, any_of, confirm
from workup_service.storage import SESSION_ID, Store, Transaction, patient_sessions, releases

Fate = Literal["recorded", "already recorded", "no session", "several sessions", "another outcome"]


class OutcomeRow(NamedTuple):
    number: int
    # A session's id, a patient's reference, or the value of an identifier.
    id: str
    diagnosis: str


def load_outcomes(
    store: Store,
    tenant: str,
    model: str,
    rows: Sequence[OutcomeRow],
    *,
    system: str | None = None,
    amend: bool = False,
    dry_run: bool = False,
) -> dict[Fate, list[int]]:
    """The rows' numbers, by what became of them. All are checked before any is recorded."""

    def match(row: OutcomeRow, tx: Transaction) -> tuple[Fate, str, str | None]:
        found = [s for s in _named(tx, row.id, system) if s.model == model and not _cancelled(s)]
        if len(found) != 1:
            return "several sessions" if found else "no session", "", None
        [session] = found
        try:
            step = confirm(session, tx.model(session.version).catalogue, row.diagnosis, tx.now)
        except Problem as problem:
            raise SettingsError(
                f"Row {row.number}: {problem.detail} Nothing was recorded."
            ) from None
        label = step.session.outcome
        if session.outcome == label:
            return "already recorded", session.id, label
        return "another outcome" if session.outcome and not amend else "recorded", session.id, label

    def record(session_id: str, label: str | None, tx: Transaction) -> None:
        session = tx.session(session_id)
        tx.save(confirm(session, tx.model(session.version).catalogue, label, tx.now))
        tx.audit("record_outcome")

    caller = at_terminal(tenant)
    store.run_now(lambda tx: releases(tx, model))
    fates: dict[Fate, list[int]] = defaultdict(list)
    first_rows: dict[str, tuple[int, str | None]] = {}
    due: dict[str, str | None] = {}
    for row in rows:
        fate, session_id, label = store.run_now(partial(match, row), caller)
        number, earlier = first_rows.setdefault(session_id, (row.number, label))
        if earlier != label:
            raise SettingsError(
                f"Rows {number} and {row.number} give one session different diagnoses. "
                "Nothing was recorded."
            )
        fates["already recorded" if session_id in due else fate].append(row.number)
        if fate == "recorded":
            due[session_id] = label
    for session_id, label in () if dry_run else due.items():
        store.run_now(partial(record, session_id, label), caller)
    return fates


def _named(tx: Transaction, name: str, system: str | None) -> list[Session]:
    patient = Patient(name) if system is None else Patient(None, (Identifier(system, name),))
    found = [s for s in patient_sessions(tx, any_of([patient])) if s.patient.same_as(patient)]
    if not found and SESSION_ID.fullmatch(name):
        return [each for each in tx.lock([name]) if each.tenant == tx.caller.tenant]
    return found


def _cancelled(session: Session) -> bool:
    return session.closing is not None and session.closing.reason == "cancelled"
