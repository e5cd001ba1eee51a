"""SMART App Launch: a record system opens the console for one clinician and one patient."""

import re
from dataclasses import replace
from datetime import UTC
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from workup.messages import Demographics, MessageError
from workup.messages.fhir import read_fhir
from workup_service.callers import caller_from_claims
from workup_service.formats.cds import FetchFailed
from workup_service.problems import unavailable
from workup_service.settings import ServiceSettings, SmartIssuer, is_protected
from workup_service.sign_in.providers import Grant, Provider, refused
from workup_service.web import Banner, Chart, FhirServer, Messaging, SignIn

# Only a practitioner is accepted, because patients and relatives can launch apps from a portal.
_CLINICIAN = re.compile(r"(?:^|/)(Practitioner(?:Role)?/[^/?#]+)(?:/_history/[^/?#]+)?$")
# A scope that creates notes, as SMART 1 (`write`) or SMART 2 (`c` of `cruds`) spells it.
_MAY_FILE = re.compile(r"(patient|user)/(DocumentReference|\*)\.(write|\*|c)")
# A record system can list dozens of identifiers, which would crowd the name out of the banner.
_MOST_NUMBERS = 3


class _Name(BaseModel):
    use: str | None = None
    text: str | None = None
    given: list[str | None] = []
    family: str | None = None


class _Coding(BaseModel):
    code: str | None = None


class _Type(BaseModel):
    text: str | None = None
    coding: list[_Coding] = []


class _Number(BaseModel):
    use: str | None = None
    type: _Type = _Type()
    value: str | None = None


class _Person(BaseModel):
    """What is shown of a FHIR Patient or Practitioner."""

    name: list[_Name] = []
    birth_date: str | None = Field(default=None, alias="birthDate")
    identifier: list[_Number] = []

    @property
    def full_name(self) -> str | None:
        current = [name for name in self.name if name.use not in ("old", "maiden")]
        current.sort(key=lambda name: name.use not in ("official", "usual"))
        spelled = (
            each.text or " ".join(filter(None, [*each.given, each.family])) for each in current
        )
        return next(filter(None, spelled), None)

    @property
    def numbers(self) -> tuple[tuple[str, str], ...]:
        """The record numbers if any is marked as one, and otherwise the first few."""
        current = [each for each in self.identifier if each.value and each.use != "old"]
        record = [each for each in current if any(c.code == "MR" for c in each.type.coding)]
        label = "Record number" if record else "Number"
        shown = (record or current)[:_MOST_NUMBERS]
        return tuple((each.type.text or label, str(each.value)) for each in shown)


def listed_issuer(settings: ServiceSettings, iss: str) -> SmartIssuer:
    """Anyone can write a launch's address, so its `iss` is looked up before anything is fetched."""
    for issuer in settings.smart_issuers:
        if issuer.iss.rstrip("/") == iss.rstrip("/"):
            return issuer
    raise refused("This record system is not listed in WORKUP_SMART_ISSUERS.", iss=iss[:255])


def launch_link(settings: ServiceSettings, tenant: str, model: str) -> dict[str, str] | None:
    """A CDS Hooks link that launches the console, if the tenant has a record system that may."""
    if not any(issuer.tenant == tenant for issuer in settings.smart_issuers):
        return None
    url = f"{str(settings.console_url).rstrip('/')}/launch"
    return {"label": "Open in workup", "url": url, "type": "smart", "appContext": model}


def record_system_provider(settings: ServiceSettings, issuer: SmartIssuer) -> Provider:
    return Provider(
        settings,
        base=issuer.iss,
        document="smart-configuration",
        client_id=issuer.client_id,
        client_secret=issuer.client_secret,
        scope=issuer.scope,
        issuer=issuer.token_issuer,
    )


async def launched(settings: ServiceSettings, issuer: SmartIssuer, grant: Grant) -> SignIn:
    patient_id, token = _text(grant, "patient"), _text(grant, "access_token")
    if not (patient_id and token):
        raise refused("The launch names no patient. Open workup from a patient's chart.")
    server = FhirServer.at(issuer.iss, token, settings.cds_fetch_timeout)
    user = _CLINICIAN.search(str(grant.claims.get("fhirUser")))
    caller = caller_from_claims(issuer.tenant, "smart", grant.claims, [issuer.role])
    if user is None or caller is None:
        raise refused("Only a practitioner may launch workup, and the ID token names none.")
    try:
        resource = await server.get(f"Patient/{quote(patient_id, '')}")
        shown = _Person.model_validate(resource)
        items = read_fhir(resource, settings.time_zone or UTC).items
    except (FetchFailed, MessageError, ValidationError):
        raise unavailable("The patient's details could not be read from the record.") from None
    patients = [item.subject for item in items if isinstance(item, Demographics)]
    if [patient.ref for patient in patients] != [patient_id]:
        raise refused("The record system gave the details of another patient than it launched.")
    if caller.person is None:
        caller = replace(caller, person=await _name_of(user[1], server))
    scopes = _text(grant, "scope") or issuer.scope
    chart = Chart(
        server=issuer.iss,
        access_token=token,
        patient=patients[0],
        banner=Banner(shown.full_name, shown.birth_date, shown.numbers),
        model=_text(grant, "appContext"),
        practitioner=user[1],
        encounter=_text(grant, "encounter"),
        may_file=any(map(_MAY_FILE.match, scopes.split())),
        messaging=_messaging(grant),
    )
    return SignIn(caller, chart)


def _text(grant: Grant, name: str) -> str | None:
    given = grant.reply.get(name)
    return given if isinstance(given, str) and given else None


def _messaging(grant: Grant) -> Messaging | None:
    """The launch's SMART Web Messaging target, or None.

    The origin must be https or loopback, because draft orders hold patient data.
    """
    origin, handle = (_text(grant, f"smart_web_messaging_{part}") for part in ("origin", "handle"))
    return Messaging(origin, handle) if origin and handle and is_protected(origin) else None


async def _name_of(practitioner: str, server: FhirServer) -> str | None:
    """The practitioner's name, or None. It is only displayed, so a failed read is no error."""
    try:
        return _Person.model_validate(await server.get(practitioner)).full_name
    except (FetchFailed, ValidationError):
        return None
