"""Reads a FHIR R4 Observation, Patient or Bundle."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from workup.catalogue import (
    FHIR_STATUSES,
    Absent,
    CodedValue,
    Coding,
    Quantity,
    SentValue,
    Term,
    Unusable,
)
from workup_service.formats.fhir import shapes as fhir
from workup_service.intake import (
    FHIR_TIME,
    Demographics,
    Message,
    MessageError,
    ReportedResult,
    Skipped,
    off_scale,
    read_birth_date,
    read_gender,
    read_time,
)
from workup_service.sessions import Identifier, Patient

_PATIENT_URL = re.compile(r"(?:https?://\S+/)?Patient/([^/?#\s]+)(?:/_history/[^/]+)?")
_UCUM = "http://unitsofmeasure.org"
FHIR_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)

Shape = TypeVar("Shape", bound=BaseModel)


def read_fhir(data: object, zone: tzinfo) -> Message:
    """Times that carry no offset are in `zone`. Raises `MessageError`."""
    if resource_type(data) not in ("Observation", "Patient", "Bundle"):
        raise MessageError("Send a FHIR Observation, Patient or Bundle, with its resourceType.")
    try:
        entries = list(entries_of(data))
    except Unusable as why:
        raise MessageError(str(why)) from None
    patients, groups = _patients(entries), _groups(entries)
    items: list[ReportedResult | Demographics | Skipped] = []
    for place, entry in enumerate(entries):
        source = _source(entry.resource, place)
        try:
            item = _item(entry, source, patients, zone)
            if isinstance(item, ReportedResult):
                above = (*groups.get(source, ()), *groups.get(entry.full_url or source, ()))
                item = replace(item, within=item.within + above)
            items.append(item)
        except Unusable as why:
            if why.code == "malformed" and entry.resource is data:
                raise MessageError(str(why)) from None
            items.append(Skipped.because(source, why))
    return Message(tuple(items))


def resource_type(data: object) -> str | None:
    kind = data.get("resourceType") if isinstance(data, dict) else None
    return kind if isinstance(kind, str) else None


def entries_of(data: object) -> Iterator[fhir.Entry]:
    """The resource itself or, for a Bundle, all that it holds at any depth."""
    waiting = [fhir.Entry(resource=data)]
    while waiting:
        entry = waiting.pop()
        if resource_type(entry.resource) == "Bundle":
            waiting += reversed(parse(fhir.Bundle, entry.resource).entry)
        else:
            yield entry


def parse(shape: type[Shape], data: object) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, (shape.__name__.removesuffix("Resource"), *problem["loc"])))
        fault = "is missing" if problem["type"] == "missing" else "has the wrong type"
        raise Unusable("malformed", f"{place} {fault}.") from None


def codings(concept: fhir.Concept) -> tuple[Coding, ...]:
    return tuple(Coding(each.system or "", each.code) for each in concept.coding if each.code)


def subject_of(reference: fhir.Reference, patients: Mapping[str, Patient]) -> Patient:
    target = reference.reference or ""
    if found := _PATIENT_URL.fullmatch(target):
        subject = patients.get(target) or patients.get(f"Patient/{found[1]}") or Patient(found[1])
    elif target.startswith(("urn:", "#")):
        subject = patients.get(target, Patient())
    elif target or reference.type not in (None, "Patient"):
        return Patient()
    else:
        subject = Patient()
    if reference.identifier is None:
        return subject
    return Patient(subject.ref, subject.identifiers + _identifiers([reference.identifier]))


def _source(resource: object, place: int) -> str:
    kind = resource_type(resource)
    if not (isinstance(resource, dict) and kind and FHIR_ID.fullmatch(kind)):
        return f"entry[{place}]"
    name = resource.get("id")
    named = isinstance(name, str) and FHIR_ID.fullmatch(name)
    return f"{kind}/{name}" if named else f"{kind}[{place}]"


def _patients(entries: list[fhir.Entry]) -> dict[str, Patient]:
    """Each Patient under every reference that may point to it."""
    patients = {}
    for entry in entries:
        if resource_type(entry.resource) == "Patient":
            with suppress(Unusable):
                patient = parse(fhir.PatientResource, entry.resource)
                subject = Patient(patient.id, _identifiers(patient.identifier))
                if patient.id:
                    patients[f"Patient/{patient.id}"] = subject
                if entry.full_url:
                    patients[entry.full_url] = subject
    return patients


def _groups(entries: list[fhir.Entry]) -> dict[str, set[Coding]]:
    """The codes of the panels and reports that list each reference."""
    groups: dict[str, set[Coding]] = {}
    for entry in entries:
        if resource_type(entry.resource) in ("Observation", "DiagnosticReport"):
            with suppress(Unusable):
                group = parse(fhir.Group, entry.resource)
                for member in (*group.has_member, *group.result):
                    groups.setdefault(member.reference or "", set()).update(codings(group.code))
    return groups


def _identifiers(listed: list[fhir.IdentifierElement]) -> tuple[Identifier, ...]:
    return tuple(
        Identifier(each.system, each.value) for each in listed if each.system and each.value
    )


def _item(
    entry: fhir.Entry, source: str, patients: Mapping[str, Patient], zone: tzinfo
) -> ReportedResult | Demographics:
    kind = resource_type(entry.resource)
    if kind == "Patient":
        return _person(parse(fhir.PatientResource, entry.resource), source, zone)
    if kind == "Observation":
        return _report(parse(fhir.ObservationResource, entry.resource), source, patients, zone)
    raise Unusable("unsupported_resource", "Only Observation and Patient resources are read.")


def _person(patient: fhir.PatientResource, source: str, zone: tzinfo) -> Demographics:
    _refuse_modifiers(patient)
    return Demographics(
        source,
        Patient(patient.id, _identifiers(patient.identifier)),
        read_birth_date(patient.birth_date, FHIR_TIME),
        read_gender(patient.gender),
        read_time(patient.meta.last_updated, FHIR_TIME, zone),
    )


def _report(
    observation: fhir.ObservationResource,
    source: str,
    patients: Mapping[str, Patient],
    zone: tzinfo,
) -> ReportedResult:
    parts = [_part(source, observation)]
    parts += (
        _part(f"{source}.component[{place}]", component)
        for place, component in enumerate(observation.component)
    )
    numbers = ((each.system, each.value) for each in _identifiers(observation.identifier))
    name = observation.id or min(numbers, default=None)
    key = f"Observation/{name}" if name else None
    report = ReportedResult(
        source,
        subject_of(observation.subject, _contained(observation) or patients),
        FHIR_STATUSES.get(observation.status, "final"),
        tuple(parts),
        key=key,
        key_is_unique=bool(observation.id),
        order=key,
        within=parts[0].codings if observation.component else (),
    )
    period = observation.effective_period
    effective = observation.effective_date_time or observation.effective_instant
    try:
        _refuse_doubtful(observation)
        issued = read_time(observation.issued, FHIR_TIME, zone)
        return replace(
            report,
            observed_at=read_time(effective or period.end or period.start, FHIR_TIME, zone),
            revised_at=read_time(observation.meta.last_updated, FHIR_TIME, zone) or issued,
            released_at=issued,
        )
    except Unusable as why:
        return replace(report, fault=why)


def _refuse_doubtful(observation: fhir.ObservationResource) -> None:
    _refuse_modifiers(observation, *observation.component)
    if observation.focus:
        raise Unusable("other_patient", "Its focus says that it is not about the patient.")
    if observation.status not in FHIR_STATUSES:
        raise Unusable("unknown_status", "Its status does not say whether it can be relied on.")
    if observation.effective_timing is not None:
        raise Unusable("invalid_time", "effectiveTiming names no single instant.")


def _contained(observation: fhir.ObservationResource) -> dict[str, Patient]:
    if not (observation.subject.reference or "").startswith("#"):
        return {}
    held = (each for each in observation.contained if resource_type(each) == "Patient")
    # The id of a contained resource means nothing outside it.
    return {
        f"#{patient.id}": Patient(None, _identifiers(patient.identifier))
        for patient in (parse(fhir.PatientResource, each) for each in held)
    }


def _refuse_modifiers(*elements: fhir.Resource | fhir.Component) -> None:
    if any(element.modifier_extension for element in elements):
        raise Unusable("modifier_extension", "A modifierExtension may change what it means.")


def _part(source: str, element: fhir.Component) -> CodedValue:
    flags = (coding.code for concept in element.interpretation for coding in concept.coding)
    return CodedValue(source, codings(element.code), _value(element), off_scale(flags))


def _value(element: fhir.Component) -> SentValue:
    if element.data_absent_reason is not None:
        reasons = {coding.code for coding in element.data_absent_reason.coding}
        return Absent(for_now="temp-unknown" in reasons)
    given: list[SentValue] = [
        Unusable("unsupported_value", "Only a quantity, code, text, integer or boolean is read.")
        for name in element.model_extra or {}
        if name.startswith("value")
    ]
    if quantity := element.value_quantity:
        coded = quantity.code if quantity.system in (None, _UCUM) else None
        given.append(Quantity(quantity.value, coded or quantity.unit, quantity.comparator))
    if concept := element.value_codeable_concept:
        texts = (concept.text, *(coding.display for coding in concept.coding))
        given.append(Term(codings(concept), tuple(text for text in texts if text)))
    if element.value_string is not None:
        given.append(Term(texts=(element.value_string,)))
    if element.value_integer is not None:
        given.append(Quantity(element.value_integer))
    if element.value_boolean is not None:
        given.append(element.value_boolean)
    if len(given) > 1:
        return Unusable("unsupported_value", "It holds more than one value.")
    return given[0] if given else None
