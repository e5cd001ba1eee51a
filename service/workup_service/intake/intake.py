"""Works out the change that a message makes to a session."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

from workup.catalogue import Catalogue, Codebook, Unusable
from workup.messages import (
    PATIENT_KEY,
    Demographics,
    GroupIndex,
    Item,
    Message,
    Patient,
    ReportedGroup,
    ReportedResult,
    Skipped,
    groups_among,
    read_birth_date,
    read_gender,
)
from workup.record import Standing
from workup_service.intake.awaiting import note_absence
from workup_service.intake.claims import LedgerEntry, claims, moved_away
from workup_service.intake.conflicts import reconciled
from workup_service.intake.findings import FindingUpdate
from workup_service.intake.identity import checked_identity
from workup_service.intake.orders import apply_orders
from workup_service.intake.outcome import Intake
from workup_service.intake.receipts import Receipt
from workup_service.intake.upkeep import pruned
from workup_service.problems import Problem
from workup_service.sessions import Change, IdentityConflict, PatientStatus, Session, with_results

_NO_SUBJECT = Unusable("no_subject", "It names no patient by id or by system and value.")
_OTHER_PATIENT = Unusable("other_patient", "It is about another patient than this session's.")


def take_in(
    message: Message,
    patient: Patient,
    session: Session,
    catalogue: Catalogue,
    now: datetime,
    *,
    look_back: timedelta | None = None,
) -> Intake:
    """Work out what a message changes in a session. `now` is in the hospital's time zone.

    Give `look_back` if the message is a patient's whole chart. Results older than that are left
    out, and an undated result does not count as taken now.
    """
    codebook, stored = Codebook(session.model, catalogue), session.sources
    groups = GroupIndex(stored.groups, codebook)
    intake = Intake(session, catalogue, now, look_back, stored.copy(), groups, session.identity)
    items = list(_about(patient, message.items, intake))
    people = (item for item in items if isinstance(item, Demographics))
    checked = checked_identity(people, intake)
    if isinstance(checked, IdentityConflict):
        return _refused(intake, checked)
    intake.identity, intake.ledger.birth_date = checked

    sources = _enter_groups(items, intake)
    earlier = GroupIndex(stored.groups, codebook)
    by_finding: dict[str, list[LedgerEntry]] = {}
    if sources and (groups.marked or earlier.marked):
        by_finding = {name: [] for name in stored.results}
    for claim in _claims_among(claims(items, message, stored, intake), intake):
        by_finding.setdefault(claim.finding, []).append(claim)
    updates = [FindingUpdate(name, intake) for name in by_finding]
    for update, about in zip(updates, by_finding.values(), strict=True):
        about = _claims_among(reconciled(about, catalogue.finding(update.name)), intake)
        update.apply(about, message.id)
    after = with_results(session, catalogue, Change(reported=intake.reported), now)
    intake.reported = {
        id: each
        for id, each in intake.reported.items()
        if id in after.timeline or id in session.timeline
    }
    for update in updates:
        Receipt(update, after.timeline, after.row).write(sources)
        note_absence(update, after.timeline, after.row)
    if session.closing is None:
        apply_orders(intake, sources, after)
    intake.ledger = pruned(intake, after.timeline)
    return intake


def resolve_identity(
    session: Session, catalogue: Catalogue, now: datetime, *, message_is_right: bool
) -> Change:
    """A clinician's answer to a conflict or, if there is none, to a reported death or merge."""
    conflict = session.identity.conflict
    if conflict is None:
        if message_is_right or session.identity == PatientStatus():
            raise Problem("no_conflict", "No message contradicts this session's patient.")
        return Change(identity=PatientStatus())
    cleared = replace(session.identity, conflict=None)
    if not message_is_right:
        return Change(identity=cleared)
    born, ledger = conflict.message_birth_date, session.sources.copy()
    ledger.birth_date = born
    wrong = {
        version.id: replace(session.timeline[version.id], status=Standing.RETRACTED)
        for name, by_key in ledger.results.items()
        if catalogue.finding(name).from_patient == "birth_date"
        for version in by_key.pop(PATIENT_KEY, ())
        if version.id in session.timeline
    }
    whole = read_birth_date(born)
    details = Message((Demographics("", session.patient, whole, read_gender(None)),))
    intake = take_in(details, session.patient, replace(session, sources=ledger), catalogue, now)
    return replace(intake.change, reported=wrong | intake.reported, identity=cleared)


def _about(patient: Patient, items: Iterable[Item], intake: Intake) -> Iterator[Item | LedgerEntry]:
    """The items that concern this patient. The others are yielded as `Skipped`."""
    same_as, subject, is_theirs = cache(patient.same_as), None, False
    for item in items:
        # Thousands of items may share one subject, which is slow even to look up in the cache.
        if not isinstance(item, Skipped) and item.subject is not subject:
            subject, is_theirs = item.subject, same_as(item.subject)
        if isinstance(item, Skipped) or is_theirs:
            yield item
            continue
        named = item.subject.named
        if named or not isinstance(item, ReportedGroup) or item.group.is_order:
            yield Skipped.because(item.source, _OTHER_PATIENT if named else _NO_SUBJECT)
        if isinstance(item, ReportedGroup):
            # The order or report is not this patient's, so it must order nothing for them. It is
            # kept because their results may still link to it.
            status = None if named or item.group.is_order else item.group.status
            yield replace(item, group=replace(item.group, status=status, is_order=False))
        elif isinstance(item, ReportedResult):
            yield from moved_away(item, intake.ledger)


def _refused(intake: Intake, conflict: IdentityConflict) -> Intake:
    shown = intake.identity.conflict
    if shown is None or shown.message_birth_date != conflict.message_birth_date:
        intake.identity = replace(intake.identity, conflict=conflict)
    intake.conflict = conflict
    return intake


def _enter_groups(items: list[Item | LedgerEntry], intake: Intake) -> dict[int, str]:
    """Add the message's orders, reports and panels to the group index.

    Returns a map from each group's position in the index to its location in the message.
    """
    index, sources = intake.groups, dict[int, str]()
    for source, group in groups_among(items, index):
        # A chart's orders may be years old, so they are not dated by their arrival.
        received_at = (group.revised_at or group.ordered_at) if intake.whole_chart else intake.now
        revised_at = group.revised_at or (intake.now if group.status == "deleted" else None)
        try:
            index.enter(replace(group, revised_at=revised_at, received_at=received_at))
        except Unusable as why:
            intake.skipped.append(Skipped.because(source, why))
        else:
            sources |= dict.fromkeys(index.find(group.locator), source)
    return sources


def _claims_among(items: Iterable[LedgerEntry | Skipped], intake: Intake) -> list[LedgerEntry]:
    """The ledger entries among the items. Skipped items are added to `intake.skipped`."""
    listed = list(items)
    intake.skipped += (item for item in listed if isinstance(item, Skipped))
    return [item for item in listed if isinstance(item, LedgerEntry)]
