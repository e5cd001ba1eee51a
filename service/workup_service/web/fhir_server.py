"""Fetches from a FHIR server on the operator's allow-list."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import httpx

from workup_service.formats.cds import FetchFailed

# Limits on one reply, chosen by hand.
_MOST_BYTES = 8 << 20
_SECONDS = 3


@dataclass(frozen=True)
class FhirServer:
    base: httpx.URL
    token: str | None

    @classmethod
    def if_allowed(
        cls, url: str | None, token: str | None, allowed: Sequence[str]
    ) -> "FhirServer | None":
        if url is None or url.rstrip("/") not in (each.rstrip("/") for each in allowed):
            return None
        return cls.at(url, token)

    @classmethod
    def at(cls, url: str, token: str | None) -> "FhirServer":
        return cls(httpx.URL(url.rstrip("/") + "/"), token)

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

    def get(self, url: str) -> object:
        """Redirects are not followed, since they could lead off the allow-list."""
        headers = {"Accept": "application/fhir+json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        body = bytearray()
        try:
            with httpx.stream(
                "GET", self.base.join(url), headers=headers, timeout=_SECONDS
            ) as reply:
                reply.raise_for_status()
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > _MOST_BYTES:
                        raise FetchFailed("The reply is too large.")
            return json.loads(body)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, RecursionError):
            raise FetchFailed("The server gave no usable reply.") from None
