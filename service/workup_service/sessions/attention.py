"""How urgently a session needs the ward's attention, and the text that the worklist searches."""

import unicodedata
from collections.abc import Iterable
from datetime import datetime

from workup.advice import Answer
from workup_service.sessions.identity import PatientStatus
from workup_service.sessions.session import Session

# The worklist's order, from the top.
RED_FLAG, WAITING, ANSWERED, CLOSED = 3, 2, 1, 0


def urgency(session: Session) -> int:
    if needs_acknowledgement(session) and session.answer.red_flags:
        return RED_FLAG
    if awaits_result(session) or needs_decision(session):
        return WAITING
    return ANSWERED if session.closing is None else CLOSED


def waiting_since(session: Session) -> datetime | None:
    """When the patient's longest wait began: for a result, or for someone to decide."""
    starts = list(session.ordered_at.values()) if awaits_result(session) else []
    if needs_decision(session):
        advised, conflict = session.answer.next, session.identity.conflict
        # Nobody is kept waiting by a repeat that is not yet due.
        due = advised.not_before if advised and advised.not_before else session.advised_at
        starts += [due, conflict.at] if conflict else [due]
    return min(starts, default=session.advised_at if awaits_result(session) else None)


def round_of(answer: Answer) -> list[str]:
    """The tests to order now, or the one that is awaited."""
    if (advised := answer.next) is None:
        return []
    # With no turnarounds, `together` only suggests tests that usually follow.
    is_round = advised.minutes is not None and not advised.pending
    return [advised.test, *(advised.together if is_round else ())]


def awaits_result(session: Session) -> bool:
    return session.closing is None and bool(session.pending)


def needs_decision(session: Session) -> bool:
    """Whether a clinician must act: to order or cancel a test, acknowledge, or check identity."""
    answer = session.answer
    if session.closing is not None:
        return needs_acknowledgement(session)
    if needs_acknowledgement(session) or session.identity != PatientStatus():
        return True
    if orders_to_cancel(session):
        return True
    return answer.next is not None and not answer.next.pending


def orders_to_cancel(session: Session) -> list[str]:
    """The tests that are on order, and have turned out to be contraindicated."""
    barred = {each.test for each in session.answer.warnings if each.code == "contraindicated"}
    return [test for test in session.pending if test in barred]


def needs_acknowledgement(session: Session) -> bool:
    """Whether a red flag, referral or disputed answer is shown, and not yet acknowledged."""
    in_care = session.closing is None or session.closing.reason == "withdrawn"
    return in_care and session.acknowledgement is None and is_alarm(session.answer)


def is_alarm(answer: Answer) -> bool:
    return bool(answer.red_flags) or _is_referral(answer) or _is_disputed(answer)


def is_new_alarm(before: Answer, answer: Answer, acknowledged_flags: Iterable[str]) -> bool:
    if answer.red_flags.difference(acknowledged_flags):
        return True
    if _is_disputed(answer):
        return not _is_disputed(before)
    return _is_referral(answer) and not (before.red_flags or _is_referral(before))


def demand_of(answer: Answer) -> object:
    """The parts of an answer that the ward acts on. A change in probability is not one of them."""
    end = answer.diagnosis
    return (
        answer.status,
        answer.next and answer.next.test,
        end and (end.label, end.conclusive, end.disposition),
        answer.red_flags,
        _is_disputed(answer),
    )


def search_text(session: Session) -> str:
    """The patient's reference and numbers or, with neither, the label that the worklist shows."""
    patient = session.patient
    names = [each.value for each in patient.identifiers]
    if patient.ref is not None:
        names.append(patient.ref)
    return searchable("\n".join(names) or f"Episode {session.id[-6:]}")


def searchable(text: str) -> str:
    """Fold letter case in Python, because a database may fold only ASCII letters."""
    return unicodedata.normalize("NFKC", text).casefold()


def _is_referral(answer: Answer) -> bool:
    """Whether the answer is inconclusive, and so leaves the diagnosis to a clinician."""
    return answer.diagnosis is not None and not answer.diagnosis.conclusive


def _is_disputed(answer: Answer) -> bool:
    """Whether a written protocol gave an answer that the model's probabilities contradict."""
    return any(each.code == "protocol_disagrees" for each in answer.warnings)
