"""API keys. Only a hash is stored; a key is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
from dataclasses import replace

from workup.errors import SettingsError
from workup_service.callers import TENANT_NAME, Role
from workup_service.storage import Transaction, insert_key, list_keys, mark_revoked


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def create_key(tx: Transaction, name: str, role: Role) -> tuple[str, str]:
    """The id and the secret of a new key for the caller's tenant."""
    key_id = secrets.token_hex(6)
    key = f"wk_{key_id}_{secrets.token_urlsafe(32)}"
    tx.announce_change()
    _store_key(tx, key_id, key, name, role)
    return key_id, key


def adopt_key(tx: Transaction, key: str) -> None:
    """Store the bootstrap key as an admin key. Once revoked, it stays revoked."""
    tx.announce_change()
    if all(stored.digest != digest(key) for stored in list_keys(tx)):
        _store_key(tx, secrets.token_hex(6), key, "bootstrap", "admin")


def revoke_key(tx: Transaction, which: str) -> str:
    """Revoke by id, by name or by the key itself, and return the id."""
    tx.announce_change()
    keys = list_keys(tx)
    named = [key for key in keys if key.id == which or key.digest == digest(which)] or [
        key for key in keys if key.name == which and key.revoked_at is None
    ]
    if len(named) != 1:
        count = "Several keys have that name" if named else "No live key has that id or name"
        raise SettingsError(f"{count}. 'workup keys list' shows the ids.")
    [key] = named
    if key.revoked_at is None:
        mark_revoked(tx, key.id)
        # Audit the revocation under the key's own tenant, where its creation was audited.
        tx.caller = replace(tx.caller, tenant=key.tenant)
        tx.audit("revoke_key", subject=f"key:{key.id}")
    return str(key.id)


def _store_key(tx: Transaction, key_id: str, key: str, name: str, role: Role) -> None:
    if not TENANT_NAME.fullmatch(tx.caller.tenant):
        raise SettingsError("A tenant's name is 1 to 64 letters, digits, '.', '_' or '-'.")
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise SettingsError("A key's name is 1 to 100 printable characters.")
    insert_key(tx, id=key_id, digest=digest(key), name=name, role=role)
    tx.audit("create_key", subject=f"key:{key_id}")
