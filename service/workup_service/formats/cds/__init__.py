"""CDS Hooks: reading a call, and answering with cards."""

from workup_service.formats.cds.cards import (
    MOST_WORK_UPS,
    Card,
    failure_card,
    several_work_ups_card,
)
from workup_service.formats.cds.consultation import Consultation
from workup_service.formats.cds.discovery import model_names, services
from workup_service.formats.cds.log import (
    DRAFT_LASTS,
    CallPage,
    FeedbackPage,
    call_entry,
    digest_of_cards,
    earlier_orders,
    feedback_entry,
)
from workup_service.formats.cds.prefetch import (
    AccessExpired,
    FetchFailed,
    OutOfTime,
    PatientRecord,
    PrefetchMissing,
    RecordReader,
    Refused,
    templates,
)
from workup_service.formats.cds.requests import FeedbackList, HookCall
