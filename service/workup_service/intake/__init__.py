"""Takes a hospital message, in any format, into a session. Pure: no SQL, HTTP or clock."""

from workup_service.intake.changes import as_patient, as_subject, change_for, patient_of, zone_of
from workup_service.intake.intake import Intake, Used
from workup_service.intake.message import (
    GENDER,
    UCUM,
    Message,
    MessageError,
    Person,
    ReportedResult,
    Skipped,
    Subject,
    is_uri,
    off_scale,
)
from workup_service.intake.times import FHIR_TIME, HL7_TIME, read_birth_date, read_time
