"""The client: one method for each route of the service."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Set
from datetime import datetime
from decimal import Decimal
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import numpy as np
from pydantic import BaseModel, RootModel, ValidationError

from workup.client._replies import EventsReply, ModelsReply, PageReply, Recommendation, Session
from workup.client._transport import ServiceError, send
from workup.errors import FindingError, SettingsError
from workup.trust import trusted_authorities

T = TypeVar("T", bound=BaseModel)
Document = dict[str, Any]


class Client:
    """A connection to one service. Threads may share it. Raises `ServiceError`.

    `token` is an API key or a JWT. A request that gets no answer, 429, 502, 503 or 504 is sent
    again up to `retries` times, respecting `Retry-After`. Pass your own `http` client for a
    proxy or a client certificate; its timeout then applies, and you close it.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 5,
        http: httpx.Client | None = None,
    ) -> None:
        self._url = _checked_url(url)
        self._headers = {"Authorization": f"Bearer {_header(token, 'token')}"} if token else {}
        self._retries = retries
        self._owns_http = http is None
        self._http = http or httpx.Client(timeout=timeout, verify=trusted_authorities())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def create_session(
        self,
        model: str | None = None,
        *,
        error_price: float | None = None,
        budget: float | None = None,
        patient_ref: str | None = None,
        identifiers: Iterable[Mapping[str, str]] | None = None,
        observations: Mapping[str, object] | None = None,
        unavailable: Iterable[str] | None = None,
        idempotency_key: str | None = None,
        shadow: bool = False,
    ) -> Session:
        body = {
            "model": model,
            "shadow": shadow or None,
            "error_price": error_price,
            "budget": budget,
            "patient_ref": patient_ref,
            "identifiers": identifiers,
            "observations": observations,
            "unavailable": unavailable,
        }
        return self._post(Session, "/sessions", body, idempotency_key)

    def observe(
        self,
        session_id: str,
        observations: Mapping[str, object] | None = None,
        *,
        unavailable: Iterable[str] | None = None,
        available: Iterable[str] | None = None,
        pending: Iterable[str] | None = None,
        retract: Iterable[str] | None = None,
        retract_results: Iterable[str] | None = None,
        budget: float | None = None,
        if_revision: int | None = None,
        idempotency_key: str | None = None,
    ) -> Session:
        """Report results, or raise the budget. A stale `if_revision` answers 412."""
        body = {
            "observations": observations,
            "unavailable": unavailable,
            "available": available,
            "pending": pending,
            "retract": retract,
            "retract_results": retract_results,
            "budget": budget,
        }
        path = f"{_session_path(session_id)}/observe"
        return self._post(Session, path, body, idempotency_key, if_revision)

    def acknowledge(
        self,
        session_id: str,
        note: str | None = None,
        *,
        if_revision: int | None = None,
        idempotency_key: str | None = None,
    ) -> Session:
        """Record that the referral or red flag now shown is dealt with."""
        path = f"{_session_path(session_id)}/acknowledge"
        return self._post(Session, path, {"note": note}, idempotency_key, if_revision)

    def record_outcome(
        self,
        session_id: str,
        diagnosis: str,
        *,
        if_revision: int | None = None,
        idempotency_key: str | None = None,
    ) -> Session:
        path = f"{_session_path(session_id)}/outcome"
        return self._post(Session, path, {"diagnosis": diagnosis}, idempotency_key, if_revision)

    def cancel(
        self,
        session_id: str,
        reason: str,
        *,
        if_revision: int | None = None,
        idempotency_key: str | None = None,
    ) -> Session:
        path = f"{_session_path(session_id)}/cancel"
        return self._post(Session, path, {"reason": reason}, idempotency_key, if_revision)

    def recommend(
        self,
        model: str | None = None,
        *,
        error_price: float | None = None,
        budget: float | None = None,
        observations: Mapping[str, object] | None = None,
        unavailable: Iterable[str] | None = None,
        done: Iterable[str] | None = None,
    ) -> Recommendation:
        """The answer with no session. `done` lists the tests that were already charged."""
        body = {
            "model": model,
            "error_price": error_price,
            "budget": budget,
            "observations": observations,
            "unavailable": unavailable,
            "done": done,
        }
        return self._post(Recommendation, "/recommend", body)

    def session(self, session_id: str) -> Session:
        return self._get(Session, _session_path(session_id))

    def events(self, session_id: str) -> list[Document]:
        """Everything that was reported and advised, oldest first."""
        return self._get(EventsReply, f"{_session_path(session_id)}/events").events

    def sessions(
        self,
        *,
        patient_ref: str | None = None,
        identifier: str | None = None,
        status: str | None = None,
        model: str | None = None,
        updated_since: datetime | None = None,
    ) -> Iterator[Session]:
        """Every matching session, fetched a page at a time. `identifier` is SYSTEM|VALUE."""
        since = updated_since.isoformat() if updated_since else None
        query = {"patient_ref": patient_ref, "identifier": identifier, "status": status}
        cursor = None
        while True:
            page = self._get(
                PageReply, "/sessions", **query, model=model, updated_since=since, cursor=cursor
            )
            yield from page.sessions
            if (cursor := page.next_cursor) is None:
                return

    def models(self) -> list[Document]:
        """Each model in service, with its `name` and `version`."""
        return self._get(ModelsReply, "/models").models

    def model(self, name: str) -> Document:
        return self._get(RootModel[Document], f"/models/{_segment(name)}").root

    def monitoring(self, name: str) -> Document:
        return self._get(RootModel[Document], f"/models/{_segment(name)}/monitoring").root

    def _get(self, reply: type[T], path: str, **query: str | None) -> T:
        given = {name: value for name, value in query.items() if value is not None}
        request = self._http.build_request(
            "GET", self._url + path, params=given, headers=self._headers
        )
        return self._answer(reply, request)

    def _post(
        self,
        reply: type[T],
        path: str,
        body: Mapping[str, object],
        idempotency_key: str | None = None,
        if_revision: int | None = None,
    ) -> T:
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        headers = self._headers | {
            "Content-Type": "application/json",
            "Idempotency-Key": _header(key, "idempotency_key"),
        }
        if if_revision is not None:
            headers["If-Match"] = f'"{if_revision}"'
        request = self._http.build_request(
            "POST", self._url + path, content=_encode(body), headers=headers
        )
        return self._answer(reply, request)

    def _answer(self, reply: type[T], request: httpx.Request) -> T:
        response = send(self._http, request, self._retries)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            # pydantic's own message would quote the reply, which may hold patient data.
            raise ServiceError(
                "The reply is not from a workup service. Check the address.",
                response.status_code,
                idempotency_key=request.headers.get("Idempotency-Key"),
            ) from None


