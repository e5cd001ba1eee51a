"""Who may call the CDS services: a client's own JWT, and the pages of allowed origins."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

import jwt
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from workup_service.callers import LOCAL, Caller
from workup_service.problems import Problem
from workup_service.settings import ServiceSettings
from workup_service.storage import spend_token
from workup_service.web.authentication import Authenticator
from workup_service.web.tokens import SigningKeys

CDS_PREFIX = "/cds-services"

# The specification forbids `none` and shared secrets.
_ALGORITHMS = [f"{family}{bits}" for family in ("ES", "RS", "PS") for bits in (256, 384, 512)]
# How far a client's clock may differ from ours. Chosen by hand.
_LEEWAY = timedelta(seconds=30)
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

    async def claims(self, token: str, issuer: str, path: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if not header.get("kid") or str(header.get("typ")).upper() != "JWT":
            raise _refused("its header needs kid, and typ JWT")
        why = "its kid names none of the issuer's keys"
        for key in await self.clients[issuer][1].candidates(header["kid"]):
            try:
                return jwt.decode(
                    token,
                    key.key,
                    algorithms=_ALGORITHMS,
                    issuer=issuer,
                    audience=self._public_url + quote(path),
                    leeway=_LEEWAY,
                    options={"require": ["iss", "aud", "exp", "iat", "jti"]},
                )
            except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
                why = _reason(error)
        raise _refused(why)


async def authenticate_cds(request: Request) -> Caller | None:
    """With clients configured, a caller needs a client's JWT or a key, even on loopback."""
    state = request.app.state
    tokens: ClientTokens = state.cds_tokens
    if not tokens.clients:
        return None
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    issuer = _issuer(token.strip()) if scheme.lower() == "bearer" else None
    if issuer is None or issuer not in tokens.clients:
        authenticator: Authenticator = state.authenticator
        caller = await authenticator.authenticate(request, state.settings.cds_origins)
        if caller is LOCAL:
            raise _refused("it is missing, or its issuer is not listed in WORKUP_CDS_CLIENTS")
        return caller
    claims = await tokens.claims(token.strip(), issuer, request.scope["path"])
    digest = hashlib.sha256(json.dumps([claims["iss"], claims["jti"]]).encode()).hexdigest()
    expires_at = datetime.fromtimestamp(min(int(claims["exp"]), _LAST_SECOND), UTC)
    if not await state.store.run(lambda tx: spend_token(tx, digest, expires_at, 2 * _LEEWAY)):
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


def _issuer(token: str) -> str | None:
    try:
        issuer = jwt.decode(token, options={"verify_signature": False}).get("iss")
    except (jwt.PyJWTError, RecursionError, UnicodeError):
        return None
    return issuer if isinstance(issuer, str) else None


def _reason(error: Exception) -> str:
    if isinstance(error, jwt.MissingRequiredClaimError):
        return f"it has no {error.claim}"
    if isinstance(error, jwt.InvalidAudienceError):
        return "its aud is not this endpoint under WORKUP_CDS_PUBLIC_URL"
    if isinstance(error, jwt.ExpiredSignatureError | jwt.ImmatureSignatureError):
        return "it has expired, or is not valid yet"
    return "its signature, algorithm or claims are not valid"


def _refused(why: str) -> Problem:
    detail = f"The CDS client's JWT is refused: {why}."
    return Problem("unauthenticated", detail, headers={"WWW-Authenticate": "Bearer"})
