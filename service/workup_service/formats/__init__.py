"""What goes in and out as JSON, FHIR, HL7 v2 and CDS Hooks. Pure: no SQL, HTTP or clock."""

from workup_service.formats.example_requests import examples
from workup_service.formats.fhir import advice_bundle
from workup_service.formats.hl7 import Verdict, acknowledge, refusal, verdict_on
from workup_service.formats.note import NOTE_TYPE, Note, note_of
from workup_service.formats.orders import draft_order, is_bedside, orders_to_place
from workup_service.formats.result_views import ResultView, listed_results
from workup_service.formats.views import (
    EventView,
    Recommendation,
    ReportedValue,
    SessionView,
    as_recommendation,
    as_view,
    event_view,
)
