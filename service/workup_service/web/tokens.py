"""Bearer JWTs from the hospital's identity provider."""

import asyncio
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx
import jwt

from workup.errors import SettingsError
from workup_service.callers import DEFAULT_TENANT, TENANT_NAME, Caller, caller_from_claims
from workup_service.logs import describe, log
from workup_service.problems import unavailable
from workup_service.settings import ServiceSettings, is_protected

# Seconds by which clocks may differ. This and the two below were chosen by hand.
CLOCK_LEEWAY = 30
# Signing keys are read again this often, and sooner for a token that names an unknown one.
_KEYS_LAST, _KEYS_RETRY = 300.0, 10.0
_UNREADABLE = (
    *(OSError, ValueError, AttributeError, TypeError),
    *(httpx.HTTPError, httpx.InvalidURL, jwt.PyJWTError),
)


class SigningKeys:
    """The public keys in a JWKS file or at a URL. `setting` names the source in errors.

    Unlike `jwt.PyJWKClient`, it keeps the last good keys while the provider is down.
    """

    def __init__(self, source: str, setting: str) -> None:
        self._source = source
        self._remote = source.startswith(("https://", "http://"))
        self._keys: list[jwt.PyJWK] = []
        self._read_at = -math.inf
        self._reading = asyncio.Lock()
        if not self._remote:
            try:
                self._keys = self._read_keys()
            except _UNREADABLE:
                raise SettingsError(f"{setting}: {source} is not a JWKS file.") from None
        elif not is_protected(source):
            raise SettingsError(f"{setting} must be an https URL, or a file.")

    async def candidates(self, key_id: object) -> list[jwt.PyJWK]:
        def named() -> list[jwt.PyJWK]:
            return [key for key in self._keys if key_id is None or key.key_id == key_id]

        def stale() -> bool:
            return time.monotonic() - self._read_at > (_KEYS_LAST if named() else _KEYS_RETRY)

        if stale():
            async with self._reading:
                if stale():
                    await self._refresh()
        if not self._keys:
            raise unavailable("The identity provider's keys cannot be read. Try again.")
        return named()

    async def _refresh(self) -> None:
        try:
            self._keys = await asyncio.to_thread(self._read_keys)
        except _UNREADABLE as error:
            log.error("signing_keys_unreadable", error=describe(error)["error"])
        self._read_at = time.monotonic()

    def _read_keys(self) -> list[jwt.PyJWK]:
        if self._remote:
            text = httpx.get(self._source, timeout=5).raise_for_status().text
        else:
            text = Path(self._source).read_text(encoding="utf-8-sig")
        return jwt.PyJWKSet.from_json(text).keys


class TokenVerifier:
    def __init__(self, settings: ServiceSettings, source: str) -> None:
        self._settings = settings
        self._keys = SigningKeys(source, "WORKUP_JWT_JWKS")

    async def caller(self, token: str) -> Caller | None:
        """None for a token that does not pass every check."""
        try:
            key_id = jwt.get_unverified_header(token).get("kid")
        except (jwt.PyJWTError, RecursionError):
            return None
        for key in await self._keys.candidates(key_id):
            try:
                claims = jwt.decode(
                    token,
                    key.key,
                    algorithms=self._settings.jwt_algorithms,
                    issuer=self._settings.jwt_issuer,
                    audience=self._settings.jwt_audience,
                    leeway=CLOCK_LEEWAY,
                    options={"require": ["exp", "iss", "aud", "sub"]},
                )
            except (jwt.PyJWTError, TypeError, ValueError):
                # The last two mean a key of another type than the token's algorithm.
                continue
            return self._from_claims(claims)
        return None

    def _from_claims(self, claims: dict[str, Any]) -> Caller | None:
        settings = self._settings
        tenant_claim = settings.jwt_tenant_claim
        tenant = DEFAULT_TENANT if tenant_claim is None else claim_at(claims, tenant_claim)
        if not (isinstance(tenant, str) and TENANT_NAME.fullmatch(tenant)):
            return None
        granted = claim_at(claims, settings.jwt_role_claim)
        granted = granted.split() if isinstance(granted, str) else granted
        return caller_from_claims(
            tenant, "jwt", claims, granted if isinstance(granted, list) else ()
        )


def claim_at(claims: Mapping[str, Any], name: str) -> Any:
    """The claim of that name or, failing that, at that dotted path."""
    found: Any = claims
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return found
