"""Prometheus metrics. No label takes a value that a caller can choose."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

router = APIRouter(tags=["Service"])


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "workup_http_requests",
            "Requests answered.",
            ("method", "route", "status"),
            registry=registry,
        )
        self._seconds = Histogram(
            "workup_http_request_duration_seconds",
            "Time to the start of the reply, the commit included.",
            ("method", "route"),
            buckets=_SECONDS,
            registry=registry,
        )
        self._refusals = Counter(
            "workup_refusals", "Requests refused, by problem code.", ("code",), registry=registry
        )

    def count(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        # Not by status: HL7 v2 rejects a message with a 200.
        if (code := scope.get("refusal")) and code != "replayed":
            self._refusals.labels(code).inc()

    def exposition(self) -> bytes:
        if _FOLDER not in os.environ:
            return generate_latest(self._registry)
        return generate_latest(MultiProcessCollector(None))  # type: ignore[no-untyped-call]


class CountRequests:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_counted(message: Message) -> None:
            # Before the reply leaves, so that any later scrape includes it.
            if message["type"] == "http.response.start":
                self.metrics.count(scope, message["status"], time.perf_counter() - began)
            await send(message)

        await self.app(scope, receive, send_counted)


@contextmanager
def shared_between(workers: int) -> Iterator[None]:
    """Workers started inside this count into one folder, so any of them can report the sum."""
    if workers == 1:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="workup-metrics-") as folder:
        os.environ[_FOLDER] = folder
        try:
            yield
        finally:
            del os.environ[_FOLDER]


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(request: Request) -> Response:
    """Request counts and durations for Prometheus, summed over the workers."""
    metrics: Metrics = request.app.state.metrics
    return Response(metrics.exposition(), media_type="text/plain; version=0.0.4; charset=utf-8")
