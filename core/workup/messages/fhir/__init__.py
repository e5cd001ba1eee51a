"""Reads FHIR R4 results, orders and patients."""

from workup.messages.fhir.bundles import entries_of, require_modest_size
from workup.messages.fhir.reader import deletions_in, kind_of_specimen, read_fhir, retraction_of
from workup.messages.fhir.references import FHIR_ID, codings, id_in, subject_of
from workup.messages.fhir.shapes import (
    Bundle,
    GroupResource,
    Issue,
    OperationOutcome,
    parse,
    resource_type,
)