def _checked_url(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.query or parsed.fragment:
        raise SettingsError("The service's URL must look like http://127.0.0.1:8000.")
    return url.rstrip("/")


def _header(text: str, argument: str) -> str:
    text = text.strip()
    if not (text and text.isascii() and text.isprintable()):
        raise SettingsError(f"{argument} must be printable ASCII, and not blank.")
    return text


def _segment(text: str) -> str:
    if text in ("", ".", ".."):
        raise SettingsError(f"'{text}' cannot be a session id or a model name.")
    return quote(text, safe="")


def _session_path(session_id: str) -> str:
    return f"/sessions/{_segment(session_id)}"


def _encode(body: Mapping[str, object]) -> str:
    given = {name: value for name, value in body.items() if value is not None}
    try:
        return json.dumps(given, allow_nan=False, default=_plain)
    except ValueError:
        raise FindingError(
            "Numbers must be finite. Send None for a finding that was not obtained.", "not_finite"
        ) from None


def _plain(value: object) -> object:
    if isinstance(value, np.datetime64):
        # NumPy's `.item()` can return a bare count of nanoseconds instead of a datetime.
        raise FindingError("Send a time as a datetime with its zone.", "wrong_type")
    if isinstance(value, np.floating | Decimal):
        # Read from its printed digits: a float32 of 0.3 would widen to 0.30000001,
        # and could cross a cut-off.
        return float(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        # A retry from another process must send the same bytes, and a set's order varies.
        return sorted(value, key=str)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise FindingError(f"A {type(value).__name__} cannot be sent as JSON.", "wrong_type")
