"""The database. All SQL is here."""

from sqlalchemy import Connection

from workup_service.storage.access import (
    delete_sign_in,
    extend_sign_in,
    find_sign_in,
    insert_key,
    insert_sign_in,
    list_keys,
    mark_revoked,
)
from workup_service.storage.logs import (
    AuditFilter,
    AuditPage,
    LogQuery,
    audit_page,
    call_page,
    feedback_page,
    find_card,
    log_call,
    log_feedback,
    logged_calls,
    recent_entries,
    spend_token,
)
from workup_service.storage.privacy import (
    Scrubber,
    closed_before,
    count_rows,
    days_ago,
    delete_rows,
    erase_patient,
    erase_sessions,
    erased_since_purge,
    expired_rows,
    is_held,
    lift_hold,
    link_patient,
    logged_rows,
    patient_sessions,
    place_hold,
    related_sessions,
    require_no_hold,
    unclosed_before,
)
from workup_service.storage.sessions import (
    QueryTime,
    SessionFilter,
    SessionSelection,
    WorklistFilter,
    close_if_open,
    close_withdrawn,
    find_sessions,
    for_each_session,
    histories,
    models_used,
    worklist_page,
)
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
from workup_service.storage.work import (
    SESSION_ID,
    Conflict,
    KeysInService,
    Readiness,
    Store,
    Transaction,
    load_event,
    load_session,
    open_store,
    stored_model,
)
