"""Gives each request an id, safe headers, its count in the metrics and one log line."""

import re
import secrets
import time
from contextlib import suppress

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bound_contextvars

from workup_service.logs import log
from workup_service.web.metrics import Metrics
from workup_service.web.routing import internal_error, problem_response

_REQUEST_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")
_SAFE_HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


class RequestLog:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request_id = scope["request_id"] = _request_id(scope)
        began, status = time.perf_counter(), None

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                # Counted before the reply leaves, so that any later scrape includes it.
                self.metrics.count(scope, status, time.perf_counter() - began)
                own = list(message.get("headers", ()))
                names = {name for name, _ in own}
                added = [header for header in _SAFE_HEADERS if header[0] not in names]
                message["headers"] = [*own, *added, (b"x-request-id", request_id.encode())]
            await send(message)

        with bound_contextvars(request_id=request_id):
            try:
                await self.app(scope, receive, send_marked)
            except Exception as error:
                # Not raised again, since the server would log its text, which may hold patient
                # data.
                response = problem_response(Request(scope), internal_error(error))
                if status is None:
                    with suppress(OSError):
                        await response(scope, receive, send_marked)
            # Log the route's template and not the path, in which a caller could put patient data.
            log.info(
                "request",
                method=scope["method"],
                route=getattr(scope.get("route"), "path", None),
                status=status,
                code=scope.get("refusal"),
                actor=scope.get("actor"),
                ms=round(1000 * (time.perf_counter() - began), 1),
            )


def _request_id(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return str(value.decode())
    return secrets.token_hex(16)
