"""The bodies that session routes accept, and their checks against a catalogue."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SkipValidation,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
)

from workup import record
from workup.catalogue import Catalogue, Comparator, require_finding, tests_named, too_old
from workup.errors import FindingError
from workup.messages import Identifier, Patient, identifier_type
from workup_service.field_types import Name, Note, Time
from workup_service.problems import CODES, Fault, pointer, refusal_of
from workup_service.sessions import FAR_AHEAD, Change, read_result

_MOST_FAULTS = 20


Names = Annotated[list[str], Field(max_length=10_000)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Plain = StrictBool | StrictInt | StrictFloat | StrictStr | None


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Measurement(Body):
    """A value with its unit, bound or time."""

    value: SkipValidation[Plain]
    unit: Name | None = Field(default=None, description="By default, the catalogue's unit.")
    comparator: Comparator | None = Field(default=None, description="Makes the value a bound.")
    observed_at: Time | None = Field(default=None, description="When its sample was taken.")
    corrects: Name | None = Field(
        default=None, description="The id of the result that it corrects, whose time it keeps."
    )


class Report(Body):
    # Values are checked against the catalogue, whose messages say more than a schema's.
    observations: dict[str, SkipValidation[Plain | Measurement]] = Field(
        default={}, description="Values by finding. Null means that it was not obtained."
    )
    unavailable: Names = Field(default=[], description="Tests or groups that cannot be had.")


class PatientIdentifier(Body):
    system: Name
    value: Name
    type: Name | None = Field(
        default=None, description="A code of HL7 table 0203. With none, the record number."
    )


class PatientFields(Body):
    patient_ref: Name | None = Field(default=None, description="The FHIR patient id.")
    identifiers: list[PatientIdentifier] = Field(default=[], max_length=50)

    @property
    def patient(self) -> Patient:
        identifiers = (
            Identifier(each.system, each.value, identifier_type(each.type))
            for each in self.identifiers
        )
        return Patient(self.patient_ref, tuple(dict.fromkeys(identifiers)))


class Opening(Report, PatientFields):
    model: str | None = Field(default=None, description="Needed unless the service has a default.")
    error_price: Amount | None = Field(default=None, description="One that the model offers.")
    budget: Amount | None = Field(default=None, description="The most that advice may spend.")


class NewSession(Opening):
    shadow: bool = Field(default=False, description="Log the advice, and show it to no clinician.")


class Question(Opening):
    pending: Names = Field(default=[], description="Tests that are ordered and awaited.")
    done: Names = Field(default=[], description="Tests already charged, in order.")


class Observation(Report):
    available: Names = Field(default=[], description="Undoes `unavailable`, nulls and `pending`.")
    pending: Names = Field(default=[], description="Tests that are ordered and awaited.")
    retract: Names = Field(default=[], description="Findings whose values are taken back.")
    retract_results: Names = Field(
        default=[], description="The ids of single results to take back."
    )
    budget: Amount | None = Field(default=None, description="Raises the session's budget to this.")


class Outcome(Body):
    diagnosis: StrictStr | StrictInt | StrictFloat | StrictBool = Field(
        description="The confirmed diagnosis, by label or title."
    )


class Cancellation(Body):
    reason: Note


class IdentityAnswer(Body):
    correct: Literal["session", "message"] = Field(
        description="Whose birth date is right. With no conflict, `session` denies a reported "
        "death or merge."
    )


class Checker:
    """Checks a request against a catalogue, gathering its faults to refuse them together."""

    def __init__(self, catalogue: Catalogue, now: datetime) -> None:
        self._catalogue, self._now = catalogue, now
        self._faults: list[Fault] = []

    def change(self, report: Report) -> Change:
        results = {}
        for name, value in report.observations.items():
            with self._at("observations", name):
                results[name] = self._result(name, value)
        retract = tuple(dict.fromkeys(getattr(report, "retract", ())))
        for name in retract:
            with self._at("retract"):
                require_finding(self._catalogue, name)
        unavailable = self.tests(report, "unavailable", groups=True)
        available = self.tests(report, "available", groups=True)
        pending = self.tests(report, "pending")
        with self._at("unavailable"):
            if both := [test for test in unavailable if test in available or test in pending]:
                other = "available" if both[0] in available else "pending"
                raise FindingError(f"'{both[0]}' is both unavailable and {other}.", "contradiction")
        if self._faults:
            raise refusal_of(self._faults)
        budget = report.budget if isinstance(report, Observation) else None
        return Change(
            retract=retract,
            retract_results=tuple(dict.fromkeys(getattr(report, "retract_results", ()))),
            results=results,
            available=available,
            not_pending=available,
            unavailable=unavailable,
            pending=pending,
            budget=budget,
        )

    def tests(self, report: Report, field: str, *, groups: bool = False) -> tuple[str, ...]:
        tests: list[str] = []
        for name in dict.fromkeys(getattr(report, field, ())):
            with self._at(field):
                tests += tests_named(self._catalogue, name, groups=groups)
        return tuple(dict.fromkeys(tests))

    def _result(self, name: str, value: Any) -> record.Observation:
        if not isinstance(value, dict):
            return read_result(self._catalogue, name, value)
        finding = require_finding(self._catalogue, name)
        given = _measurement(name, value)
        if given.observed_at is not None and too_old(finding, given.observed_at, self._now):
            limit = f"{finding.max_age_days:g} days"
            raise FindingError(f"'{name}' is too old to use: the limit is {limit}.", "too_old")
        if given.observed_at is not None and given.observed_at > self._now + FAR_AHEAD:
            raise FindingError(f"'{name}' is dated in the future. Check its time.", "in_the_future")
        result = read_result(self._catalogue, name, given.value, given.unit, given.comparator)
        return replace(result, observed_at=given.observed_at, corrects=given.corrects)

    @contextmanager
    def _at(self, *path: str) -> Iterator[None]:
        try:
            yield
        except FindingError as error:
            code = error.code if error.code in CODES else "invalid_value"
            self._faults.append(Fault(pointer=pointer(*path), code=code, detail=str(error)))
            # Finding the nearest name is slow, so a flood of wrong ones is cut short.
            if len(self._faults) >= _MOST_FAULTS:
                raise refusal_of(self._faults) from None


def _measurement(name: str, value: dict[str, Any]) -> Measurement:
    try:
        return Measurement.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = f"a value's fields are {', '.join(Measurement.model_fields)}"
        field = str(fault["loc"][0])[:100]
        raise FindingError(f"'{name}', {field}: {message}.", "invalid_request") from None
