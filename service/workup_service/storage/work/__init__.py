"""Units of work: running one, committing it, and running it again after a conflict."""

from workup_service.storage.work.in_service import KeysInService, stored_model
from workup_service.storage.work.merges import load_merge
from workup_service.storage.work.readiness import Readiness
from workup_service.storage.work.store import Store, open_store
from workup_service.storage.work.transaction import (
    SESSION_ID,
    Transaction,
    load_event,
    load_session,
)
from workup_service.storage.work.writes import Conflict
