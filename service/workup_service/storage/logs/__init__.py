"""The audit trail, and the log of CDS Hooks calls."""

from workup_service.storage.logs.audit_trail import AuditFilter, AuditPage, audit_page
from workup_service.storage.logs.cds_log import (
    LogQuery,
    call_page,
    feedback_page,
    find_card,
    log_call,
    log_feedback,
    logged_calls,
    recent_entries,
    spend_token,
)
