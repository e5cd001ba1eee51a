"""Authenticates the caller of a request, and limits how fast each may call."""

import ipaddress
import math
import time
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.requests import Request

from workup_service.callers import LOCAL, Caller
from workup_service.operations import digest
from workup_service.problems import Problem
from workup_service.settings import ServiceSettings
from workup_service.storage import KeysInService, Store
from workup_service.web.console_tokens import ConsoleToken
from workup_service.web.tokens import TokenVerifier

_FORWARDING = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
# Each refusal is written to the audit trail, which a caller with no key must not flood.
# All three limits were chosen by hand.
_UNKNOWN_RATE, _UNKNOWN_BURST = 20.0, 1000
_MOST_BUCKETS = 10_000


class RateLimit:
    """A token bucket for each name."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._buckets: dict[str, tuple[float, float]] = {}
        self._reported: dict[str, float] = {}

    def take(self, name: str) -> None:
        now = time.monotonic()
        tokens, then = self._buckets.pop(name, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self._rate)
        self._buckets[name] = (tokens - 1 if tokens >= 1 else tokens, now)
        if len(self._buckets) > _MOST_BUCKETS:
            idlest = next(iter(self._buckets))
            del self._buckets[idlest]
            self._reported.pop(idlest, None)
        if tokens < 1:
            first = now - self._reported.get(name, -math.inf) >= 1
            if first:
                self._reported[name] = now
            raise RateLimited(math.ceil((1 - tokens) / self._rate), first)


class RateLimited(Problem):
    def __init__(self, wait: int, first_this_second: bool) -> None:
        detail = f"Too many requests. Try again in {wait} s."
        super().__init__("rate_limited", detail, headers={"Retry-After": str(wait)})
        self.first_this_second = first_this_second


class Authenticator:
    def __init__(self, settings: ServiceSettings, store: Store) -> None:
        self._store = store
        self._tokens = TokenVerifier(settings, settings.jwt_jwks) if settings.jwt_jwks else None
        self._signs_in = settings.signs_in
        burst = settings.rate_burst or max(1.0, 2 * settings.rate_limit)
        self.callers = RateLimit(settings.rate_limit, burst)
        self.unknown_callers = RateLimit(_UNKNOWN_RATE, _UNKNOWN_BURST)

    def is_open(self, keys: KeysInService) -> bool:
        return not (self._tokens or self._signs_in or keys.any_made)

    async def authenticate(self, request: Request, origins: Collection[str] = ()) -> Caller:
        """Identify the caller from this worker's cached keys.

        `confirm` then checks the database.
        """
        credential, keys = _credential(request), self._store.in_service.latest.keys
        if credential is not None:
            if caller := keys.callers.get(digest(credential)):
                return caller
            if self._signs_in and (token := ConsoleToken.of(request)):
                if (sign_in := await token.look_up(self._store)) is None:
                    raise unauthenticated()
                request.scope["chart"] = sign_in.chart
                return sign_in.caller
            if self._tokens is not None and credential.count(".") == 2:
                if caller := await self._tokens.caller(credential):
                    return caller
                raise unauthenticated()
            # The key may be newer than the cache, which any transaction refreshes.
            keys = await self._store.run(lambda tx: tx.keys)
            if caller := keys.callers.get(digest(credential)):
                return caller
            # Even a service with no keys refuses an unknown key: the caller may mean another
            # database.
            raise _unknown_key() if self.is_open(keys) else unauthenticated()
        return self.local_caller(request, origins)

    def local_caller(self, request: Request, origins: Collection[str]) -> Caller:
        """The caller of a request with no key, admitted only while the service has no keys."""
        if not self.is_open(self._store.in_service.latest.keys):
            raise unauthenticated()
        _require_local(request, origins)
        return LOCAL

    def confirm(self, caller: Caller, keys: KeysInService) -> None:
        """Check the caller against the current keys, so that a key change takes effect at once."""
        if caller == LOCAL and not self.is_open(keys):
            raise unauthenticated()
        if caller.name.startswith("key:") and caller.name not in keys.names:
            raise unauthenticated()


def unauthenticated() -> Problem:
    return Problem(
        "unauthenticated",
        "Send a valid API key or token, as 'Authorization: Bearer KEY'.",
        headers={"WWW-Authenticate": "Bearer"},
    )


def _unknown_key() -> Problem:
    return Problem(
        "unauthenticated",
        "This key is not known: the service's database has no keys. Send none, or see in the "
        "service's log whether it opened the database that you meant.",
        headers={"WWW-Authenticate": "Bearer"},
    )


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _credential(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip() or None
    return request.headers.get("x-api-key") or None


def _require_local(request: Request, origins: Collection[str]) -> None:
    """Refuse a non-local request, so that no page or proxy can relay one to an open service."""
    headers = request.headers
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        named = urlsplit(f"//{host}").hostname
    except ValueError:
        named = None
    listening = (request.scope.get("server") or [None])[0]
    if not (is_loopback(named) and is_loopback(listening)):
        raise _not_local("is not addressed to localhost")
    if any(name in headers for name in _FORWARDING):
        raise _not_local("came through a proxy")
    if origin is not None and origin.partition("://")[2] != host and origin not in origins:
        raise _not_local("came from another site's page")


def _not_local(why: str) -> Problem:
    return Problem(
        "not_local",
        f"This service has no keys, so it answers only local requests, and this one {why}. "
        "Make a key with 'workup keys create'.",
    )
