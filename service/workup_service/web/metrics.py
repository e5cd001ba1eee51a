"""Prometheus metrics. No label takes a value that a caller can choose."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import Scope

from workup_service.logs import lines

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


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
        self._dropped = Counter(
            "workup_log_lines_dropped", "Lines that the log could not take.", registry=registry
        )
        self._dropped_counted = lines.dropped

    def count(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        # Refusals are counted by code, since HL7 v2 rejects a message with the status 200.
        if (code := scope.get("refusal")) and code != "replayed":
            self._refusals.labels(code).inc()

        if newly := lines.dropped - self._dropped_counted:
            self._dropped_counted += newly
            self._dropped.inc(newly)

    def exposition(self) -> bytes:
        if _FOLDER not in os.environ:
            return generate_latest(self._registry)
        return generate_latest(MultiProcessCollector(None))  # type: ignore[no-untyped-call]


@contextmanager
def shared_between(workers: int) -> Iterator[None]:
    """Make the workers share one metrics folder, so that any of them can report the totals."""
    if workers == 1:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="workup-metrics-") as folder:
        os.environ[_FOLDER] = folder
        try:
            yield
        finally:
            del os.environ[_FOLDER]
