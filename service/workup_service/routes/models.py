"""The models in service, and changing them for all workers."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from workup.errors import suggestion
from workup.model import Model
from workup_service import operations
from workup_service.callers import LOCAL
from workup_service.field_types import Name, Note
from workup_service.formats import is_bedside
from workup_service.operations import model_folders
from workup_service.problems import Problem
from workup_service.storage import Release, Transaction, close_withdrawn, releases, require_release
from workup_service.web import Admin, Body, Call, GuardedRoute, Reader, Reply, json_reply

router = APIRouter(route_class=GuardedRoute, tags=["Models"])

# A column of this name is often coded 0 and 1, and "yes" would say nothing of which is which.
_SEX = re.compile(r"(?<![a-z])(sex[eo]?|gender|geschlecht|geslacht|sesso)(?![a-z])", re.IGNORECASE)


class ModelSummary(BaseModel):
    name: str
    version: str
    title: str | None
    intended_use: str | None
    currency: str
    error_prices: tuple[float, ...]
    default_error_price: float
    withdrawn: bool
    shadow: bool = Field(description="If true, its new sessions are part of a silent trial.")
    default: bool = Field(description="If true, a request that names no model gets this one.")


class ModelDetail(ModelSummary):
    catalogue: dict[str, Any] = Field(description="Completed: with every diagnosis and category.")
    findings: dict[str, dict[str, Any]] = Field(
        description="Every finding, derived ones too, with what a repeat inherits."
    )
    yes_or_no: list[str] = Field(description="Findings that were only ever 0 or 1 in training.")
    bedside: list[str] = Field(description="Tests that are asked or examined, and not ordered.")
    full_cost: float = Field(description="The bill for ordering everything.")
    max_tests: int | None
    floor: dict[str, Any] | None
    training: dict[str, Any]
    evaluation: dict[str, Any] | None
    reference: dict[str, Any] = Field(description="Aggregates of the training cohort.")
    pathways: list[dict[str, Any]] = Field(description="One per error price, with its `nodes`.")


class ModelList(BaseModel):
    models: list[ModelSummary]


class Releases(BaseModel):
    versions: list[Release]


class Activation(Body):
    version: Name | None = Field(
        default=None, description="A stored version. By default, what the model's folder now holds."
    )


class Withdrawal(Body):
    version: Name
    reason: Note


@router.get("/models", name="list_models", response_model=ModelList)
async def list_models(call: Reader) -> Response:
    """The models with which a session can begin."""

    def work(tx: Transaction) -> Reply:
        served = tx.in_service.serving.items()
        summaries = [_summary(call, tx, name, tx.model(version)) for name, version in served]
        return json_reply(ModelList(models=summaries))

    return await call.run(work)


@router.get("/models/{name}", name="read_model", response_model=ModelDetail)
async def read_model(call: Reader, name: str, version: str | None = None) -> Response:
    """The catalogue, error prices, evaluation and pathways: of the current version, by default."""

    def work(tx: Transaction) -> Reply:
        model = named_model(tx, name, version)
        detail = ModelDetail(
            **dict(_summary(call, tx, name, model)),
            catalogue=model.catalogue.model_dump(mode="json"),
            findings={
                each: model.catalogue.finding(each).model_dump(mode="json")
                for each in model.catalogue.all_findings
            },
            yes_or_no=_yes_or_no(model),
            bedside=[t.name for t in model.catalogue.tests if is_bedside(t.name, model.catalogue)],
            full_cost=round(model.rules.full_cost, 9),
            max_tests=model.max_tests,
            floor=model.floor,
            training=model.training,
            evaluation=model.evaluation,
            reference=model.reference,
            pathways=[
                {"error_price": p.error_price, "nodes": []} | p.summary for p in model.points
            ],
        )
        return json_reply(detail)

    return await call.run(work)


@router.get("/models/{name}/versions", name="list_versions", response_model=Releases)
async def list_versions(call: Reader, name: str) -> Response:
    """Every version that this name has had, the most recently deployed first."""
    return await call.run(lambda tx: json_reply(Releases(versions=releases(tx, name))))


@router.post("/models/{name}/activate", name="activate_model", response_model=Releases)
async def activate_model(call: Admin, name: str, body: Activation | None = None) -> Response:
    """Put a version in service for new sessions. Open sessions keep theirs."""
    _require_operator(call)
    if version := body and body.version:
        return await _changed(call, name, lambda tx: operations.activate(tx, name, version))
    folders = model_folders(call.settings.models)
    if name not in folders:
        hint = suggestion(name, folders)
        raise Problem("model_not_found", f"There is no model folder '{name[:100]}'. {hint}")
    model = await asyncio.to_thread(operations.VerifiedModel.read, folders[name])
    return await _changed(
        call, name, lambda tx: operations.deploy(tx, name, model, from_folder=True)
    )


@router.post("/models/{name}/rollback", name="roll_back_model", response_model=Releases)
async def roll_back_model(call: Admin, name: str, body: Body | None = None) -> Response:
    """Return to the version that was in service before."""
    _require_operator(call)
    return await _changed(call, name, lambda tx: operations.roll_back(tx, name))


@router.post("/models/{name}/withdraw", name="withdraw_model", response_model=Releases)
async def withdraw_model(call: Admin, name: str, body: Withdrawal) -> Response:
    """Stop a harmful version's advice for good, and close its open sessions."""
    _require_operator(call)
    response = await _changed(
        call, name, lambda tx: operations.withdraw(tx, name, body.version, body.reason)
    )
    if response.status_code == 200:
        await call.store.in_thread(lambda: close_withdrawn(call.store, call.caller))
    return response


