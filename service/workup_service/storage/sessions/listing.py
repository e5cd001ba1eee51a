"""Pages of sessions. A cursor names the last row, so every page costs the same."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import ColumnElement, select, tuple_

from workup.messages import Identifier, Patient
from workup_service.field_types import Name, Time
from workup_service.sessions import Session, Status
from workup_service.storage.tables import session_patients, sessions
from workup_service.storage.work import SESSION_ID, Transaction, load_session

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def _restore_plus(value: object) -> object:
    """Restore a time zone's plus sign, which arrives as a space unless the client escaped it."""
    if isinstance(value, str) and value[-6:-5] == " " and value.count(":") >= 2:
        return f"{value[:-6]}+{value[-5:]}"
    return value


def _has_both_parts(value: str) -> str:
    system, _, number = value.partition("|")
    if not (system and number):
        raise ValueError("write it as SYSTEM|VALUE")
    return value


QueryTime = Annotated[Time, BeforeValidator(_restore_plus)]


class SessionFilter(BaseModel):
    # A misspelt filter, if ignored, would list other patients.
    model_config = ConfigDict(extra="forbid")

    patient_ref: Name | None = None
    patient: Name | None = Field(default=None, description="The same as `patient_ref`.")
    identifier: Annotated[str, AfterValidator(_has_both_parts)] | None = Field(
        default=None, description="SYSTEM|VALUE"
    )
    status: Status | None = None
    model: Name | None = None
    shadow: bool | None = Field(default=None, description="Only, or none of, a silent trial's.")
    updated_since: QueryTime | None = Field(
        default=None, description="Lists by time of change, oldest first, in place of newest first."
    )
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: str | None = Field(
        default=None,
        pattern=rf"^[0-9]{{1,17}}_{SESSION_ID.pattern}$",
        description="`next_cursor` from the page before.",
    )


def find_sessions(tx: Transaction, wanted: SessionFilter) -> tuple[list[Session], str | None]:
    """One page of matching sessions, and the cursor of the next page."""
    tx.catch_up()
    columns, by_change = sessions.c, wanted.updated_since is not None
    time = columns.updated_at if by_change else columns.created_at
    query = select(time, columns.id, columns.state).where(*_conditions(tx, wanted))
    if wanted.cursor is not None:
        ticks, _, last_id = wanted.cursor.partition("_")
        place, last = tuple_(time, columns.id), (_EPOCH + int(ticks) * _TICK, last_id)
        query = query.where(place > last if by_change else place < last)
    order = (time, columns.id) if by_change else (time.desc(), columns.id.desc())
    rows = tx.read(query.order_by(*order).limit(wanted.limit + 1)).all()
    page = [load_session(row.state) for row in rows[: wanted.limit]]
    tx.touched |= {session.id: session.version for session in page}
    if len(rows) == len(page):
        return page, None
    return page, f"{(rows[-2][0] - _EPOCH) // _TICK}_{rows[-2].id}"


def _conditions(tx: Transaction, wanted: SessionFilter) -> list[ColumnElement[bool]]:
    columns, links, tenant = sessions.c, session_patients.c, tx.caller.tenant
    patients = [Patient(ref) for ref in (wanted.patient_ref, wanted.patient) if ref]
    if wanted.identifier is not None:
        number = Identifier(*wanted.identifier.split("|", 1))
        patients.append(tx.whole_record(Patient(None, (number,))))
    linked = select(links.session_id).where(links.tenant == tenant)
    # The subquery filters by tenant already. A second filter makes SQLite scan the tenant's index.
    conditions: list[ColumnElement[bool]] = [
        columns.id.in_(linked.where(links.patient_key.in_(patient.keys))) for patient in patients
    ] or [columns.tenant == tenant]
    if wanted.status is not None:
        conditions.append(columns.status == wanted.status)
    if wanted.shadow is not None:
        conditions.append(columns.shadow.is_(wanted.shadow))
    if wanted.model is not None:
        conditions.append(columns.model == wanted.model)
    if wanted.updated_since is not None:
        conditions.append(columns.updated_at >= wanted.updated_since)
    return conditions
