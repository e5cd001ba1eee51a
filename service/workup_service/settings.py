"""The service's settings, each also read from a WORKUP_* variable."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from workup.bundled_files import bundled
from workup.errors import SettingsError
from workup_service.callers import DEFAULT_TENANT, TENANT_NAME, Role

# Public-key algorithms only: with a shared secret, whoever can check a token can forge one.
Algorithm = Literal[
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"
]
_PORT = 8000


def _split(separator: str) -> BeforeValidator:
    def split(value: object) -> object:
        if isinstance(value, str):
            return [part.strip() for part in value.split(separator) if part.strip()]
        return [value] if isinstance(value, Path) else value

    return BeforeValidator(split)


Words = Annotated[list[str], NoDecode, _split(",")]
WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")]
Origin = Annotated[str, Field(pattern=r"^https?://[^\s/*;]+$")]


Tenant = Annotated[str, Field(pattern=f"^{TENANT_NAME.pattern}$")]


def is_protected(url: str) -> bool:
    """Whether secrets may be sent to this URL: it uses TLS, or is on this machine."""
    return bool(re.match(r"https://|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", url))


def _require_protected(url: str) -> str:
    if not is_protected(url):
        raise ValueError("It must be an https URL")
    return url


# Hidden when printed, but whole in the JSON by which the settings reach each worker.
ClientSecret = Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value, when_used="json")]
ProtectedAddress = Annotated[str, AfterValidator(_require_protected)]


def _unless_service_link(port: object) -> object:
    """Kubernetes sets WORKUP_PORT=tcp://… in every pod beside a Service named workup."""
    return _PORT if isinstance(port, str) and port.startswith("tcp://") else port


