"""The answer to one CDS call: the session, with the record laid over it. No session changes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from workup.catalogue import Codebook, Unusable
from workup.model import Model
from workup_service.formats import fhir
from workup_service.formats.cds.cards import Card, advice_card
from workup_service.formats.cds.prefetch import PatientRecord
from workup_service.formats.cds.requests import HookCall
from workup_service.formats.views import as_recommendation
from workup_service.intake import Demographics, Message, MessageError, take_in
from workup_service.problems import Problem
from workup_service.sessions import Patient, Session, observe

_DROPPED = ("revoked", "entered-in-error")


@dataclass(frozen=True)
class Consultation:
    """One call to one model's service."""

    model_name: str
    call: HookCall
    zone: tzinfo

    def drafted(self, codebook: Codebook) -> set[str]:
        try:
            return {
                test
                for order in self._orders()
                for test in codebook.tests(fhir.codings(order.code))
            }
        except Unusable as why:
            # An order that cannot be read may be the very test that would be proposed.
            raise Problem("invalid_message", f"context.draftOrders: {why}") from None

    def patient(self, record: Message | None = None) -> Patient:
        """The patient in context, with the identifiers that the record gives."""
        patient_id, items = self.call.context.patient_id, record.items if record else ()
        with suppress(MessageError):
            items = (
                items or fhir.read_fhir((self.call.prefetch or {}).get("patient"), self.zone).items
            )
        people = (item.subject for item in items if isinstance(item, Demographics))
        return next((each for each in people if each.ref == patient_id), Patient(patient_id))

    def session_among(self, sessions: Iterable[Session], patient: Patient) -> Session | None:
        """The patient's most recently changed session of this model."""
        ours = (each for each in sessions if each.model == self.model_name)
        theirs = (each for each in ours if each.patient.same_as(patient))
        return max(theirs, key=lambda session: session.updated_at, default=None)

    def card(
        self,
        session: Session,
        model: Model,
        record: PatientRecord,
        accepted: set[str],
        now: datetime,
    ) -> Card:
        """`accepted` holds the tests that the clinician lately accepted from other cards."""
        patient, now = self.patient(record.message), now.astimezone(self.zone)
        codebook = Codebook(self.model_name, model.catalogue)
        intake = take_in(record.message, patient, session, model.catalogue, now, whole_chart=True)
        change = intake.change
        drafted = self.drafted(codebook) | accepted.difference(session.unavailable)
        ordered = set(change.pending).difference(session.unavailable) | drafted
        change = replace(
            change,
            # That a test once failed does not mean that it cannot be had now.
            results={name: r for name, r in change.results.items() if r.value is not None},
            # Nor does an old cancellation end the wait for today's order.
            not_pending=(),
            pending=tuple(ordered.intersection(model.catalogue.test_index)),
        )
        return advice_card(
            as_recommendation(observe(session, model, change, now).session, model.catalogue),
            Patient(patient.ref),
            codebook,
            drafted=drafted,
            skipped=intake.skipped,
            complete=record.complete,
        )

    def _orders(self) -> Iterator[fhir.ServiceRequest]:
        context = self.call.context
        for entry in fhir.entries_of(context.draft_orders):
            if fhir.resource_type(entry.resource) == "ServiceRequest":
                order = fhir.parse(fhir.ServiceRequest, entry.resource)
                theirs = fhir.subject_of(order.subject, {}).ref in (None, context.patient_id)
                if theirs and order.status not in _DROPPED and not order.do_not_perform:
                    yield order
