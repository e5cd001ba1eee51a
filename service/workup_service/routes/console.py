"""Serves the console's files. They hold no data, so anyone may read them."""

import mimetypes

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from workup_service.problems import Problem
from workup_service.routes.documents import REPORT_STYLE

router = APIRouter(include_in_schema=False)

# The system's MIME table may list .js as plain text, which a browser refuses to run.
mimetypes.add_type("text/javascript", ".js")

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    # The report is framed as a blob, which inherits this policy.
    f"style-src 'self' {REPORT_STYLE}",
    "frame-src blob:",
    "img-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    # The browser then refuses to parse any string as HTML, except through the flowchart's policy.
    "require-trusted-types-for 'script'",
    "trusted-types flowchart",
)
_FILES = StaticFiles(packages=[("workup_service.console", "static")])


# A record system opens /launch, and a provider returns to /signed-in. The page does the rest.
@router.get("/launch")
@router.get("/signed-in")
@router.api_route("/", methods=["GET", "HEAD"])
async def console_page(request: Request) -> Response:
    return await _file(request, "index.html")


@router.get("/console/{name}")
async def console_file(request: Request, name: str) -> Response:
    if name == "index.html":
        raise Problem("not_found", "The console's page is at /.")
    return await _file(request, name)


async def _file(request: Request, name: str) -> Response:
    response = await _FILES.get_response(name, request.scope)
    ancestors = " ".join(request.app.state.settings.frame_origins) or "'none'"
    policy = "; ".join((*_POLICY, f"frame-ancestors {ancestors}"))
    response.headers.update({"Content-Security-Policy": policy, "Referrer-Policy": "same-origin"})
    return response