def named_model(tx: Transaction, name: str, version: str | None = None) -> Model:
    """Load the given version of a model or, by default, its current one, even if withdrawn."""
    current = tx.in_service.current
    if version is not None:
        require_release(tx, name, version)
    elif name not in current:
        hint = suggestion(name, current)
        raise Problem("model_not_found", f"There is no model '{name[:100]}'. {hint}")
    tx.touched_model = version or current[name]
    return tx.model(tx.touched_model)


def _summary(call: Call, tx: Transaction, name: str, model: Model) -> ModelSummary:
    return ModelSummary(
        name=name,
        version=model.version,
        title=model.catalogue.title,
        intended_use=model.catalogue.intended_use,
        currency=model.catalogue.currency,
        error_prices=model.error_prices,
        default_error_price=model.default_error_price,
        withdrawn=model.version in tx.in_service.withdrawn,
        shadow=name in call.settings.shadow_models,
        default=name == tx.in_service.default,
    )


def _yes_or_no(model: Model) -> list[str]:
    """The numeric findings that were only 0 or 1 in training, and can be shown as yes or no.

    A category has no `low` and `high`. A third value between 0 and 1 would move the edges.
    """
    return [
        name
        for name, seen in model.reference.get("findings", {}).items()
        if {seen.get("low"), seen.get("high")} <= {0, 1}
        and seen["edges"] in ([], [0.5])
        and not (finding := model.catalogue.finding(name)).unit
        and finding.max in (None, 1)
        and not finding.from_patient
        and not (_SEX.search(title := finding.title or name) and "?" not in title)
    ]


def _require_operator(call: Call) -> None:
    if call.caller.tenant != call.settings.operator_tenant and call.caller != LOCAL:
        raise Problem(
            "forbidden",
            "All tenants share the models, so only an administrator of the tenant "
            f"'{call.settings.operator_tenant}' may change them.",
        )


async def _changed(call: Call, name: str, change: Callable[[Transaction], None]) -> Response:
    def work(tx: Transaction) -> Reply:
        change(tx)
        call.subject = name
        return json_reply(Releases(versions=releases(tx, name)))

    return await call.run(work)
