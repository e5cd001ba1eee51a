"""What a session asks of the ward, and the words by which the worklist finds it."""

import unicodedata

from workup_service.sessions.identity import PatientStatus
from workup_service.sessions.session import Session

# The worklist's order, from the top.
RED_FLAG, WAITING, ANSWERED, CLOSED = 3, 2, 1, 0


def urgency(session: Session) -> int:
    if session.closing is not None:
        return CLOSED
    if _has_red_flag(session):
        return RED_FLAG
    return WAITING if awaits_result(session) or needs_decision(session) else ANSWERED


def awaits_result(session: Session) -> bool:
    return session.closing is None and bool(session.pending)


def needs_decision(session: Session) -> bool:
    """A test is advised and not yet ordered, the model gives no diagnosis, or a doubt is open."""
    answer = session.answer
    if session.closing is not None:
        return False
    if _has_red_flag(session) or session.identity != PatientStatus():
        return True
    if answer.next is not None:
        return not answer.next.pending
    return answer.diagnosis is not None and not answer.diagnosis.conclusive


def search_text(session: Session) -> str:
    """Every name that the worklist can show for the patient. It calls a nameless one by the id."""
    patient = session.patient
    names = [f"{each.system}|{each.value}" for each in patient.identifiers]
    if patient.ref is not None:
        names.append(patient.ref)
    return searchable("\n".join(names) or f"Episode {session.id[-6:]}")


def searchable(text: str) -> str:
    """Folded here, since a database's own idea of letter case may end at ASCII."""
    return unicodedata.normalize("NFKC", text).casefold()


def _has_red_flag(session: Session) -> bool:
    return any(warning.code == "red_flag" for warning in session.answer.warnings)
