"""Who may call the CDS services: a client's own JWT, and the pages of allowed origins."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from joserfc.errors import ClaimError, InvalidKeyIdError, JoseError, MissingClaimError
from joserfc.jwt import JWTClaimsRegistry
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from workup_service.callers import LOCAL, Caller
from workup_service.problems import Problem
from workup_service.settings import ServiceSettings
from workup_service.storage import spend_token
from workup_service.web.authentication import Authenticator
from workup_service.web.signatures import CLOCK_LEEWAY, Jwt, SigningKeys

CDS_PREFIX = "/cds-services"

# The specification forbids `none` and shared secrets.
_ALGORITHMS = [f"{family}{bits}" for family in ("ES", "RS", "PS") for bits in (256, 384, 512)]
# A later expiry than this would overflow a date.
_LAST_SECOND = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


class ClientTokens:
    """Checks the JWT of a CDS client. Keys come from the settings alone, never from `jku`."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._public_url = (settings.cds_public_url or "").rstrip("/")
        self.clients = {
            client.issuer: (client, SigningKeys(client.jwks, "WORKUP_CDS_CLIENTS"))
            for client in settings.cds_clients
        }

    def of_a_client(self, text: str) -> Jwt | None:
        """Parse the text as a JWT. None if that fails, or its issuer is not a listed client."""
        try:
            token = Jwt.parse(text)
        except JoseError:
            return None
        issuer = token.claims.get("iss")
        return token if isinstance(issuer, str) and issuer in self.clients else None

    async def claims(self, token: Jwt, path: str) -> dict[str, Any]:
        if not token.header.get("kid") or str(token.header.get("typ")).upper() != "JWT":
            raise _refused("its header needs kid, and typ JWT")
        required = JWTClaimsRegistry(
            leeway=CLOCK_LEEWAY,
            aud={"essential": True, "value": self._public_url + quote(path)},
            exp={"essential": True},
            iat={"essential": True},
            jti={"essential": True},
        )
        try:
            await self.clients[token.claims["iss"]][1].verify(token, _ALGORITHMS)
            required.validate(token.claims)
        except JoseError as error:
            raise _refused(_reason(error)) from None
        return token.claims


async def authenticate_cds(request: Request) -> Caller | None:
    """Identify the caller of a CDS route.

    With clients configured, a caller needs a client's JWT or a key, even on loopback.
    """
    state = request.app.state
    tokens: ClientTokens = state.cds_tokens
    authenticator: Authenticator = state.authenticator
    scheme, _, text = request.headers.get("authorization", "").partition(" ")
    if not tokens.clients:
        # A record system signs every call, even to an open service, and its JWT is no API key.
        if text.count(".") == 2 and authenticator.is_open(state.store.in_service.latest.keys):
            return authenticator.local_caller(request, state.settings.cds_origins)
        return None
    token = tokens.of_a_client(text.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        caller = await authenticator.authenticate(request, state.settings.cds_origins)
        if caller is LOCAL:
            raise _refused("it is missing, or its issuer is not listed in WORKUP_CDS_CLIENTS")
        return caller
    claims = await tokens.claims(token, request.scope["path"])
    issuer, margin = claims["iss"], timedelta(seconds=2 * CLOCK_LEEWAY)
    digest = hashlib.sha256(json.dumps([issuer, claims["jti"]]).encode()).hexdigest()
    expires_at = datetime.fromtimestamp(min(int(claims["exp"]), _LAST_SECOND), UTC)
    if not await state.store.run(lambda tx: spend_token(tx, digest, expires_at, margin)):
        raise _refused("its jti was used before")
    return Caller(tokens.clients[issuer][0].tenant, f"cds:{issuer}", "clinical")


class Cors:
    """Opens the CDS services, and no other route, to pages from these origins."""

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        self._app = app
        self._shared = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=("GET", "POST"),
            allow_headers=("Authorization", "Content-Type", "Idempotency-Key"),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        ours = scope["type"] == "http" and f"{scope['path']}/".startswith(f"{CDS_PREFIX}/")
        await (self._shared if ours else self._app)(scope, receive, send)


def _reason(error: JoseError) -> str:
    claim = error.claim if isinstance(error, ClaimError) else None
    if isinstance(error, InvalidKeyIdError):
        return "its kid names none of the issuer's keys"
    if isinstance(error, MissingClaimError):
        return f"it has no {claim}"
    if claim == "aud":
        return "its aud is not this endpoint under WORKUP_CDS_PUBLIC_URL"
    if claim in ("exp", "nbf", "iat"):
        return "it has expired, or is not valid yet"
    return "its signature, algorithm or claims are not valid"


def _refused(why: str) -> Problem:
    detail = f"The CDS client's JWT is refused: {why}."
    return Problem("unauthenticated", detail, headers={"WWW-Authenticate": "Bearer"})
