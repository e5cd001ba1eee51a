"""Pages of the ward's board: the most urgent sessions first, and among those the newest."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, select, tuple_

from workup_service.field_types import Name
from workup_service.sessions import WAITING, Session, Status, searchable
from workup_service.storage.tables import sessions
from workup_service.storage.work import SESSION_ID, Transaction, load_session


class WorklistFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    search: Name | None = Field(default=None, description="Parts of a reference or an identifier.")
    status: Status | Literal["awaiting_result", "needs_decision"] | None = None
    model: Name | None = None
    limit: int = Field(default=50, ge=1, le=200)
    cursor: str | None = Field(default=None, pattern=rf"^[0-9]_{SESSION_ID.pattern}$")


def worklist_page(tx: Transaction, wanted: WorklistFilter) -> tuple[list[Session], str | None]:
    """One page, and the cursor of the next. Ids are in order of time, so they serve as the time."""
    tx.catch_up()
    columns = sessions.c
    query = select(columns.urgency, columns.id, columns.state).where(
        columns.tenant == tx.caller.tenant, *_conditions(wanted)
    )
    order = (columns.urgency.desc(), columns.id.desc())
    rows = tx.read(query.order_by(*order).limit(wanted.limit + 1)).all()
    page = [load_session(row.state) for row in rows[: wanted.limit]]
    return page, f"{rows[-2].urgency}_{rows[-2].id}" if len(rows) > len(page) else None


def _conditions(wanted: WorklistFilter) -> list[ColumnElement[bool]]:
    columns = sessions.c
    words = searchable(wanted.search or "").split()
    conditions = [columns.search_text.contains(word, autoescape=True) for word in words]
    conditions.append(columns.shadow.is_(False))
    if wanted.status in ("awaiting_result", "needs_decision"):
        # The bound on urgency lets the index skip every closed session.
        conditions += [columns.urgency >= WAITING, columns[wanted.status].is_(True)]
    elif wanted.status is not None:
        conditions.append(columns.status == wanted.status)
    if wanted.model is not None:
        conditions.append(columns.model == wanted.model)
    if wanted.cursor is not None:
        urgency, _, last_id = wanted.cursor.partition("_")
        conditions.append(tuple_(columns.urgency, columns.id) < (int(urgency), last_id))
    return conditions
