"""Delivers a hospital message's results and orders to its patients' sessions."""

from dataclasses import dataclass, field, replace
from datetime import tzinfo

from workup.messages import (
    Item,
    Message,
    MessageError,
    Patient,
    ReportedGroup,
    ReportedResult,
    Skipped,
    any_of,
)
from workup_service.intake import Intake, take_in
from workup_service.problems import Problem
from workup_service.sessions import Change, Session, begin, observe
from workup_service.storage import Conflict, Transaction

CONFLICT = (
    "The birth date contradicts the session's patient, so nothing in the message was used. "
    "A clinician must resolve this on the session; then send the message again."
)


@dataclass
class Delivery:
    # The sessions after the delivery.
    sessions: list[Session] = field(default_factory=list)
    intakes: list[Intake] = field(default_factory=list)

    @property
    def conflict(self) -> bool:
        return any(intake.conflict for intake in self.intakes)

    def __add__(self, other: "Delivery") -> "Delivery":
        return Delivery(self.sessions + other.sessions, self.intakes + other.intakes)


def deliver(tx: Transaction, sessions: list[Session], message: Message, zone: tzinfo) -> Delivery:
    """Apply a message to the sessions.

    If its birth date contradicts a session, that session records the conflict, and no session takes
    any result from the message.
    """
    intakes = []
    for session in sessions:
        if not session.patient.named:
            raise Problem(
                "no_patient",
                "This session has no patient_ref and no identifiers, so nothing shows that the "
                "message is about its patient. Start a session with one of them.",
            )
        patient = tx.whole_record(session.patient)
        theirs = _part_for(patient, message) if len(sessions) > 1 else message
        catalogue = tx.model(session.version).catalogue
        intakes.append(take_in(theirs, patient, session, catalogue, tx.now.astimezone(zone)))
    intakes = [intake for intake in intakes if intake.conflict] or intakes
    return Delivery([tx.apply(each.session, each.change) for each in intakes], intakes)


def deliver_beside_trial(
    tx: Transaction, sessions: list[Session], message: Message, zone: tzinfo
) -> tuple[Delivery, Delivery]:
    """Deliver to ordinary sessions, then to a silent trial's, which must never block them."""
    ordinary = deliver(tx, [each for each in sessions if not each.shadow], message, zone)
    shadows = [each for each in sessions if each.shadow and not ordinary.conflict]
    silent = deliver(tx, shadows, message, zone)
    if silent.conflict and ordinary.sessions:
        # The sender will not resend the message, so the other shadow sessions must still get it.
        doubted = {each.id for each in silent.sessions}
        silent = deliver(tx, [each for each in shadows if each.id not in doubted], message, zone)
    return ordinary, silent


def amend_closed_sessions(tx: Transaction, message: Message, zone: tzinfo) -> Delivery:
    """Record a correction or a retraction on each closed session that holds its result."""
    amended, touched = Delivery(), dict(tx.touched)
    if not any(map(_may_amend, message.items)):
        return amended
    for session in tx.all_sessions(*message.subjects):
        if session.closing is None or session.closing.reason == "cancelled":
            continue
        patient = tx.whole_record(session.patient)
        model, theirs = tx.model(session.version), _part_for(patient, message)
        intake = take_in(theirs, patient, session, model.catalogue, tx.now.astimezone(zone))
        if intake.reported:
            amended += Delivery([tx.save(observe(session, model, intake.change, tx.now))], [intake])
    tx.touched = touched | {each.id: each.version for each in amended.sessions}
    return amended


def _may_amend(item: Item) -> bool:
    """Whether an item could amend a result. Most cannot, so closed sessions are rarely read."""
    if isinstance(item, ReportedGroup):
        return item.group.status in ("withdrawn", "deleted")
    return isinstance(item, ReportedResult) and item.status in (
        "corrected",
        "retracted",
        "cancelled",
    )


def open_shadow_sessions(
    tx: Transaction, message: Message, known: list[Session], models: list[str], zone: tzinfo
) -> Delivery:
    """Open a silent-trial session where a patient has none and the message concerns the model."""
    opened = Delivery()
    for name in filter(tx.in_service.serving.__contains__, models):
        model = tx.served(name)[1]
        for subject in (each for each in message.subjects if each.named):
            if _has_session(tx, subject, name, known + opened.sessions):
                continue
            step = begin(
                model,
                name,
                Change(),
                now=tx.now,
                tenant=tx.caller.tenant,
                patient=tx.current_record(subject),
                shadow=True,
            )
            patient = tx.whole_record(subject)
            theirs = _part_for(patient, message)
            intake = take_in(
                theirs, patient, step.session, model.catalogue, tx.now.astimezone(zone)
            )
            from_tests = (each for each in intake.used if not each.source.startswith("PID"))
            if not (intake.pending or any(each.value is not None for each in from_tests)):
                continue
            opened += Delivery([tx.apply(tx.save(step), intake.change)], [intake])
    if opened.sessions:
        _require_first(tx, opened.sessions)
    return opened


def _require_first(tx: Transaction, opened: list[Session]) -> None:
    """Raise `Conflict` if another request has just opened a session for the same patient.

    Two messages about a new patient often arrive together, and must open only one session. Call
    this after all advice is worked out, because on SQLite its lock keeps every writer waiting.
    """
    patients, ours = [each.patient for each in opened], {each.id for each in opened}
    tx.lock_patient(any_of(patients))
    others = [each for each in tx.open_sessions(*patients) if each.id not in ours]
    if any(_has_session(tx, each.patient, each.model, others) for each in opened):
        raise Conflict


def _has_session(tx: Transaction, patient: Patient, model: str, sessions: list[Session]) -> bool:
    theirs = (each.patient for each in sessions if each.model == model)
    return any(tx.whole_record(each).same_as(patient) for each in theirs)


def recipients(tx: Transaction, message: Message, addressed: Session | None) -> list[Session]:
    """The sessions for an HL7 v2 message. Raises `MessageError`."""
    subjects = message.subjects
    if addressed is None:
        if not any_of(subjects).named:
            raise MessageError("PID-3 has no identifier with an assigning authority.", "no_subject")
        return tx.open_sessions(*subjects)
    if not addressed.patient.identifiers:
        raise MessageError("This session has no identifiers to match with PID-3.", "no_patient")
    subjects |= {each for m in message.merges for each in (m.prior, m.survivor.subject)}
    if not any(map(tx.whole_record(addressed.patient).same_as, subjects)):
        why = "PID-3 matches no identifier of this session on value, type and assigning authority."
        raise MessageError(why, "other_patient")
    return [addressed]


def _part_for(patient: Patient, message: Message) -> Message:
    """The message without other patients' items, which are delivered to their own sessions."""
    theirs = set(filter(patient.same_as, message.subjects))
    if len(theirs) == len(message.subjects):
        return message
    items = (each for each in message.items if isinstance(each, Skipped) or each.subject in theirs)
    return replace(message, items=tuple(items))
