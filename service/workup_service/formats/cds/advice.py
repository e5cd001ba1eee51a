"""The answer to one CDS call: the session, with the record laid over it. No session changes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo

from workup.catalogue import Codebook, Unusable
from workup.model import Model
from workup_service.formats import fhir
from workup_service.formats.cds.cards import Card, advice_card
from workup_service.formats.cds.log import lately_accepted
from workup_service.formats.cds.prefetch import Record
from workup_service.formats.cds.requests import HookCall
from workup_service.formats.fhir import (
    codings,
    entries_of,
    parse,
    read_fhir,
    resource_type,
    subject_of,
)
from workup_service.intake import (
    Message,
    MessageError,
    Person,
    Subject,
    as_patient,
    as_subject,
    change_for,
)
from workup_service.problems import Problem
from workup_service.sessions import Change, Patient, Session, begin, observe
from workup_service.storage import Transaction
from workup_service.web import recommendation_view

_DROPPED = ("revoked", "entered-in-error")


@dataclass(frozen=True)
class Question:
    """One call to one model's service."""

    model_name: str
    call: HookCall
    zone: tzinfo

    def codebook_if_concerned(self, tx: Transaction, current: Model) -> Codebook | None:
        """None unless someone is working this patient up: opening a chart raises no card."""
        if self.call.context.user_id.startswith(("Patient/", "RelatedPerson/")):
            return None
        if session := self.session(tx, self.patient()):
            return Codebook(self.model_name, tx.model(session.version).catalogue)
        codebook = Codebook(self.model_name, current.catalogue)
        in_service = self.model_name in tx.in_service.serving
        return codebook if in_service and self.drafted(codebook) else None

    def drafted(self, codebook: Codebook) -> set[str]:
        try:
            return {
                test for order in self._orders() for test in codebook.tests(codings(order.code))
            }
        except Unusable as why:
            # An order that cannot be read may be the very test that would be proposed.
            raise Problem("invalid_message", f"context.draftOrders: {why}") from None

    def patient(self, record: Message | None = None) -> Subject:
        """The patient in context, with the identifiers that the record gives."""
        patient_id, items = self.call.context.patient_id, record.items if record else ()
        with suppress(MessageError):
            items = items or read_fhir((self.call.prefetch or {}).get("patient"), self.zone).items
        people = (item.subject for item in items if isinstance(item, Person))
        return next((each for each in people if each.id == patient_id), Subject(patient_id))

    def session(self, tx: Transaction, patient: Subject) -> Session | None:
        """The patient's most recently changed unclosed session of this model."""
        theirs = [
            session
            for session in tx.open_sessions(as_patient(patient))
            if session.model == self.model_name and as_subject(session.patient).same_as(patient)
        ]
        chosen = max(theirs, key=lambda session: session.updated_at, default=None)
        tx.touched = {chosen.id: chosen.version} if chosen else {}
        return chosen

    def card(self, tx: Transaction, session: Session | None, record: Record) -> Card:
        patient = self.patient(record.message)
        session = session or self._blank(tx)
        model = tx.model(session.version)
        codebook = Codebook(self.model_name, model.catalogue)
        now = tx.now.astimezone(self.zone)
        change, intake = change_for(record.message, patient, session, model, now, whole_chart=True)
        accepted = lately_accepted(tx, self.model_name, self.call.context.patient_id)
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
            recommendation_view(observe(session, model, change, tx.now).session, tx),
            Patient(patient.id),
            codebook,
            drafted=drafted,
            skipped=intake.skipped,
            complete=record.complete,
        )

    def _blank(self, tx: Transaction) -> Session:
        name, model = tx.served(self.model_name)
        return begin(model, name, Change(), now=tx.now, tenant=tx.caller.tenant).session

    def _orders(self) -> Iterator[fhir.ServiceRequest]:
        context = self.call.context
        for entry in entries_of(context.draft_orders):
            if resource_type(entry.resource) == "ServiceRequest":
                order = parse(fhir.ServiceRequest, entry.resource)
                theirs = subject_of(order.subject, {}).id in (None, context.patient_id)
                if theirs and order.status not in _DROPPED and not order.do_not_perform:
                    yield order
