"""Takes a hospital message, in any format, into a session. Pure: no SQL, HTTP or clock."""

from workup_service.intake.changes import as_patient, as_subject, change_for, patient_of, zone_of
from workup_service.intake.codebook import Codebook, is_uri
from workup_service.intake.intake import Intake, Used
from workup_service.intake.message import (
    GENDER,
    LOINC,
    SNOMED,
    UCUM,
    Absent,
    Amount,
    Coding,
    Message,
    MessageError,
    Part,
    Person,
    Report,
    Skipped,
    Status,
    Subject,
    Term,
    Unusable,
    Value,
    off_scale,
)
from workup_service.intake.times import FHIR_TIME, HL7_TIME, read_birth_date, read_time
