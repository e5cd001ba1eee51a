"""Reads FHIR R4 results, patients, orders and reports, alone or in a Bundle."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from hashlib import sha256
from typing import Any

from workup.catalogue import FHIR_STATUSES, Term, Unusable
from workup.messages import (
    Demographics,
    GroupStatus,
    Item,
    Locator,
    Message,
    MessageError,
    Patient,
    ReportedGroup,
    ReportedResult,
    ResultGroup,
    Skipped,
    iso_date,
    names_specimen,
    read_birth_date,
    read_gender,
    specimen_named,
)
from workup.messages.fhir import shapes as fhir
from workup.messages.fhir.bundles import deleted_name, entries_of, require_modest_size
from workup.messages.fhir.references import (
    FHIR_ID,
    codings,
    id_in,
    identifiers,
    locator_of,
    locators,
    subject_of,
    target,
)
from workup.messages.fhir.shapes import parse, resource_type
from workup.messages.fhir.values import coded_value
from workup.times import read_time

_GROUPS = ("ServiceRequest", "DiagnosticReport", "Procedure")
_READ = ("Observation", "Patient", *_GROUPS)
_UNSUPPORTED = Unusable("unsupported_resource", f"Only these are read: {', '.join(_READ)}.")
_BIRTH_SEX = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-birthsex"
_ORDER_STATUSES: dict[str | None, GroupStatus] = {
    "active": "ordered",
    "on-hold": "ordered",
    "completed": "completed",
    "revoked": "withdrawn",
    "entered-in-error": "withdrawn",
}
# These intents only suggest an order. workup's own suggestions have the intent "proposal".
_NOT_ORDERS = ("proposal", "plan", "directive", "option")


@dataclass(frozen=True)
class _Placed:
    """A resource, with where it is in the message."""

    source: str
    entry: fhir.Entry
    # For a contained resource, the name of the one that holds it.
    container: str = ""
    # Unique within the message, and stable across messages if the resource has an id.
    name: str = ""


def read_fhir(data: object, zone: tzinfo | None) -> Message:
    """Read a FHIR message. Times with no offset are in `zone`. Raises `MessageError`."""
    if resource_type(data) not in (*_READ, "Bundle"):
        raise MessageError(f"Send a FHIR {', '.join(_READ)} or Bundle, with its resourceType.")
    require_modest_size(data)
    try:
        resources = list(_with_contained(entries_of(data)))
    except Unusable as why:
        raise MessageError(str(why)) from None
    patients, specimens = _patients(resources), dict(_specimens(resources))
    items: list[Item] = []
    for placed in resources:
        try:
            items += _items(placed, patients, specimens, zone)
        except Unusable as why:
            if why.code == "malformed" and placed.entry.resource is data:
                raise MessageError(str(why)) from None
            items.append(Skipped.because(placed.source, why))
    return Message(tuple(items))


def deletions_in(bundle: object, zone: tzinfo | None) -> list[ResultGroup]:
    """The deletions in a Bundle. Raises `Unusable` if it holds any other entry."""
    deletions = []
    for entry in entries_of(bundle):
        if (name := deleted_name(entry)) is None:
            raise Unusable("malformed", "It holds an entry that is no deletion.")
        deletions.append(_deletion(name, entry.response.last_modified, zone))
    return deletions


def retraction_of(resource: dict[str, Any], zone: tzinfo | None) -> ResultGroup | None:
    """Read an Observation entered in error as a deletion, since a server may keep only its id."""
    if resource_type(resource) == "Observation" and resource.get("status") == "entered-in-error":
        with suppress(Unusable):
            known = parse(fhir.Resource, resource)
            if known.id:
                return _deletion(f"Observation/{known.id}", known.meta.last_updated, zone)
    return None


def _deletion(name: str, stamp: str | None, zone: tzinfo | None) -> ResultGroup:
    at = _time_if_readable(stamp, zone)
    return ResultGroup(Locator((name,)), status="deleted", members=(name,), revised_at=at)


def _with_contained(entries: Iterator[fhir.Entry]) -> Iterator[_Placed]:
    for place, entry in enumerate(entries):
        resource, kind = entry.resource, resource_type(entry.resource)
        if not (isinstance(resource, dict) and kind and FHIR_ID.fullmatch(kind)):
            yield _Placed(f"entry[{place}]", entry)
            continue
        own = resource.get("id")
        own = own if isinstance(own, str) and FHIR_ID.fullmatch(own) else None
        source = f"{kind}/{own}" if own else f"{kind}[{place}]"
        # A container with no id is named by a hash of its content, so that it is not confused with
        # another message's.
        has_parts = isinstance(contained := resource.get("contained"), list) and kind in _READ
        name = f"{kind}/{own or (has_parts and sha256(repr(resource).encode()).hexdigest()[:16])}"
        yield _Placed(source, entry, name=name)
        for number, inner in enumerate(contained or () if has_parts else ()):
            if resource_type(inner) in _READ:
                yield _Placed(
                    f"{source}.contained[{number}]", fhir.Entry(resource=inner), name, name
                )


def _patients(resources: list[_Placed]) -> dict[str, Patient]:
    """Each Patient under every reference that may point to it."""
    patients = {}
    for placed in resources:
        if resource_type(placed.entry.resource) == "Patient":
            with suppress(Unusable):
                resource = parse(fhir.PatientResource, placed.entry.resource)
                numbers, url = identifiers(resource.identifier), placed.entry.full_url
                if placed.container:
                    patients[f"{placed.container}#{resource.id}"] = Patient(None, numbers)
                    continue
                names = (resource.id and f"Patient/{resource.id}", url, url and url.lower())
                patients |= dict.fromkeys(filter(None, names), Patient(resource.id, numbers))
    return patients


def kind_of_specimen(resource: object) -> str:
    """The specimen's type, or "" if the resource is not a Specimen with a type."""
    if resource_type(resource) == "Specimen":
        with suppress(Unusable):
            kind = parse(fhir.SpecimenResource, resource).type
            coded = (word for each in kind.coding for word in (each.code, each.display))
            return specimen_named((*coded, kind.text))
    return ""


