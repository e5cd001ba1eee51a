"""The stored CDS calls, cards and feedback, and the client tokens that have been used."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, Table, select

from workup.messages import ref_key
from workup_service.storage.sessions import QueryTime
from workup_service.storage.tables import cds_calls, cds_cards, cds_feedback, jwt_ids
from workup_service.storage.work import Store, Transaction

_CALLS_AT_ONCE = 200

Document = dict[str, Any]
# The entries of one page, and the cursor of the next.
LogPage = tuple[list[Document], str | None]


class LogQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: QueryTime | None = None
    limit: int = Field(default=200, ge=1, le=1000)
    cursor: str | None = Field(
        default=None, pattern=r"^[0-9]{1,18}(_[0-9a-f]+)?$", description="From the page before."
    )


def log_call(
    tx: Transaction, session_id: str | None, call: Document, cards: Mapping[str, Document]
) -> None:
    """Store a call. `cards` maps each card's uuid to the details needed to read its feedback."""
    # Ids in time order are the cursor of the export.
    call_id = f"{tx.now.timestamp() * 1e6:017.0f}_{secrets.token_hex(8)}"
    owner = {"tenant": tx.caller.tenant, "patient_key": ref_key(call["patient_ref"])}
    row = owner | {"at": tx.now, "session_id": session_id}
    service = {name: call[name] for name in ("model", "model_version", "hook", "hook_instance")}
    tx.insert(
        cds_calls, row | service | {"id": call_id, "caller": tx.caller.name, "document": call}
    )
    for card_id, card in cards.items():
        tx.insert(cds_cards, row | {"id": card_id, "call_id": call_id, "document": card})


def find_card(tx: Transaction, card_id: str) -> Document | None:
    wanted = (cds_cards.c.id == card_id, cds_cards.c.tenant == tx.caller.tenant)
    return tx.read(select(cds_cards.c.document).where(*wanted)).scalar()


def log_feedback(
    tx: Transaction, model: str, card_id: str, digest: str, entry: Callable[[Document], Document]
) -> bool:
    """Store feedback once for each `digest`. False if the model gave the tenant no such card."""
    wanted = (cds_cards.c.id == card_id, cds_cards.c.tenant == tx.caller.tenant)
    # Lock the card, or a concurrent erasure of the patient could miss this feedback.
    card = tx.sql.execute(select(cds_cards).where(*wanted).with_for_update()).one_or_none()
    if card is None or card.document["model"] != model:
        return False
    if card.session_id is not None:
        tx.touched[card.session_id] = card.document["model_version"]
    same = (cds_feedback.c.card_id == card.id, cds_feedback.c.digest == digest)
    if tx.read(select(cds_feedback.c.id).where(*same)).scalar() is None:
        owner = {name: getattr(card, name) for name in ("tenant", "patient_key", "session_id")}
        row = {"at": tx.now, "card_id": card.id, "digest": digest}
        tx.insert(cds_feedback, owner | row | {"document": entry(card.document)})
    return True


def recent_entries(
    tx: Transaction, patient_ref: str, period: timedelta
) -> tuple[list[tuple[datetime, Document]], list[tuple[datetime, Document]]]:
    """A patient's recent feedback and order-sign calls, as (time, entry), oldest first."""

    def entries(table: Table, *conditions: ColumnElement[bool]) -> list[tuple[datetime, Document]]:
        theirs = (table.c.patient_key == ref_key(patient_ref), table.c.tenant == tx.caller.tenant)
        query = select(table.c.at, table.c.document).where(*theirs, table.c.at > tx.now - period)
        rows = tx.read(query.where(*conditions).order_by(table.c.id))
        return [(row.at, row.document) for row in rows]

    return entries(cds_feedback), entries(cds_calls, cds_calls.c.hook == "order-sign")


def logged_calls(store: Store) -> Iterator[tuple[str, Document]]:
    """The id and entry of every call, of every tenant."""
    columns, last = cds_calls.c, ""
    page = select(columns.id, columns.document).order_by(columns.id).limit(_CALLS_AT_ONCE)
    while True:
        with store.reading() as connection:
            rows = connection.execute(page.where(columns.id > last)).all()
        if not rows:
            return
        yield from ((row.id, row.document) for row in rows)
        last = rows[-1].id


def call_page(connection: Connection, tenant: str, query: LogQuery) -> LogPage:
    return _page(connection, cds_calls, tenant, query, query.cursor)


def feedback_page(connection: Connection, tenant: str, query: LogQuery) -> LogPage:
    after = query.cursor and int(query.cursor.partition("_")[0])
    return _page(connection, cds_feedback, tenant, query, after)


def spend_token(tx: Transaction, digest: str, expires_at: datetime, grace: timedelta) -> bool:
    """Record a token's use until `grace` after it expires. False if any worker saw it before."""
    if tx.read(select(jwt_ids.c.digest).where(jwt_ids.c.digest == digest)).scalar():
        return False
    tx.write(jwt_ids.delete().where(jwt_ids.c.expires_at < tx.now - grace))
    tx.insert(jwt_ids, {"digest": digest, "expires_at": expires_at})
    return True


def _page(
    connection: Connection, table: Table, tenant: str, query: LogQuery, after: int | str | None
) -> LogPage:
    wanted = select(table).where(table.c.tenant == tenant)
    if query.since is not None:
        wanted = wanted.where(table.c.at >= query.since)
    if after is not None:
        wanted = wanted.where(table.c.id > after)
    rows = connection.execute(wanted.order_by(table.c.id).limit(query.limit + 1)).all()
    page = rows[: query.limit]
    entries = [row.document | {"at": row.at, "session_id": row.session_id} for row in page]
    return entries, str(page[-1].id) if len(rows) > len(page) else None
