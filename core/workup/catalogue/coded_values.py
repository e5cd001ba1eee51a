"""A coded value as a laboratory or record system reports it, and the words for its status."""

from dataclasses import dataclass
from typing import Literal

from workup.errors import WorkupError

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"

ResultStatus = Literal[
    "pending",
    "preliminary",
    "verified",  # the preliminary value, sent earlier, is final
    "final",
    "unobtainable",
    "cancelled",
    "corrected",
    "retracted",
]
# FHIR R4's Observation.status.
FHIR_STATUSES: dict[str, ResultStatus] = {
    "registered": "pending",
    "preliminary": "preliminary",
    "final": "final",
    "amended": "corrected",
    "corrected": "corrected",
    "cancelled": "cancelled",
    "entered-in-error": "retracted",
}
# HL7 v2's OBX-11 (table 0085).
HL7_STATUSES: dict[str, ResultStatus] = {
    **dict.fromkeys("IO", "pending"),
    **dict.fromkeys("PRS", "preliminary"),
    "U": "verified",
    **dict.fromkeys("FBV", "final"),
    "X": "unobtainable",
    **dict.fromkeys("CA", "corrected"),
    **dict.fromkeys("DW", "retracted"),
}


class Unusable(WorkupError):
    """One reported item cannot be used, though the rest can. The message never quotes a value."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Coding:
    system: str
    code: str


@dataclass(frozen=True)
class Quantity:
    """A number as it was sent. It is checked when it is read for a finding."""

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
    # True if there was nothing to measure, and false if the measurement failed or was not made.
    not_applicable: bool = False


SentValue = Quantity | Term | bool | Absent | Unusable | None


@dataclass(frozen=True)
class CodedValue:
    """One reported value: from an HL7 OBX, a FHIR Observation or component, or a table's row."""

    # The value's location in the message or file, for reporting whether it was used.
    source: str
    codings: tuple[Coding, ...]
    value: SentValue = None
    # "<" or ">" if the instrument's range was exceeded, so that the number is only a bound.
    off_scale: str | None = None
    # The sender's name for its code, for the person who maps it.
    title: str = ""
