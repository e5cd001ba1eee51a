"""What a message says, whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

from workup.errors import WorkupError

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
UCUM = "http://unitsofmeasure.org"
GENDER = "http://hl7.org/fhir/administrative-gender"

Status = Literal[
    "pending",
    "preliminary",
    "verified",  # the preliminary value, sent earlier, is now final
    "final",
    "unobtainable",
    "cancelled",
    "corrected",
    "retracted",
]
AWAITED: tuple[Status, ...] = ("pending", "preliminary")


class MessageError(WorkupError):
    """A whole message is refused. The text never quotes the message."""

    def __init__(self, message: str, code: str = "invalid_message") -> None:
        super().__init__(message)
        self.code = code


class Unusable(WorkupError):
    """One item of a message is skipped, and the rest still count."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Coding:
    system: str
    code: str


@dataclass(frozen=True)
class Subject:
    """Whom an item is about: a FHIR patient id, and (system, value) identifiers."""

    id: str | None = None
    identifiers: frozenset[tuple[str, str]] = frozenset()

    @property
    def named(self) -> bool:
        return bool(self.id or self.identifiers)

    def same_as(self, other: "Subject") -> bool:
        """True if something agrees and nothing disagrees."""
        shared = self.identifiers & other.identifiers
        # A placeholder, such as an unknown national number, is shared by many patients.
        if (_systems(self.identifiers) & _systems(other.identifiers)) - _systems(shared):
            return False
        return self.id == other.id if self.id and other.id else bool(shared)


@dataclass(frozen=True)
class Amount:
    number: object
    unit: str | None = None
    comparator: str | None = None


@dataclass(frozen=True)
class Term:
    """A coded answer, or free text, which may be a number with its unit."""

    codings: tuple[Coding, ...] = ()
    texts: tuple[str, ...] = ()
    unit: str | None = None


@dataclass(frozen=True)
class Absent:
    """The sender says that there is no value, and whether one is still to come."""

    for_now: bool = False


Value = Amount | Term | bool | Absent | Unusable | None


@dataclass(frozen=True)
class Part:
    """One coded value: an OBX, an Observation or one of its components."""

    source: str
    codings: tuple[Coding, ...]
    value: Value = None
    # Beyond what the instrument can measure, so that the number is only a bound.
    off_scale: str | None = None


@dataclass(frozen=True)
class Report:
    """One version of one result."""

    source: str
    subject: Subject
    status: Status
    parts: tuple[Part, ...]
    # What its corrections and its retraction will share with it.
    key: str | None = None
    # The key names this result alone, as a FHIR id does and an HL7 order number does not.
    key_is_unique: bool = False
    # What tells its order from another order of the same test.
    order: str | None = None
    # The codes of the orders, panels and reports that it is a part of.
    within: tuple[Coding, ...] = ()
    observed_at: datetime | None = None
    released_at: datetime | None = None
    revised_at: datetime | None = None
    # Why none of its values can be used. It may still retract an earlier version.
    fault: Unusable | None = None


@dataclass(frozen=True)
class Person:
    source: str
    subject: Subject
    birth_date: date | Unusable
    sex: Term | Unusable
    revised_at: datetime | None = None


class Skipped(BaseModel):
    source: str = Field(description="The place in the message.")
    finding: str | None = None
    reason: str = Field(description="A stable code.")
    message: str

    @classmethod
    def because(cls, source: str, why: Unusable, finding: str | None = None) -> "Skipped":
        return cls(source=source, finding=finding, reason=why.code, message=str(why))


@dataclass(frozen=True)
class Message:
    items: tuple[Report | Person | Skipped, ...]
    id: str = ""
    sent_at: datetime | None = None

    @property
    def subjects(self) -> set[Subject]:
        return {item.subject for item in self.items if not isinstance(item, Skipped)}


def off_scale(flags: Iterable[str | None]) -> str | None:
    """HL7 table 0078 and FHIR's interpretations share these two codes."""
    return next((flag for flag in flags if flag in ("<", ">")), None)


def _systems(identifiers: frozenset[tuple[str, str]]) -> set[str]:
    return {system for system, _ in identifiers}
