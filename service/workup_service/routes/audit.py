"""Reading the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query

from workup_service.storage import AuditFilter, AuditPage, audit_page
from workup_service.web import Auditor, GuardedRoute

router = APIRouter(route_class=GuardedRoute, tags=["Privacy"])


@router.get("/audit", name="read_audit")
async def read_audit(call: Auditor, wanted: Annotated[AuditFilter, Query()]) -> AuditPage:
    """Who read or changed what in the caller's tenant, newest first. Refusals are included."""
    return await call.read(lambda connection: audit_page(connection, call.caller.tenant, wanted))
