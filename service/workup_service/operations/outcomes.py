"""Confirmed diagnoses from a table, recorded on their patients' sessions."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Literal, NamedTuple

from workup.errors import SettingsError
from workup.messages import Identifier, Patient, any_of
from workup_service.callers import at_terminal
from workup_service.problems import Problem
from workup_service.sessions import Session, Step, confirm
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
    rows: Iterable[OutcomeRow],
    *,
    system: str | None = None,
    amend: bool = False,
    dry_run: bool = False,
) -> dict[Fate, list[int]]:
    """Record the outcomes, and return the row numbers by fate. All rows are checked first."""

    def match(row: OutcomeRow, tx: Transaction) -> tuple[Fate, Step | None]:
        return judge(row, _named(tx, row.id, system), tx)

    def judge(row: OutcomeRow, named: list[Session], tx: Transaction) -> tuple[Fate, Step | None]:
        found = [each for each in named if each.model == model and not _cancelled(each)]
        if len(found) != 1:
            return "several sessions" if found else "no session", None
        [session] = found
        try:
            step = confirm(session, tx.model(session.version).catalogue, row.diagnosis, tx.now)
        except Problem as problem:
            raise SettingsError(
                f"Row {row.number}: {problem.detail} Nothing was recorded."
            ) from None
        if session.outcome == step.session.outcome:
            return "already recorded", step
        return "another outcome" if session.outcome and not amend else "recorded", step

    def record(row: OutcomeRow, session_id: str, tx: Transaction) -> Fate:
        # Judged again, since a clinician may have closed the session while the table was checked.
        fate, step = judge(row, tx.lock([session_id]), tx)
        if fate == "recorded" and step is not None:
            tx.save(step)
            tx.audit("record_outcome")
        return fate

    caller = at_terminal(tenant)
    store.run_now(lambda tx: releases(tx, model))
    checked: list[tuple[OutcomeRow, Fate, str]] = []
    first_rows: dict[str, tuple[int, str | None]] = {}
    for row in rows:
        fate, step = store.run_now(partial(match, row), caller)
        session_id, label = (step.session.id, step.session.outcome) if step else ("", None)
        number, earlier = first_rows.setdefault(session_id, (row.number, label))
        if earlier != label:
            raise SettingsError(
                f"Rows {number} and {row.number} give one session different diagnoses. "
                "Nothing was recorded."
            )
        checked.append((row, fate, session_id))
    fates: dict[Fate, list[int]] = defaultdict(list)
    for row, fate, session_id in checked:
        if fate == "recorded" and not dry_run:
            fate = store.run_now(partial(record, row, session_id), caller)
        elif fate == "recorded" and first_rows[session_id][0] != row.number:
            fate = "already recorded"
        fates[fate].append(row.number)
    return fates


def _named(tx: Transaction, name: str, system: str | None) -> list[Session]:
    patient = Patient(name) if system is None else Patient(None, (Identifier(system, name),))
    linked = patient_sessions(tx, any_of([patient]))
    found = [each for each in linked if tx.whole_record(each.patient).same_as(patient)]
    if not found and SESSION_ID.fullmatch(name):
        return [each for each in tx.lock([name]) if each.tenant == tx.caller.tenant]
    return found


def _cancelled(session: Session) -> bool:
    return session.closing is not None and session.closing.reason == "cancelled"
