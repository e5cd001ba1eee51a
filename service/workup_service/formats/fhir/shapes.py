"""The parts of FHIR R4 resources that are read. Other fields are ignored."""

from typing import Any

from pydantic import BaseModel, ConfigDict, alias_generators


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=alias_generators.to_camel, strict=True, extra="allow")


class CodingElement(_Shape):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class Concept(_Shape):
    coding: list[CodingElement] = []
    text: str | None = None


class IdentifierElement(_Shape):
    system: str | None = None
    value: str | None = None


class Reference(_Shape):
    reference: str | None = None
    type: str | None = None
    identifier: IdentifierElement | None = None


class QuantityElement(_Shape):
    value: object = None
    comparator: str | None = None
    unit: str | None = None
    system: str | None = None
    code: str | None = None


class Period(_Shape):
    start: str | None = None
    end: str | None = None


class Meta(_Shape):
    last_updated: str | None = None


class Resource(_Shape):
    id: str | None = None
    meta: Meta = Meta()
    identifier: list[IdentifierElement] = []
    contained: list[dict[str, Any]] = []
    modifier_extension: list[object] = []


class PatientResource(Resource):
    birth_date: str | None = None
    gender: str | None = None


class Component(_Shape):
    code: Concept
    modifier_extension: list[object] = []
    interpretation: list[Concept] = []
    data_absent_reason: Concept | None = None
    value_quantity: QuantityElement | None = None
    value_codeable_concept: Concept | None = None
    value_string: str | None = None
    value_boolean: bool | None = None
    value_integer: int | None = None


class ObservationResource(Resource, Component):
    status: str
    subject: Reference = Reference()
    focus: list[object] = []
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period = Period()
    effective_timing: object = None
    issued: str | None = None
    component: list[Component] = []


class Group(_Shape):
    """An Observation with members, or a DiagnosticReport with results."""

    code: Concept = Concept()
    has_member: list[Reference] = []
    result: list[Reference] = []


class ServiceRequest(Resource):
    status: str | None = None
    do_not_perform: bool = False
    code: Concept = Concept()
    subject: Reference = Reference()


class Entry(_Shape):
    full_url: str | None = None
    resource: object = None


class Link(_Shape):
    relation: str | None = None
    url: str | None = None


class Bundle(_Shape):
    entry: list[Entry] = []
    link: list[Link] = []

    @property
    def next_page(self) -> str | None:
        return next((link.url for link in self.link if link.relation == "next"), None)


class Issue(_Shape):
    severity: str = "error"


class OperationOutcome(_Shape):
    issue: list[Issue] = []
