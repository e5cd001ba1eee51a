"""Checks the patient's details in a message against a session's."""

from calendar import monthrange
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime

from workup.catalogue import Catalogue, unit_key
from workup.messages import Demographics, completed_age
from workup_service.intake.outcome import Intake
from workup_service.sessions import IdentityConflict, PatientStatus, Session

# An age entered by hand is often rounded or a year out. It contradicts a birth date only if it is
# off by more than one unit and by more than this share. Chosen by hand.
_AGE_SLACK = 0.05


def checked_identity(
    people: Iterable[Demographics], intake: Intake
) -> tuple[PatientStatus, str | None] | IdentityConflict:
    """The session's identity and birth date updated from `people`, or the conflict with them."""
    session, now = intake.session, intake.now
    identity, known = session.identity, session.sources.birth_date
    for person in people:
        if born := person.born:
            if known and not (known.startswith(born) or born.startswith(known)):
                return IdentityConflict(now, born, known)
            is_news = len(born) > len(known or "")
            if is_news and _contradicts_age(born, session, intake.catalogue, now):
                return IdentityConflict(now, born, known)
            known = born if is_news else known
        # After a merge, the retired record is expected to say that it was merged, so that is no
        # warning. A card in the retired chart still warns, since nothing may be ordered there.
        old_record = bool(session.patient.former) and person.subject.ref == session.patient.ref
        # Nor is there a warning for a record that matches the session only through a merge.
        old_record |= not session.patient.same_as(person.subject)
        old_record &= not intake.whole_chart
        identity = replace(
            identity,
            deceased=identity.deceased or person.deceased,
            merged=identity.merged or (person.merged and not old_record),
        )
    if identity.conflict and identity.conflict.message_birth_date == known:
        # A clinician has since corrected the age that this birth date contradicted.
        identity = replace(identity, conflict=None)
    return identity, known


def _contradicts_age(born: str, session: Session, catalogue: Catalogue, now: datetime) -> bool:
    first, last = _days_of(born)
    if first > now.date():
        return False
    for name, result in session.results.items():
        finding, age = catalogue.finding(name), result.value
        if finding.from_patient != "birth_date" or finding.choices or result.comparator:
            continue
        if isinstance(age, int | float):
            unit, slack = unit_key(finding.measured_unit or ""), max(1, _AGE_SLACK * age)
            then = (result.observed_at or session.created_at).date()
            least, most = completed_age(last, then, unit), completed_age(first, now.date(), unit)
            if not least - slack <= age <= most + slack:
                return True
    return False


def _days_of(iso: str) -> tuple[date, date]:
    """The first and last day of a year, a month or a day."""
    year, *rest = map(int, iso.split("-"))
    month, day = (*rest, 0, 0)[:2]
    last = date(year, month or 12, day or monthrange(year, month or 12)[1])
    return date(year, month or 1, day or 1), last
