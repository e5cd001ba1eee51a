"""Signing in outside the chart, through the hospital's OpenID Connect provider."""

from workup_service.callers import Caller, caller_from_claims
from workup_service.problems import Problem
from workup_service.settings import ServiceSettings
from workup_service.sign_in.providers import Grant, Provider, refused
from workup_service.web import claim_at


def hospital_provider(settings: ServiceSettings) -> Provider:
    if settings.oidc_issuer is None or settings.oidc_client_id is None:
        raise Problem("not_found", "No OpenID Connect provider is set.")
    return Provider(
        settings,
        f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        settings.oidc_client_id,
        settings.oidc_client_secret,
        settings.oidc_scope,
        settings.oidc_issuer,
    )


def member_of_staff(settings: ServiceSettings, grant: Grant) -> Caller:
    groups = claim_at(grant.claims, settings.oidc_groups_claim)
    groups = groups if isinstance(groups, list) else [groups]
    roles = [role for group, role in settings.oidc_roles.items() if group in groups]
    if not roles:
        raise refused("None of your groups has a role in workup. Ask your administrator.")
    caller = caller_from_claims(settings.oidc_tenant, "oidc", grant.claims, roles)
    if caller is None:
        raise refused("The provider's ID token names no usable subject.")
    return caller
