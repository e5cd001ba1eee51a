"""The rows of the console's sign-ins. Each is found by the hash of its token."""

from datetime import datetime

from sqlalchemy import select

from workup_service.storage.tables import sign_ins
from workup_service.storage.work import Transaction


def insert_sign_in(tx: Transaction, digest: str, sealed: bytes, expires_at: datetime) -> None:
    tx.write(sign_ins.delete().where(sign_ins.c.expires_at <= tx.now))
    tx.insert(sign_ins, {"digest": digest, "sealed": sealed, "expires_at": expires_at})


def find_sign_in(tx: Transaction, digest: str) -> bytes | None:
    live = (sign_ins.c.digest == digest, sign_ins.c.expires_at > tx.now)
    return tx.read(select(sign_ins.c.sealed).where(*live)).scalar()


def extend_sign_in(tx: Transaction, digest: str, expires_at: datetime) -> None:
    tx.write(sign_ins.update().where(sign_ins.c.digest == digest).values(expires_at=expires_at))


def delete_sign_in(tx: Transaction, digest: str) -> None:
    tx.write(sign_ins.delete().where(sign_ins.c.digest == digest))
