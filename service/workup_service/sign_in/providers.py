"""The authorisation code flow, with PKCE, against an identity provider or a record system.

The service keeps nothing between the two halves of a sign-in, so any worker can finish it. The
browser's tab keeps one secret, from which the state, the nonce and the PKCE verifier are derived.
Those that appear in addresses do not reveal the secret, so a stolen code is of no use.
"""

import hmac
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App
from joserfc.errors import JoseError
from pydantic import BaseModel, SecretStr

from workup_service.logs import log
from workup_service.problems import Problem, unavailable
from workup_service.settings import ProtectedAddress, ServiceSettings
from workup_service.web import CLOCK_LEEWAY

# Chosen by hand: longer than a healthy provider takes, and short enough for a person to wait.
_TIMEOUT_SECONDS = 10


class _Metadata(BaseModel):
    """What OpenID Connect discovery and SMART's configuration both give."""

    issuer: str
    authorization_endpoint: ProtectedAddress
    token_endpoint: ProtectedAddress
    jwks_uri: ProtectedAddress


@dataclass(frozen=True)
class Grant:
    """The token reply, and the checked claims of its ID token."""

    reply: Mapping[str, Any]
    claims: Mapping[str, Any]


@dataclass(frozen=True)
class Provider:
    settings: ServiceSettings
    metadata_url: str
    client_id: str
    client_secret: SecretStr | None
    scope: str
    # None for a record system, whose tokens may come from an issuer other than its own address.
    issuer: str | None = None

    async def authorisation_url(self, secret: str, **parameters: str) -> str:
        with _failures():
            client = await self._client()
            request = await client.create_authorization_url(
                self._redirect_uri,
                state=self._derived(secret, "state"),
                nonce=self._derived(secret, "nonce"),
                code_verifier=self._derived(secret, "verifier"),
                **parameters,
            )
        return str(request["url"])

    async def redeem(self, secret: str, state: str, code: str) -> Grant:
        if not hmac.compare_digest(state.encode(), self._derived(secret, "state").encode()):
            raise refused("The reply does not belong to the sign-in that this tab began.")
        with _failures():
            client = await self._client()
            verifier = self._derived(secret, "verifier")
            reply = await client.fetch_access_token(
                self._redirect_uri, code=code, code_verifier=verifier
            )
            nonce = self._derived(secret, "nonce")
            claims = await client.parse_id_token(reply, nonce, leeway=CLOCK_LEEWAY)
        if claims is None:
            raise refused("The provider sent no ID token. It must grant the scope 'openid'.")
        return Grant(reply, claims)

    @property
    def _redirect_uri(self) -> str:
        return f"{str(self.settings.console_url).rstrip('/')}/signed-in"

    def _derived(self, secret: str, purpose: str) -> str:
        """It depends on the provider too, so that one's code is never sent to another."""
        message = f"{purpose} {self.metadata_url}"
        return hmac.new(secret.encode(), message.encode(), "sha256").hexdigest()

    async def _client(self) -> StarletteOAuth2App:
        async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS) as http:
            reply = await http.get(self.metadata_url, headers={"Accept": "application/json"})
        metadata = _Metadata.model_validate_json(reply.raise_for_status().content)
        if self.issuer not in (None, metadata.issuer):
            raise refused("The provider names an issuer other than WORKUP_OIDC_ISSUER.")
        client: StarletteOAuth2App = OAuth().register(
            "provider",
            client_id=self.client_id,
            client_secret=self.client_secret and self.client_secret.get_secret_value(),
            client_kwargs={
                "scope": self.scope,
                "code_challenge_method": "S256",
                "timeout": _TIMEOUT_SECONDS,
            },
        )
        client.server_metadata = metadata.model_dump() | {
            "id_token_signing_alg_values_supported": self.settings.jwt_algorithms
        }
        return client


def refused(why: str) -> Problem:
    return Problem("forbidden", why)


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        reason = f"{error.error}: {error.description}" if error.description else error.error
        raise refused(f"The provider's reply was not accepted ({str(reason)[:200]}).") from None
    except httpx2.HTTPError as error:
        log.error("provider_unreachable", error=type(error).__name__)
        raise unavailable("The sign-in provider cannot be reached.") from None
    except (ValueError, KeyError, TypeError) as error:
        log.error("provider_unreadable", error=type(error).__name__)
        raise unavailable(
            "The sign-in provider's reply cannot be read. Its configuration must name an issuer, "
            "and https addresses for authorisation, tokens and keys."
        ) from None
