"""What a FHIR reference points to, however it is written."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from workup.catalogue import Coding
from workup.messages import Identifier, Locator, OrderNumber, Patient, identifier_type
from workup.messages.fhir.shapes import Concept, IdentifierElement, Reference, Resource

# FHIR allows 64 characters, but Epic's ids are longer.
FHIR_ID = re.compile(r"[\w.-]{1,255}", re.ASCII)
_CONDITIONAL = re.compile(r"[A-Za-z]+\?identifier=([^&]+)")
_LINKED = ("Observation", "DiagnosticReport", "ServiceRequest", "Procedure")


def target(url: str, container: str = "") -> str:
    """TYPE/ID for a relative, absolute or versioned URL. `container` is what "#" refers to."""
    if url.startswith("#"):
        return container + url.removesuffix("#")
    if found := _CONDITIONAL.fullmatch(url):
        return unquote(found[1])
    if url.startswith("urn:"):
        return url.lower()
    return "/".join(url.partition("/_history/")[0].rsplit("/", 2)[-2:])


def locator_of(kind: str, resource: Resource, full_url: str | None, container: str) -> Locator:
    """A `Locator` with every name that a reference may use for the resource, most stable first."""
    # The id of a contained resource means nothing outside its container.
    own = resource.id and (f"{container}#{resource.id}" if container else f"{kind}/{resource.id}")
    return _locator((own, full_url and target(full_url)), resource.identifier)


def locators(references: Iterable[Reference], container: str) -> tuple[Locator, ...]:
    found = (_locator(_meant_by(each, container), [each.identifier]) for each in references)
    return tuple(locator for locator in found if locator.keys)


def codings(concept: Concept) -> tuple[Coding, ...]:
    return tuple(Coding(each.system or "", each.code) for each in concept.coding if each.code)


def identifiers(listed: Iterable[IdentifierElement]) -> tuple[Identifier, ...]:
    return tuple(
        Identifier(each.system, each.value, _type(each))
        for each in listed
        if each.system and each.value
    )


def subject_of(
    reference: Reference, patients: Mapping[str, Patient], container: str = ""
) -> Patient:
    """`patients` holds the message's Patient resources under each of their names."""
    url = reference.reference or ""
    name = target(url, container)
    kind, _, patient_id = name.partition("/")
    if url.startswith(("urn:", "#")):
        subject = patients.get(name, Patient())
    elif kind == "Patient" and patient_id and not re.search(r"[?#\s]", patient_id):
        subject = patients.get(url) or patients.get(name) or Patient(patient_id)
    elif url or reference.type not in (None, "Patient"):
        return Patient()
    else:
        subject = Patient()
    if reference.identifier is None:
        return subject
    return Patient(subject.ref, subject.identifiers + identifiers([reference.identifier]))


def id_in(reference: object, kind: str) -> str:
    """The id that a Reference, as JSON, gives for a resource of this type. Empty for any other."""
    url = reference.get("reference") if isinstance(reference, dict) else None
    named, _, id = target(url if isinstance(url, str) else "").partition("/")
    return id if named == kind and FHIR_ID.fullmatch(id) else ""


def _meant_by(reference: Reference, container: str) -> list[str]:
    """Every resource that a reference might mean.

    It errs towards a match, since a missed link would turn a stress test's blood pressure into a
    resting one.
    """
    url = (reference.reference or "").strip()
    if not url or url.startswith(("#", "urn:")) or _CONDITIONAL.fullmatch(url):
        return [target(url, container)]
    name = target(url.partition("?")[0].rstrip("/"))
    if "/" in name:
        return [name, unquote(name)]
    return [name, *(f"{kind}/{name}" for kind in _LINKED if reference.type in (None, kind))]


def _locator(urls: Iterable[str | None], listed: Iterable[IdentifierElement | None]) -> Locator:
    numbers = [each for each in listed if each and each.value]
    names = (*urls, *(f"{each.system or ''}|{each.value}" for each in numbers))
    # The identifier types PLAC and FILL carry the HL7 v2 placer and filler order numbers.
    typed = {_type(each): OrderNumber(each.value or "") for each in numbers}
    return Locator(tuple(dict.fromkeys(filter(None, names))), typed.get("PLAC"), typed.get("FILL"))


def _type(identifier: IdentifierElement) -> str | None:
    named = identifier.type
    codes, titles = (c.code for c in named.coding), (c.display for c in named.coding)
    return identifier_type(*codes, named.text, *titles)
