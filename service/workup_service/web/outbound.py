"""How the service calls other systems: identity providers and FHIR servers."""

import httpx

from workup.trust import trusted_authorities


def http_client(timeout: float | None) -> httpx.AsyncClient:
    """A client that follows no redirect, since one could lead away from the configured address."""
    return httpx.AsyncClient(verify=trusted_authorities(), timeout=timeout)


def cause_of(error: Exception) -> str:
    """Describe an error for the log, mostly without its text, which can quote a patient's id."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"status {error.response.status_code}"
    if isinstance(error, httpx.ConnectError):
        # This text names an untrusted certificate, an unknown host or a refused connection.
        return f"no connection: {error}"
    return type(error).__name__
