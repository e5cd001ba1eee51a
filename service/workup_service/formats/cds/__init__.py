"""CDS Hooks: reading a call, and answering with cards."""

from workup_service.formats.cds.access import PREFIX, ClientTokens, Cors, authenticate
from workup_service.formats.cds.advice import Question
from workup_service.formats.cds.cards import Card, failure_card
from workup_service.formats.cds.log import (
    CallPage,
    FeedbackPage,
    LogQuery,
    call_page,
    feedback_page,
    log_call,
    log_feedback,
)
from workup_service.formats.cds.prefetch import FetchFailed, FhirServer, Record, gather, templates
from workup_service.formats.cds.requests import FeedbackList, Hook, HookCall
