"""Bearer JWTs from the hospital's identity provider."""

from collections.abc import Mapping
from typing import Any

from joserfc.errors import JoseError
from joserfc.jwt import JWTClaimsRegistry

from workup_service.callers import DEFAULT_TENANT, TENANT_NAME, Caller, caller_from_claims
from workup_service.settings import ServiceSettings
from workup_service.web.signatures import CLOCK_LEEWAY, Jwt, SigningKeys


class TokenVerifier:
    def __init__(self, settings: ServiceSettings, source: str) -> None:
        self._settings = settings
        self._keys = SigningKeys(source, "WORKUP_JWT_JWKS")
        self._required = JWTClaimsRegistry(
            leeway=CLOCK_LEEWAY,
            iss={"essential": True, "value": str(settings.jwt_issuer)},
            aud={"essential": True, "value": str(settings.jwt_audience)},
            exp={"essential": True},
            sub={"essential": True},
        )

    async def caller(self, text: str) -> Caller | None:
        """The token's caller, or None if the token fails any check."""
        try:
            token = Jwt.parse(text)
            await self._keys.verify(token, self._settings.jwt_algorithms)
            self._required.validate(token.claims)
        except JoseError:
            return None
        return self._from_claims(token.claims)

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
