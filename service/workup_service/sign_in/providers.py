"""The authorisation code flow, with PKCE, against an identity provider or a record system.

The service keeps nothing between the two halves of a sign-in, so any worker can finish it. The
browser's tab keeps one secret, from which the state, the nonce and the PKCE verifier are derived.
The values that appear in URLs do not reveal the secret, so a stolen code is of no use.
"""

import hmac
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

import httpx
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc.errors import JoseError
from pydantic import BaseModel, SecretStr

from workup_service.logs import log
from workup_service.problems import Problem, unavailable
from workup_service.settings import ProtectedAddress, ServiceSettings, is_protected
from workup_service.web import CLOCK_LEEWAY, Jwt, SigningKeys, cause_of, http_client

# Chosen by hand: longer than a healthy provider takes, and short enough for a person to wait.
_TIMEOUT_SECONDS = 10
_JSON = {"Accept": "application/json"}


class _Metadata(BaseModel):
    """What OpenID Connect discovery and SMART's configuration give. SMART 1 has only endpoints."""

    issuer: str | None = None
    authorization_endpoint: ProtectedAddress
    token_endpoint: ProtectedAddress
    jwks_uri: ProtectedAddress | None = None


class _KeyLocation(BaseModel):
    jwks_uri: ProtectedAddress


@dataclass(frozen=True)
class Grant:
    """The token reply, and the checked claims of its ID token."""

    reply: Mapping[str, Any]
    claims: Mapping[str, Any]


@dataclass(frozen=True)
class Provider:
    settings: ServiceSettings
    # The provider's issuer or the FHIR base URL, and the name of its document under /.well-known.
    base: str
    document: str
    client_id: str
    client_secret: SecretStr | None
    scope: str
    # The `iss` that ID tokens must have. With None, the provider's own configuration decides.
    issuer: str | None

    async def authorisation_url(self, secret: str, **parameters: str) -> str:
        with self._failures():
            metadata = await self._metadata()
        return prepare_grant_uri(
            metadata.authorization_endpoint,
            self.client_id,
            "code",
            redirect_uri=self._redirect_uri,
            scope=self.scope,
            state=self._derived(secret, "state"),
            nonce=self._derived(secret, "nonce"),
            code_challenge=create_s256_code_challenge(self._derived(secret, "verifier")),
            code_challenge_method="S256",
            **parameters,
        )

    async def redeem(self, secret: str, state: str, code: str) -> Grant:
        if not hmac.compare_digest(state.encode(), self._derived(secret, "state").encode()):
            raise refused("The reply does not belong to the sign-in that this tab began.")
        with self._failures():
            metadata = await self._metadata()
            reply = await self._token_reply(metadata, code, self._derived(secret, "verifier"))
            if "id_token" not in reply:
                raise refused("The provider sent no ID token. It must grant the scope 'openid'.")
            token = Jwt.parse(reply["id_token"])
            keys = await self._keys_of(str(token.claims.get("iss")), metadata)
            await keys.verify(token, self.settings.jwt_algorithms)
            expected = {
                "client_id": self.client_id,
                "nonce": self._derived(secret, "nonce"),
                "access_token": reply.get("access_token"),
            }
            CodeIDToken(token.claims, token.header, params=expected).validate(leeway=CLOCK_LEEWAY)
        return Grant(reply, token.claims)

    @property
    def _redirect_uri(self) -> str:
        return f"{str(self.settings.console_url).rstrip('/')}/signed-in"

    def _derived(self, secret: str, purpose: str) -> str:
        """Derive a value from the secret by HMAC.

        The value is specific to this provider, so that its authorisation code is never sent to
        another provider.
        """
        message = f"{purpose} {self.base} {self.document}"
        return hmac.new(secret.encode(), message.encode(), "sha256").hexdigest()

    async def _metadata(self) -> _Metadata:
        given = await _well_known(self.base, self.document)
        # SMART lets an endpoint be relative to the FHIR base URL.
        addresses = {
            name: urljoin(f"{self.base.rstrip('/')}/", given[name])
            for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")
            if given.get(name)
        }
        return _Metadata.model_validate(given | addresses)

    async def _token_reply(self, metadata: _Metadata, code: str, verifier: str) -> dict[str, Any]:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._redirect_uri,
            "code_verifier": verifier,
        }
        async with http_client(_TIMEOUT_SECONDS) as http:
            if self.client_secret:
                http.auth = httpx.BasicAuth(self.client_id, self.client_secret.get_secret_value())
            else:
                form["client_id"] = self.client_id
            reply = await http.post(metadata.token_endpoint, data=form, headers=_JSON)
        if reply.status_code in (400, 401):
            error = str(reply.json()["error"])[:100]
            raise refused(f"The provider gave no token ({error}).")
        return {**reply.raise_for_status().json()}

    async def _keys_of(self, issuer: str, metadata: _Metadata) -> SigningKeys:
        """The signing keys of the ID token's issuer, provided that it is this provider's."""
        expected = self.issuer or metadata.issuer
        if self.issuer is None and expected is not None:
            # Oracle Health's tokens name an issuer beneath the one in its configuration.
            accepted = f"{issuer}/".startswith(f"{expected.rstrip('/')}/")
        else:
            # SMART 1 names no issuer. The token came straight from the listed system's endpoint.
            accepted = issuer == expected or (expected is None and is_protected(issuer))
        if not accepted:
            why = "The ID token's 'iss' is not the issuer that was expected."
            raise refused(why, expected=expected, received=issuer[:255])
        address = metadata.jwks_uri
        if address is None:
            discovered = await _well_known(issuer, "openid-configuration")
            address = _KeyLocation.model_validate(discovered).jwks_uri
        return SigningKeys(address, "jwks_uri")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except JoseError as error:
            reason = f"{error.error}: {error.description}" if error.description else error.error
            raise refused(f"The provider's reply was not accepted ({reason[:200]}).") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            log.error("provider_unreachable", provider=self.base, cause=cause_of(error))
            raise unavailable("The sign-in provider cannot be reached.") from None
        except (ValueError, KeyError, TypeError) as error:
            log.error("provider_unreadable", provider=self.base, cause=cause_of(error))
            raise unavailable(
                "The sign-in provider's reply cannot be read. Its configuration must give https "
                "addresses for authorisation, tokens and keys."
            ) from None


def refused(why: str, **facts: object) -> Problem:
    """Log a refused sign-in. `facts` go only to the log. No argument may hold patient data."""
    log.warning("sign_in_refused", cause=why, **facts)
    return Problem("forbidden", why)


async def _well_known(base: str, document: str) -> dict[str, Any]:
    async with http_client(_TIMEOUT_SECONDS) as http:
        reply = await http.get(f"{base.rstrip('/')}/.well-known/{document}", headers=_JSON)
    return {**reply.raise_for_status().json()}
