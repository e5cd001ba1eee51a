"""Takes a hospital message, in any format, into a session. Pure: no SQL, HTTP or clock."""

from workup_service.intake.intake import resolve_identity, results_in, take_in
from workup_service.intake.message import (
    Demographics,
    Item,
    Merge,
    Message,
    MessageError,
    ReportedGroup,
    ReportedResult,
    Skipped,
    code_name,
    off_scale,
    read_gender,
)
from workup_service.intake.orders import ENDED
from workup_service.intake.outcome import Intake, OrderUsed, Used
from workup_service.intake.times import (
    FHIR_TIME,
    HL7_TIME,
    completed_age,
    iso_date,
    read_birth_date,
    read_time,
)
