"""The rows of API keys."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, select

from workup_service.storage.tables import api_keys
from workup_service.storage.work import Transaction


def list_keys(tx: Transaction) -> Sequence[Row[Any]]:
    return tx.read(select(api_keys).order_by(api_keys.c.created_at)).all()


def insert_key(tx: Transaction, **row: str) -> None:
    tx.insert(api_keys, row | {"tenant": tx.caller.tenant, "created_at": tx.now})


def mark_revoked(tx: Transaction, key_id: str) -> None:
    tx.sql.execute(api_keys.update().where(api_keys.c.id == key_id).values(revoked_at=tx.now))
