"""FHIR R4: reading results, orders and patients, and writing advice."""

from workup_service.formats.fhir.bundles import entries_of, require_modest_size
from workup_service.formats.fhir.reader import read_fhir
from workup_service.formats.fhir.references import codings, subject_of
from workup_service.formats.fhir.shapes import (
    Bundle,
    GroupResource,
    Issue,
    OperationOutcome,
    parse,
    resource_type,
)
from workup_service.formats.fhir.writer import (
    Json,
    advice_bundle,
    is_uri,
    service_request,
    without_blanks,
)
