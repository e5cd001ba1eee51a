"""The rules of one patient's work-up. Pure: no SQL, HTTP or clock."""

from workup_service.sessions.attention import (
    ANSWERED,
    RED_FLAG,
    WAITING,
    awaits_result,
    needs_acknowledgement,
    needs_decision,
    orders_to_cancel,
    round_of,
    search_text,
    searchable,
    urgency,
    waiting_since,
)
from workup_service.sessions.charges import Charge
from workup_service.sessions.clock import window_of
from workup_service.sessions.effects import Effect, ResultChange, Value
from workup_service.sessions.filings import Filing
from workup_service.sessions.identity import NO_ORDER_CODES, IdentityConflict, PatientStatus
from workup_service.sessions.ledger import Ledger, ResultVersion
from workup_service.sessions.record import as_worked_up, with_results
from workup_service.sessions.results import (
    FAR_AHEAD,
    Change,
    as_result,
    read_result,
    unknown_not_blank,
)
from workup_service.sessions.session import (
    Acknowledgement,
    CloseReason,
    Closing,
    Event,
    Session,
    Status,
    Step,
    unobtained,
)
from workup_service.sessions.steps import (
    acknowledge,
    begin,
    carry_over,
    close,
    confirm,
    expire,
    observe,
)
from workup_service.sessions.terms import Terms, terms_of
