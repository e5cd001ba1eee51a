"""Joins the reading of a message to the session rules."""

from datetime import UTC, datetime, tzinfo

from workup.catalogue import Codebook
from workup.model import Model
from workup_service.intake.intake import Held, Intake, take_in
from workup_service.intake.message import Message, Subject
from workup_service.intake.versions import Ledger
from workup_service.problems import Problem
from workup_service.sessions import Change, Identifier, Patient, Result, Session, read_result
from workup_service.settings import ServiceSettings


def zone_of(settings: ServiceSettings) -> tzinfo:
    return settings.time_zone or UTC


def as_subject(patient: Patient) -> Subject:
    return Subject(
        patient.ref, frozenset((each.system, each.value) for each in patient.identifiers)
    )


def as_patient(subject: Subject) -> Patient:
    return Patient(subject.id, tuple(Identifier(*pair) for pair in sorted(subject.identifiers)))


def patient_of(session: Session) -> Subject:
    subject = as_subject(session.patient)
    if not subject.named:
        raise Problem(
            "no_patient",
            "This session has no patient_ref and no identifiers, so nothing shows that the "
            "message is about its patient. Start a session with one of them.",
        )
    return subject


def change_for(
    message: Message,
    patient: Subject,
    session: Session,
    model: Model,
    now: datetime,
    *,
    whole_chart: bool = False,
) -> tuple[Change, Intake]:
    """`now` is in the hospital's time zone.

    A whole chart is no news, so only what is shown to be later displaces the session's values.
    """
    catalogue = model.catalogue
    undated_at = session.created_at if whole_chart else None
    held = {
        name: Held(
            result.reading,
            result.observed_at or result.replaces or undated_at,
            yields_to_undated=not whole_chart or catalogue.finding(name).from_patient is not None,
        )
        for name, result in session.results.items()
    }
    ledger = Ledger.model_validate(session.sources)
    intake = take_in(message, patient, held, ledger, Codebook(session.model, catalogue), now)
    results = {
        name: Result(None)
        if found is None
        else read_result(catalogue, name, found.value, found.unit, found.comparator, found.instant)
        for name, found in intake.observations.items()
    }
    change = Change(
        retract=tuple(intake.retract),
        results=results,
        not_pending=tuple(sorted(intake.not_pending.intersection(session.pending))),
        pending=tuple(sorted(intake.pending.difference(session.pending))),
        sources=intake.ledger.model_dump(mode="json", exclude_defaults=True),
    )
    return change, intake
