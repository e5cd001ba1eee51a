"""GET /models/{name}/monitoring."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from workup.model import Model, at_price
from workup_service.callers import AUDITOR
from workup_service.field_types import Name
from workup_service.monitoring import (
    Drift,
    PathwayAlone,
    Replayed,
    UnmappedCode,
    UsageFigures,
    drift,
    figures,
    pathway_alone,
    replayed,
    unmapped_codes,
)
from workup_service.problems import Problem
from workup_service.routes.models import named_model
from workup_service.sessions import Session
from workup_service.storage import Connection, QueryTime, SessionSelection
from workup_service.web import GuardedRoute, Reader

router = APIRouter(route_class=GuardedRoute, tags=["Models"])

# So many sessions are analysed in under a tenth of a second. More go to a background process.
_QUICK = 300
_EVALUATED = ("accuracy", "sensitivity", "specificity", "mean_cost", "inconclusive")


class Window(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Name | None = Field(default=None, description="By default the current one.")
    since: QueryTime | None = Field(default=None, description="Sessions begun at or after this.")
    until: QueryTime | None = Field(default=None, description="Sessions begun before this.")
    shadow: bool | None = Field(default=None, description="Only, or none of, a silent trial's.")
    limit: int = Field(
        default=10_000, ge=1, le=50_000, description="The most sessions to analyse, newest first."
    )


class Volume(BaseModel):
    sessions: int
    analysed: int = Field(description="The newest `limit` of them. All other figures use these.")
    shadow: int = Field(description="Of those analysed, the sessions of a silent trial.")
    by_status: dict[str, int]
    by_version: dict[str, int] = Field(description="Of every version that this name has had.")


class AtPrice(UsageFigures):
    error_price: float
    sessions: int
    pathway_alone: PathwayAlone
    expected: dict[str, Any] | None = Field(description="What cross-validation found, if it ran.")


class Monitoring(UsageFigures):
    model: str
    version: str
    volume: Volume
    pathway_alone: PathwayAlone
    by_error_price: list[AtPrice]
    drift: Drift
    unmapped_codes: list[UnmappedCode] = Field(description="The most frequent first.")


@router.get("/models/{name}/monitoring", name="monitor_model", response_model=Monitoring)
async def monitor_model(
    call: Reader, name: str, window: Annotated[Window, Query()]
) -> Monitoring | Response:
    """Volume, spend, uptake, accuracy and drift in this tenant, without cancelled sessions."""
    model = await call.store.run(lambda tx: named_model(tx, name, window.version))
    call.subject = name
    # A narrow enough window would show a clinician one shadow session's answer.
    may_see_trial = call.caller.has_any(AUDITOR)
    if window.shadow and not may_see_trial:
        raise Problem("forbidden", "A silent trial's figures need the role audit or admin.")
    shadow = window.shadow if may_see_trial else False
    selection = SessionSelection(
        call.caller.tenant, name, model.version, window.since, window.until, shadow
    )
    many = await call.store.read(lambda connection: selection.has_more(connection, _QUICK))
    if many and window.limit > _QUICK and (answered := await call.in_background("report")):
        return answered
    return await call.read(lambda connection: _report(connection, model, selection, window.limit))


def _report(
    connection: Connection, model: Model, selection: SessionSelection, limit: int
) -> Monitoring:
    sessions = selection.latest(connection, limit)
    replays = replayed(model, sessions)
    by_version, by_status = Counter[str](), Counter[str]()
    for version, status, count in replace(selection, version=None).count(connection):
        by_version[version] += count
        if version == model.version:
            by_status[status] += count
    return Monitoring(
        model=selection.model,
        version=model.version,
        volume=Volume(
            sessions=by_status.total(),
            analysed=len(sessions),
            shadow=sum(session.shadow for session in sessions),
            by_status=by_status,
            by_version=by_version,
        ),
        **dict(figures(model.catalogue, sessions)),
        pathway_alone=pathway_alone(model.catalogue, sessions, replays),
        by_error_price=[
            _at_price(model, price, [s for s in sessions if s.error_price == price], replays)
            for price in sorted({session.error_price for session in sessions})
        ],
        drift=drift(model, sessions),
        unmapped_codes=unmapped_codes(sessions),
    )


def _at_price(
    model: Model, price: float, sessions: list[Session], replays: dict[str, Replayed]
) -> AtPrice:
    evaluated = at_price(model.evaluation["points"], price) if model.evaluation else None
    return AtPrice(
        error_price=price,
        sessions=len(sessions),
        pathway_alone=pathway_alone(model.catalogue, sessions, replays),
        expected={name: evaluated.get(name) for name in _EVALUATED} if evaluated else None,
        **dict(figures(model.catalogue, sessions)),
    )
