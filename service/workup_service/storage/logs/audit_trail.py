"""Pages of the audit trail."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, select

from workup_service.field_types import Name
from workup_service.storage.sessions import QueryTime
from workup_service.storage.tables import audit


class AuditFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    session_id: Name | None = None
    actor: Name | None = None
    action: Name | None = None
    refused: bool | None = None
    since: QueryTime | None = None
    until: QueryTime | None = None
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = Field(
        default=None, pattern=r"^[0-9]{1,18}$", description="`next_cursor` from the page before."
    )


class AuditEntry(BaseModel):
    id: int
    at: datetime
    actor: str
    action: str
    status: int
    code: str | None
    session_id: str | None
    model_version: str | None
    subject: str | None = Field(description="The key or model that was acted on.")
    request_id: str | None


class AuditPage(BaseModel):
    entries: list[AuditEntry]
    next_cursor: str | None


def audit_page(connection: Connection, tenant: str, wanted: AuditFilter) -> AuditPage:
    columns = audit.c
    query = select(audit).where(columns.tenant == tenant)
    for name in ("session_id", "actor", "action"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(columns[name] == value)
    if wanted.refused is not None:
        # Refusals are found by their error code, since an HL7 refusal has the HTTP status 200.
        refused = columns.code.is_not(None) & (columns.code != "replayed")
        query = query.where(refused if wanted.refused else ~refused)
    if wanted.since is not None:
        query = query.where(columns.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(columns.at < wanted.until)
    if wanted.cursor is not None:
        query = query.where(columns.id < int(wanted.cursor))
    rows = connection.execute(query.order_by(columns.id.desc()).limit(wanted.limit + 1)).all()
    entries = [AuditEntry.model_validate(row, from_attributes=True) for row in rows[: wanted.limit]]
    more = len(rows) > len(entries)
    return AuditPage(entries=entries, next_cursor=str(entries[-1].id) if more else None)
