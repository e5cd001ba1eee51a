"""Sends one request until it is answered, and turns every failure into a `ServiceError`."""

import random
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from workup.errors import WorkupError

_TEMPORARY = frozenset({429, 502, 503, 504})
_LONGEST_WAIT = 60.0  # seconds, chosen by hand: a longer Retry-After is raised, not slept through


class ServiceError(WorkupError):
    """The service refused a request, or did not answer.

    `status` is None when no answer came. Then, as after a 5xx, a change may have been stored:
    repeat the call with this `idempotency_key`, and it counts once either way.
    `problem` is the RFC 9457 document, if there was one.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        problem: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.problem = dict(problem or {})
        self.idempotency_key = idempotency_key


def send(http: httpx.Client, request: httpx.Request, retries: int) -> httpx.Response:
    """Every attempt sends the same bytes under the same key, which makes a repeat harmless."""
    attempt = 0
    while True:
        # Exponential backoff from 0.2 to 5 seconds, with jitter so that clients spread out.
        wait = min(0.2 * 2 ** min(attempt, 5), 5) * random.uniform(0.5, 1)
        try:
            response = http.send(request)
        except httpx.RequestError as error:
            if attempt >= retries or isinstance(error, httpx.LocalProtocolError):
                raise _unanswered(request, error) from error
        else:
            if response.is_success:
                return response
            wait = max(wait, _retry_after(response))
            if attempt >= retries or response.status_code not in _TEMPORARY or wait > _LONGEST_WAIT:
                raise _refused(request, response)
        time.sleep(wait)
        attempt += 1


def _retry_after(response: httpx.Response) -> float:
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    try:
        return (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0


def _unanswered(request: httpx.Request, error: httpx.RequestError) -> ServiceError:
    # The path, the query and httpx's message are left out, since they may hold private data.
    origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
    reason = error if isinstance(error, httpx.ConnectError) else type(error).__name__
    return ServiceError(
        f"No answer from {origin} ({reason}). Check the address, and that the service runs.",
        idempotency_key=request.headers.get("Idempotency-Key"),
    )


def _refused(request: httpx.Request, response: httpx.Response) -> ServiceError:
    try:
        body = response.json()
    except ValueError:
        body = None
    problem = body if isinstance(body, dict) else {}
    detail = problem.get("detail") or problem.get("title") or response.reason_phrase
    return ServiceError(
        f"The service answered {response.status_code}: {detail}",
        response.status_code,
        problem,
        request.headers.get("Idempotency-Key"),
    )
