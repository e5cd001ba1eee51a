"""The parts of FHIR R4 resources that are read. Other fields are ignored."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, alias_generators

from workup.catalogue import Unusable

T = TypeVar("T")
Shape = TypeVar("Shape", bound=BaseModel)

# Tuples are used because Pydantic copies a list default for every instance, which is slow.
Many = Annotated[tuple[T, ...], Field(strict=False, fail_fast=True)]
# Size limits for fields that are compared or stored with every result. Chosen by hand.
Few = Annotated[tuple[T, ...], Field(strict=False, fail_fast=True, max_length=100)]
Short = Annotated[str, Field(max_length=2000)]


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=alias_generators.to_camel, strict=True, frozen=True)


class CodingElement(_Shape):
    system: Short | None = None
    code: Short | None = None
    display: str | None = None


class Concept(_Shape):
    coding: Few[CodingElement] = ()
    text: str | None = None


class IdentifierElement(_Shape):
    system: Short | None = None
    value: Short | None = None
    type: Concept = Concept()


class Reference(_Shape):
    reference: Short | None = None
    type: str | None = None
    display: str | None = None
    identifier: IdentifierElement | None = None


class QuantityElement(_Shape):
    value: object = None
    comparator: str | None = None
    unit: str | None = None
    system: Short | None = None
    code: Short | None = None


class Period(_Shape):
    start: str | None = None
    end: str | None = None


class Meta(_Shape):
    last_updated: str | None = None


class Resource(_Shape):
    id: Short | None = None
    meta: Meta = Meta()
    identifier: Few[IdentifierElement] = ()
    contained: Many[dict[str, Any]] = ()
    modifier_extension: Many[object] = ()


class Extension(_Shape):
    url: str | None = None
    value_code: str | None = None


class PatientLink(_Shape):
    type: str | None = None
    other: object = None


class PatientResource(Resource):
    birth_date: str | None = None
    gender: str | None = None
    extension: Many[Extension] = ()
    active: bool | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: str | None = None
    link: Many[PatientLink] = ()


class Component(_Shape):
    # Extra fields are kept so that an unsupported kind of value[x] can be detected.
    model_config = ConfigDict(extra="allow")

    code: Concept
    modifier_extension: Many[object] = ()
    interpretation: Few[Concept] = ()
    data_absent_reason: Concept | None = None
    value_quantity: QuantityElement | None = None
    value_codeable_concept: Concept | None = None
    value_string: str | None = None
    value_boolean: bool | None = None
    value_integer: int | None = None


class Linked(Resource):
    """A resource that may be a part of others, or have parts."""

    subject: Reference = Reference()
    based_on: Few[Reference] = ()
    part_of: Few[Reference] = ()
    derived_from: Few[Reference] = ()
    has_member: Many[Reference] = ()
    result: Many[Reference] = ()
    report: Many[Reference] = ()
    issued: str | None = None


class ObservationResource(Linked, Component):
    status: str
    focus: Many[object] = ()
    specimen: Reference = Reference()
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period = Period()
    effective_timing: object = None
    component: Many[Component] = ()


class SpecimenResource(_Shape):
    id: Short | None = None
    type: Concept = Concept()


class GroupResource(Linked):
    """A ServiceRequest, DiagnosticReport or Procedure."""

    status: str | None = None
    code: Concept = Concept()
    intent: str | None = None
    do_not_perform: bool = False
    authored_on: str | None = None
    occurrence_date_time: str | None = None
    occurrence_period: Period = Period()


class EntryRequest(_Shape):
    method: str | None = None
    url: str | None = None


class EntryResponse(_Shape):
    status: str | None = None
    last_modified: str | None = None


class Entry(_Shape):
    full_url: Short | None = None
    resource: object = None
    request: EntryRequest = EntryRequest()
    response: EntryResponse = EntryResponse()


class Link(_Shape):
    relation: str | None = None
    url: str | None = None


class Bundle(_Shape):
    type: str | None = None
    total: int | None = None
    entry: Many[Entry] = ()
    link: Many[Link] = ()

    @property
    def next_page(self) -> str | None:
        return next((link.url for link in self.link if link.relation == "next"), None)


class Issue(_Shape):
    severity: str = "error"
    code: Short | None = None
    details: Concept = Concept()


class OperationOutcome(_Shape):
    issue: Many[Issue] = ()


def resource_type(data: object) -> str | None:
    kind = data.get("resourceType") if isinstance(data, dict) else None
    return kind if isinstance(kind, str) else None


def parse(shape: type[Shape], data: object) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = ".".join(map(str, ((resource_type(data) or shape.__name__)[:64], *problem["loc"])))
        faults = {
            "missing": "is missing",
            "too_long": "has too many items",
            "string_too_long": "is too long",
        }
        fault = faults.get(problem["type"], "has the wrong type")
        raise Unusable("malformed", f"{place} {fault}.") from None
