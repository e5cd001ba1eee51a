"""Export, erasure, legal holds and retention of patients' records."""

from workup_service.storage.privacy.merges import erase_expired_merges, expired_merges
from workup_service.storage.privacy.patients import (
    as_stored,
    erase_patient,
    erase_sessions,
    is_held,
    lift_hold,
    link_patient,
    logged_rows,
    patient_merges,
    patient_sessions,
    place_hold,
    related_sessions,
    require_no_hold,
)
from workup_service.storage.privacy.retention import (
    closed_before,
    count_rows,
    days_ago,
    delete_rows,
    erased_since_purge,
    expired_rows,
    unclosed_before,
)
from workup_service.storage.privacy.scrubbing import Scrubber