def _from_json(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


class CdsClient(BaseModel, extra="forbid"):
    """A record system that signs its own CDS Hooks calls."""

    issuer: str = Field(min_length=1)
    jwks: str = Field(min_length=1)
    tenant: Tenant = DEFAULT_TENANT


class SmartIssuer(BaseModel, extra="forbid"):
    """A record system that may launch the console from a patient's chart."""

    iss: ProtectedAddress
    client_id: str = Field(min_length=1)
    client_secret: ClientSecret | None = None
    token_issuer: ProtectedAddress | None = None
    scope: str = (
        "launch openid fhirUser patient/Patient.read patient/Observation.read "
        "patient/ServiceRequest.read patient/DiagnosticReport.read"
    )
    tenant: Tenant = DEFAULT_TENANT
    role: Literal["clinical", "audit"] = "clinical"


class ServiceSettings(BaseSettings):
    """docs/configuration.md is generated from these fields, in this order."""

    model_config = SettingsConfigDict(env_prefix="WORKUP_", env_ignore_empty=True)

    models: Annotated[list[Path], NoDecode, _split(os.pathsep)] = Field(
        default=[bundled("models")],
        description="A model folder, or a folder of them. Separate several as in `PATH`. Each "
        "model is served under its folder's name.",
    )
    default_model: str | None = Field(
        default=None,
        description="The model of a request that names none. By default, the only model in "
        "service, or `heart` if the shipped models are served and no other.",
    )
    database: str = Field(
        default="sqlite:///workup.db",
        repr=False,
        description="A SQLite path or URL, or `postgresql://USER:PASSWORD@HOST/DATABASE`.",
    )
    host: str = Field(
        default="127.0.0.1",
        description="The address to listen on. Any but loopback needs an API key or an identity "
        "provider.",
    )
    port: Annotated[int, BeforeValidator(_unless_service_link)] = Field(
        default=_PORT,
        ge=1,
        le=65535,
        description="The port to listen on. A `tcp://…` value, which Kubernetes may set, is "
        "ignored.",
    )
    workers: int = Field(default=1, ge=1, le=256, description="The number of worker processes.")
    log_level: Annotated[Literal["info", "warning", "error"], BeforeValidator(str.lower)] = Field(
        default="info",
        description="`info` logs each request to stderr. `warning` and `error` do not.",
    )
    database_timeout: float = Field(
        default=10,
        gt=0,
        le=3600,
        description="Seconds to wait for a lock, a connection or a query. A request gets 503 "
        "within 1.5 times this. Monitoring and log queries may take 6 times this.",
    )

    client_timeout: float = Field(
        default=30,
        gt=0,
        le=3600,
        description="Seconds for a client to read a reply and send its next request.",
    )
    max_body_bytes: int = Field(
        default=2 * 1024 * 1024, ge=1, description="The largest request body."
    )
    max_depth: int = Field(default=48, ge=4, le=200, description="The deepest nesting of JSON.")
    rate_limit: float = Field(
        default=5000,
        gt=0,
        description="Requests a second, for each caller in each worker. The default is high so "
        "that bulk replays are not throttled.",
    )
    rate_burst: int | None = Field(
        default=None,
        ge=1,
        description="Requests that a caller may send at once. By default, twice the rate.",
    )
    idempotency_hours: float = Field(
        default=48, gt=0, le=100_000, description="How long a reply is kept for a retry."
    )
    close_after_days: float = Field(
        default=30,
        ge=0,
        le=100_000,
        description="`workup purge` closes a session that has been idle this long.",
    )
    retention_days: float | None = Field(
        default=None,
        ge=0,
        le=100_000,
        description="`workup purge` erases a session this long after its closing or latest "
        "outcome, and CDS Hooks records this old. By default it erases none.",
    )

    bootstrap_key: SecretStr | None = Field(
        default=None,
        min_length=32,
        exclude=True,
        description="A random secret of 32 characters or more, stored at start as an admin key of "
        "the operator tenant.",
    )
    operator_tenant: str = Field(
        default=DEFAULT_TENANT, description="The tenant whose admins may change models."
    )
    jwt_issuer: str | None = Field(default=None, description="The `iss` that a token must have.")
    jwt_audience: str | None = Field(default=None, description="The `aud` that a token must have.")
    jwt_jwks: str | None = Field(
        default=None, description="The issuer's public keys, as an https URL or a file."
    )
    jwt_algorithms: Annotated[list[Algorithm], NoDecode, _split(",")] = Field(
        default=["RS256", "ES256"],
        description="The accepted signatures, also for ID tokens: any of RS, PS, ES and EdDSA.",
    )
    jwt_role_claim: str = Field(
        default="roles", description="The claim that lists the roles. It may be a dotted path."
    )
    jwt_tenant_claim: str | None = Field(
        default=None,
        description="The claim that names the tenant. Without it, the tenant is `default`.",
    )

    console_url: ProtectedAddress | None = Field(
        default=None, description="The service's URL as browsers know it."
    )
    idle_minutes: float = Field(
        default=15,
        ge=1,
        le=720,
        description="An idle console signs out after this long, from 1 to 720.",
    )
    frame_origins: Annotated[list[Origin], NoDecode, _split(",")] = Field(
        default=[], description="The origins that may show the console in a frame."
    )
    oidc_issuer: ProtectedAddress | None = Field(
        default=None, description="The OpenID Connect provider, exactly as it names itself."
    )
    oidc_client_id: str | None = Field(
        default=None, description="The console's client id at that provider."
    )
    oidc_client_secret: ClientSecret | None = Field(
        default=None, description="The secret of a confidential client, sent with HTTP Basic."
    )
    oidc_scope: str = Field(
        default="openid profile",
        description="The scopes to request. Add any that the groups claim needs.",
    )
    oidc_groups_claim: str = Field(
        default="groups", description="The claim that lists the groups. It may be a dotted path."
    )
    oidc_roles: Annotated[dict[str, Role], NoDecode, BeforeValidator(_from_json)] = Field(
        default={}, description="A JSON object that maps groups to roles."
    )
    oidc_tenant: Tenant = Field(
        default=DEFAULT_TENANT,
        description="The tenant of everyone who signs in through the provider.",
    )
    smart_issuers: Annotated[list[SmartIssuer], NoDecode, BeforeValidator(_from_json)] = Field(
        default=[], description="A JSON list of the record systems that may launch the console."
    )

    shadow_models: Words = Field(default=[], description="The models that are in a silent trial.")
    time_zone: ZoneInfo | None = Field(
        default=None,
        description="The zone of message times that have no offset, such as `Europe/Zurich`.",
    )
    hl7_processing_ids: Words = Field(default=["P"], description="The accepted values of MSH-11.")
    hl7_default_authority: str | None = Field(
        default=None,
        min_length=1,
        description="The assigning authority to assume where PID-3 or MRG-1 has none.",
    )
    cds_look_back_days: int = Field(
        default=1826,
        ge=1,
        le=100_000,
        description="Older chart results are ignored, unless the finding sets `max_age_days`.",
    )
    cds_fetch_timeout: float = Field(
        default=5,
        gt=0,
        le=600,
        description="Seconds for all the FHIR requests of one hook call, launch or note.",
    )
    cds_clients: Annotated[list[CdsClient], NoDecode, BeforeValidator(_from_json)] = Field(
        default=[], description="A JSON list of the record systems that sign their CDS Hooks calls."
    )
    cds_public_url: WebAddress | None = Field(
        default=None, description="The service's URL as those systems know it."
    )
    cds_origins: Annotated[list[Origin], NoDecode, _split(",")] = Field(
        default=[], description="The origins that may call `/cds-services` from a browser."
    )
    cds_fhir_servers: Annotated[list[WebAddress], NoDecode, _split(",")] = Field(
        default=[], description="The FHIR servers from which missing prefetch data may be fetched."
    )

    @property
    def serves_shipped_models(self) -> bool:
        return {root.resolve() for root in self.models} == {bundled("models").resolve()}

    @property
    def signs_in(self) -> bool:
        """Whether people can sign in to the console through a provider or a record system."""
        return bool(self.oidc_issuer or self.smart_issuers)

    @model_validator(mode="after")
    def _check_sign_in(self) -> Self:
        needed = (self.oidc_issuer, self.oidc_client_id, self.oidc_roles)
        if any(needed) and not all(needed):
            raise ValueError(
                "set all of WORKUP_OIDC_ISSUER, WORKUP_OIDC_CLIENT_ID, WORKUP_OIDC_ROLES"
            )
        if self.signs_in and not self.console_url:
            raise ValueError("signing in needs WORKUP_CONSOLE_URL, to which the provider returns")
        tenants = [issuer.tenant for issuer in self.smart_issuers]
        if len(set(tenants)) < len(tenants):
            raise ValueError(
                "give each record system in WORKUP_SMART_ISSUERS its own tenant, since two of "
                "them can use one id for different patients"
            )
        return self

    @model_validator(mode="after")
    def _check_cds(self) -> Self:
        if self.cds_clients and not self.cds_public_url:
            raise ValueError("WORKUP_CDS_CLIENTS needs WORKUP_CDS_PUBLIC_URL, the tokens' audience")
        return self

    @model_validator(mode="after")
    def _check_jwt(self) -> Self:
        pinned = (self.jwt_issuer, self.jwt_audience, self.jwt_jwks)
        if any(pinned) and not all(pinned):
            raise ValueError("set all of WORKUP_JWT_ISSUER, WORKUP_JWT_AUDIENCE, WORKUP_JWT_JWKS")
        return self


def load_settings(**options: Any) -> ServiceSettings:
    """The environment's settings, overridden by the options that were given."""
    try:
        return ServiceSettings(
            **{name: value for name, value in options.items() if value is not None}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise SettingsError(f"The settings are incomplete: {message}.") from None
        name = str(fault["loc"][0])
        given = (
            f"--{name.replace('_', '-')}"
            if options.get(name) is not None
            else f"WORKUP_{name.upper()}"
        )
        raise SettingsError(f"{given} is not valid. {message}.") from None
