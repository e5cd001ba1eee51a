"""Calls a FHIR server on the operator's allow-list."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from workup_service.formats.cds import AccessExpired, FetchFailed, OutOfTime, Refused
from workup_service.logs import log
from workup_service.web.outbound import cause_of, http_client

# The limit on one reply, chosen by hand.
_MOST_BYTES = 8 << 20
_FHIR_JSON = "application/fhir+json"


@dataclass(frozen=True)
class FhirServer:
    base: httpx.URL
    token: str | None
    # The deadline for all requests together, on the clock of `time.monotonic`.
    deadline: float

    @classmethod
    def if_allowed(
        cls, url: str | None, token: str | None, allowed: Sequence[str], seconds: float
    ) -> "FhirServer | None":
        if url is None or url.rstrip("/") not in (each.rstrip("/") for each in allowed):
            return None
        return cls.at(url, token, seconds)

    @classmethod
    def at(cls, url: str, token: str | None, seconds: float) -> "FhirServer":
        return cls(httpx.URL(url.rstrip("/") + "/"), token, time.monotonic() + seconds)

    def holds(self, link: str) -> bool:
        """Whether a paging link stays on this server, and so may be sent its token."""
        try:
            url = httpx.URL(link)
        except (httpx.InvalidURL, ValueError):
            return False
        return (
            (url.scheme, url.userinfo, url.netloc)
            == (self.base.scheme, self.base.userinfo, self.base.netloc)
            and f"{url.path}/".startswith(self.base.path)
            and ".." not in url.path
        )

    async def get(self, url: str) -> object:
        body = await self._send("GET", url, {})
        try:
            return await asyncio.to_thread(json.loads, body)
        except (ValueError, RecursionError) as error:
            raise self._failure(error) from None

    async def create(self, resource: dict[str, Any], *, unless: str) -> None:
        """Create a resource.

        A server with conditional creates skips it if the search `unless` matches.
        """
        headers = {"Content-Type": _FHIR_JSON, "If-None-Exist": unless}
        await self._send("POST", resource["resourceType"], headers, json.dumps(resource))

    async def _send(
        self, method: str, url: str, headers: dict[str, str], content: str | None = None
    ) -> bytearray:
        headers = headers | {"Accept": _FHIR_JSON}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        body = bytearray()
        try:
            async with (
                asyncio.timeout(self.deadline - time.monotonic()),
                http_client(timeout=None) as http,
                http.stream(method, self.base.join(url), headers=headers, content=content) as reply,
            ):
                async for chunk in reply.raise_for_status().aiter_bytes():
                    body += chunk
                    if len(body) > _MOST_BYTES:
                        raise FetchFailed("The FHIR server's reply is too large.")
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise self._failure(error) from None
        return body

    def _failure(self, error: Exception) -> FetchFailed:
        log.warning("fhir_request_failed", server=str(self.base), cause=cause_of(error))
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        if isinstance(error, TimeoutError) or status in (502, 504):
            return OutOfTime("The FHIR server did not answer in time.")
        if isinstance(error, httpx.ConnectError):
            return Refused("The FHIR server cannot be reached.")
        if status is None:
            return FetchFailed("The FHIR server gave no usable reply.")
        kind = AccessExpired if status == 401 else Refused if status // 100 == 4 else FetchFailed
        return kind(f"The FHIR server answered {status}.")
