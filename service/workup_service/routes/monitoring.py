"""GET /models/{name}/monitoring."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from workup.model import Model, at_price
from workup_service.field_types import Name
from workup_service.monitoring import (
    PREDICTED,
    Comparison,
    DerivedValues,
    Drift,
    Measured,
    PathwayAlone,
    RepeatCounts,
    UnmappedCode,
    UsageFigures,
    against_expected,
    derived_values,
    drift,
    figures,
    measured,
    repeat_counts,
    unmapped_codes,
)
from workup_service.problems import Problem
from workup_service.routes.models import named_model
from workup_service.sessions import Session, as_worked_up
from workup_service.storage import Connection, QueryTime, SessionSelection
from workup_service.web import GuardedRoute, Reader

router = APIRouter(route_class=GuardedRoute, tags=["Models"])

# This many sessions are analysed in a fraction of a second. More go to a background process.
_QUICK = 300


class Window(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Name | None = Field(default=None, description="By default the current one.")
    since: QueryTime | None = Field(default=None, description="Sessions begun at or after this.")
    until: QueryTime | None = Field(default=None, description="Sessions begun before this.")
    shadow: bool | None = Field(
        default=None,
        description="A silent trial's sessions, or those in live use. The two are never pooled. "
        "By default live use, unless there has only been a trial.",
    )
    limit: int = Field(
        default=10_000, ge=1, le=50_000, description="The most sessions to analyse, newest first."
    )


class Volume(BaseModel):
    sessions: int
    analysed: int = Field(description="The newest `limit` of them. All other figures use these.")
    shadow: int = Field(description="Of those analysed, the sessions of a silent trial.")
    by_status: dict[str, int]
    by_version: dict[str, int] = Field(description="Of every version that this name has had.")
    live: int = Field(description="The version's sessions in live use, reported on or not.")
    in_trial: int | None = Field(description="The same for silent trials, if you may see them.")


class AtPrice(UsageFigures):
    error_price: float
    sessions: int
    pathway_alone: PathwayAlone
    expected: dict[str, Any] | None = Field(description="What cross-validation found, if it ran.")
    against_expected: list[Comparison] = Field(
        description="Each of those figures beside the one in use that it predicts."
    )


class Monitoring(UsageFigures):
    model: str
    version: str
    shadow: bool = Field(description="Whether these are a silent trial's figures.")
    volume: Volume
    pathway_alone: PathwayAlone
    by_error_price: list[AtPrice]
    repeats: dict[str, RepeatCounts]
    derived: dict[str, DerivedValues]
    drift: Drift
    unmapped_codes: list[UnmappedCode] = Field(description="The most frequent first.")


@router.get("/models/{name}/monitoring", name="monitor_model", response_model=Monitoring)
async def monitor_model(
    call: Reader, name: str, window: Annotated[Window, Query()]
) -> Monitoring | Response:
    """Volume, spend, uptake, accuracy and drift in this tenant, without cancelled sessions."""
    model = await call.store.run(lambda tx: named_model(tx, name, window.version))
    call.subject = name
    may_see_trial = call.caller.may_see_trial_figures
    if window.shadow and not may_see_trial:
        raise Problem("forbidden", "A silent trial's figures need the role audit or admin.")
    both = SessionSelection(call.caller.tenant, name, model.version, window.since, window.until)
    shadow = window.shadow
    if shadow is None:
        shadow = may_see_trial and await call.store.read(partial(_only_a_trial, both))
    selection = replace(both, shadow=shadow)
    many = await call.store.read(lambda connection: selection.has_more(connection, _QUICK))
    if many and window.limit > _QUICK and (answered := await call.in_background("report")):
        return answered
    return await call.read(partial(_report, model, selection, window.limit, may_see_trial))


def _only_a_trial(both: SessionSelection, connection: Connection) -> bool:
    live = replace(both, shadow=False)
    return both.has_more(connection, 0) and not live.has_more(connection, 0)


def _report(
    model: Model,
    selection: SessionSelection,
    limit: int,
    may_see_trial: bool,
    connection: Connection,
) -> Monitoring:
    sessions = [as_worked_up(each, model.catalogue) for each in selection.latest(connection, limit)]
    groups = measured(model, sessions)
    by_version, by_status = Counter[str](), Counter[str]()
    for version, status, count in replace(selection, version=None).count(connection):
        by_version[version] += count
        if version == model.version:
            by_status[status] += count
    other_kind = replace(selection, shadow=not selection.shadow).count(connection)
    ours, others = by_status.total(), sum(count for *_, count in other_kind)
    live, in_trial = (others, ours) if selection.shadow else (ours, others)
    return Monitoring(
        model=selection.model,
        version=model.version,
        shadow=bool(selection.shadow),
        volume=Volume(
            sessions=by_status.total(),
            analysed=len(sessions),
            shadow=sum(session.shadow for session in sessions),
            by_status=by_status,
            by_version=by_version,
            live=live,
            in_trial=in_trial if may_see_trial else None,
        ),
        **dict(figures(model.catalogue, sessions, groups[None].logged)),
        pathway_alone=groups[None].pathway_alone,
        by_error_price=[
            _at_price(model, price, [s for s in sessions if s.error_price == price], groups[price])
            for price in sorted({session.error_price for session in sessions})
        ],
        repeats=repeat_counts(model.catalogue, sessions),
        derived=derived_values(model.catalogue, sessions),
        drift=drift(model, sessions),
        unmapped_codes=unmapped_codes(sessions),
    )


def _at_price(model: Model, price: float, sessions: list[Session], group: Measured) -> AtPrice:
    evaluated = at_price(model.evaluation["points"], price) if model.evaluation else None
    alone = group.pathway_alone
    return AtPrice(
        error_price=price,
        sessions=len(sessions),
        pathway_alone=alone,
        expected={name: evaluated.get(name) for name in PREDICTED} if evaluated else None,
        against_expected=against_expected(evaluated or {}, alone.pathway),
        **dict(figures(model.catalogue, sessions, group.logged)),
    )