def _specimens(resources: list[_Placed]) -> Iterator[tuple[str, str]]:
    """Yield (reference, specimen type) for every reference that may point to a Specimen."""
    for placed in resources:
        resource = placed.entry.resource
        if kind := kind_of_specimen(resource):
            yield from (
                (target(name), kind) for name in (placed.name, placed.entry.full_url) if name
            )
        elif isinstance(resource, dict) and isinstance(held := resource.get("contained"), list):
            for inner in held:
                if kind := kind_of_specimen(inner):
                    yield f"{placed.name}#{inner.get('id')}", kind


def _items(
    placed: _Placed,
    patients: Mapping[str, Patient],
    specimens: Mapping[str, str],
    zone: tzinfo | None,
) -> Iterator[Item]:
    entry, kind = placed.entry, resource_type(placed.entry.resource)
    if name := deleted_name(entry):
        deletion = _deletion(name, entry.response.last_modified, zone)
        yield ReportedGroup(placed.source, Patient(), deletion)
    elif kind == "Patient":
        person = _demographics(parse(fhir.PatientResource, entry.resource), placed.source, zone)
        if not placed.container:
            yield person
        elif person.subject.identifiers and person.born:
            # The id of a contained resource means nothing outside its container.
            yield replace(person, subject=replace(person.subject, ref=None))
    elif kind == "Observation":
        observation = parse(fhir.ObservationResource, entry.resource)
        result, link = _result(observation, placed, patients, zone), observation.specimen
        # A reference's display text is often the specimen's number, and not its type.
        shown = link.display if link.display and names_specimen(link.display) else ""
        specimen = specimens.get(target(link.reference or "", placed.name), shown)
        yield replace(result, specimen=specimen) if specimen else result
    elif kind in _GROUPS:
        yield from _group(kind, parse(fhir.GroupResource, entry.resource), placed, patients, zone)
    elif kind != "Specimen":
        yield Skipped.because(placed.source, _UNSUPPORTED)


def _demographics(patient: fhir.PatientResource, source: str, zone: tzinfo | None) -> Demographics:
    _refuse_modifiers(patient)
    stated = {each.value_code for each in patient.extension if each.url == _BIRTH_SEX}
    birth_sex = read_gender(
        {"F": "female", "M": "male"}.get(stated.pop() or "") if len(stated) == 1 else None
    )
    links = (each.other for each in patient.link if each.type in ("replaced-by", "replaces"))
    return Demographics(
        source,
        Patient(patient.id, identifiers(patient.identifier)),
        read_birth_date(patient.birth_date),
        read_gender(patient.gender),
        _time_if_readable(patient.meta.last_updated, zone),
        born=iso_date(patient.birth_date),
        birth_sex=birth_sex if isinstance(birth_sex, Term) else None,
        deceased=bool(patient.deceased_boolean or patient.deceased_date_time),
        merged=patient.active is False or any(each.type == "replaced-by" for each in patient.link),
        merged_with=tuple(filter(None, (id_in(other, "Patient") for other in links))),
    )


