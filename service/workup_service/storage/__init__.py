"""The database. All SQL is here."""

from sqlalchemy import Connection

from workup_service.storage.audit_trail import AuditFilter, AuditPage, audit_page
from workup_service.storage.cds_log import (
    LogQuery,
    call_page,
    feedback_page,
    log_call,
    log_feedback,
    logged_calls,
    recent_entries,
    spend_token,
)
from workup_service.storage.in_service import KeysInService, stored_model
from workup_service.storage.keys import insert_key, list_keys, mark_revoked
from workup_service.storage.listing import QueryTime, SessionFilter, find_sessions
from workup_service.storage.privacy import (
    erase_patient,
    erase_sessions,
    is_held,
    lift_hold,
    link_patient,
    logged_rows,
    patient_sessions,
    place_hold,
    related_sessions,
    require_no_hold,
)
from workup_service.storage.readiness import Readiness
from workup_service.storage.retention import (
    closed_before,
    count_rows,
    days_ago,
    delete_rows,
    erased_since_purge,
    expired_rows,
    unclosed_before,
)
from workup_service.storage.scrubbing import Scrubber
from workup_service.storage.selection import SessionSelection, models_used
from workup_service.storage.sign_ins import (
    delete_sign_in,
    extend_sign_in,
    find_sign_in,
    insert_sign_in,
)
from workup_service.storage.store import Store, open_store
from workup_service.storage.stored_models import (
    Release,
    is_withdrawn,
    mark_rolled_back,
    mark_withdrawn,
    put_in_service,
    releases,
    require_release,
    store_version,
    stored_names,
    update_name,
)
from workup_service.storage.sweeps import (
    close_if_open,
    close_withdrawn,
    for_each_session,
    histories,
)
from workup_service.storage.transaction import SESSION_ID, Transaction, load_event, load_session
from workup_service.storage.worklist import WorklistFilter, worklist_page
from workup_service.storage.writes import Conflict
