"""A model's report and flowchart, for the console and for any other caller who may read."""

import asyncio
import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from workup.errors import SettingsError
from workup.model import Model
from workup.report import draw_flowchart, render_report
from workup_service.field_types import Name
from workup_service.problems import Problem
from workup_service.routes.models import named_model
from workup_service.web import Call, GuardedRoute, Reader, Reply

router = APIRouter(route_class=GuardedRoute, tags=["Models"])


def _report_style() -> str:
    """The hash by which a Content-Security-Policy allows the report's one <style> element."""
    sheet = (files("workup.report") / "templates" / "page.css").read_text(encoding="utf-8")
    inlined = "\n" + sheet.removesuffix("\n")
    return f"'sha256-{b64encode(hashlib.sha256(inlined.encode()).digest()).decode()}'"


REPORT_STYLE = _report_style()
_HEADERS = {"Content-Security-Policy": f"default-src 'none'; style-src {REPORT_STYLE}; sandbox"}


class SvgResponse(Response):
    media_type = "image/svg+xml"


class DocumentQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Name | None = Field(default=None, description="By default the current one.")
    error_price: float | None = Field(default=None, description="By default the model's own.")


_Query = Annotated[DocumentQuery, Query()]


@router.get("/models/{name}/report", name="read_report", response_class=HTMLResponse)
async def read_report(call: Reader, name: str, query: _Query) -> Response:
    """The report and model card, as one self-contained page."""
    model = await _model(call, name, query)
    reason = await call.store.run(lambda tx: tx.in_service.withdrawn.get(model.version))
    page = await asyncio.to_thread(render_report, model, query.error_price, withdrawn=reason)
    return await _audited(call, Reply(page.encode(), 200, "text/html", _HEADERS))


@router.get("/models/{name}/flowchart", name="read_flowchart", response_class=SvgResponse)
async def read_flowchart(call: Reader, name: str, query: _Query) -> Response:
    """The pathway. Each box is `<g class="node" data-node="N">`, where N is an answer's `node`."""
    model = await _model(call, name, query)
    drawing = await asyncio.to_thread(draw_flowchart, model, query.error_price)
    if drawing is None:
        raise Problem("not_found", "This model's method has no pathway to draw.")
    return await _audited(call, Reply(drawing.encode(), 200, SvgResponse.media_type, _HEADERS))


async def _model(call: Call, name: str, query: DocumentQuery) -> Model:
    """Load the model first, since drawing it inside a transaction would block other requests."""
    model = await call.store.run(lambda tx: named_model(tx, name, query.version))
    call.subject = name
    try:
        model.point(query.error_price)
    except SettingsError as error:
        raise Problem("unknown_error_price", str(error)) from None
    return model


async def _audited(call: Call, reply: Reply) -> Response:
    return await call.run(lambda tx: reply)
