"""Reads FHIR R4 results, orders and patients."""

from workup.messages.fhir.bundles import entries_of, require_modest_size
from workup.messages.fhir.reader import read_fhir
from workup.messages.fhir.references import FHIR_ID, codings, subject_of
from workup.messages.fhir.shapes import (
    Bundle,
    GroupResource,
    Issue,
    OperationOutcome,
    parse,
    resource_type,
)
