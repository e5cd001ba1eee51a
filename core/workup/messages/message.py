"""The contents of a hospital message, in a form that HL7 v2 and FHIR share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

from pydantic import BaseModel, Field

from workup.catalogue import CodedValue, Coding, ResultStatus, Term, Unusable
from workup.errors import WorkupError
from workup.messages.groups import Locator, ResultGroup
from workup.messages.patients import Patient
from workup.times import Moment, Precision, TimeDoubt

# Unknown codes are counted and shown, so free text sent as a code is truncated. Chosen by hand.
_LONGEST_CODE = 200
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
    # Identifies the result, so that its corrections and its retraction can find it.
    key: str | None = None
    # True for a FHIR id. False for an HL7 order number, which several results may share.
    key_is_unique: bool = False
    # Distinguishes this result's order from other orders of the same test.
    order: str | None = None
    namespaces: tuple[str, ...] = ()
    # The names by which other resources may refer to this result, then its parents and members.
    names: tuple[str, ...] = ()
    parents: tuple[Locator, ...] = ()
    members: tuple[str, ...] = ()
    # The codes of its orders and panels, as stated in the result itself.
    within: tuple[Coding, ...] = ()
    # The kind of specimen, if the message states it.
    specimen: str = ""
    observed_at: datetime | None = None
    released_at: datetime | None = None
    revised_at: datetime | None = None
    # These two describe `observed_at` or, where there is none, `released_at`.
    time_precision: Precision = Precision.CLOCK
    time_doubt: TimeDoubt | None = None
    # Why the result's values are unusable. It may still retract an earlier version.
    fault: Unusable | None = None

    def timed(
        self, *, observed: Moment | None, released: Moment | None, revised: Moment | None
    ) -> "ReportedResult":
        taken = observed or released
        return replace(
            self,
            observed_at=observed.at if observed else None,
            released_at=released.at if released else None,
            revised_at=revised.stamp if revised else None,
            time_precision=taken.precision if taken else Precision.CLOCK,
            time_doubt=taken.doubt if taken else None,
        )


@dataclass(frozen=True)
class Demographics:
    """A Patient resource or a PID segment."""

    source: str
    subject: Patient
    birth_date: date | Unusable
    sex: Term | Unusable
    revised_at: datetime | None = None
    # The birth date in ISO 8601, as far as it is given: perhaps only its year.
    born: str | None = None
    birth_sex: Term | None = None
    deceased: bool = False
    merged: bool = False
    # The FHIR ids of the records that replace this one, or that it replaces.
    merged_with: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReportedGroup:
    """One version of an order, report or procedure. A deletion names no patient."""

    source: str
    subject: Patient
    group: ResultGroup


@dataclass(frozen=True)
class Merge:
    """The record of `prior` has become a part of the record of `survivor`."""

    prior: Patient
    survivor: Demographics


class Skipped(BaseModel):
    source: str = Field(description="The place in the message.")
    finding: str | None = None
    reason: str = Field(description="A stable code.")
    message: str
    code: str | None = Field(default=None, description="SYSTEM|CODE, if the catalogue lacks it.")

    @classmethod
    def because(cls, source: str, why: Unusable, finding: str | None = None) -> "Skipped":
        return cls(source=source, finding=finding, reason=why.code, message=str(why))

    @classmethod
    def unmapped(cls, source: str, codings: Sequence[Coding], kind: str = "finding") -> "Skipped":
        why = f"The catalogue gives its code to no {kind}."
        return cls(source=source, reason="unknown_code", message=why, code=code_name(codings))


Item = ReportedResult | ReportedGroup | Demographics | Skipped


@dataclass(frozen=True)
class Message:
    items: tuple[Item, ...]
    id: str = ""
    sent_at: datetime | None = None
    merges: tuple[Merge, ...] = ()

    @cached_property
    def subjects(self) -> frozenset[Patient]:
        """The patients whose demographics the message gives."""
        return frozenset(item.subject for item in self.items if isinstance(item, Demographics))


def off_scale(flags: Iterable[str | None]) -> str | None:
    """The off-scale flag, "<" or ">", which HL7 table 0078 and FHIR write alike."""
    return next((flag for flag in flags if flag in ("<", ">")), None)


def read_gender(code: str | None) -> Term | Unusable:
    """Read FHIR's code for administrative gender."""
    if not code or code == "unknown":
        return Unusable("no_value", "The sex is not given, and is never assumed.")
    return Term((Coding("http://hl7.org/fhir/administrative-gender", code),), (code,))


def code_name(codings: Sequence[Coding]) -> str | None:
    """The first code, as SYSTEM|CODE."""
    return f"{codings[0].system}|{codings[0].code}"[:_LONGEST_CODE] if codings else None
