"""The signature of a JWT, checked against its issuer's published keys."""

import asyncio
import json
import math
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import httpx
from joserfc import jwk, jws
from joserfc.errors import BadSignatureError, DecodeError, InvalidKeyIdError, JoseError

from workup.errors import SettingsError
from workup_service.logs import log
from workup_service.problems import unavailable
from workup_service.settings import is_protected
from workup_service.web.outbound import cause_of, http_client

# Seconds by which clocks may differ. This and the two below were chosen by hand.
CLOCK_LEEWAY = 30
# Signing keys are read again this often, and sooner for a token that names an unknown one.
_KEYS_LAST, _KEYS_RETRY = 300.0, 10.0
_MALFORMED = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)
_UNREADABLE = (*_MALFORMED, OSError, httpx.HTTPError, httpx.InvalidURL)


class _Registry(jws.JWSRegistry):
    # joserfc's own limit of 512 bytes refuses a header that carries a certificate chain.
    max_header_length = 16_384


@dataclass(frozen=True)
class Jwt:
    """A token as it was sent. Its claims prove nothing until `SigningKeys.verify` has passed."""

    signed: jws.CompactSignature
    header: dict[str, Any]
    claims: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a token without verifying it. Raises `JoseError`."""
        try:
            signed = jws.extract_compact(text.encode(), registry=_Registry())
            return cls(signed, {**signed.headers()}, {**json.loads(signed.payload)})
        except _MALFORMED:
            raise DecodeError("It is not a JWT") from None


class SigningKeys:
    """The public keys in a JWKS file or at a URL. `setting` names the source in errors.

    It keeps the last good keys while the provider is down.
    """

    def __init__(self, source: str, setting: str) -> None:
        self._source, self._setting = source, setting
        self._remote = source.startswith(("https://", "http://"))
        self._keys: list[jwk.Key] = []
        self._read_at = -math.inf
        self._reading = asyncio.Lock()
        if not self._remote:
            try:
                self._keys = _keys_in(Path(source).read_bytes())
            except _UNREADABLE:
                raise SettingsError(f"{setting}: {source} is not a JWKS file.") from None
        elif not is_protected(source):
            raise SettingsError(f"{setting} must be an https URL, or a file.")

    async def verify(self, token: Jwt, algorithms: Collection[str]) -> None:
        """Verify the signature with these algorithms. Raises `JoseError` if no key made it."""
        keys = await self._candidates(token.header.get("kid"))
        if not keys:
            raise InvalidKeyIdError("Its kid names none of the issuer's keys")
        registry = _Registry(algorithms=algorithms, strict_check_header=False)
        for key in keys:
            with suppress(*_MALFORMED):
                if jws.validate_compact(token.signed, key, registry=registry):
                    return
        raise BadSignatureError(f"It needs a valid signature by {' or '.join(algorithms)}")

    async def _candidates(self, key_id: object) -> list[jwk.Key]:
        def named() -> list[jwk.Key]:
            return [key for key in self._keys if key_id is None or key.kid == key_id]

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
            self._keys = _keys_in(await self._read())
        except _UNREADABLE as error:
            log.error("signing_keys_unreadable", setting=self._setting, cause=cause_of(error))
        self._read_at = time.monotonic()

    async def _read(self) -> bytes:
        if not self._remote:
            return await asyncio.to_thread(Path(self._source).read_bytes)
        async with http_client(timeout=5) as http:
            return (await http.get(self._source)).raise_for_status().content


def _keys_in(document: bytes) -> list[jwk.Key]:
    """The usable keys in a JWKS. Others are skipped, as RFC 7517 asks."""
    keys: list[jwk.Key] = []
    for each in json.loads(document)["keys"]:
        with suppress(*_MALFORMED):
            keys.append(jwk.import_key(each))
    if not keys:
        raise ValueError("The key set has no usable key.")
    return keys
