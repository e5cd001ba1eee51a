"""Takes a hospital message, in any format, into a session. Pure: no SQL, HTTP or clock."""

from workup_service.intake.intake import Intake, Used, take_in
from workup_service.intake.message import (
    Demographics,
    Message,
    MessageError,
    ReportedResult,
    Skipped,
    off_scale,
    read_gender,
)
from workup_service.intake.times import (
    FHIR_TIME,
    HL7_TIME,
    completed_age,
    read_birth_date,
    read_time,
)
