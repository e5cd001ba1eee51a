"""API keys and sign-ins."""

from workup_service.storage.access.keys import insert_key, list_keys, mark_revoked
from workup_service.storage.access.sign_ins import (
    delete_sign_in,
    extend_sign_in,
    find_sign_in,
    insert_sign_in,
)
