"""What a message says, whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime

from pydantic import BaseModel, Field

from workup.catalogue import CodedValue, Coding, ResultStatus, Term, Unusable
from workup.errors import WorkupError

UCUM = "http://unitsofmeasure.org"
GENDER = "http://hl7.org/fhir/administrative-gender"

AWAITED: tuple[ResultStatus, ...] = ("pending", "preliminary")


class MessageError(WorkupError):
    """A whole message is refused. The text never quotes the message."""

    def __init__(self, message: str, code: str = "invalid_message") -> None:
        super().__init__(message)
        self.code = code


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
class ReportedResult:
    """One version of one result."""

    source: str
    subject: Subject
    status: ResultStatus
    parts: tuple[CodedValue, ...]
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
    items: tuple[ReportedResult | Person | Skipped, ...]
    id: str = ""
    sent_at: datetime | None = None

    @property
    def subjects(self) -> set[Subject]:
        return {item.subject for item in self.items if not isinstance(item, Skipped)}


def off_scale(flags: Iterable[str | None]) -> str | None:
    """HL7 table 0078 and FHIR's interpretations share these two codes."""
    return next((flag for flag in flags if flag in ("<", ">")), None)


def is_uri(system: str) -> bool:
    """Any other system is an HL7 v2 name, which has no place in FHIR."""
    return ":" in system and len(system.split()) == 1


def _systems(identifiers: frozenset[tuple[str, str]]) -> set[str]:
    return {system for system, _ in identifiers}
