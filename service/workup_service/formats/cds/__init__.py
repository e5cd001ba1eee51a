"""CDS Hooks: reading a call, and answering with cards."""

from workup_service.formats.cds.cards import Card, failure_card
from workup_service.formats.cds.consultation import Consultation
from workup_service.formats.cds.log import (
    DRAFT_LASTS,
    CallPage,
    FeedbackPage,
    accepted_tests,
    call_entry,
    feedback_entry,
)
from workup_service.formats.cds.prefetch import FetchFailed, PatientRecord, gather, templates
from workup_service.formats.cds.requests import FeedbackList, Hook, HookCall
