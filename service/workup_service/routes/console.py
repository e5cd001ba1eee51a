"""Serves the console's files. They hold no data, so anyone may read them."""

from importlib.resources import files

from fastapi import APIRouter, Response

from workup_service.problems import Problem
from workup_service.routes.documents import REPORT_STYLE

router = APIRouter(include_in_schema=False)

# Named here, since the system's own table may call a script plain text.
_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
    "woff2": "font/woff2",
}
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
    "frame-ancestors 'none'",
    # The browser itself then refuses to read a string as markup, but for the flowchart.
    "require-trusted-types-for 'script'",
    "trusted-types flowchart",
)
_HEADERS = {"Content-Security-Policy": "; ".join(_POLICY), "Referrer-Policy": "same-origin"}
_FILES = {
    file.name: (file.read_bytes(), media_type)
    for file in (files("workup_service.console") / "static").iterdir()
    if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
}


@router.api_route("/", methods=["GET", "HEAD"])
async def console_page() -> Response:
    return _file("index.html")


@router.get("/console/{name}")
async def console_file(name: str) -> Response:
    if name not in _FILES or name == "index.html":
        raise Problem("not_found", "The console has no such file. Its page is at /.")
    return _file(name)


def _file(name: str) -> Response:
    body, media_type = _FILES[name]
    return Response(body, media_type=media_type, headers=_HEADERS)
