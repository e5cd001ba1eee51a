"""Answers one CDS call from the session and the patient's record, without changing the session."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from functools import cached_property

from workup.catalogue import Codebook, Unusable
from workup.messages import Demographics, Message, MessageError, Patient, fhir
from workup.model import Model
from workup_service.formats.cds.cards import Card, Circumstances, advice_card, conflict_card
from workup_service.formats.cds.log import DRAFT_LASTS, EarlierOrder, basis_of
from workup_service.formats.cds.prefetch import PatientRecord
from workup_service.formats.cds.requests import HookCall
from workup_service.formats.views import as_view
from workup_service.intake import ENDED, Intake, take_in, unplaced_orders, which_test
from workup_service.problems import Problem
from workup_service.sessions import Session, observe, with_results

_DROPPED = ("revoked", "entered-in-error")


@dataclass(frozen=True)
class Consultation:
    """One call to one model's service."""

    model_name: str
    call: HookCall
    zone: tzinfo
    look_back: timedelta
    console_url: str

    @property
    def is_by_clinician(self) -> bool:
        return not self.call.context.user_id.startswith(("Patient/", "RelatedPerson/"))

    def drafted(self, codebook: Codebook) -> dict[str, str | None]:
        """The model's tests in `draftOrders`, each with the id of its order."""
        return {
            test: order.id
            for order in self._drafts
            for test in codebook.tests(fhir.codings(order.code))
        }

    def patient(self, record: Message) -> Patient:
        """The patient in context, with the identifiers that the record gives."""
        patient_id = self.call.context.patient_id
        people = (item.subject for item in record.items if isinstance(item, Demographics))
        return next((each for each in people if each.ref == patient_id), Patient(patient_id))

    def card(
        self,
        session: Session,
        model: Model,
        record: PatientRecord,
        earlier: Iterable[EarlierOrder],
        now: datetime,
    ) -> Card:
        """The card for a session.

        For a patient who has none, pass a new session with no patient.
        """
        patient, now = self.patient(record.message), now.astimezone(self.zone)
        catalogue, codebook = model.catalogue, Codebook(self.model_name, model.catalogue)
        intake = take_in(record.message, patient, session, catalogue, now, look_back=self.look_back)
        if intake.conflict:
            return conflict_card(self.model_name, codebook)
        known = with_results(session, catalogue, intake.change, now)
        standing = [
            replace(order, test=which_test(order.test, order.at, intake, known))
            for order in earlier
            if order.test in catalogue.test_index and not _is_cancelled(order, intake, codebook)
        ]
        awaited = {order.test for order in standing}.union(intake.change.pending)
        drafted = {which_test(test, now, intake, known) for test in self.drafted(codebook)}
        pending = awaited.difference(session.unavailable) | drafted
        after = observe(session, model, replace(intake.change, pending=tuple(pending)), now).session
        unseen = set(unplaced_orders(after, codebook, now))
        signed = {order.test for order in standing if order.signed}
        unsigned = unseen.intersection(order.test for order in standing) - signed
        under_way = drafted.union(
            order.test
            for order in standing
            if not (record.lists_orders and order.should_be_in_record(now))
        )
        about = Circumstances(
            record=record,
            skipped=intake.skipped,
            drafted=drafted | unsigned,
            unplaced=unseen - under_way,
            unconfirmed=(unseen & under_way) - drafted,
            zone=self.zone,
            console_url=self.console_url,
            session_id=session.id if session.patient.named else None,
        )
        advice = as_view(replace(after, updated_at=now), catalogue, None, now)
        card = advice_card(advice, self.call.context.patient_id, codebook, about)
        identifiers = () if about.session_id else patient.identifiers
        return replace(card, basis=basis_of(after), identifiers=identifiers)

    @cached_property
    def _drafts(self) -> list[fhir.GroupResource]:
        context = self.call.context
        try:
            fhir.require_modest_size(context.draft_orders)
            resources = (entry.resource for entry in fhir.entries_of(context.draft_orders))
            requests = (each for each in resources if fhir.resource_type(each) == "ServiceRequest")
            orders = [fhir.parse(fhir.GroupResource, each) for each in requests]
        except (Unusable, MessageError) as why:
            # An order that cannot be read may be the very test that would be proposed.
            raise Problem("invalid_message", f"context.draftOrders: {why}") from None
        return [
            order
            for order in orders
            if order.status not in _DROPPED
            and not order.do_not_perform
            and fhir.subject_of(order.subject, {}).ref in (None, context.patient_id)
        ]


def _is_cancelled(order: EarlierOrder, intake: Intake, codebook: Codebook) -> bool:
    """Whether this order was cancelled, or another order for its test was cancelled after it."""
    for group in intake.groups.groups:
        if group.is_order and group.status in ENDED:
            since = group.received_at is not None and group.received_at >= order.at
            # Some servers stamp a resource when it is read, so an old order can look newly ended.
            since &= group.ordered_at is None or group.ordered_at >= order.at - DRAFT_LASTS
            itself = f"ServiceRequest/{order.id}" in group.locator.names
            ordered = codebook.test_codes(order.test)[0]
            same_test = any(
                ordered in codebook.test_codes(t) for t in codebook.tests(group.codings)
            )
            if itself or (since and same_test):
                return True
    return False
