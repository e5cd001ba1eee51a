"""Signing in outside the chart, through the hospital's OpenID Connect provider."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from workup_service.callers import Caller, Role, caller_from_claims
from workup_service.problems import Problem
from workup_service.settings import ServiceSettings
from workup_service.sign_in.providers import Grant, Provider, refused
from workup_service.web import CLOCK_LEEWAY, claim_at

# Entra ID sends up to 200 groups, which are too many for one line of the log.
_MOST_GROUPS_LOGGED = 30


@dataclass(frozen=True)
class Freshness:
    """How recently the person must have logged in, so that nobody gets in as the last user."""

    began: int
    # How many seconds before `began` the login may be. With 0, the provider must prove a new login.
    max_age: int

    @classmethod
    def asked(cls, settings: ServiceSettings, *, again: bool) -> Self:
        return cls(int(time.time()), 0 if again else int(settings.idle_minutes * 60))

    @classmethod
    def of(cls, secret: str) -> Self:
        """Parse the login time limits out of a sign-in secret.

        Call this only once the secret has matched the OAuth state, which proves it unchanged.
        """
        try:
            _, began, max_age = secret.split(".")
            return cls(int(began), int(max_age))
        except ValueError:
            raise refused("This sign-in was not begun here. Try again.") from None

    def new_secret(self) -> str:
        return f"{secrets.token_urlsafe(32)}.{self.began}.{self.max_age}"

    @property
    def parameters(self) -> dict[str, str]:
        return {"max_age": str(self.max_age)} | ({} if self.max_age else {"prompt": "login"})

    def check(self, grant: Grant) -> None:
        logged_in = grant.claims.get("auth_time")
        if not logged_in and not self.max_age:
            raise refused(
                "The provider did not say when you logged in, so this may be the last user's "
                "session. Ask your administrator to have it send the claim 'auth_time'."
            )
        if logged_in and logged_in < self.began - self.max_age - CLOCK_LEEWAY:
            raise refused(
                "The provider did not ask you to log in, and used an earlier session, which may "
                "be someone else's. Sign out there, or close the browser, and try again.",
                auth_time_age=round(self.began - logged_in),
                max_age=self.max_age,
            )


def hospital_provider(settings: ServiceSettings) -> Provider:
    if settings.oidc_issuer is None or settings.oidc_client_id is None:
        raise Problem("not_found", "No OpenID Connect provider is set.")
    return Provider(
        settings,
        base=settings.oidc_issuer,
        document="openid-configuration",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        scope=settings.oidc_scope,
        issuer=settings.oidc_issuer,
    )


def member_of_staff(settings: ServiceSettings, grant: Grant) -> Caller:
    roles = _roles(settings, grant.claims)
    caller = caller_from_claims(settings.oidc_tenant, "oidc", grant.claims, roles)
    if caller is None:
        raise refused("The provider's ID token names no usable subject.")
    return caller


def directory_entry(caller: Caller, grant: Grant) -> str | None:
    """Who signed in, for the audit trail. Entra ID's directory lists `oid`, and never `sub`."""
    oid = str(grant.claims.get("oid", ""))[:64]
    known_as = (caller.person, f"oid {oid}" if oid and oid.isprintable() else None)
    return ", ".join(filter(None, known_as)) or None


def _roles(settings: ServiceSettings, claims: Mapping[str, Any]) -> list[Role]:
    name = settings.oidc_groups_claim
    given = claim_at(claims, name)
    if given is None:
        raise _no_groups(name, claims)
    groups = given if isinstance(given, list) else [given]
    if roles := [role for group, role in settings.oidc_roles.items() if group in groups]:
        return roles
    # A group must match by its full path, because /nursing/doctors is not /doctors.
    paths = [each for each in groups if str(each).rpartition("/")[2] in settings.oidc_roles]
    hint = ""
    if paths:
        hint = f" Your group is sent as '{paths[0]}': WORKUP_OIDC_ROLES must list that full path."
    raise refused(
        f"None of your groups has a role in workup. Ask your administrator.{hint}",
        claim=name,
        groups=[str(each)[:100] for each in groups[:_MOST_GROUPS_LOGGED]],
    )


def _no_groups(name: str, claims: Mapping[str, Any]) -> Problem:
    if claim_at(claims, f"_claim_names.{name}") or claims.get("hasgroups"):
        return refused(
            f"You are in too many groups for the provider to send them, so the claim '{name}' is "
            "missing (group overage). Ask your administrator to use app roles instead."
        )
    return refused(
        f"The provider sent no claim '{name}', so you have no role in workup. "
        "Ask your administrator.",
        claims=sorted(claims)[:_MOST_GROUPS_LOGGED],
    )
