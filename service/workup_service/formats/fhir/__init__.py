"""FHIR R4: reading results and patients, and writing advice."""

from workup_service.formats.fhir.reader import (
    codings,
    entries_of,
    parse,
    read_fhir,
    resource_type,
    subject_of,
)
from workup_service.formats.fhir.shapes import Bundle, OperationOutcome, ServiceRequest
from workup_service.formats.fhir.writer import (
    Json,
    advice_bundle,
    is_uri,
    service_request,
    without_blanks,
)
