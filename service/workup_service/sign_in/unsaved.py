"""The key with which a browser tab encrypts unsaved values when its sign-in ends.

Only the same person gets the same key again, and in a chart only for the same patient. So the next
user of a shared computer cannot read those values, which never reach the service.
"""

import json
import secrets
from datetime import timedelta

from workup_service.operations import digest
from workup_service.storage import Transaction, extend_sign_in, find_sign_in, insert_sign_in
from workup_service.web import Chart

# Twice the longest sign-in, so that the key outlasts it.
_KEPT_FOR = timedelta(hours=24)


def key_for_unsaved_values(tx: Transaction, chart: Chart | None) -> bytes:
    owner = digest(json.dumps([tx.caller.tenant, tx.caller.name, chart and chart.patient.ref]))
    if key := find_sign_in(tx, owner):
        extend_sign_in(tx, owner, tx.now + _KEPT_FOR)
    else:
        key = secrets.token_bytes(32)
        insert_sign_in(tx, owner, key, tx.now + _KEPT_FOR)
    return key
