"""Pages of the ward's board: red flags, then waiting patients, then the other sessions."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, func, select

from workup_service.field_types import Name
from workup_service.sessions import ANSWERED, RED_FLAG, WAITING, Session, Status, searchable
from workup_service.storage.tables import merges, sessions
from workup_service.storage.work import Transaction, load_merge, load_session

_COLUMNS = sessions.c
Conditions = list[ColumnElement[bool]]


class WorklistFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    search: Name | None = Field(default=None, description="Parts of a reference or a number.")
    patient: Name | None = Field(
        default=None, description="Only the open sessions with this whole reference or number."
    )
    status: Status | Literal["awaiting_result", "needs_decision"] | None = None
    model: Name | None = None
    order: Literal["longest_wait", "newest"] = "longest_wait"
    limit: int = Field(default=50, ge=1, le=200)
    offset: int = Field(default=0, ge=0, le=1_000_000)


@dataclass(frozen=True)
class WorklistPage:
    sessions: list[Session]
    more: bool
    total: int  # of the open sessions that match, or of the closed ones if those were asked for
    red_flags_elsewhere: int  # unacknowledged, and on another page or filtered out


def worklist_page(tx: Transaction, wanted: WorklistFilter) -> WorklistPage:
    tx.catch_up()
    board = [_COLUMNS.tenant == tx.caller.tenant, _COLUMNS.shadow.is_(False)]
    matching = [*board, *_conditions(tx, wanted)]

    def count(*conditions: ColumnElement[bool]) -> int:
        return int(tx.read(select(func.count()).where(*conditions)).scalar_one())

    # Waiting sessions get their own query, so that sorting by wait never sorts the closed ones.
    waiting, rest = _COLUMNS.urgency >= WAITING, _COLUMNS.urgency < WAITING
    by_wait = [_COLUMNS.waiting_since] if wanted.order == "longest_wait" else []
    query = select(_COLUMNS.urgency, _COLUMNS.state).where(*matching)
    # Ids are in order of time.
    first = query.where(waiting).order_by(_COLUMNS.urgency.desc(), *by_wait, _COLUMNS.id.desc())
    rows = list(tx.read(first.offset(wanted.offset).limit(wanted.limit + 1)))
    if len(rows) <= wanted.limit:
        passed = 0 if rows else max(wanted.offset - count(*matching, waiting), 0)
        then = query.where(rest).order_by(_COLUMNS.urgency.desc(), _COLUMNS.id.desc())
        rows += tx.read(then.offset(passed).limit(wanted.limit + 1 - len(rows)))
    page = rows[: wanted.limit]
    still_open = [] if wanted.status == "closed" else [_COLUMNS.urgency >= ANSWERED]
    flags_shown = sum(row.urgency == RED_FLAG for row in page)
    return WorklistPage(
        sessions=[load_session(row.state) for row in page],
        more=len(rows) > len(page),
        total=count(*matching, *still_open),
        red_flags_elsewhere=max(count(*board, _COLUMNS.urgency == RED_FLAG) - flags_shown, 0),
    )


def _merged_from(tx: Transaction, number: str) -> ColumnElement[bool]:
    """Selects the sessions of patients whose number before a merge was exactly `number`."""
    quoted = json.dumps(number, ensure_ascii=False)
    query = select(merges.c.document).where(
        merges.c.tenant == tx.caller.tenant, merges.c.document.icontains(quoted, autoescape=True)
    )
    priors = (load_merge(document).prior for document in tx.read(query).scalars().all())
    wanted = searchable(number)
    theirs = [p for p in priors if any(searchable(each.value) == wanted for each in p.identifiers)]
    return _COLUMNS.id.in_([each.id for each in tx.all_sessions(*theirs)] if theirs else [])


def _conditions(tx: Transaction, wanted: WorklistFilter) -> Conditions:
    conditions: Conditions = [
        _COLUMNS.search_text.contains(searchable(word), autoescape=True) | _merged_from(tx, word)
        for word in (wanted.search or "").split()
    ]
    if wanted.patient is not None:
        lines = "\n" + _COLUMNS.search_text + "\n"
        whole = lines.contains(f"\n{searchable(wanted.patient)}\n", autoescape=True)
        whole |= _merged_from(tx, wanted.patient)
        conditions += [whole, _COLUMNS.urgency >= ANSWERED, _COLUMNS.status != "closed"]
    if wanted.status in ("awaiting_result", "needs_decision"):
        # The bound on urgency lets the index skip the closed sessions.
        conditions += [_COLUMNS.urgency >= WAITING, _COLUMNS[wanted.status].is_(True)]
    elif wanted.status is not None:
        conditions.append(_COLUMNS.status == wanted.status)
    if wanted.model is not None:
        conditions.append(_COLUMNS.model == wanted.model)
    return conditions