def _result(
    observation: fhir.ObservationResource,
    placed: _Placed,
    patients: Mapping[str, Patient],
    zone: tzinfo | None,
) -> ReportedResult:
    parts = [coded_value(placed.source, observation)]
    parts += (
        coded_value(f"{placed.source}.component[{place}]", component)
        for place, component in enumerate(observation.component)
    )
    numbers = ((each.system, each.value) for each in identifiers(observation.identifier))
    own = observation.id and placed.container and f"{placed.container}#{observation.id}"
    name = own or observation.id or min(numbers, default=None)
    key = f"Observation/{name}" if name else None
    period = observation.effective_period
    effective = observation.effective_date_time or observation.effective_instant
    observed = revised = issued = fault = None
    try:
        _refuse_doubtful(observation)
        observed, revised, issued = (
            read_time(text, zone) if text else None
            for text in (
                effective or period.end or period.start,
                observation.meta.last_updated,
                observation.issued,
            )
        )
    except Unusable as why:
        fault = why
    parents, members = _links(observation, placed)
    return ReportedResult(
        placed.source,
        subject_of(observation.subject, patients, placed.name),
        FHIR_STATUSES.get(observation.status, "final"),
        tuple(parts),
        key=key,
        key_is_unique=bool(observation.id),
        order=key,
        names=_locator("Observation", observation, placed).names,
        parents=parents,
        members=members,
        within=parts[0].codings if observation.component else (),
        fault=fault,
    ).timed(observed=observed, released=issued, revised=revised or issued)


def _group(
    kind: str,
    resource: fhir.GroupResource,
    placed: _Placed,
    patients: Mapping[str, Patient],
    zone: tzinfo | None,
) -> Iterator[Item]:
    status: GroupStatus | None = None
    is_order = kind == "ServiceRequest" and not placed.container
    if is_order:
        try:
            status = _order_status(resource)
        except Unusable as why:
            is_order = False
            yield Skipped.because(placed.source, why)
    elif kind == "DiagnosticReport":
        status = (
            "withdrawn" if resource.status in ("cancelled", "entered-in-error") else "completed"
        )
    locator, coded = _locator(kind, resource, placed), codings(resource.code)
    if is_order and not locator.keys:
        locator = Locator(tuple(f"order of {each.code}" for each in coded))
    scheduled = resource.occurrence_date_time or resource.occurrence_period.start
    group = ResultGroup(
        locator,
        coded,
        status,
        *_links(resource, placed),
        is_order=is_order,
        ordered_at=_time_if_readable(resource.authored_on, zone),
        scheduled_at=_time_if_readable(scheduled, zone),
        revised_at=_time_if_readable(resource.meta.last_updated or resource.issued, zone),
    )
    yield ReportedGroup(placed.source, subject_of(resource.subject, patients, placed.name), group)


def _order_status(order: fhir.GroupResource) -> GroupStatus:
    _refuse_modifiers(order)
    if order.do_not_perform or order.intent in _NOT_ORDERS or order.status == "draft":
        raise Unusable("not_ordered", "It is a draft, a proposal or an order not to do the test.")
    if order.status not in _ORDER_STATUSES:
        raise Unusable("unknown_status", "Its status does not say whether it is in force.")
    return _ORDER_STATUSES[order.status]


def _locator(kind: str, resource: fhir.Resource, placed: _Placed) -> Locator:
    locator = locator_of(kind, resource, placed.entry.full_url, placed.container)
    if resource.contained and not resource.id:
        return replace(locator, names=(*locator.names, placed.name))
    return locator


def _links(resource: fhir.Linked, placed: _Placed) -> tuple[tuple[Locator, ...], tuple[str, ...]]:
    """The resource's parents, and the names of its members."""
    above = (*resource.based_on, *resource.part_of, *resource.derived_from)
    below = locators((*resource.has_member, *resource.result, *resource.report), placed.name)
    return locators(above, placed.name), tuple(name for each in below for name in each.names)


def _time_if_readable(text: str | None, zone: tzinfo | None) -> datetime | None:
    """None for a malformed time, which must not hide a death, a cancellation or a stress test."""
    with suppress(Unusable):
        return read_time(text or "", zone).stamp
    return None


def _refuse_doubtful(observation: fhir.ObservationResource) -> None:
    _refuse_modifiers(observation, *observation.component)
    if observation.focus:
        raise Unusable("other_patient", "Its focus says that it is not about the patient.")
    if observation.status not in FHIR_STATUSES:
        raise Unusable("unknown_status", "Its status does not say whether it can be relied on.")
    if observation.effective_timing is not None:
        raise Unusable("invalid_time", "effectiveTiming names no single instant.")


def _refuse_modifiers(*elements: fhir.Resource | fhir.Component) -> None:
    if any(element.modifier_extension for element in elements):
        raise Unusable("modifier_extension", "A modifierExtension may change what it means.")
