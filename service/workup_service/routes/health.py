"""Probes for a load balancer, metrics, and the caller's own identity."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from workup_service.callers import ROLES, Role
from workup_service.logs import lines
from workup_service.problems import unavailable
from workup_service.web import GuardedRoute, Metrics, Reader, json_reply

router = APIRouter(route_class=GuardedRoute, tags=["Service"])


class Health(BaseModel):
    status: str


class Identity(BaseModel):
    name: str
    person: str | None = Field(default=None, description="The name of the person, or of the key.")
    tenant: str
    roles: list[Role]


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def alive(request: Request) -> Health:
    """Check that this worker's threads are alive. If this fails, restart the worker."""
    if lines.has_died or request.app.state.store.is_stuck:
        raise unavailable("A thread that this worker needs has died or hangs. Restart the worker.")
    return Health(status="ok")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
async def ready(request: Request) -> Health:
    """Check that the database accepts a durable write."""
    await request.app.state.readiness.require()
    return Health(status="ready")


@router.get("/whoami", name="read_identity", response_model=Identity)
async def read_identity(call: Reader) -> Response:
    """Who the service takes the caller to be."""
    caller = call.caller
    roles = [role for role in ROLES if caller.has_any(frozenset({role}))]
    identity = Identity(name=caller.name, person=caller.person, tenant=caller.tenant, roles=roles)
    return await call.run(lambda tx: json_reply(identity))


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(request: Request) -> Response:
    """Request counts and durations for Prometheus, summed over the workers."""
    metrics: Metrics = request.app.state.metrics
    return Response(metrics.exposition(), media_type="text/plain; version=0.0.4; charset=utf-8")
