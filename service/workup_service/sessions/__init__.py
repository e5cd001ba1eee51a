"""The rules of one patient's work-up. Pure: no SQL, HTTP or clock."""

from workup_service.sessions.attention import (
    WAITING,
    awaits_result,
    needs_decision,
    search_text,
    searchable,
    urgency,
)
from workup_service.sessions.charges import Charge
from workup_service.sessions.groups import GroupStatus, Locator, OrderNumber, ResultGroup, overlap
from workup_service.sessions.identity import NO_ORDER_CODES, IdentityConflict, PatientStatus
from workup_service.sessions.ledger import Ledger, ResultVersion
from workup_service.sessions.patients import Identifier, Patient, any_of, identifier_type, ref_key
from workup_service.sessions.results import (
    DIRECT,
    FAR_AHEAD,
    Change,
    Original,
    Result,
    as_result,
    read_result,
    standing_result,
    unknown_not_blank,
)
from workup_service.sessions.session import (
    CloseReason,
    Closing,
    Event,
    Session,
    Status,
    Step,
    unobtained,
)
from workup_service.sessions.steps import begin, carry_over, close, confirm, observe
from workup_service.sessions.terms import Terms, terms_of
