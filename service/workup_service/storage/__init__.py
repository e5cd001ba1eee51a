"""The database. All SQL is here."""

from workup_service.storage.database import Database
from workup_service.storage.in_service import KeysInService, announce_change, stored_model
from workup_service.storage.listing import QueryTime, SessionFilter, find_sessions
from workup_service.storage.privacy import (
    PATIENT_LOGS,
    erase_patient,
    erase_sessions,
    held_keys,
    is_held,
    lift_hold,
    logged_rows,
    patient_sessions,
    place_hold,
    related_sessions,
    require_no_hold,
)
from workup_service.storage.selection import SessionSelection
from workup_service.storage.store import Store, open_store
from workup_service.storage.sweeps import batches, close_if_open, close_withdrawn, sweep
from workup_service.storage.tables import (
    api_keys,
    audit,
    cds_calls,
    cds_cards,
    cds_feedback,
    deployments,
    events,
    jwt_ids,
    legal_holds,
    metadata,
    model_names,
    model_versions,
    replies,
    session_patients,
    sessions,
)
from workup_service.storage.transaction import SESSION_ID, Transaction, load_event, load_session
