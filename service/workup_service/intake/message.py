"""What a message says, whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime

from pydantic import BaseModel, Field

from workup.catalogue import CodedValue, Coding, ResultStatus, Term, Unusable
from workup.errors import WorkupError
from workup_service.sessions import Patient

AWAITED: tuple[ResultStatus, ...] = ("pending", "preliminary")


class MessageError(WorkupError):
    """A whole message is refused. The text never quotes the message."""

    def __init__(self, message: str, code: str = "invalid_message") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class ReportedResult:
    """One version of one result."""

    source: str
    subject: Patient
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
class Demographics:
    """A Patient resource or a PID segment."""

    source: str
    subject: Patient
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
    items: tuple[ReportedResult | Demographics | Skipped, ...]
    id: str = ""
    sent_at: datetime | None = None

    @property
    def subjects(self) -> set[Patient]:
        return {item.subject for item in self.items if not isinstance(item, Skipped)}


def off_scale(flags: Iterable[str | None]) -> str | None:
    """HL7 table 0078 and FHIR's interpretations share these two codes."""
    return next((flag for flag in flags if flag in ("<", ">")), None)


def read_gender(code: str | None) -> Term | Unusable:
    """From FHIR's code for administrative gender."""
    if not code or code == "unknown":
        return Unusable("no_value", "The sex is not given, and is never assumed.")
    return Term((Coding("http://hl7.org/fhir/administrative-gender", code),), (code,))
